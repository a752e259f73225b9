"""What the automatic model makes of each column."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from advord._ensemble.columns import Column
from advord._ensemble.dates import SECONDS_A_DAY
from advord._ensemble.effects import Effect, column_effect
from advord._ensemble.model import AutoModel
from advord._utils.optional import import_extra
from advord._utils.typing import Floats
from advord._utils.validation import check_number
from advord._utils.words import listing, spell
from advord.plots._models import estimator_input, estimator_with
from advord.plots._style import BLUE, label_text

_PANELS_ACROSS = 3
_MOST_TICKS = 10


def effects(model: Any, X: Any, *, columns: int | Sequence[Any] = 6, axes: Any = None) -> Any:
    """Draw ``mean_i E[level | x_i, with one column set to v]`` against ``v``, for the main columns.

    This is partial dependence. The band holds the middle half of the rows' own curves, each moved
    to the mean's height, so a wide band means that the effect depends on other columns. It shows
    what the model does, and not what would happen if the column were changed in the world.

    Parameters
    ----------
    model : fitted AutoOrdinalClassifier
    X : data frame or array of shape (n, d)
        The rows to average over, of which 200 are drawn.
    columns : int or list, default=6
        How many of the most important columns to draw, or the names of the columns.
    axes : sequence of Axes, optional
        One for each column. By default, a new figure.

    Returns
    -------
    array of Axes
    """
    estimator = estimator_with("predict_interval", model, "effects needs an AutoOrdinalClassifier")
    frozen = estimator.__advord_model__()
    places = _places(frozen, columns)
    values = frozen.read(estimator_input(model, X))
    axes = _new_axes(len(places)) if axes is None else np.ravel(axes)
    if len(axes) < len(places):
        raise ValueError(
            f"axes must hold {len(places)} Axes, one for each column; got {len(axes)}."
        )
    draw_effects(frozen, values, places, axes)
    return axes[: len(places)]


def draw_effects(model: AutoModel, values: Floats, places: Sequence[int], axes: Any) -> None:
    """A panel for each of the columns at ``places``, all on one vertical scale."""
    found = [column_effect(model, values, place) for place in places]
    panels = axes[: len(places)]
    for ax, place, effect in zip(panels, places, found, strict=True):
        _draw(ax, model.columns[place], effect)
        name, importance = label_text(model.columns[place].name), model.importances[place]
        ax.set_title(f"{name} ({importance:.0%})", fontsize="medium")
    # Whole levels at both ends, so that the axis always has labels to read.
    ends = np.concatenate([ax.dataLim.intervaly for ax in panels])
    lowest = max(int(ends.min()), 0)
    highest = min(max(int(np.ceil(ends.max())), lowest + 1), len(model.scale.levels) - 1)
    ticks = np.arange(lowest, highest + 1, 1 + (highest - lowest) // _MOST_TICKS)
    for ax in panels:
        ax.set_yticks(ticks, [label_text(level) for level in model.scale.levels[ticks]])
        ax.set_ylim(lowest - 0.05, highest + 0.05)
        ax.grid(axis="y", alpha=0.3)
    for ax in panels[::_PANELS_ACROSS]:
        ax.set_ylabel("Expected level")


def _places(model: AutoModel, columns: Any) -> list[int]:
    if isinstance(columns, str):
        columns = [columns]
    if not np.iterable(columns):
        check_number("columns", columns, integer=True)
        return model.places_by_importance[:columns]
    used = {one.name: place for place, one in enumerate(model.columns) if not one.left_out}
    names = [spell(name) for name in columns]
    if not names or not set(names) <= set(used):
        raise ValueError(f"columns must be among {listing(list(used), 20)}; got {names}.")
    return [used[name] for name in names]


def _new_axes(n_panels: int) -> Any:
    pyplot = import_extra("matplotlib.pyplot", "plots", "advord.plots")
    n_rows, n_across = -(-n_panels // _PANELS_ACROSS), min(n_panels, _PANELS_ACROSS)
    figure = pyplot.figure(figsize=(3.4 * n_across, 3 * n_rows), layout="constrained")
    return np.array([figure.add_subplot(n_rows, n_across, i + 1) for i in range(n_panels)])


def _draw(ax: Any, column: Column, effect: Effect) -> None:
    points, ranks = effect
    if not len(points):  # the column is blank in all of these rows
        return
    mean = ranks.mean(axis=1)
    low, high = np.quantile(ranks - ranks.mean(axis=0) + mean.mean(), [0.25, 0.75], axis=1)
    x: Any
    if column.kind == "text":
        order = np.argsort(mean)
        x, points = np.arange(len(points)), points[order]
        ax.plot(x, mean[order], "o", color=BLUE, markersize=5)
        ax.vlines(x, low[order], high[order], color=BLUE, alpha=0.25, linewidth=9)
        ax.set_xlim(-0.5, len(x) - 0.5)
    else:
        x = (points * SECONDS_A_DAY).astype("datetime64[s]") if column.kind == "date" else points
        ax.plot(x, mean, ".-", color=BLUE)
        ax.fill_between(x, low, high, color=BLUE, alpha=0.25, linewidth=0)
    if column.categories:
        ax.set_xticks(x, [label_text(_category(column, point)) for point in points])
    if column.kind == "date":
        from matplotlib.dates import AutoDateLocator

        ax.xaxis.set_major_locator(AutoDateLocator(minticks=3, maxticks=7))
    if column.kind == "duration":
        ax.set_xlabel("Days")
    elif column.kind != "number":
        for label in ax.get_xticklabels():
            label.set(rotation=30, horizontalalignment="right", rotation_mode="anchor")


def _category(column: Column, point: float) -> str:
    return "(blank)" if np.isnan(point) else (*column.categories, "(unseen)")[int(point)]
