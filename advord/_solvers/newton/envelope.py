"""What the Newton method needs from a loss: its augmented Lagrangian, row by row.

A piecewise linear loss is a maximum over multipliers. Subtracting ``|multiplier - current|^2 /
(2 penalty)`` inside that maximum rounds off each kink, and gives a Moreau envelope: a convex
function of the scores and ``theta`` with a continuous, piecewise linear gradient.

Its generalised Hessian forgets a kink the moment a row steps off it, and Newton's method then
creeps from kink to kink. So each envelope also carries an estimate of the multipliers, moved by the
linearised equations as in a primal-dual method, and a row off its kink counts with the slope of the
secant back to that estimate. The step stays a descent direction, and is Newton's own once the two
agree. On the paper's data this halves the number of steps.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from advord._solvers.spaces.space import Hessian
from advord._utils.threads import map_spans
from advord._utils.typing import Floats, Ints

# Of many thresholds a row touches few, and a sparse product is then much the faster.
_DENSE_THRESHOLDS, _SPARSE_SHARE = 100, 0.05
_PUT_BY_COLUMN = 200  # rows that outweigh a call for each column

# Takes the direction of the scores and of theta, and the share of the way to go.
Mover: TypeAlias = Callable[[Floats, Floats, float], None]


class Evaluation(NamedTuple):
    """The envelope's gradient at one point, and the true loss there."""

    score_gradient: Floats  # (n, n_scores)
    theta_gradient: Floats
    loss: float
    slackness: float  # the part of the duality gap that only better multipliers can remove
    proximal: float  # the envelope is the loss less the slackness and this
    active: Ints  # non-zero for a row that is on a kink, or differs from its estimate


@dataclass(eq=False)
class Envelope(ABC):
    """A loss with its multipliers: a row for each example, column-major."""

    ranks: Ints
    row_C: Floats
    multipliers: Floats
    estimate: NDArray[np.float32]
    penalty: float

    @abstractmethod
    def evaluate(self, scores: Floats, theta: Floats) -> Evaluation: ...

    @abstractmethod
    def hessian(
        self, scores: Floats, theta: Floats, evaluation: Evaluation, min_secant: float
    ) -> tuple[Hessian, Mover]:
        """The Hessian, and the function that moves the estimate once the direction is known."""

    @abstractmethod
    def best_multipliers(self, scores: Floats, theta: Floats) -> Floats:
        """The multipliers that reach the envelope's maximum at this point."""

    def update_multipliers(self, scores: Floats, theta: Floats) -> None:
        self.multipliers[...] = self.best_multipliers(scores, theta)

    @abstractmethod
    def clearance(self, scores: Floats, theta: Floats) -> Floats:
        """How far each row's scores can move before its multipliers change; 0 or less on a kink."""

    def take(self, rows: Ints) -> Self:
        by_row = ("ranks", "row_C", "multipliers", "estimate")
        return replace(
            self, **{name: take_column_major(getattr(self, name), rows) for name in by_row}
        )


def one_score_hessian(rows: Ints, curvatures: Floats) -> Hessian:
    """From the (n_theta, len(rows)) second derivatives in ``theta[k] - score``.

    A row's kinks add up to one square in their mean threshold, and a rest without the score. The
    rest is unchanged when all thresholds move alike, which gives its diagonal without cancellation.
    """
    totals = curvatures.sum(axis=0)
    if not totals.all():
        kept = totals.nonzero()[0]
        rows, totals, curvatures = rows[kept], totals[kept], curvatures.take(kept, axis=1)
    by_score = np.sqrt(totals)
    curvatures *= -1 / by_score
    if (
        len(curvatures) > _DENSE_THRESHOLDS
        and np.count_nonzero(nonzero := curvatures != 0) < _SPARSE_SHARE * curvatures.size
    ):
        places = nonzero.ravel().nonzero()[0]
        T = sparse.csr_array((curvatures.take(places), np.divmod(places, len(rows))), nonzero.shape)
        gram = (T @ T.T).toarray(order="C")
    else:
        gram = curvatures.dot(curvatures.T)
    rest = -gram
    diagonal = rest.ravel()[:: len(rest) + 1]
    diagonal[:] = 0
    diagonal -= rest.sum(axis=1)
    return Hessian(rows, by_score[:, None], curvatures.T, rest, gram)


def take_column_major(array: Any, rows: Ints) -> Any:
    """Some rows, column-major, as the compiled loops need them."""
    if array.ndim == 1:
        return array.take(rows)
    part = np.empty((array.shape[1], len(rows)), array.dtype)
    map_spans(lambda at: array.T[at].take(rows, 1, part[at], "clip"), *array.T.shape)
    return part.T


def put_column_major(array: Any, rows: Ints, part: Any) -> None:
    """``array[rows] = part``. With many rows, NumPy is much quicker at a column at a time."""
    if len(rows) < _PUT_BY_COLUMN:
        array.T[:, rows] = part.T
        return

    def put(at: slice) -> None:
        for column, values in zip(array.T[at], part.T[at], strict=True):
            column[rows] = values

    map_spans(put, *part.T.shape)


def column_major_copy(array: Any, dtype: Any) -> Any:
    copy = np.empty(array.shape, dtype, order="F")
    map_spans(lambda rows: np.copyto(copy[rows], array[rows]), *array.shape)
    return copy
