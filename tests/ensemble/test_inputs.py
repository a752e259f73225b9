"""Awkward tables give a sensible model or a clear error."""

import numpy as np
import pandas as pd
import pytest

from advord import AutoOrdinalClassifier as Auto
from tests.ensemble.tables import LEVELS, raw_table

FRAME, Y = raw_table(40, seed=2)
pytestmark = pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")


def test_useless_columns_are_named_and_never_needed_again():
    extra = {"row": range(40), "id": [f"u{i}" for i in range(40)], "one": 1, "none": np.nan}
    said = "'row' only counts the rows; 'id' is different in every row; 'one' is constant; 'none'"
    with pytest.warns(UserWarning, match=said) as caught:
        model = Auto(classes=LEVELS).fit(FRAME.assign(**extra), Y)
    assert caught[0].filename == __file__
    assert model.feature_importances_[-4:].tolist() == [0] * 4
    assert (model.predict_proba(FRAME) == model.predict_proba(FRAME.assign(**extra))).all()


def test_thousands_of_categories_are_learnt():
    rng = np.random.default_rng(0)
    shop, quality = rng.integers(1200, size=7000), rng.normal(size=1200)
    X = pd.DataFrame({"shop": shop})
    y = np.digitize(quality[shop] + 0.3 * rng.normal(size=7000), [-0.5, 0.5])
    model = Auto(categorical=["shop"]).fit(X[:5000], y[:5000])
    assert model.score(X[5000:], y[5000:]) > -0.33  # a constant scores -0.63


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0], [1]], [1, 2]),
        ([[1.5, "a"], [None, "b"]] * 5, [1, 2] * 5),
        (np.random.default_rng(0).normal(size=(10, 30)), [1, 1, 1, 1, 2, 2, 2, 2, 2, 3]),
        ([[-1e308], [1e308], [0.0], [1e-300]] * 3, [1, 3, 2, 2] * 3),
        ([[1.0], [None]] * 6, [1, 2] * 6),
    ],
)
def test_tiny_and_extreme_tables_give_a_distribution(X, y):
    model = Auto().fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.converged_ and set(model.predict_interval(X).ravel()) <= set(y)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, {"y": ["fair"] * 40}, "only one class"),
        ({}, {"y": Y[:30]}, "inconsistent numbers"),
        ({}, {"X": FRAME.assign(price=np.r_[1, [np.inf] * 39])}, "row 2, column 'price': infinity"),
        ({}, {"X": np.ones((40, 2))}, "no column to learn from"),
        ({}, {"X": np.ones(40)}, "2D array"),
        ({}, {"counts": np.full(40, 0.5)}, "whole numbers"),
        ({}, {"groups": [1] * 40}, "only one group"),
        ({}, {"groups": [1, None] * 20}, "groups has blanks"),
        ({}, {"groups": [1, 2]}, "there are 40 rows"),
        ({}, {"sample_weight": -np.ones(40)}, "negative"),
        ({"categorical": ["prize"]}, {}, "categorical lists 'prize'"),
        ({"n_jobs": "all"}, {}, "n_jobs must be"),
        ({"loss": "hinge"}, {}, "loss must be"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_model(settings, arguments, message):
    model = Auto(classes=LEVELS, **settings)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(**{"X": FRAME, "y": Y} | arguments)
    assert not hasattr(model, "n_features_in_")


def test_columns_are_found_by_name_or_else_by_position(fitted):
    expected = fitted.predict_proba(FRAME)
    assert (fitted.predict_proba(FRAME.iloc[:, ::-1].assign(more=1)) == expected).all()
    assert (fitted.predict_proba(FRAME.to_numpy()) == expected).all()


def test_an_unseen_category_warns_once_for_its_column(fitted):
    with pytest.warns(UserWarning, match="in 40 rows, such as 'west'") as caught:
        probabilities = fitted.predict_proba(FRAME.assign(shop="west"))
    assert len(caught) == 1 and caught[0].filename == __file__
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (FRAME.drop(columns="shop"), "no column 'shop', which the model needs"),
        (np.ones((2, 3)), "X has 3 features"),
        (FRAME.assign(price=-np.inf), "not a finite number"),
        (FRAME.assign(price="dear"), "'dear' is not a number"),
        (FRAME.assign(day="soon"), "'soon' is not a date"),
    ],
)
def test_bad_rows_are_refused(fitted, X, message):
    with pytest.raises(ValueError, match=message):
        fitted.predict(X)


@pytest.mark.parametrize("coverage", [0, 1, 90, -0.5, np.nan, "0.9", None])
def test_a_coverage_outside_the_unit_interval_is_refused(fitted, coverage):
    with pytest.raises(ValueError, match="coverage must lie between 0 and 1"):
        fitted.predict_interval(FRAME, coverage)
