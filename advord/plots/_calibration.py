"""A model's own account of the rows, beside what was observed."""

from typing import Any

import numpy as np
from scipy.stats import norm

from advord._gaussian.model import Scores
from advord._gaussian.objectives import error_slopes
from advord._inspection.raw_table import estimator_input, estimator_with
from advord._utils.partitions import collect_scores
from advord._utils.typing import Floats, Labels
from advord._utils.validation import check_number
from advord.plots._style import (
    BLUE,
    GREY,
    ORDERED_COLOURS,
    VERMILION,
    axes_or_new,
    label_text,
    legend_below,
)

_MOST_CURVES = 8
_MOST_BINS = 60
_N_CURVE_POINTS = 600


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


def projected_scores(model: Any, X: Any, y: Any, *, ax: Any = None) -> Any:
    """Draw each class's scores ``w.x + b`` under their fitted density, ``N(w.mu + b, w' S w)``.

    Where a histogram leaves its curve, the Gaussian assumption fails. The legend gives the share
    of each class on the wrong side of zero, as counted and as the model expects. Each histogram
    and each curve has an area of 1, however rare its class.

    Parameters
    ----------
    model : fitted GaussianErrorClassifier or GaussianAUCClassifier
        It may be inside a pipeline or a search. With several components, a curve is their mixture.
    X : array, sparse matrix or data frame of shape (n, d)
    y : array of shape (n,)
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    needs = "projected_scores needs a fitted GaussianErrorClassifier or GaussianAUCClassifier"
    estimator = estimator_with("objective_history_", model, needs)
    frozen = estimator.__advord_model__()
    scores, y, _ = collect_scores(estimator.decision_function, estimator_input(model, X), y, None)
    ranks = frozen.scale.ranks(y)
    if len(ranks) != len(scores):
        raise ValueError(f"X has {len(scores)} rows, but y has {len(ranks)} labels.")
    fitted: Scores = frozen.fit.scores
    edges = np.histogram_bin_edges(scores, min(_MOST_BINS, 5 + int(np.sqrt(len(scores)))))
    reach = np.concatenate([edges, *(fitted.means + side * fitted.spreads for side in (-3, 3))])
    steps = np.linspace(reach.min(), reach.max(), _N_CURVE_POINTS)

    ax = axes_or_new(ax)
    for rank, (colour, dashes) in enumerate([(BLUE, "solid"), (VERMILION, "dashed")]):
        name, own = label_text(estimator.classes_[rank]), scores[ranks == rank]
        if len(own):
            label = f"Class {name}: {np.mean((own > 0) != rank):.1%} wrong"
            heights = np.histogram(own, edges, density=True)[0]
            ax.stairs(heights, edges, fill=True, color=colour, alpha=0.35, label=label)
        expected = error_slopes(fitted, np.eye(2)[rank]).value
        style = {"color": colour, "linestyle": dashes}
        in_class = fitted.positive == rank
        density = _density(fitted, in_class & (fitted.spreads > 0), steps)
        ax.plot(steps, density, label=f"Fitted: {expected:.1%} expected", **style)
        for mean in fitted.means[in_class & (fitted.spreads == 0)]:  # all its mass is at one score
            ax.axvline(mean, **style)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(xlabel="Score (the decision changes at 0)", ylabel="Density within the class")
    ax.set_ylim(bottom=0)
    legend_below(ax)
    return ax


def _density(fitted: Scores, chosen: Any, steps: Floats) -> Floats:
    densities = norm.pdf(steps[:, None], fitted.means[chosen], fitted.spreads[chosen])
    return densities @ fitted.shares[chosen]
