"""Every model learns from every kind of column, from any frame and from files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import advord
from tests.cli.conftest import run  # noqa: F401
from tests.columns.frames import typed_frame

CASES = Path(__file__).parent / "cases"
FRAME, RANKS = typed_frame(150)
NEW, NEW_RANKS = typed_frame(60, seed=1)


def encoded(estimator):
    return make_pipeline(advord.TableEncoder(), estimator)


# Each model, and the labels that it gets for the ranks 0, 1 and 2.
MODELS = {
    "automatic": (advord.AutoOrdinalClassifier, [1, 2, 3]),
    "ordinal": (lambda: encoded(advord.AdversarialOrdinalClassifier(C=10)), [1, 2, 3]),
    "kernel": (lambda: encoded(advord.AdversarialOrdinalClassifier(C=10, kernel="rbf")), [1, 2, 3]),
    "constrained": (lambda: encoded(advord.ConstrainedOrdinalClassifier(C=10)), [1, 2, 3]),
    "error": (lambda: encoded(advord.GaussianErrorClassifier()), [0, 1, 1]),
    "auc": (lambda: encoded(advord.GaussianAUCClassifier()), [0, 1, 1]),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("column", FRAME)
@pytest.mark.parametrize("name", MODELS)
def test_every_model_learns_from_every_kind_of_column(tmp_path, name, column):
    make, labels = MODELS[name]
    model = make().fit(FRAME[[column]], np.take(labels, RANKS))
    predicted = model.predict(NEW)
    assert np.mean(predicted == np.take(labels, NEW_RANKS)) >= 0.9
    advord.save(model, tmp_path / "m")
    assert (advord.load(tmp_path / "m").predict(NEW) == predicted).all()


def as_polars(frame):
    polars = pytest.importorskip("polars")
    order = polars.Enum(frame["ordered"].cat.categories.tolist())
    return polars.from_pandas(frame).with_columns(polars.col("ordered").cast(str).cast(order))


def as_arrow(frame):
    return pytest.importorskip("pyarrow").Table.from_pandas(frame)


CONTAINERS = {
    "polars": as_polars,
    "arrow": as_arrow,
    "arrow types": lambda frame: as_arrow(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "nullable types": pd.DataFrame.convert_dtypes,
    "dict": lambda frame: dict(frame.items()),
    "records": lambda frame: frame.to_dict("records"),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_matrix(container):
    convert = CONTAINERS[container]
    frame = FRAME.assign(worded=FRAME["worded"].astype(str), flag=RANKS > 0)
    for column in frame.columns.drop(["number", "userId", "flag"]):
        frame[column] = frame[column].mask(np.arange(150) % 50 == 1)
    encoder = advord.TableEncoder().fit(frame)
    expected = encoder.transform(frame).toarray()
    for n_rows in 1, 3, 150:
        matrix = encoder.transform(convert(frame[:n_rows]))
        np.testing.assert_allclose(matrix.toarray(), expected[:n_rows], atol=1e-9)
    other = advord.TableEncoder().fit(convert(frame))
    if container != "records":  # which declare no types
        assert other.kinds_ == encoder.kinds_
        np.testing.assert_allclose(other.transform(frame).toarray(), expected, atol=1e-9)


def test_a_lazy_frame_names_collect():
    with pytest.raises(TypeError, match=r"collect\(\)"):
        advord.AutoOrdinalClassifier().fit(as_polars(FRAME[["ordered"]]).lazy(), RANKS)


def test_an_ordered_arrow_dictionary_gives_the_labels_their_order():
    table = as_arrow(FRAME[["number", "ordered"]])
    model = advord.AutoOrdinalClassifier().fit(table.select(["number"]), table["ordered"])
    assert model.levels_.tolist() == ["small", "medium", "large"]


def test_a_shuffled_dose_is_a_number_and_a_rising_id_is_named():
    dose = np.random.default_rng(0).permutation(100) + 1
    X = pd.DataFrame({"dose": dose, "n": np.arange(100) * 3})
    for model in advord.AutoOrdinalClassifier(), encoded(advord.AdversarialOrdinalClassifier()):
        with pytest.warns(
            UserWarning, match=r"'n' only counts the rows.*numeric=\['n'\]"
        ) as caught:
            model.fit(X, dose // 34)
        assert caught[0].filename == __file__
        assert np.mean(model.predict(X[["dose"]]) == dose // 34) > 0.9


def test_the_ordinal_model_names_the_encoder():
    with pytest.raises(ValueError, match="TableEncoder"):
        advord.AdversarialOrdinalClassifier().fit(FRAME, RANKS)


@pytest.fixture(params=["auto", "ordinal"])
def fit(request, run):  # noqa: F811
    def fit(name):
        command = f"fit --target grade --model {request.param} --folds 3 --out m.advord --json"
        return run(command, str(CASES / f"{name}.csv"))

    return fit


@pytest.mark.parametrize(
    "name", ["two-digit-years", "form-timestamps", "dates-one-word", "clock-times", "tick-all"]
)
def test_dates_times_and_ticks_are_learnt_from_a_file(fit, name):
    assert fit(name).json["cv_error"] < 0.3  # as categories they give 0.67 to 1


def test_a_rising_id_does_not_give_away_a_sorted_file(fit):
    report = fit("id-with-gaps").json
    assert "left out" in report["columns"]["case_id"] and report["cv_error"] > 0.5


@pytest.mark.parametrize(
    ("name", "cause"), [("zoned", "has no time zone"), ("durations", "is a bare number")]
)
def test_a_later_file_that_cannot_mean_the_same_is_refused(run, fit, name, cause):  # noqa: F811
    fit(name)
    assert cause in run("evaluate m.advord", str(CASES / f"{name}-later.csv")).err
    fit(f"{name}-later")
    assert "row 2" in run("evaluate m.advord", str(CASES / f"{name}.csv")).err


@pytest.mark.parametrize("training", ["booleans", "booleans-later"])
def test_booleans_and_ones_give_the_same_answers(run, fit, training):  # noqa: F811
    fit(training)
    results = [run("predict m.advord", str(path)) for path in CASES.glob("booleans*.csv")]
    assert results[0] == results[1] and results[0].status == 0 and not results[0].err


def test_every_date_that_is_not_ambiguous_is_read():
    encoder = advord.TableEncoder().fit({"day": ["2024-01-31", "2025-06-01"]})
    written = encoder.transform(pd.read_csv(CASES / "later-dates.csv"))
    assert (written == encoder.transform({"day": ["2024-06-19", "2024-07-02", "2025-01-01"]})).all()


def test_a_pipeline_without_names_reads_a_file_by_its_own_kinds(run):  # noqa: F811
    X = FRAME[["number", "region", "version", "review"]].assign(
        version=np.take(["01", "1", "2"], RANKS)
    )
    model = encoded(advord.AdversarialOrdinalClassifier()).fit(X.to_numpy(), RANKS)
    advord.save(model, "m")
    X.set_axis(["x3", "x2", "b", "a"], axis=1).to_csv("t.csv", index=False)
    result = run("predict m t.csv --proba --out p.csv")
    assert result.status == 0 and "warning" not in result.err
    written = pd.read_csv("p.csv").filter(like="p_")
    np.testing.assert_allclose(written, model.predict_proba(X.to_numpy()), atol=1e-4)


def test_an_old_pipeline_without_names_keeps_each_columns_unit(run):  # noqa: F811
    model = str(CASES / "units-without-names.advord")  # of an array with kg, and then with %
    Path("t.csv").write_text("mass,share\n3 kg,10%\n38 kg,90%\n")
    result = run("predict", model, "t.csv")
    assert result.predictions == ["0", "2"] and not result.err
    Path("t.csv").write_text("x1,x0\n3 kg,$10\n")
    assert "'$10' is not a number" in run("predict", model, "t.csv").err
