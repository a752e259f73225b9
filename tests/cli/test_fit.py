"""What ``advord fit`` trains and reports, against scikit-learn's own pipeline."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file
from sklearn.impute import SimpleImputer
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import advord
from advord._columns import encoder
from advord._columns.schema import Schema
from advord._training.folds import Sample
from tests.data import ratings

RANKS = {"low": 0, "mid": 1, "high": 2}


def own_folds(flats, ranks, n_folds=5):
    """The command's own folds."""
    sample = Sample.of_values(Schema.infer_and_read(flats.drop(columns="grade")), ranks)
    return [(train.rows, test.rows) for train, test in sample.split(n_folds, 0)]


def pipeline(estimator):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer((numbers, ["price", "area"]), (OneHotEncoder(), ["town"]))
    return make_pipeline(columns, estimator)


def test_the_report_matches_an_independent_pipeline(fit, flats):
    report, y = fit("-C 0.5"), flats.grade.map(RANKS).to_numpy()
    twin = pipeline(advord.AdversarialOrdinalClassifier(0.5))
    held_out = cross_val_predict(twin, flats, y, cv=own_folds(flats, y))
    assert report["rows"] == 120
    assert report["cv_error"] == pytest.approx(np.abs(held_out - y).mean())
    assert report["baseline_error"] == pytest.approx(2 / 3)
    assert report["confusion"] == confusion_matrix(y, held_out).tolist()
    assert report["duality_gap"] <= 1e-6
    assert list(report["weights"]) == ["price", "area", "town=Bern", "town=Zürich"]
    weights = twin.fit(flats, y)[-1].coef_[0]
    np.testing.assert_allclose(list(report["weights"].values()), weights, atol=1e-4)
    np.testing.assert_allclose(advord.load("m.advord").transform(flats), twin[0].transform(flats))


def test_the_text_report_says_what_was_done(run, flats):
    table = flats.assign(id=range(120), unit="m", notes=None)
    table.loc[:1, "grade"] = None
    table.to_csv("t.csv")
    result = run("fit t.csv --target GRADE --order low,mid,high --ignore id --model ordinal")
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert (result.status, result.err) == (0, "")
    assert {
        "118 rows used; 2 left out for having no label.",
        "price number",
        "town categorical: 2 categories ('Bern', 'Zürich')",
        "id left out: ignored",
        "unit left out: constant",
        "notes left out: blank",
        "Unnamed: 0 left out: has no name",
        "label \\ predicted low mid high",
    } <= set(lines)
    for phrase in ("6 empty cells", "Duality gap", "baseline: always mid", "town=Bern"):
        assert phrase in result.out


def test_tuning_finds_a_narrow_kernel_and_shows_its_progress(run):
    x = np.linspace(-1, 1, 120)
    pd.DataFrame({"x": x, "y": np.sin(16 * x) > 0}).to_csv("t.csv", index=False)
    command = "fit t.csv --target y --kernel rbf --folds 3 --json"
    plain, tuned = run(command), run(f"{command} --tune --jobs 2")
    assert tuned.json["cv_error"] < plain.json["cv_error"] / 2
    assert tuned.json["parameters"]["gamma"] > 1
    assert "tuning" in tuned.err and not plain.err


def test_tuning_tries_the_narrow_kernel_at_a_given_C(run):
    x = np.linspace(-1, 1, 120)
    pd.DataFrame({"x": x, "y": np.sin(16 * x) > 0}).to_csv("t.csv", index=False)
    report = run("fit t.csv --target y --kernel rbf --folds 3 --json --tune -C 1").json
    assert report["parameters"]["C"] == 1 and report["parameters"]["gamma"] >= 16
    assert report["cv_error"] < 0.2


def test_options_reach_the_estimator_and_stay_fixed_in_a_search(fit):
    fit("--features multiclass --kernel poly --degree 2 --gamma 0.5 --C 3 --balanced --tune")
    expected = {"features": "multiclass", "kernel": "poly", "degree": 2, "gamma": 0.5, "C": 3}
    parameters = advord.load("m.advord").estimator.get_params()
    assert parameters.items() >= (expected | {"class_weight": "balanced"}).items()


@pytest.mark.parametrize("order", ["no,yes", "yes,no"])
@pytest.mark.parametrize("model", ["error", "auc"])
def test_the_binary_models(run, flats, model, order):
    flats = flats.assign(grade=np.where(flats.grade == "high", "yes", "no"))
    flats.to_csv("t.csv", index=False)
    report = run(f"fit t.csv --target grade --model {model} --order {order} --out m --json").json
    y = (flats.grade == order.split(",")[1]).to_numpy(int)
    kind = advord.GaussianAUCClassifier if model == "auc" else advord.GaussianErrorClassifier
    twin = pipeline(kind())
    score = cross_val_score(twin, flats, y, cv=own_folds(flats, y)).mean()
    assert report["cv_error"] == pytest.approx(1 - score)
    weights = twin.fit(flats, y)[-1].coef_[0]
    np.testing.assert_allclose(list(report["weights"].values()), weights, atol=1e-4)
    assert run("evaluate m t.csv --json").json["error"] == pytest.approx(1 - twin.score(flats, y))


def test_tuning_the_kernel_of_a_binary_model(run):
    x = np.linspace(-1, 1, 120)
    pd.DataFrame({"x": x, "y": np.sin(16 * x) > 0}).to_csv("t.csv", index=False)
    command = "fit t.csv --target y --model error --kernel rbf --folds 2 --json"
    assert run(f"{command} --tune").json["cv_error"] < run(command).json["cv_error"] / 2


def test_tuning_a_binary_model(run, flats):
    flats.assign(grade=flats.grade == "high").to_csv("t.csv", index=False)
    command = "fit t.csv --target grade --model auc --tune --n-components 1 --folds 2 --out m"
    assert "AUC: 0.9" in run(command).out
    model = advord.load("m")
    scores = model.estimator.decision_function(model.transform("t.csv"))
    auc = roc_auc_score(flats.grade == "high", scores)
    assert run("evaluate m t.csv --json").json["auc"] == pytest.approx(auc)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["-1", "0", "10"], ""),
        (["-1", "0", "1"], "--order -1,0,1,2"),
        (["3", "2", "1"], "--order 3,2,1"),
        (["1", "1.5", "2"], "--order 1,1.5,2"),
        (["None", "NA", "4+"], "--order None,NA,4+"),
    ],
)
def test_labels_come_back_as_they_were_written(run, labels, options):
    ranks = np.arange(30) % 3
    pd.DataFrame({"x": ranks, "y": np.take(labels, ranks)}).to_csv("t.csv", index=False)
    assert run(f"fit t.csv --target y --out m --json -C 9 {options}").json["cv_error"] == 0
    assert run("predict m t.csv").predictions == np.take(labels, ranks).tolist()


def test_bins_cut_a_continuous_target_and_are_kept(run):
    pd.DataFrame({"x": np.arange(40) // 10, "y": np.arange(40) / 2}).to_csv("t.csv", index=False)
    assert run("fit t.csv --target y --bins 4 -C 9 --out m --json").json["bin_edges"] == [
        4.5,
        9.5,
        14.5,
    ]
    assert run("evaluate m t.csv --json").json["confusion"] == (10 * np.eye(4)).tolist()


def test_parquet_declares_the_order_by_its_type(run, flats):
    flats.assign(grade=pd.Categorical(flats.grade, RANKS, ordered=True)).to_parquet("t")
    assert run("fit t --target grade --model ordinal --json").json["levels"] == list(RANKS)


def test_a_column_of_ids_is_left_out_with_a_warning(run, flats):
    flats.assign(id=[f"flat-{i}" for i in range(120)]).to_csv("t.csv", index=False)
    result = run("fit t.csv --target grade --order low,mid,high --model ordinal")
    assert result.status == 0
    assert result.err.startswith("advord: warning:") and "Left out of the model: 'id'" in result.err


def test_many_categories_stay_sparse_and_give_the_same_model(run, fit, flats, monkeypatch):
    flats.assign(street=[f"s{i % 15}" for i in range(120)]).to_csv("t.csv", index=False)
    dense = fit(file="t.csv")
    monkeypatch.setattr(encoder, "DENSE_CELLS", 0)
    assert fit(file="t.csv")["objective"] == pytest.approx(dense["objective"], rel=2e-6)
    assert sparse.issparse(advord.load("m.advord").transform("t.csv"))


def test_a_large_libsvm_file_stays_sparse(run, monkeypatch):
    monkeypatch.setattr(encoder, "DENSE_CELLS", 0)
    X, y = ratings(n=100, d=12, K=2)
    X[X < 1] = 0
    dump_svmlight_file(X, y, "t", zero_based=False)
    Path("t").write_text(Path("t").read_text() + "1 2000000000:1\n")
    assert run("fit t --model ordinal --out m --json").json["rows"] == 101
    encoded = advord.load("m").transform("t")
    assert sparse.issparse(encoded)
    np.testing.assert_allclose(encoded.toarray()[:100, :12], X / X.max(axis=0))
