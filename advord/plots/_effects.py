"""What a model makes of each column: its partial dependence, and a forest plot of its effects."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from advord._columns.kinds import Categorical, Column
from advord._columns.quantities import Quantity
from advord._inspection.effects import SLOPE, Refit
from advord._inspection.raw_table import RawTable
from advord._utils.optional import import_extra
from advord._utils.typing import Floats, Ints, Labels
from advord._utils.validation import check_number, check_sample_weight
from advord._utils.words import listing
from advord.plots._style import BLUE, GREY, axes_or_new, label_text

_PANELS_ACROSS = 3
_MOST_TICKS = 10
_MOST_ROWS = 200
_MOST_POINTS = 20
_MOST_CATEGORIES = 8
_TAIL = 0.02  # beyond this share of the rows there is too little to draw from
_COVERAGE = 0.95


class Curve(NamedTuple):
    """The expected rank with a column set to each of ``points``, as its kind reads them."""

    column: Column
    points: Floats
    mean: Floats
    low: Floats
    high: Floats


def effects(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    columns: int | Sequence[Any] = 6,
    axes: Any = None,
) -> Any:
    """Draw how the expected level changes with each main column, the others staying as they are.

    This is partial dependence: what the model does, and not what would happen if the column were
    changed in the world. Without ``y`` the band holds the middle half of the rows' own curves, each
    moved to the mean's height, so a wide band means that the effect depends on other columns.

    Parameters
    ----------
    model : fitted ordinal model
        It may be a pipeline, a search or a loaded model. Without probabilities, its predictions
        are averaged.
    X : data frame or array of shape (n, d)
        The rows to average over, of which 200 are drawn.
    y : array of shape (n,), optional
        For a linear model: draw the fit of ``marginal_effects``, with a 95% confidence interval.
    sample_weight : array of shape (n,), optional
    groups : array of shape (n,), optional
        With ``y``, clusters of rows that are not independent.
    columns : int or list, default=6
        How many of the most important columns to draw, or the names of the columns.
    axes : sequence of Axes, optional
        One for each column. By default, a new figure.

    Returns
    -------
    array of Axes
    """
    if y is None and groups is not None:
        raise ValueError("groups bear only on the confidence interval, which needs y.")
    table = RawTable(model, (X,))
    weights = check_sample_weight(sample_weight, len(table.values))
    refit = None if y is None else Refit.of(table, y, weights, groups)
    chosen = _chosen(table, weights, columns)
    axes = _new_axes(len(chosen)) if axes is None else np.ravel(axes)
    if len(axes) < len(chosen):
        raise ValueError(
            f"axes must hold {len(chosen)} Axes, one for each column; got {len(axes)}."
        )
    panels = axes[: len(chosen)]
    for ax, index in zip(panels, chosen, strict=True):
        curve = _spread(table, weights, index) if refit is None else _interval(table, refit, index)
        band = _draw(ax, curve)
        ax.set_title(_title(table, index), fontsize="medium")
    _share_the_scale(panels, table.levels)
    meaning = "Middle half of the rows" if refit is None else f"{_COVERAGE:.0%} confidence interval"
    panels[0].legend([band], [meaning], frameon=False, fontsize="small")
    return panels


def forest(effects: Any, *, ax: Any = None) -> Any:
    """Draw a table of effects as points with their confidence intervals.

    A slope is drawn for a round step of about one standard deviation, which its label gives, so
    that columns in different units can be compared. A hollow point's interval includes zero.

    Parameters
    ----------
    effects : pandas.DataFrame
        From ``marginal_effects``, or some of its rows.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if ax is None:
        ax = axes_or_new(None)
        ax.figure.set_size_inches(forest_size(len(effects)))
    spreads = effects.attrs.get("spreads", {})
    labels = []
    for height, row in enumerate(effects.itertuples()):
        step = _round_step(spreads.get(row.column, 1)) if row.contrast == SLOPE else 1
        change = f"+{step:,.10g}" if row.contrast == SLOPE else row.contrast
        parts = [row.column, change, *([row.level] if "level" in effects else [])]
        labels.append(": ".join(label_text(part, longest=40) for part in parts))
        fill = "white" if row.low <= 0 <= row.high else BLUE
        ax.plot([row.low * step, row.high * step], [height, height], color=BLUE)
        ax.plot(row.estimate * step, height, "o", color=BLUE, markerfacecolor=fill)
        if np.isnan(row.estimate):
            ax.text(0, height, " not estimable", color=GREY, fontsize="small", va="center")
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.grid(axis="x", alpha=0.3)
    ax.spines[["top", "right"]].set_visible(False)
    outcome = "the level's probability" if "level" in effects else "the expected level"
    coverage = effects.attrs.get("coverage")
    ax.set_xlabel(
        f"Change in {outcome}" + (f"\n({100 * coverage:g}% confidence)" if coverage else "")
    )
    return ax


def forest_size(n_rows: int) -> tuple[float, float]:
    """In inches."""
    return 7.5, min(1.3 + 0.28 * n_rows, 100)


def _round_step(spread: float) -> float:
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(spread or 1))
    return float(steps[np.abs(np.log(steps / (spread or 1))).argmin()])


def _chosen(table: RawTable, weights: Floats, columns: Any) -> list[int]:
    described = table.values.schema.columns
    drawable = [i for i in table.used.tolist() if isinstance(described[i], Quantity | Categorical)]
    if not drawable:
        raise ValueError("The model has no column of numbers, dates or categories to draw.")
    if isinstance(columns, str) or np.iterable(columns):
        by_name = {described[index].name: index for index in drawable}
        names = [columns] if isinstance(columns, str) else list(map(str, columns))
        if not names or not set(names) <= set(by_name):
            raise ValueError(f"columns must be among {listing(list(by_name), 20)}; got {names}.")
        return [by_name[name] for name in names]
    check_number("columns", columns, integer=True)
    sizes = getattr(table.estimator, "feature_importances_", None)
    if sizes is None or len(sizes) != len(described):
        sizes = {index: _shuffled_change(table, weights, index) for index in drawable}
    return sorted(drawable, key=lambda index: -sizes[index])[:columns]


def _shuffled_change(table: RawTable, weights: Floats, index: int) -> float:
    sources = _drawn_rows(table, weights)
    before = table.expected_ranks(sources)
    sources[:, index] = np.random.default_rng(0).permutation(sources[:, index])
    return float(np.mean((table.expected_ranks(sources) - before) ** 2))


def _drawn_rows(table: RawTable, weights: Floats) -> Ints:
    """The sources of whole rows, drawn by weight with as few repeats as that allows."""
    order = np.random.default_rng(0).permutation(len(weights))
    n_drawn = _MOST_ROWS if np.ptp(weights) else min(_MOST_ROWS, len(weights))
    marks = (np.arange(n_drawn) + 0.5) / n_drawn * weights.sum()
    rows = order[np.searchsorted(weights[order].cumsum(), marks)]
    return rows[:, None].repeat(table.values.shape[1], axis=1)


def _points(column: Column, x: Floats, weights: Floats) -> Floats:
    """The commonest categories, or values from across the column's range."""
    x = x[weights > 0]
    weights = weights[weights > 0]
    if isinstance(column, Categorical) and column.kind != "ordinal":
        distinct, inverse = np.unique(x[~(x < 0)], return_inverse=True)
        totals = np.bincount(inverse, weights[~(x < 0)])
        return distinct[np.argsort(-totals, kind="stable")[:_MOST_CATEGORIES]]
    is_filled = ~np.isnan(x)
    if len(points := np.unique(x[is_filled])) <= _MOST_POINTS:
        return points
    shares = np.linspace(_TAIL, 1 - _TAIL, _MOST_POINTS)
    quantiles = np.quantile(x[is_filled], shares, method="inverted_cdf", weights=weights[is_filled])
    return np.unique(quantiles)


def _spread(table: RawTable, weights: Floats, index: int) -> Curve:
    column = table.values.schema.columns[index]
    x = table.values.column(index)
    points = _points(column, x, weights)
    if not len(points):  # the column is blank in all of these rows
        return Curve(column, points, points, points, points)
    holders = [np.argmax(np.isnan(x) if np.isnan(point) else x == point) for point in points]
    rows = _drawn_rows(table, weights)
    sources = np.tile(rows, (len(points), 1))
    sources[:, index] = np.repeat(holders, len(rows))
    ranks = table.expected_ranks(sources).reshape(len(points), len(rows))
    low, high = np.quantile(ranks - ranks.mean(axis=0) + ranks.mean(), [0.25, 0.75], axis=1)
    return Curve(column, points, ranks.mean(axis=1), low, high)


def _interval(table: RawTable, refit: Refit, index: int) -> Curve:
    column = table.values.schema.columns[index]
    points = _points(column, refit.values.column(index), refit.weights)
    ranks = np.arange(len(table.levels), dtype=np.float64)[:, None]
    found = np.empty((3, len(points)))
    for i, point in enumerate(points):
        average = refit.sandwich.average(
            ranks, refit.design(refit.values.with_column(index, point))
        )
        found[:, i] = np.concatenate([average.estimate, *average.interval(_COVERAGE)])
    return Curve(column, points, *found)


def _title(table: RawTable, index: int) -> str:
    name = label_text(table.values.schema.names[index])
    frozen = getattr(table.estimator, "__advord_model__", lambda: None)()
    importances = getattr(frozen, "importances", None)
    if importances is None or len(importances.shares) != table.values.shape[1]:
        return name
    remark = "" if importances.is_clear[index] else ", within noise"
    return f"{name} ({importances.shares[index]:.0%}{remark})"


def _new_axes(n_panels: int) -> Any:
    pyplot = import_extra("matplotlib.pyplot", "plots", "advord.plots")
    n_rows = int(np.ceil(n_panels / _PANELS_ACROSS))
    n_across = min(n_panels, _PANELS_ACROSS)
    figure = pyplot.figure(figsize=(3.4 * n_across, 3 * n_rows), layout="constrained")
    return np.array([figure.add_subplot(n_rows, n_across, i + 1) for i in range(n_panels)])


def _draw(ax: Any, curve: Curve) -> Any:
    """Returns the band."""
    from matplotlib.dates import AutoDateLocator
    from matplotlib.ticker import MaxNLocator

    column, points, mean, low, high = curve
    x: Any = points
    if column.kind == "datetime":
        x = np.array([column.label(point) for point in points], dtype="datetime64[s]")
    if isinstance(column, Categorical) and column.kind != "ordinal":
        x = np.argsort(np.argsort(mean))
        ax.plot(np.sort(x), np.sort(mean), "o", color=BLUE, markersize=5)
        band = ax.vlines(x, low, high, color=BLUE, alpha=0.25, linewidth=9)
        ax.set_xlim(-0.5, max(len(x), 1) - 0.5)
    else:
        ax.plot(x, mean, ".-", color=BLUE)
        band = ax.fill_between(x, low, high, color=BLUE, alpha=0.25, linewidth=0)
    if isinstance(column, Categorical):
        order = np.argsort(x)
        ax.set_xticks(x[order], [label_text(column.label(point)) for point in points[order]])
    elif column.kind == "datetime":
        ax.xaxis.set_major_locator(AutoDateLocator(minticks=3, maxticks=7))
    else:  # few ticks, since an income takes six digits
        ax.xaxis.set_major_locator(MaxNLocator(4))
        ax.ticklabel_format(axis="x", scilimits=(-4, 6))
    if column.kind == "duration":
        ax.set_xlabel("Days")
    elif column.kind != "numeric":
        for label in ax.get_xticklabels():
            label.set(rotation=30, horizontalalignment="right", rotation_mode="anchor")
    return band


def _share_the_scale(panels: Any, levels: Labels) -> None:
    """One vertical scale, with whole levels at both ends, so that it always has labels to read."""
    ends = np.concatenate([ax.dataLim.intervaly for ax in panels])
    ends = ends[np.isfinite(ends)] if np.isfinite(ends).any() else np.zeros(1)
    lowest = max(int(ends.min()), 0)
    highest = min(max(int(np.ceil(ends.max())), lowest + 1), len(levels) - 1)
    ticks = np.arange(lowest, highest + 1, 1 + (highest - lowest) // _MOST_TICKS)
    for ax in panels:
        ax.set_yticks(ticks, [label_text(level) for level in levels[ticks]])
        ax.set_ylim(lowest - 0.05, highest + 0.05)
        ax.grid(axis="y", alpha=0.3)
    for ax in panels[::_PANELS_ACROSS]:
        ax.set_ylabel("Expected level")
