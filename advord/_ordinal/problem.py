"""The training problem, and the certificate that judges every solver's answer.

primal:  1/2 |W|^2 + rho/2 |theta|^2 + sum_i c_i (value(f_i) - f_i[y_i])
dual:    sum_i c_i min_a (L q_i)_a - 1/2 |sum_i A' m_i x_i'|^2 - |sum_i B' m_i|^2 / (2 rho)

``q_i`` is the adversary's distribution and ``m_i = c_i (q_i - e_{y_i})`` its mismatch. Any
parameters bound the optimum from above, and any distributions bound it from below. A soft
game adds the adversary's entropy to the dual's first term.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from advord._ordinal.design import Design
from advord._ordinal.features import FeatureMap
from advord._ordinal.losses import Loss
from advord._utils.memory import row_blocks
from advord._utils.typing import Floats, Ints

_CACHE_BYTES = 2**18


@dataclass(frozen=True, eq=False)
class Point:
    """Parameters in a design's coordinates, with any multipliers of the Newton solver."""

    coef: Floats
    theta: Floats
    multipliers: Floats | None = None

    def is_shaped_like(self, other: "Point") -> bool:
        return (self.coef.shape, self.theta.shape) == (other.coef.shape, other.theta.shape)


@dataclass(frozen=True, eq=False)
class Solution:
    """What a solver claims. ``gaps`` is its own account of its progress, and proves nothing.

    ``adversary`` has a row for each example, in the form that the loss's ``risk`` takes.
    """

    point: Point
    adversary: Floats
    n_iter: int
    gaps: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Certificate:
    """The optimum lies between ``dual`` and ``primal``; ``gap`` is their relative distance."""

    primal: float
    dual: float
    gap: float

    @classmethod
    def between(cls, primal: float, dual: float, total_C: float) -> "Certificate":
        return cls(primal, dual, relative_gap(primal - dual, primal, total_C))


class Totals(NamedTuple):
    """All that the dual needs of the rows. For explicit columns, each is a sum over them."""

    risk: float
    by_coef: Floats  # the mismatch, carried over to the parameters
    by_theta: Floats
    truthful: float
    total_C: float


@dataclass(frozen=True, eq=False)
class Problem:
    """``row_C`` holds ``C`` times each row's weight, and all of them are positive."""

    design: Design
    ranks: Ints
    row_C: Floats
    features: FeatureMap
    rho: float
    loss: Loss

    @cached_property
    def is_separable(self) -> bool:
        """Whether the loss splits into one term a threshold, with the same optimum."""
        return self.features.has_thresholds and self.loss.is_absolute

    @cached_property
    def total_C(self) -> float:
        return float(self.row_C.sum())

    def origin(self) -> Point:
        coef = np.zeros((self.design.n_coef, self.features.n_scores))
        return Point(coef, np.zeros(self.features.n_theta))

    def certify(self, solution: Solution) -> Certificate:
        point = solution.point
        scores = self.design.scores(point.coef)
        primal = self.ridge(point, scores) + self.loss_of_scores(scores, point.theta)
        return self._bounds(primal, self.totals(solution.adversary))

    def totals(self, adversary: Floats) -> Totals:
        """The dual's sums over these rows, with the adversary moved into the feasible set."""
        if self.is_separable:
            from advord._ordinal.threshold_sums import dual_sums  # needs numba

            total, by_row, by_theta = dual_sums(adversary, self.ranks, self.row_C)
            return Totals(total, self.design.combine(by_row), by_theta, 0.0, self.total_C)
        A = self.features.A
        risk = 0.0
        by_row = np.empty((len(adversary), A.shape[1]))
        by_class = np.zeros(len(A))
        for rows in self._blocks():
            row_C = self.row_C[rows]
            mismatch, row_risk = self.loss.risk(adversary[rows])
            mismatch[np.arange(len(row_C)), self.ranks[rows]] -= 1
            risk += float(row_C @ row_risk)
            by_row[rows] = row_C[:, None] * (mismatch @ A)
            by_class += row_C @ mismatch
        mismatches = self.design.combine(by_row), by_class @ self.features.B
        return Totals(risk, *mismatches, self._truthful, self.total_C)

    def total_loss(self, point: Point) -> float:
        return self.loss_of_scores(self.design.scores(point.coef), point.theta)

    def loss_of_scores(self, scores: Floats, theta: Floats) -> float:
        if self.is_separable:
            from advord._ordinal.threshold_sums import total_loss

            return total_loss(scores.ravel(), self.features.B.dot(theta), self.ranks, self.row_C)
        total = 0.0
        for rows in self._blocks():
            potentials = self.features.potentials(scores[rows], theta)
            true = potentials[np.arange(len(potentials)), self.ranks[rows]]
            total += float(self.row_C[rows] @ (self.loss.value(potentials) - true))
        return float(total)

    def certificate(self, point: Point, loss: float, totals: Totals) -> Certificate:
        """The bounds for the rows that gave these sums, which may be more than are held here."""
        return self._bounds(self.ridge(point) + loss, totals)

    def _bounds(self, primal: float, totals: Totals) -> Certificate:
        # An adversary who plays the true labels gives a bound too, better than a very poor one.
        dual = float(np.fmax(self._dual(totals), totals.truthful))
        return Certificate.between(primal, dual, totals.total_C)

    def primal_value(self, coef: Floats, theta: Floats) -> float:
        point = Point(coef, theta)
        return self.ridge(point) + self.total_loss(point)

    def dual_value(self, adversary: Floats) -> float:
        return self._dual(self.totals(adversary))

    def ridge(self, point: Point, scores: Floats | None = None) -> float:
        """The primal's two squared norms. ``scores`` are the point's, if they are at hand."""
        theta = point.theta
        return float(self.design.squared_norm(point.coef, scores) + self.rho * theta @ theta) / 2

    def _dual(self, totals: Totals) -> float:
        norm = self.design.squared_norm(totals.by_coef)
        return float(totals.risk - (norm + np.sum(totals.by_theta**2) / self.rho) / 2)

    @cached_property
    def _truthful(self) -> float:
        return float(self.row_C @ self.loss.matrix.min(axis=0)[self.ranks])

    def _blocks(self) -> list[slice]:
        return list(row_blocks(len(self.ranks), self.loss.n_classes, _CACHE_BYTES))


def relative_gap(gap: float, primal: float, total_C: float) -> float:
    """``gap`` relative to the objective, with a floor for an objective of nearly zero."""
    relative = abs(gap) / max(abs(primal), 1e-9 * total_C)
    return float(relative) if relative < np.inf else np.inf  # NaN too
