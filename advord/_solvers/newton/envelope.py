"""What the Newton method needs from a loss: its augmented Lagrangian, row by row.

A piecewise linear loss is a maximum over multipliers. Subtracting ``|multiplier - current|^2 /
(2 sharpness)`` inside that maximum rounds off each kink, and gives a Moreau envelope: a convex
function of the scores and ``theta`` with a continuous, piecewise linear gradient. The sharpness is
what the literature calls the penalty parameter.

Its generalised Hessian forgets a kink the moment a row steps off it, and Newton's method then
creeps from kink to kink. So each envelope also carries an estimate of the multipliers, moved by the
linearised equations as in a primal-dual method, and a row off its kink counts with the slope of the
secant back to that estimate. The step stays a descent direction, and is Newton's own once the two
agree. On the paper's data this halves the number of steps.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from advord._solvers.linear_algebra import Hessian
from advord._solvers.spaces import Space
from advord._utils.threads import map_spans
from advord._utils.typing import Floats, Ints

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
    sharpness: float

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
        rows = rows[kept]
        totals = totals[kept]
        curvatures = curvatures.take(kept, axis=1)
    by_score = np.sqrt(totals)
    curvatures *= -1 / by_score
    rest = -curvatures.dot(curvatures.T)
    diagonal = rest.ravel()[:: len(rest) + 1]
    diagonal[:] = 0
    diagonal -= rest.sum(axis=1)
    return Hessian(rows, by_score[:, None], curvatures.T, rest)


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


@dataclass(frozen=True, eq=False)
class InactiveLoss:
    """The loss of the rows outside the active set: a linear function of the parameters."""

    constant: float
    gradient: Floats
    theta_gradient: Floats


@dataclass(eq=False, slots=True)
class Iterate:
    """Parameters, with the rows and the envelope that they are judged on."""

    space: Space
    envelope: Envelope
    rho: float
    weights: Floats
    theta: Floats
    scores: Floats
    inactive: InactiveLoss | None = None
    evaluation: Evaluation = field(init=False)
    objective: float = field(init=False)
    _derivatives: tuple[Floats, Floats, float] | None = field(init=False)

    def __post_init__(self) -> None:
        self.evaluation = self.envelope.evaluate(self.scores, self.theta)
        self._derivatives = None
        self.objective = self.evaluation.loss + self.norm(self.weights, self.theta, self.rho) / 2
        if (inactive := self.inactive) is not None:
            self.objective += inactive.constant + float(inactive.theta_gradient.dot(self.theta))
            self.objective += self.space.inner(inactive.gradient, self.weights)

    @property
    def gradients(self) -> tuple[Floats, Floats]:
        return (self._derivatives or self._differentiate())[:2]

    @property
    def gap(self) -> float:
        """The duality gap against the best multipliers at this point."""
        return (self._derivatives or self._differentiate())[2]

    @property
    def lagrangian(self) -> float:
        """The augmented Lagrangian, with the envelope for the loss: what a round minimises."""
        return self.objective - self.evaluation.slackness - self.evaluation.proximal

    def best_multipliers(self) -> Floats:
        return self.envelope.best_multipliers(self.scores, self.theta)

    def moved(self, weights: Floats, theta: Floats, scores: Floats) -> "Iterate":
        return Iterate(self.space, self.envelope, self.rho, weights, theta, scores, self.inactive)

    def with_sharpness(self, sharpness: float) -> "Iterate":
        """The envelope changes in place, so this iterate is then spent."""
        self.envelope.sharpness = sharpness
        return self.moved(self.weights, self.theta, self.scores)

    def norm(self, weights: Floats, theta: Floats, theta_weight: float) -> float:
        return self.space.inner(weights, weights) + theta_weight * float(theta.dot(theta))

    def _differentiate(self) -> tuple[Floats, Floats, float]:
        """A pass over the columns, which a point that the line search rejects never needs."""
        by_weights = self.weights + self.space.combine(self.evaluation.score_gradient)
        by_theta = self.rho * self.theta + self.evaluation.theta_gradient
        if self.inactive is not None:
            by_weights += self.inactive.gradient
            by_theta += self.inactive.theta_gradient
        gap = self.evaluation.slackness + abs(self.norm(by_weights, by_theta, 1 / self.rho)) / 2
        self._derivatives = by_weights, by_theta, gap
        return self._derivatives
