"""``monotone=`` holds for every input, whatever the training rows say."""

import numpy as np
import pandas as pd
import pytest

import advord
from advord import AutoOrdinalClassifier as Auto
from tests.ensemble.tables import LEVELS, SIZES, raw_table

# The labels rise with the price and the size, so the second sign fights the rows.
SIGNS = {"price": 1, "size": -1, "day": 1, "wait": -1, "visits": 1, "member": 1}
FAR = np.r_[-1e300, -1e6, np.linspace(-3, 12, 40), 1e6, 1e300]
GRIDS = {
    "price": FAR,
    "visits": FAR,
    "member": np.array([False, True]),
    "size": pd.Categorical(SIZES, SIZES, ordered=True),
    "day": pd.to_datetime(["1700-01-01", *pd.date_range("2021-01-01", periods=90, freq="11D")]),
    "wait": pd.to_timedelta(np.linspace(-1e4, 1e4, 40), "min"),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    X, y = raw_table(150)
    X["note"] = [f"{label} day number {row} of the long trip" for row, label in enumerate(y[::-1])]
    path = tmp_path_factory.mktemp("monotone") / "m.advord"
    advord.save(Auto(classes=LEVELS, monotone=SIGNS).fit(X, y), path)
    return advord.load(path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", SIGNS)
def test_every_tail_probability_is_monotone_far_outside_the_rows_too(model, name):
    rows = raw_table(30, seed=1)[0].assign(note="a good day of the trip")
    rows["noise"] *= np.geomspace(1, 1e4, 30)
    grid = GRIDS[name]
    varied = rows.loc[rows.index.repeat(len(grid))]
    varied[name] = grid.take(np.tile(np.arange(len(grid)), 30))
    upper_tails = 1 - model.predict_cumulative(varied).reshape(30, len(grid), -1)
    steps = SIGNS[name] * np.diff(upper_tails, axis=1)
    assert model.converged_ and steps.min() > -1e-12
    assert name != "price" or steps.sum(axis=1).max() > 0.5


def test_a_column_that_is_constant_where_it_is_filled_may_be_monotone():
    X = pd.DataFrame({"flag": [1.0, None] * 15})
    assert Auto(monotone={"flag": 1}).fit(X, [1, 2] * 15).predict(X[:2]).tolist() == [1, 2]


def test_monotone_columns_may_interact():
    rng = np.random.default_rng(0)
    X = rng.random((1400, 3))
    y = np.digitize(np.where(X[:, 2] > 0.5, X[:, 0], X[:, :2].min(axis=1)), [0.2, 0.4, 0.6])
    model = Auto(monotone={0: 1, 1: 1}).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > -0.17  # an additive score gets about -0.35


@pytest.mark.parametrize(
    ("monotone", "message"),
    [
        (["price"], "must be a dict"),
        ({"prize": 1}, "'prize', which is not a column"),
        ({"price": "up"}, "1, -1 or 0"),
        ({"price": True}, "1, -1 or 0"),
        ({"shop": 1}, "'shop', whose values have no order"),
    ],
)
def test_a_bad_constraint_is_refused(monotone, message):
    with pytest.raises(ValueError, match=message):
        Auto(classes=LEVELS, monotone=monotone).fit(*raw_table(40))
