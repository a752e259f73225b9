"""The curves of each column's effect, and the forest plot."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import advord
from advord import plots
from tests.inspection.surveys import linear, survey
from tests.plots.reading import assert_legible, legend_texts

X, y, GROUPS = survey(np.random.default_rng(0), 150, n_groups=15)
X["income"] *= 5
X["size"] = pd.Categorical.from_codes(np.arange(150) % 3, ["S", "M", "L"], ordered=True)
X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(150) * 37 % 9, "D")

pytestmark = pytest.mark.usefixtures("pyplot")


@pytest.fixture(scope="module")
def auto():
    return advord.AutoOrdinalClassifier().fit(X, y)


@pytest.mark.parametrize("options", [None, {}, {"kernel": "rbf", "temperature": 0}])
def test_a_curve_is_the_weighted_mean_prediction_with_the_column_set(auto, options):
    model = auto if options is None else linear(**options).fit(X, y)
    weights = np.arange(150) < 50
    (ax,) = plots.effects(model, X, sample_weight=weights, columns=["size"])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["S", "M", "L"]
    tables = [X[weights].assign(size=size) for size in "SML"]
    if hasattr(model, "predict_proba"):
        expected = [np.mean(model.predict_proba(table) @ np.arange(4)) for table in tables]
    else:
        expected = [model.predict(table).mean() for table in tables]
    assert_allclose(ax.lines[0].get_ydata(), expected)
    assert legend_texts(ax) == ["Middle half of the rows"]


def test_every_kind_of_column_is_drawn_legibly_in_order_of_importance(auto):
    axes = plots.effects(auto, X, columns=20)
    ranked = auto.feature_names_in_[np.argsort(-auto.feature_importances_, kind="stable")]
    assert [ax.get_title().split()[0] for ax in axes] == ranked.tolist()
    assert "within noise" in axes[-1].get_title()
    assert len({ax.get_ylim() for ax in axes}) == 1
    assert_legible(axes[ranked.tolist().index("income")], has_axis_labels=False)


def test_a_linear_models_band_is_a_confidence_interval():
    def widths(copies, **arguments):
        rows = np.tile(np.arange(150), copies)
        (ax,) = plots.effects(model, X.iloc[rows], y[rows], columns="region", **arguments)
        assert legend_texts(ax) == ["95% confidence interval"]
        return np.array([np.ptp(line[:, 1]) for line in ax.collections[0].get_segments()])

    model = linear().fit(X, y)
    assert_allclose(widths(4), widths(1) / 2, rtol=0.08)
    assert_allclose(widths(4, groups=np.tile(np.arange(150), 4)), widths(1), rtol=1e-3)


def test_a_forest_plot_scales_each_slope_by_the_step_in_its_label():
    effects = advord.marginal_effects(linear().fit(X, y), X, y)
    ax = plots.forest(effects)
    assert ax.get_yticklabels()[0].get_text() == "income: +100,000"
    assert_allclose(ax.lines[0].get_xdata(), 1e5 * effects.loc[0, ["low", "high"]].astype(float))
    assert_legible(ax, has_axis_labels=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": ["prize"]}, "columns must be among 'income'"),
        ({"columns": 0}, "columns must be an integer"),
        ({"axes": []}, "axes must hold 6"),
        ({"y": y}, "need a linear model"),
        ({"groups": GROUPS}, "needs y"),
    ],
)
def test_bad_arguments_are_refused(auto, arguments, message):
    with pytest.raises(ValueError, match=message):
        plots.effects(auto, X, **arguments)
