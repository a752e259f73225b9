"""The automatic model on the command line, and whole pipelines from Python."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import cohen_kappa_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import advord
from tests.cli.test_fit import RANKS
from tests.data import ratings

LEVELS = list(RANKS)
SAMPLES = Path(__file__).parents[1] / "storage" / "models"


@pytest.fixture
def raw(flats):
    """The flats' columns, with a date, a boolean, a declared order and codes."""
    return flats.drop(columns="grade").assign(
        built=pd.Timestamp("2001-03-01") + pd.to_timedelta(flats.price // 10, "D"),
        lift=flats.index % 3 == 0,
        size=pd.cut(flats.area, [-9, 0, 1, 9], labels=["S", "M", "L"]),
        zone=pd.Categorical(flats.index % 4),
    )


def assert_predicts_as(run, model, X, table="t.csv"):
    """``advord predict`` with the file m gives what the model does in Python."""
    has_ranges = hasattr(model, "predict_interval")
    result = run(f"predict m {table} --proba" + " --interval 0.8" * has_ranges)
    assert (result.status, result.err) == (0, "")
    written = pd.read_csv(io.StringIO(result.out))
    assert written.prediction.tolist() == model.predict(X).tolist()
    names = [f"p_{label}" for label in getattr(model, "estimator", model).classes_]
    np.testing.assert_allclose(written[names], model.predict_proba(X), atol=1e-12)
    if has_ranges:
        ranges = written[["lowest", "highest"]].to_numpy()
        assert ranges.tolist() == model.predict_interval(X, 0.8).tolist()


def soft():
    return advord.AdversarialOrdinalClassifier(temperature=1, classes=LEVELS)


def test_a_raw_frame_from_python_gives_the_same_answers_on_a_csv(run, flats, raw):
    model = advord.AutoOrdinalClassifier(classes=LEVELS).fit(raw, flats.grade)
    advord.save(model, "m")
    raw.iloc[:, ::-1].assign(label=flats.grade).to_csv("t.csv", index=False)
    assert_predicts_as(run, model, raw)
    assert run("evaluate m t.csv --json").json["error"] == pytest.approx(
        -model.score(raw, flats.grade)
    )
    shown = run("show m --json").json
    assert list(shown["importances"].values()) == model.feature_importances_.tolist()
    assert shown["columns"]["built"] == "date" and shown["has_intervals"]


@pytest.mark.filterwarnings("ignore:The column 'built' holds dates", "ignore:The text column")
@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("n_steps", [1, 2])
def test_so_does_a_pipeline(run, flats, raw, n_steps, output):
    steps = [advord.TableEncoder(), StandardScaler()][:n_steps]
    model = make_pipeline(*steps, soft()).set_output(transform=output).fit(raw, flats.grade)
    advord.save(model, "m")
    raw.iloc[:, ::-1].to_csv("t.csv", index=False)
    assert_predicts_as(run, model, raw)
    assert_predicts_as(run, advord.load("m"), raw)


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), soft()],
        [StandardScaler(with_mean=False), advord.AutoOrdinalClassifier(classes=LEVELS)],
        [advord.TableEncoder(categorical=[2]), soft()],
        [advord.AutoOrdinalClassifier(classes=LEVELS)],
    ],
)
def test_a_model_of_an_array_takes_columns_in_order(run, steps):
    X, y = ratings(n=60, d=3, K=3, noise=0.3)
    X[:, 2] = X[:, 2] > 0
    model = (make_pipeline(*steps) if steps[1:] else steps[0]).fit(X, np.take(LEVELS, y))
    advord.save(model, "m")
    pd.DataFrame(X, columns=["c", "b", "a"]).to_csv("t.csv", index=False)
    assert_predicts_as(run, model, X)


def test_the_default_report_has_the_figures_of_validation(run, flats, raw):
    pytest.importorskip("matplotlib")
    X, y = raw[["price", "area", "town", "built"]], flats.grade.map(RANKS).to_numpy()
    X.assign(y=y, id=range(120)).to_csv("t.csv", index=False, date_format="%d/%m/%Y")
    result = run("fit t.csv --target y --out m --plot p.svg --json")
    report, expected = result.json, advord.AutoOrdinalClassifier().fit(X, y).validation_
    assert report["model"] == "auto"
    assert report["cv_error"] == pytest.approx(expected["error"])
    assert report["interval"]["coverage"] == pytest.approx(expected["coverage"])
    for key in "baseline_error", "ranked_probability_score":
        assert report[key] == pytest.approx(expected[key], rel=1e-4)
    assert run("show m --json").json["validation"]["error"] == report["cv_error"]
    assert report["importances"]["id"] == 0
    assert result.err.count("Left out of the model: 'id'") == 1
    assert all(title in Path("p.svg").read_text() for title in ("Importances", "Effects of the"))
    assert_predicts_as(run, advord.load("m"), X)
    assert_predicts_as(run, advord.load("m"), "t.csv")


def test_weights_groups_and_a_loss_reach_the_automatic_model(run, flats):
    flats.assign(w=1.5, g=flats.index // 2).to_csv("t.csv", index=False)
    options = "--order low,mid,high --folds 4 --weights w --groups g --under 2 --categorical g"
    out = run(f"fit t.csv --target grade {options}").out
    assert "4 folds, with each of 60 groups kept whole" in out
    assert "Coverage of the 90% intervals" in out and "Importances" in out


def test_kappa_and_a_monotone_column(run, fit, flats):
    report = fit("--model auto --loss kappa --increasing AREA --decreasing price")
    assert report["kappa"] == pytest.approx(1 - report["cv_error"]) and report["kappa"] > 0.3
    predicted = run("predict m.advord flats.csv").predictions
    expected = cohen_kappa_score(flats.grade, predicted, labels=LEVELS, weights="quadratic")
    assert run("evaluate m.advord flats.csv --json").json["kappa"] == pytest.approx(expected)
    assert "Quadratic weighted kappa" in run("evaluate m.advord flats.csv").out
    model, grid = advord.load("m.advord"), np.linspace(-3, 3, 120)
    row = flats.iloc[[0] * 120]
    assert np.diff(model.predict_cumulative(row.assign(price=9000 * grid)), axis=0).min() > -1e-12
    assert np.diff(model.predict_cumulative(row.assign(area=grid)), axis=0).max() < 1e-12


def test_the_telling_words_of_a_text_are_named(run):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=150)
    filler = rng.choice(["the", "room", "was", "food", "and", "bed", "very"], size=(150, 3))
    tones = np.take(["awful", "fine", "superb"], y)
    reviews = [" ".join([*words, tone]) for words, tone in zip(filler, tones, strict=True)]
    pd.DataFrame({"review": reviews, "y": y}).to_csv("t.csv", index=False)
    assert "telling words of 'review'" in run("fit t.csv --target y --text review --out m").out
    words = run("show m --json").json["words"]["review"]
    assert (words["lower"][0], words["higher"][0]) == ("awful", "superb")


def test_a_wide_sparse_file_gets_the_ordinal_model(run):
    Path("t").write_text("".join(f"{i % 2} {1 + i % 2}:1 {i + 3}:1\n" for i in range(1001)))
    report = run("fit t --folds 2 --json").json
    assert (report["model"], report["cv_error"]) == ("ordinal", 0)


def test_labels_without_an_order_get_the_multiclass_model(run, flats):
    report = run("fit flats.csv --target grade --loss zero_one --json").json
    assert (report["model"], report["parameters"]["features"]) == ("ordinal", "multiclass")
    assert report["cv_error"] < report["baseline_error"] / 2


def test_libsvm(run):
    X, y = ratings(n=60, d=3, K=3, noise=0.3)
    dump_svmlight_file(X.round(3), y, "t", zero_based=False)
    assert run("fit t --model auto --folds 2 --out m --json").json["cv_error"] < 0.5
    frame = pd.DataFrame(X.round(3), columns=["1", "2", "3"])
    assert_predicts_as(run, advord.load("m"), frame, "t")


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*/*.advord")), ids=lambda path: path.stem)
def test_show_describes_every_kind_of_model(run, path):
    model, shown = advord.load(path), run("show --json", str(path)).json
    estimator = model[-1] if hasattr(model, "steps") else getattr(model, "estimator", model)
    assert sorted(shown["levels"]) == estimator.classes_.tolist()
    assert shown["objective"] == getattr(estimator, "objective_", None)
    assert shown["has_probabilities"] == hasattr(estimator, "predict_proba")
    assert (shown["weights"] is not None) == hasattr(estimator, "coef_")
    assert set(shown["parameters"]) <= {"C", "gamma", *estimator.get_params()}
    text = run("show", str(path)).out
    assert all(word in text for word in (shown["kind"], "converged", *shown["columns"]))
