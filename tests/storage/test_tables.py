"""A model of ``advord fit`` answers alike for a file and for a frame that was made from it."""

import numpy as np
import pandas as pd
import pytest

import advord
from advord._cli.main import main
from tests.data import ratings

WORDS = ["poor", "fair", "great"]


@pytest.fixture(scope="module", params=["ordinal", "auto"])
def fitted(request, tmp_path_factory):
    """The loaded model, and its training file."""
    folder = tmp_path_factory.mktemp("tables")
    X, y = ratings(n=60, d=3, K=3)
    rows = np.arange(len(y))
    table = {
        "price": [f"{1500 + 300 * x:.2f} €".replace(".", ",") for x in X[:, 0]],
        "age": np.where(rows % 6, (40 + 9 * X[:, 1]).round(), -999).astype(int),
        "shop": np.where(rows % 5, np.where(X[:, 2] > 0, "north", "south"), "?"),
        "grade": np.take(WORDS, y),
    }
    pd.DataFrame(table).to_csv(path := folder / "t.csv", sep=";", index=False)
    options = ["--target=grade", f"--order={','.join(WORDS)}", "--na=-999", "--folds=2", "--quiet"]
    assert main(["fit", str(path), *options, f"--model={request.param}", f"--out={folder}/m"]) == 0
    return advord.load(folder / "m"), path


@pytest.mark.filterwarnings("error")
def test_a_frame_is_read_with_the_units_and_missing_spellings_of_the_file(fitted):
    model, path = fitted
    frame = pd.read_csv(path, sep=";")
    expected = model.predict_proba(path)
    for table in frame, frame.to_dict("records"), frame.replace({-999: np.nan, "?": None}):
        np.testing.assert_allclose(model.predict_proba(table), expected, rtol=0, atol=1e-12)


def test_the_distribution_has_the_order_of_the_scale_and_the_index_of_the_frame(fitted):
    model, path = fitted
    frame = pd.read_csv(path, sep=";").iloc[::-2]
    distribution = model.predict_distribution(frame)
    assert list(distribution.columns) == WORDS
    assert distribution.index.equals(frame.index)
    np.testing.assert_allclose(distribution[sorted(WORDS)], model.predict_proba(frame))
    pd.testing.assert_frame_equal(model.predict_distribution(path).iloc[::-2], distribution)


def test_the_estimator_takes_the_output_of_transform(fitted):
    model, path = fitted
    for table in path, pd.read_csv(path, sep=";"):
        found = model.estimator.predict_proba(model.transform(table))
        np.testing.assert_allclose(found, model.predict_proba(path), rtol=0, atol=1e-12)


def test_an_array_is_refused(fitted):
    with pytest.raises(TypeError, match="finds its columns by name"):
        fitted[0].predict(np.ones((2, 3)))
