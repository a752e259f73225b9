"""The plot of each column's effect."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import advord
from tests.ensemble.tables import SIZES, raw_table

FRAME, _ = raw_table(40, seed=1)


@pytest.fixture(autouse=True)
def _figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_a_curve_is_the_mean_prediction_with_the_column_set(fitted):
    (ax,) = advord.plots.effects(fitted, FRAME, columns=["size"])
    assert [label.get_text() for label in ax.get_xticklabels()] == SIZES
    expected = [(1 - fitted.predict_cumulative(FRAME.assign(size=v))).sum(1).mean() for v in SIZES]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), expected)


def test_every_kind_of_column_is_drawn_in_order_of_importance(fitted):
    axes = advord.plots.effects(fitted, FRAME, columns=20)
    ranked = fitted.feature_names_in_[np.argsort(-fitted.feature_importances_)]
    assert [ax.get_title().split()[0] for ax in axes] == ranked.tolist()
    assert len({ax.get_ylim() for ax in axes}) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": ["prize"]}, "columns must be among 'price'"),
        ({"columns": 0}, "columns must be an integer"),
        ({"axes": []}, "axes must hold 6"),
    ],
)
def test_bad_arguments_are_refused(fitted, arguments, message):
    with pytest.raises(ValueError, match=message):
        advord.plots.effects(fitted, FRAME, **arguments)
