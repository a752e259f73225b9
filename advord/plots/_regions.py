"""What a classifier predicts over a plane of two columns."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_consistent_length

from advord._inspection.raw_table import estimator_with
from advord._utils.labels import Scale, as_labels, declared_scale
from advord._utils.memory import require_memory, row_blocks
from advord._utils.typing import Floats, Ints
from advord._utils.validation import check_number, refuse_dask
from advord.plots._style import ORDERED_COLOURS, axes_or_new, label_text

_MARKERS = "os^Dv"
_MOST_IN_LEGEND = 12
_MOST_POINTS = 3000
_HATCHES = ("//", "..", "xx", "\\\\")
_TINT = 0.4  # of a level's colour in its region, so that the rows stand out


def decision_regions(
    model: Any, X: Any, y: Any = None, *, columns: Any = None, resolution: int = 300, ax: Any = None
) -> Any:
    """Draw ``model.predict`` over two columns, with the rows on top: Figure 1.

    Colours follow the order of the levels. An abstention or another extra action is hatched.

    Parameters
    ----------
    model : fitted classifier
        It may be a pipeline, a search, or what ``advord fit`` saved.
    X : array, sparse matrix or data frame of shape (n, d)
        As ``model.predict`` takes it. It sets the limits of the axes.
    y : array of shape (n,), optional
        With labels, the rows are drawn too: at most 3,000, chosen at random.
    columns : pair of names or positions, optional
        Needed if ``d > 2``. Each other column is held at its median, or at its commonest value
        if it is not a number.
    resolution : int, default=300
        The number of predictions along each axis.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    check_number("resolution", resolution, minimum=2, strict=False, integer=True)
    estimator = estimator_with("classes_", model, "decision_regions needs a fitted classifier")
    if getattr(estimator, "kernel", None) == "precomputed":
        raise ValueError("A model with a precomputed kernel has no columns to draw regions over.")
    refuse_dask(estimator, X, y)
    table = _Table(X, columns)
    check_consistent_length(table.points, y)
    scale = _scale(estimator, y)
    ranks = None if y is None else scale.ranks(y)

    across, up = (_steps(column, resolution) for column in table.points.T)
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    blocks = row_blocks(len(grid), table.width)
    predicted = [label for rows in blocks for label in model.predict(table.at(grid[rows])).tolist()]
    actions = list(dict.fromkeys([*scale.levels.tolist(), *predicted]))
    places = {action: place for place, action in enumerate(actions)}
    regions = np.array([places[label] for label in predicted]).reshape(len(up), len(across))

    ax = axes_or_new(ax)
    colours = _level_colours(len(scale.levels))
    _draw_regions(ax, across, up, regions, colours)
    if ranks is not None:
        _draw_rows(ax, table.points, ranks, colours)
    _draw_key(ax, [label_text(action) for action in actions], colours)
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]], xlabel=table.names[0], ylabel=table.names[1])
    ax.ticklabel_format(scilimits=(-3, 4))  # longer numbers would run into each other
    return ax


class _Table:
    """The two chosen columns of X, and new rows of X's own kind that vary only in those."""

    def __init__(self, X: Any, columns: Any) -> None:
        self._X, self._is_frame = X, hasattr(X, "columns")
        if self._is_frame and not isinstance(X, pd.DataFrame):
            frame = pd.DataFrame({name: np.asarray(X[name]) for name in X.columns})
        elif np.ndim(X) != 2:
            raise ValueError(f"X must have shape (n, d); got {np.shape(X)}.")
        else:
            frame = pd.DataFrame(_dense(X)).infer_objects()
        self.width = frame.shape[1]
        self._pair = _chosen_pair(list(frame.columns), columns)
        self.names = [
            f"Column {name}" if str(name).isdecimal() else label_text(name) for name in self._pair
        ]
        for name in self._pair:
            if not pd.api.types.is_numeric_dtype(frame[name]) or frame[name].isna().all():
                raise ValueError(f"Column {name!r} cannot be an axis: it must hold numbers.")
        self.points = frame[self._pair].to_numpy(np.float64, na_value=np.nan)
        self._typical = pd.DataFrame({name: _typical(column) for name, column in frame.items()})

    def at(self, points: Floats) -> Any:
        """A row for each point of the plane."""
        rows = self._typical.iloc[np.zeros(len(points), dtype=np.intp)].reset_index(drop=True)
        rows[self._pair] = points
        if not self._is_frame:
            return (
                sparse.csr_array(rows.to_numpy()) if sparse.issparse(self._X) else rows.to_numpy()
            )
        return rows if isinstance(self._X, pd.DataFrame) else type(self._X)(rows.to_dict("list"))


def _dense(X: Any) -> Any:
    if not sparse.issparse(X):
        return X
    require_memory(16.0 * X.shape[0] * X.shape[1], "A dense copy of X", "Draw fewer rows.")
    return X.toarray()


def _chosen_pair(names: list[Any], columns: Any) -> list[Any]:
    if columns is None and len(names) == 2:
        return names
    pair = [
        names[column] if isinstance(column, Integral) and column in range(len(names)) else column
        for column in (columns if np.iterable(columns) and not isinstance(columns, str) else ())
    ]
    if len(pair) != 2 or pair[0] == pair[1] or not all(name in names for name in pair):
        raise ValueError(
            f"Regions are drawn over two columns, and X has {len(names)}. Choose two by name or "
            f"position, as in columns=(0, 1); got {columns!r}."
        )
    return pair


def _typical(column: pd.Series) -> pd.Series:
    """One value: the median of numbers, or the commonest of anything else."""
    if column.dtype.kind in "iuf":
        return pd.Series([column.median()])
    return column.mode(dropna=False).head(1)


def _scale(estimator: Any, y: Any) -> Scale:
    """The model's own order where it has one. Numbers that it never saw take their places."""
    is_ordinal = hasattr(estimator, "levels_") and hasattr(estimator, "__advord_model__")
    scale = estimator.__advord_model__().scale if is_ordinal else declared_scale(y)
    scale = scale or Scale(np.asarray(estimator.classes_), declared=False)
    if y is None or scale.declared or not scale.has_units:
        return scale
    labels = as_labels(y)
    return Scale(np.union1d(scale.levels, labels), False) if labels.dtype.kind in "iuf" else scale


def _steps(column: Floats, resolution: int) -> Floats:
    values = column[np.isfinite(column)]
    margin = np.ptp(values) / 25 or 0.5
    return np.linspace(values.min() - margin, values.max() + margin, resolution)


def _level_colours(n_levels: int) -> Floats:
    from matplotlib import colormaps

    return colormaps[ORDERED_COLOURS](np.linspace(0, 1, n_levels))[:, :3]


def _tinted(colour: Floats) -> Any:
    return 1 - _TINT * (1 - colour)


def _row_style(rank: int, colours: Floats) -> dict[str, Any]:
    edge = {"markeredgecolor": "black", "markeredgewidth": 0.3, "linestyle": "none"}
    return {"marker": _MARKERS[rank % len(_MARKERS)], "color": colours[rank], **edge}


def _extra_style(index: int) -> dict[str, Any]:
    return {"facecolor": "white", "edgecolor": "darkgrey", "hatch": _HATCHES[index % len(_HATCHES)]}


def _draw_regions(ax: Any, across: Floats, up: Floats, regions: Ints, colours: Floats) -> None:
    from matplotlib.patches import PathPatch

    # One outline an action: contours of the ranks would invent the levels between two neighbours.
    for place in np.unique(regions):
        filled = ax.contourf(across, up, regions == place, levels=[0.5, 1.5])
        filled.remove()
        if place < len(colours):
            style = {"facecolor": _tinted(colours[place]), "edgecolor": "white"}
        else:
            style = _extra_style(place - len(colours))
        ax.add_patch(PathPatch(filled.get_paths()[0], linewidth=0.8, **style))


def _draw_rows(ax: Any, points: Floats, ranks: Ints, colours: Floats) -> None:
    shown = np.sort(np.random.default_rng(0).permutation(len(ranks))[:_MOST_POINTS])
    points, ranks = points[shown], ranks[shown]
    for rank in np.unique(ranks):
        size = 4.2 if len(ranks) <= 600 else 2.6
        ax.plot(*points[ranks == rank].T, markersize=size, **_row_style(rank, colours))


def _draw_key(ax: Any, names: list[str], colours: Floats) -> None:
    """Highest level first. Of a long scale, evenly spaced levels stand for the rest."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    ranks = np.linspace(len(colours) - 1, 0, min(len(colours), _MOST_IN_LEGEND)).round().astype(int)
    handles: list[Any] = [
        (Patch(facecolor=_tinted(colours[rank])), Line2D([], [], **_row_style(rank, colours)))
        for rank in ranks
    ]
    extras = names[len(colours) :]
    handles += [Patch(**_extra_style(index)) for index in range(len(extras))]
    ax.legend(
        handles,
        [names[rank] for rank in ranks] + extras,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize="small",
        handleheight=1.3,
        markerscale=0.8,
    )
