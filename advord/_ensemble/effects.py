"""How the expected level changes with one column: its partial dependence."""

from typing import NamedTuple

import numpy as np

from advord._ensemble.model import AutoModel
from advord._utils.typing import Floats

_MOST_ROWS = 200
_MOST_POINTS, _MOST_CATEGORIES = 20, 8
_TAIL = 0.02  # beyond this share of the rows there is too little to draw from


class Effect(NamedTuple):
    """``ranks[i, j]`` is row ``j``'s expected rank with the column set to ``points[i]``.

    A point is a value as ``Column.read`` gives it, so NaN is a blank.
    """

    points: Floats
    ranks: Floats


def column_effect(model: AutoModel, values: Floats, place: int) -> Effect:
    """The effect of the column at ``place``, over some of the rows of ``values``."""
    points = _points(model.columns[place].kind, values[:, place])
    rows = np.random.default_rng(0).permutation(len(values))[:_MOST_ROWS]
    changed = np.tile(values[rows], (len(points), 1))
    changed[:, place] = points.repeat(len(rows))
    ranks = model.probabilities(changed) @ np.arange(len(model.scale.levels))
    return Effect(points, ranks.reshape(len(points), len(rows)))


def _points(kind: str, x: Floats) -> Floats:
    if kind == "text":
        distinct, counts = np.unique(x, return_counts=True)
        return distinct[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
    points = np.unique(filled := x[~np.isnan(x)])
    if len(points) <= _MOST_POINTS:
        return points
    shares = np.linspace(_TAIL, 1 - _TAIL, _MOST_POINTS)
    return np.unique(np.quantile(filled, shares, method="nearest"))
