"""Predicted probabilities against the frequencies that they claim."""

from typing import Any

import numpy as np

from advord._inspection.raw_table import estimator_input, estimator_with
from advord._utils.typing import Floats, Labels
from advord._utils.validation import check_number
from advord.plots._style import GREY, ORDERED_COLOURS, axes_or_new, label_text, legend_below

_MOST_CURVES = 8


def reliability(model: Any, X: Any, y: Any, *, n_bins: int = 10, ax: Any = None) -> Any:
    """Draw how often ``label <= level`` holds, against its predicted probability, for each level.

    A calibrated model follows the diagonal. Use rows that the model has not seen. Of a long scale,
    eight evenly spaced levels are drawn.

    Parameters
    ----------
    model : fitted ordinal model with ``predict_cumulative``
        It may be inside a pipeline or a search.
    X : array, sparse matrix or data frame of shape (n, d)
    y : array of shape (n,)
    n_bins : int, default=10
        The most points on a curve. Each is the mean of about as many rows as any other.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    check_number("n_bins", n_bins, integer=True)
    needs = "reliability needs an ordinal model with probabilities, such as one with a temperature"
    estimator = estimator_with("predict_cumulative", model, needs)
    forecast = estimator.predict_cumulative(estimator_input(model, X))
    scale = estimator.__advord_model__().scale
    ranks = scale.fractional_ranks(y)
    if len(ranks) != len(forecast):
        raise ValueError(f"X has {len(forecast)} rows, but y has {len(ranks)} labels.")

    return draw_reliability(forecast, ranks, np.ones(len(ranks)), scale.levels, n_bins, ax)


def draw_reliability(
    forecast: Floats, ranks: Any, weights: Floats, levels: Labels, n_bins: int = 10, ax: Any = None
) -> Any:
    """The same picture from cumulative probabilities, which several models may have given."""
    ax = axes_or_new(ax)
    from matplotlib import colormaps

    ax.plot([0, 1], [0, 1], color=GREY, linestyle="dotted", linewidth=0.8)
    n_cuts = forecast.shape[1] - 1
    cuts = np.linspace(0, n_cuts - 1, min(n_cuts, _MOST_CURVES)).round().astype(int)
    colours = colormaps[ORDERED_COLOURS](np.linspace(0, 0.85, len(cuts)))
    for cut, colour in zip(cuts, colours, strict=True):
        predicted = forecast[:, cut]
        # Bins by value, so that rows with the same forecast stay together.
        edges = np.quantile(predicted, np.arange(1, n_bins) / n_bins)
        bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
        totals = np.bincount(bins, weights)
        points = (np.bincount(bins, weights * each) / totals for each in (predicted, ranks <= cut))
        label = f"≤ {label_text(levels[cut])}"
        ax.plot(*points, "o-", color=colour, markersize=4, label=label)
    ax.set(xlabel="Predicted probability", ylabel="Observed share of the rows")
    legend_below(ax, 4)
    return ax
