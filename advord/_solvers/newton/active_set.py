"""The active set: the rows near a kink. The others return when the point has moved far.

This only guides the work. The answer is always judged on all rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from advord._solvers.newton.envelope import (
    Envelope,
    InactiveLoss,
    Iterate,
    put_column_major,
    take_column_major,
)
from advord._solvers.spaces import ColumnSpace
from advord._utils.threads import map_spans
from advord._utils.typing import Floats, Ints

_FEWEST_ROWS = 1500  # below this a pass over the rows costs less than choosing among them
_LARGEST_SHARE = 0.3  # a larger part saves too little time for the memory that its copy takes
_MARGIN = 2.5  # the later rounds together move a row less than this many times the last one did
_FIRST_MARGIN = 1.0  # a wider first set costs more than the odd return of all rows


@dataclass(frozen=True, eq=False)
class _Level:
    """The larger set that ``rows`` were chosen from, and the point at which they were."""

    space: ColumnSpace
    envelope: Envelope
    inactive: InactiveLoss | None
    rows: Ints
    margin: float
    scores: Floats
    theta: Floats


class ActiveSet:
    """Nested subsets of the rows."""

    def __init__(self) -> None:
        self._levels: list[_Level] = []
        self._is_first = True

    @property
    def is_whole(self) -> bool:
        return not self._levels

    @property
    def margin(self) -> float:
        """How far the point may move from where the innermost set was chosen."""
        return self._levels[-1].margin

    def narrow(self, point: Iterate, last_scores: Floats, last_theta: Floats) -> Iterate:
        """Keep the rows that may yet reach a kink, judging by the move since the last round."""
        if not isinstance(point.space, ColumnSpace) or len(point.scores) < _FEWEST_ROWS:
            return point
        by_row, of_theta = _squared_moves(last_scores, last_theta, point)
        factor = _FIRST_MARGIN if self._is_first else _MARGIN
        margin = factor * _typical(by_row, of_theta)
        # An outlying row moves far more than a typical one.
        distance = np.sqrt(by_row, out=by_row)
        distance *= factor
        return self.keep(point, margin, np.maximum(margin, distance, out=distance))

    def keep(self, point: Iterate, margin: float, distance: Floats | float) -> Iterate:
        """Keep the rows within ``distance`` of a kink, until the point has moved by ``margin``."""
        space = point.space
        n_rows = len(point.scores)
        assert isinstance(space, ColumnSpace)
        rows = np.flatnonzero(point.envelope.clearance(point.scores, point.theta) <= distance)
        if not 0 < len(rows) <= _LARGEST_SHARE * n_rows:
            return point
        self._is_first = False
        if self._levels:
            margin = min(margin, self._room(point))
        narrow = replace(
            point,
            space=ColumnSpace(space.columns.take(rows), few_change=True),
            envelope=point.envelope.take(rows),
            scores=take_column_major(point.scores, rows),
            inactive=None,
        )
        gradient, theta_gradient = map(np.subtract, point.gradients, narrow.gradients)
        constant = point.objective - narrow.objective
        constant -= space.inner(gradient, point.weights) + float(theta_gradient @ point.theta)
        self._levels.append(
            _Level(space, point.envelope, point.inactive, rows, margin, narrow.scores, point.theta)
        )
        return replace(narrow, inactive=InactiveLoss(constant, gradient, theta_gradient))

    def covers(self, point: Iterate) -> bool:
        """Whether the rows set aside are still likely to be off their kinks at this point."""
        return self.is_whole or self._room(point) >= 0

    def widen(self, point: Iterate, *, fully: bool) -> Iterate:
        """Bring back the rows that were set aside last, or all of them."""
        envelope = point.envelope
        while self._levels:
            level = self._levels.pop()
            put_column_major(level.envelope.multipliers, level.rows, envelope.multipliers)
            put_column_major(level.envelope.estimate, level.rows, envelope.estimate)
            envelope = replace(level.envelope, sharpness=envelope.sharpness)
            if not fully:
                break
        scores = level.space.scores(point.weights)
        return replace(
            point, space=level.space, envelope=envelope, scores=scores, inactive=level.inactive
        )

    def _room(self, point: Iterate) -> float:
        level = self._levels[-1]
        return level.margin - _typical(*_squared_moves(level.scores, level.theta, point))


def _squared_moves(scores: Floats, theta: Floats, point: Iterate) -> tuple[Floats, float]:
    """The mean squared move to ``point``: of each row's scores, and of theta."""
    by_row = np.empty(len(scores))
    shifted = point.theta - theta

    def fill(rows: slice) -> None:
        moved = point.scores[rows] - scores[rows]
        np.einsum("ir,ir->i", moved, moved / moved.shape[1], out=by_row[rows])

    map_spans(fill, *scores.shape)
    return by_row, float(shifted @ shifted) / max(len(theta), 1)


def _typical(by_row: Floats, of_theta: float) -> float:
    return float(np.sqrt(by_row.mean()) + np.sqrt(of_theta))
