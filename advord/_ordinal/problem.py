"""The training problem, and the certificate that judges every solver's answer.

primal:  1/2 |W|^2 + rho/2 |theta|^2 + sum_i c_i (value(f_i) - f_i[y_i])
dual:    sum_i c_i min_a (L q_i)_a - 1/2 |sum_i A' m_i x_i'|^2 - |sum_i B' m_i|^2 / (2 rho)

``q_i`` is the adversary's distribution and ``m_i = c_i (q_i - e_{y_i})`` its mismatch. Any
parameters bound the optimum from above, and any distributions bound it from below. A soft
game adds the adversary's entropy to the dual's first term.
"""

from dataclasses import dataclass, field

import numpy as np

from advord._memory import row_blocks
from advord._ordinal.design import Design
from advord._ordinal.features import FeatureMap
from advord._ordinal.losses import Loss
from advord._typing import Floats, Ints

_CACHE_BYTES = 2**18


@dataclass(frozen=True, eq=False)
class Point:
    """Parameters in a design's coordinates, with any multipliers of the Newton solver."""

    coef: Floats
    theta: Floats
    multipliers: Floats | None = None

    def is_shaped_like(self, other: "Point") -> bool:
        return (self.coef.shape, self.theta.shape) == (other.coef.shape, other.theta.shape)


Start = Point  # its name in the first release's pickles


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


@dataclass(frozen=True, eq=False)
class Problem:
    """``row_C`` holds ``C`` times each row's weight, and all of them are positive."""

    design: Design
    ranks: Ints
    row_C: Floats
    features: FeatureMap
    rho: float
    loss: Loss

    @property
    def is_separable(self) -> bool:
        """Whether the loss splits into one term a threshold, with the same optimum."""
        return self.features.has_thresholds and self.loss.is_absolute

    def origin(self) -> Point:
        coef = np.zeros((self.design.n_coef, self.features.n_scores))
        return Point(coef, np.zeros(self.features.n_theta))

    def certify(self, solution: Solution) -> Certificate:
        primal = self.primal_value(solution.point.coef, solution.point.theta)
        # An adversary who plays the true labels gives a bound too, better than a very poor one.
        truthful = float(self.row_C @ self.loss.matrix.min(axis=0)[self.ranks])
        dual = float(np.fmax(self.dual_value(solution.adversary), truthful))
        return Certificate(primal, dual, relative_gap(primal - dual, primal, self.row_C.sum()))

    def primal_value(self, coef: Floats, theta: Floats) -> float:
        scores = self.design.scores(coef)
        total = (self.design.squared_norm(coef) + self.rho * theta @ theta) / 2
        for rows in self._blocks():
            potentials = self.features.potentials(scores[rows], theta)
            true = potentials[np.arange(len(potentials)), self.ranks[rows]]
            total += self.row_C[rows] @ (self.loss.value(potentials) - true)
        return float(total)

    def dual_value(self, adversary: Floats) -> float:
        """The dual at ``adversary``, after moving it into the feasible set."""
        A, B = self.features.A, self.features.B
        total, by_row, by_class = 0.0, np.empty((len(adversary), A.shape[1])), np.zeros(len(A))
        for rows in self._blocks():
            row_C = self.row_C[rows]
            mismatch, risk = self._feasible(adversary[rows])
            mismatch[np.arange(len(row_C)), self.ranks[rows]] -= 1
            total += float(row_C @ risk)
            by_row[rows] = row_C[:, None] * (mismatch @ A)
            by_class += row_C @ mismatch
        norm = self.design.squared_norm(self.design.combine(by_row))
        return float(total - (norm + np.sum((by_class @ B) ** 2) / self.rho) / 2)

    def _feasible(self, adversary: Floats) -> tuple[Floats, Floats]:
        """A feasible copy, and the least expected loss against each of its rows."""
        if self.is_separable:
            # The split problem asks only that each cumulative sum lies in [0, 1].
            cumulative = (self.features.B.T @ adversary.T).clip(0, 1)
            risk = np.minimum(cumulative, 1 - cumulative).sum(axis=0)
            return np.diff(cumulative, axis=0, prepend=0, append=1).T, risk
        return self.loss.risk(adversary)

    def _blocks(self) -> list[slice]:
        return list(row_blocks(len(self.ranks), self.loss.n_classes, _CACHE_BYTES))


def relative_gap(gap: float, primal: float, total_C: float) -> float:
    """``gap`` relative to the objective, with a floor for an objective of nearly zero."""
    relative = abs(gap) / max(abs(primal), 1e-9 * total_C)
    return float(relative) if relative < np.inf else np.inf  # NaN too
