"""A model that learns nothing, and a search that ends at its edge, say so."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from advord import AdversarialOrdinalClassifierCV as Search
from advord import WeightedAbsolute
from advord.baselines import AllThresholdClassifier
from advord.exceptions import DegenerateModelWarning
from tests.data import paper_model, ratings

X, y = ratings(K=3)


def noisy_ratings():
    """The middle level is the median in most places, and the score says something at the ends."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1500, 2))
    return rows, np.digitize(rows[:, 0] + 1.5 * rng.normal(size=1500), [-1.8, 1.8])


def test_a_degenerate_optimum_names_the_temperature_that_cures_it():
    rows, labels = noisy_ratings()
    with pytest.warns(DegenerateModelWarning, match="predicts 1 for every.*temperature='auto'"):
        assert np.abs(paper_model().fit(rows, labels).coef_).max() < 1e-4
    assert set(paper_model(temperature=1).fit(rows, labels).predict(rows)) == {0, 1, 2}


def test_rings_are_told_of_the_kernel_that_cures_them():
    half = np.random.default_rng(0).normal(size=(60, 2))
    rows = np.r_[half, -half]
    labels = np.digitize(np.hypot(*rows.T), [0.9, 1.5])
    with pytest.warns(DegenerateModelWarning, match=r"the default\. Try kernel='rbf' if"):
        paper_model().fit(rows, labels)
    assert paper_model(10, kernel="rbf").fit(rows, labels).score(rows, labels) > -0.1


def test_a_column_far_from_zero_does_not_change_the_diagnosis():
    rows, labels = noisy_ratings()
    with pytest.warns(DegenerateModelWarning, match="temperature 0 the optimum is degenerate"):
        paper_model().fit(rows + np.array([0, 1.7e12]), labels)


@pytest.mark.parametrize(
    ("model", "rows", "remedy"),
    [
        (paper_model(1e-4), X, "Raise C"),
        (paper_model(1e-4, kernel="rbf", temperature=1), X, "Raise C"),
        (paper_model(1e-4), X + 1.7e12, "Raise C"),
        (paper_model(), X * 1e-6, "standardise"),
        (paper_model(), X * 0 + 7, "look alike"),
        (AllThresholdClassifier(1e-6), X, "Raise C"),
    ],
)
def test_other_causes_get_their_own_remedy(model, rows, remedy):
    with pytest.warns(DegenerateModelWarning, match=remedy):
        model.fit(rows[(y == 1) | (np.arange(120) < 90)], y[(y == 1) | (np.arange(120) < 90)])


def test_one_row_that_differs_is_enough():
    rows, labels = np.r_[np.zeros(999), 1][:, None], np.r_[np.arange(999) % 3, 2]
    with warnings.catch_warnings(action="error"):
        assert paper_model(100.0).fit(rows, labels).predict(rows)[-1] == 2


def test_a_search_warns_once():
    with pytest.warns(DegenerateModelWarning) as caught:
        Search(Cs=[0.1, 1], cv=2, temperature=0).fit(*noisy_ratings())
    assert len(caught) == 1


def test_a_search_warns_if_the_score_still_rises_at_its_largest_C():
    with pytest.warns(UserWarning, match="largest C"):
        Search(Cs=[0.001, 0.01], temperature=1).fit(X, y)
    with warnings.catch_warnings(action="error"):
        Search(Cs=[0.01], temperature=1).fit(X, y)
        Search(Cs=[0.01, 1, 1e4], temperature=1, kernel="rbf", gammas=[1]).fit(X, y)


@pytest.mark.parametrize(
    "loss",
    [
        lambda unit: WeightedAbsolute(unit, unit),
        lambda unit: unit * (1 - np.eye(3)),
        lambda unit: WeightedAbsolute(2, 1, unit * np.array([0, 1, 3])),
    ],
)
@pytest.mark.parametrize("options", [{}, {"kernel": "rbf", "gammas": [0.1]}], ids=str)
def test_costs_in_money_tune_as_costs_in_steps_do(loss, options):
    steps, money = (
        Search(loss=loss(unit), cv=3, temperature=0, **options).fit(X, y) for unit in (1, 1e5)
    )
    assert_allclose(money.C_, 1e5 * steps.C_)
    assert_array_equal(money.predict(X), steps.predict(X))
