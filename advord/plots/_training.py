"""How training went: the gap of one fit, and the scores of a search."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from advord._inspection.raw_table import estimator_with
from advord._utils.typing import Floats
from advord.plots._style import BLUE, GREY, ORDERED_COLOURS, VERMILION, axes_or_new, legend_below

_SMALLEST_GAP = 1e-16  # a logarithmic axis has no place for an exact zero
_N_TILES = 240
_SCORE = "Cross-validated score"
_BEST: dict[str, Any] = {"markersize": 14, "color": VERMILION, "markeredgecolor": "white"}


def gap_history(model: Any, *, ax: Any = None) -> Any:
    """Draw ``(primal - dual) / primal`` after each iteration, with the tolerance.

    The last point is the certificate. The others are the solver's own estimates, which can start
    far above 1 and can rise; on many rows, the first of them concern a subsample.

    Parameters
    ----------
    model : fitted ordinal model
        It may be inside a pipeline or a search.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    found = estimator_with("gap_history_", model, "gap_history needs a fitted ordinal model")
    gaps = np.maximum(found.gap_history_, _SMALLEST_GAP)
    # Counted back from the last, because a cvxpy solver reports no other.
    iterations = np.arange(1 - len(gaps), 1) + max(found.n_iter_, len(gaps))

    ax = axes_or_new(ax)
    if len(gaps) > 1:
        ax.plot(iterations, gaps, color=BLUE, label="Solver's estimate")
    certified = f"Certified: {found.duality_gap_:.1e}"
    ax.plot(iterations[-1], gaps[-1], "o", color=VERMILION, label=certified)
    ax.axhline(found.tol, color=GREY, linestyle="--", label=f"Tolerance: {found.tol:g}")
    ax.set(xlabel="Iteration", ylabel="Relative duality gap", yscale="log")
    ax.set_xlim(0, 1.04 * iterations[-1] + 0.5)
    ax.locator_params(axis="x", integer=True)
    legend_below(ax, 3)
    return ax


def search_surface(search: Any, *, ax: Any = None) -> Any:
    """Draw the mean cross-validated score over ``C`` and ``gamma``, and star the best point.

    Dots mark the points that were tried, and every other place has the colour of the nearest. A
    search of only one of the two gives a curve, in a band of one standard deviation over the folds.

    Parameters
    ----------
    search : fitted AdversarialOrdinalClassifierCV, GridSearchCV or RandomizedSearchCV
        It may be inside a pipeline, or search one. Where other parameters vary too, each point
        shows its best score.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    needs = "search_surface needs a fitted search, such as AdversarialOrdinalClassifierCV"
    names, points, means, spreads = _tried(estimator_with("cv_results_", search, needs).cv_results_)

    ax = axes_or_new(ax)
    chosen = ", ".join(
        f"{name} = {value:.3g}" for name, value in zip(names, points[0], strict=True)
    )
    label = f"Best: {means[0]:.3g} at {chosen}"
    if len(names) == 2:
        _draw_surface(ax, points, means)
        ax.plot(*points[0], "*", label=label, **_BEST)
        ax.set(yscale="log", ylabel=names[1])
    else:
        order = np.argsort(points[:, 0])
        values, middle, spread = points[order, 0], means[order], spreads[order]
        ax.plot(values, middle, ".-", color=BLUE)
        ax.fill_between(values, middle - spread, middle + spread, color=BLUE, alpha=0.15, lw=0)
        ax.plot(points[0, 0], means[0], "*", label=label, **_BEST)
        ax.set_ylabel(_SCORE)
    ax.set(xscale="log", xlabel=names[0])
    legend_below(ax)
    return ax


def _tried(results: dict[str, Any]) -> tuple[list[str], Floats, Floats, Floats]:
    """The parameters that vary; and each distinct point, its score and its spread, best first."""
    if "mean_test_score" not in results:
        raise ValueError("search_surface draws one score, and this search has several.")
    tried = [
        {key.rpartition("__")[2]: value for key, value in point.items()}
        for point in results["params"]
    ]
    names = [name for name in ("C", "gamma") if all(name in point for point in tried)]
    if not names or any(isinstance(point[name], str) for point in tried for name in names):
        raise ValueError("search_surface needs a number for C, gamma or both at every point.")
    names = [name for name in names if len({point[name] for point in tried}) > 1] or names[:1]
    points = np.array([[point[name] for name in names] for point in tried], dtype=np.float64)
    means = results["mean_test_score"]
    order = np.argsort(results["rank_test_score"], kind="stable")
    order = order[np.isfinite(means[order])]  # a fit that failed has no score
    order = order[np.sort(np.unique(points[order], axis=0, return_index=True)[1])]
    return names, points[order], means[order], results["std_test_score"][order]


def _draw_surface(ax: Any, points: Floats, means: Floats) -> None:
    logs = np.log(points)
    margins = np.ptp(logs, axis=0) / 16
    edges = np.linspace(logs.min(axis=0) - margins, logs.max(axis=0) + margins, _N_TILES + 1).T
    centres = np.stack(np.meshgrid(*(edges[:, 1:] + edges[:, :-1]) / 2), axis=-1)
    nearest = KDTree(logs).query(centres)[1]
    mesh = ax.pcolormesh(*np.exp(edges), means[nearest], cmap=ORDERED_COLOURS, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=_SCORE)
    ax.scatter(*points.T, s=10, color="white", edgecolors="black", linewidths=0.5)
