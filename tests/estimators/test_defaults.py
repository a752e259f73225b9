"""The first thing that a user types gives a useful model."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from advord import Abstain, ConstrainedOrdinalClassifier, WeightedAbsolute
from advord import AdversarialOrdinalClassifier as Model
from advord import AdversarialOrdinalClassifierCV as Search
from tests.data import ratings

X, y = ratings(n=150)
RANKS = np.arange(4)
DISTANCES = np.abs(RANKS[:, None] - RANKS)
WORDS = ["poor", "fair", "good", "great"]
KINDS = [Model, lambda **options: Search(Cs=[1.0], cv=2, **options), ConstrainedOrdinalClassifier]
each_kind = pytest.mark.parametrize("kind", KINDS, ids=["plain", "search", "constrained"])


@each_kind
def test_the_default_is_the_soft_game_at_temperature_one(kind):
    model = kind().fit(X, y)
    assert (model.temperature_, model.features_) == (1, "threshold")
    assert (model.temperature, model.features) == ("auto", "auto")
    assert_allclose(
        model.predict_proba(X), Model(temperature=1).fit(X, y).predict_proba(X), 0, 2e-3
    )


@each_kind
@pytest.mark.parametrize(
    ("loss", "matrix"),
    [
        ("squared", DISTANCES**2),
        (np.minimum(DISTANCES, 2), np.minimum(DISTANCES, 2)),
        (WeightedAbsolute(3, 1), np.where(RANKS[:, None] < RANKS, 3, 1) * DISTANCES),
    ],
)
def test_another_loss_picks_the_cheapest_action_under_the_same_probabilities(kind, loss, matrix):
    model = kind(loss=loss).fit(X, y)
    probabilities = kind().fit(X, y).predict_proba(X)
    cheapest = (probabilities @ matrix.T).argmin(axis=1)
    assert_allclose(model.predict_proba(X), probabilities)
    assert_array_equal(model.predict(X), cheapest)
    assert_array_equal(model.decision_function(X).argmax(axis=1), cheapest)
    assert_array_equal(model.predict_strategy(X), np.eye(4)[cheapest])
    assert model.score(X, y) == pytest.approx(-matrix[cheapest, y].mean())


def test_a_model_abstains_where_its_best_guess_is_too_often_wrong():
    model = Model(loss=Abstain(0.4, label=-1)).fit(X, y)
    probabilities = model.predict_proba(X)
    expected = np.where(probabilities.max(axis=1) >= 0.6, probabilities.argmax(axis=1), -1)
    assert 0 < np.mean(expected == -1) < 1
    assert_array_equal(model.predict(X), expected)


def test_a_loss_with_too_many_pieces_to_list_has_probabilities():
    rows, labels = ratings(n=400, K=40)
    costs = np.sqrt(np.abs(np.arange(40)[:, None] - np.arange(40)))
    assert Model(loss=costs).fit(rows, labels).predict_proba(rows).shape == (400, 40)


def test_one_dear_level_does_not_spoil_the_model():
    rows, labels = ratings(n=4000, K=5, noise=1)
    loss = WeightedAbsolute(values=[0, 1, 2, 3, 100])
    values = np.array(loss.values)
    costs = [
        np.abs(values[model.fit(rows[:2000], labels[:2000]).predict(rows)] - values[labels])[2000:]
        for model in (Model(loss=loss), Model())
    ]
    assert costs[0].mean() <= costs[1].mean()


@pytest.mark.parametrize("solver", ["osqp", "sag"])
def test_the_solvers_of_the_papers_game_play_it(solver):
    model = Model(solver=solver, tol=0.05, random_state=0)
    assert not hasattr(model, "predict_proba")
    assert model.fit(X, y).temperature_ == 0
    assert model.objective_ == pytest.approx(Model(temperature=0).fit(X, y).objective_, rel=0.05)


@pytest.mark.parametrize(
    ("loss", "features"),
    [
        ("zero_one", "multiclass"),
        (Abstain(0.7), "multiclass"),
        (5 * (1 - np.eye(4)), "multiclass"),
        ("squared", "threshold"),
        (np.minimum(DISTANCES, 2), "threshold"),
    ],
)
def test_the_features_go_by_whether_the_loss_ignores_order(loss, features):
    assert Model(loss=loss).fit(X, y).features_ == features


def test_unordered_text_labels_need_no_order_under_the_zero_one_loss():
    rows, digits = load_digits(return_X_y=True)
    labels = np.take(list("abcdefghij"), digits)
    model = Model(loss="zero_one").fit(rows[::2], labels[::2])
    assert -model.score(rows[1::2], labels[1::2]) < 0.1
    for options in {}, {"loss": "zero_one", "features": "threshold"}, {"loss": 1 - np.eye(10)}:
        with pytest.raises(ValueError, match="no declared order"):
            Model(**options).fit(rows, labels)


def test_a_distribution_is_labelled_in_the_order_of_the_scale():
    table = pd.DataFrame(X, index=np.arange(150)[::-1] * 2).add_prefix("x")
    model = Model(classes=WORDS).fit(table, np.take(WORDS, y))
    found = model.predict_distribution(table)
    assert list(found.columns) == WORDS
    assert found.index.equals(table.index)
    assert_allclose(found, Model().fit(X, y).predict_proba(X))
    assert_array_equal(found[model.classes_], model.predict_proba(table))
    assert_allclose(model.predict_distribution(pl.from_pandas(table)), found)
    lazy = model.predict_distribution(dd.from_pandas(table, npartitions=3, sort=False))
    pd.testing.assert_frame_equal(lazy.compute(scheduler="sync"), found, check_column_type=False)


@pytest.mark.parametrize(
    "form",
    [lambda array: array, lambda array: pa.chunked_array([array]), pd.arrays.ArrowExtensionArray],
)
def test_an_ordered_arrow_dictionary_declares_the_scale(form):
    labels = pa.DictionaryArray.from_arrays(pa.array(y), pa.array(WORDS), ordered=True)
    assert Model().fit(X, form(labels)).levels_.tolist() == WORDS


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("column", [np.take(WORDS, y), y.astype("datetime64[ms]")])
def test_a_frame_with_text_or_dates_is_told_of_the_encoder(frame, column):
    with pytest.raises(ValueError, match=r"column 'b'.*TableEncoder"):
        Model().fit(frame({"a": X[:, 0], "b": column}), y)


def test_a_linear_model_that_takes_no_kernel_is_not_told_to_try_one():
    half = np.random.default_rng(0).normal(size=(60, 2))
    rows = np.r_[half, -half]
    labels = np.digitize(np.hypot(*rows.T), [0.9, 1.5])
    for model in Model(), ConstrainedOrdinalClassifier():
        with pytest.warns(UserWarning, match="no trend") as caught:
            model.fit(rows, labels)
        assert ("kernel" in str(caught[0].message)) == isinstance(model, Model)
