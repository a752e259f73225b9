"""The soft game's objective and derivatives at one point.

Under threshold features, threshold k adds to the potentials of the levels up to k, and the score
adds j + 1 to level j's. So every derivative is a cumulative sum of a distribution, which compiled
sweeps take a chunk of rows at a time, in cache and in SIMD.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from advord._ordinal.losses import Soft
from advord._ordinal.problem import Problem, relative_gap
from advord._solvers.curvature import Curvature
from advord._solvers.linear_algebra import Hessian
from advord._solvers.spaces import Space
from advord._utils.exponential import exp
from advord._utils.jit import compiled
from advord._utils.typing import Floats, Ints

_CHUNK = 256  # rows whose distributions stay in the first-level cache
_LOWEST_EXPONENT = -300.0  # lower ones would give subnormal products, which are slow


@dataclass(frozen=True, eq=False)
class Iterate:
    """``loss`` is the problem's own, or the same game at a higher temperature."""

    problem: Problem
    space: Space
    loss: Soft
    weights: Floats
    theta: Floats
    scores: Floats

    @cached_property
    def game(self) -> tuple[float, Floats]:
        """The summed loss, and the adversary's best reply as (2, K, n)."""
        problem = self.problem
        potentials = problem.features.potentials(self.scores, self.theta)
        maxima, pair = self.loss.soft_maxima(potentials)
        true = potentials[np.arange(len(potentials)), problem.ranks]
        return float(problem.row_C @ (self.loss.mixed(maxima) - true)), pair

    @cached_property
    def objective(self) -> float:
        return self.game[0] + self.squared_norm(self.weights, self.theta, self.problem.rho) / 2

    @cached_property
    def loss_gradients(self) -> tuple[Floats, Floats]:
        """By the scores, and by theta."""
        problem = self.problem
        mismatch = self.loss.mixed(self.game[1])
        mismatch[problem.ranks, np.arange(len(problem.ranks))] -= 1
        mismatch *= problem.row_C
        return mismatch.T @ problem.features.A, mismatch.sum(axis=1) @ problem.features.B

    @cached_property
    def gradients(self) -> tuple[Floats, Floats]:
        by_scores, by_theta = self.loss_gradients
        by_weights = self.weights + self.space.combine(by_scores)
        return by_weights, self.problem.rho * self.theta + by_theta

    @cached_property
    def gap(self) -> float:
        """The relative duality gap against the adversary's best reply."""
        gap = self.squared_norm(*self.gradients, 1 / self.problem.rho) / 2
        return relative_gap(gap, self.objective, self.problem.total_C)

    def curvature(self) -> Curvature:
        weights = np.outer(self.loss.shares / self.loss.temperature, self.problem.row_C)
        return Curvature(self.problem.features, self.game[1], weights)

    def at_temperature(self, temperature: float) -> "Iterate":
        return replace(self, loss=Soft(self.loss.hard, temperature))

    def moved(
        self, length: float, d_weights: Floats, d_theta: Floats, d_scores: Floats
    ) -> "Iterate":
        weights = self.weights + length * d_weights
        theta = self.theta + length * d_theta
        scores = self.scores + length * d_scores
        return type(self)(self.problem, self.space, self.loss, weights, theta, scores)

    def squared_norm(self, weights: Floats, theta: Floats, theta_weight: float) -> float:
        return self.space.inner(weights, weights) + theta_weight * float(theta.dot(theta))


class ThresholdIterate(Iterate):
    @cached_property
    def game(self) -> tuple[float, Floats]:
        return self._played[0], self._played[1]

    @cached_property
    def loss_gradients(self) -> tuple[Floats, Floats]:
        return self._played[2], self._played[3]

    def curvature(self) -> Curvature:
        weights = (self.loss.shares / self.loss.temperature)[:, None] * self.problem.row_C
        return ThresholdCurvature(self.problem.features, self.game[1], weights)

    @cached_property
    def _played(self) -> tuple[float, Floats, Floats, Floats]:
        problem = self.problem
        tilts = self.loss.tilts
        temperature = self.loss.temperature
        n_rows = len(problem.ranks)
        shares = self.loss.shares
        pair = np.empty((2, self.loss.n_classes, n_rows))
        totals = np.empty((2, n_rows))
        by_score = np.zeros((n_rows, 1))
        by_theta = np.zeros(len(self.theta))
        game = problem.features.B.dot(self.theta), tilts, shares, temperature
        rows = self.scores.ravel(), problem.ranks, problem.row_C
        loss = play(*game, *rows, pair, totals, by_score.ravel(), by_theta)
        loss += temperature * shares.dot(np.log(totals, out=totals).dot(problem.row_C))
        return float(loss), pair, by_score, by_theta


class ThresholdCurvature(Curvature):
    @cached_property
    def by_theta(self) -> Floats:
        return self._derivatives[2]

    def respond(
        self, scores: Floats, theta: Floats, rows: slice = slice(None)
    ) -> tuple[Floats, Floats]:
        second, mixed, by_theta = self._derivatives
        if rows.indices(len(second))[:2] != (0, len(second)):
            return super().respond(scores, theta, rows)
        by_score = second * scores[:, 0] - theta.dot(mixed)
        return by_score[:, None], by_theta.dot(theta) - mixed.dot(scores[:, 0])

    def eliminated(self, scores: Floats, theta_gradient: Floats | float) -> Floats:
        second, mixed, _ = self._derivatives
        theta = self._solve_theta(mixed.dot(scores[:, 0]) - theta_gradient)
        return (second * scores[:, 0] - theta.dot(mixed))[:, None]

    def by_score(self) -> list[tuple[Floats, Floats, Floats]]:
        second, mixed, by_theta = self._derivatives
        return [(second, -mixed, by_theta + np.diag(self.theta_ridge))]

    def count_rows(self, floor: Floats) -> int:
        return int(np.count_nonzero(self._derivatives[0] > floor))

    def of_one_score(self, floor: Floats) -> Hessian:
        second, mixed, by_theta = self._derivatives
        rows = (second > floor).nonzero()[0]
        if len(rows) < len(second):
            second = second[rows]
            mixed = mixed.take(rows, axis=1)
        by_score = np.sqrt(second)
        terms = mixed * (-1 / by_score)
        return Hessian(rows, by_score[:, None], terms.T, by_theta - terms.dot(terms.T))

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats, Floats]:
        """Second derivatives by each score twice, minus those by theta and it, by theta twice."""
        n_theta = self.pair.shape[1] - 1
        n_rows = self.pair.shape[2]
        mixed = np.zeros((n_theta, n_rows))
        by_theta = np.zeros((n_theta, n_theta))
        differentiate(self.pair, self.weights, workspace(n_theta), mixed, by_theta)
        return mixed.sum(axis=0), mixed, by_theta


def workspace(n_theta: int) -> Floats:
    return np.empty((2, n_theta + 1, _CHUNK))


@compiled
def play(
    offsets: Floats,
    tilts: Floats,
    shares: Floats,
    temperature: float,
    scores: Floats,
    ranks: Ints,
    row_C: Floats,
    pair: Floats,
    totals: Floats,
    by_score: Floats,
    by_theta: Floats,
) -> float:
    """Fill the adversary's reply and the gradient. Return the loss, less the totals' logarithms."""
    n_classes = len(offsets)
    loss = 0.0
    for start in range(0, len(scores), _CHUNK):
        first, stop = np.uintp(start), np.uintp(min(start + _CHUNK, len(scores)))
        for g in range(2):
            share = shares[g]
            # Until the exponentials are taken, the totals hold the highest tilted potentials.
            for j in range(n_classes):
                offset = offsets[j] + tilts[g, j]
                for i in range(first, stop):
                    pair[g, j, i] = value = (j + 1) * scores[i] + offset
                    totals[g, i] = value if (j == 0) | (value > totals[g, i]) else totals[g, i]
            for j in range(n_classes):
                tilt = tilts[g, j]
                for i in range(first, stop):
                    below = pair[g, j, i] - totals[g, i]
                    loss += share * row_C[i] * (tilt - below) if ranks[i] == j else 0.0
                    below /= temperature
                    pair[g, j, i] = exp(_LOWEST_EXPONENT if below < _LOWEST_EXPONENT else below)
            for j in range(n_classes):
                for i in range(first, stop):
                    totals[g, i] = pair[g, j, i] + (totals[g, i] if j else 0.0)
            up_to = 0.0
            for j in range(n_classes):
                for i in range(first, stop):
                    pair[g, j, i] = p = pair[g, j, i] / totals[g, i]
                    weight = share * row_C[i]
                    up_to += weight * (p - (ranks[i] == j))
                    by_score[i] += weight * p * (j - np.float64(np.int32(ranks[i])))
                if j < len(by_theta):
                    by_theta[j] += up_to
    return loss


@compiled
def differentiate(
    pair: Floats, weights: Floats, tails: Floats, mixed: Floats, by_theta: Floats
) -> None:
    """Add the covariances of the events ``level <= k``, each ``P(<= k) P(> l)`` for k <= l.

    The score's derivatives are sums of these, since a level is the count of thresholds below it.
    ``tails`` is a ``workspace``.
    """
    n_theta, n_rows = mixed.shape
    for start in range(0, n_rows, _CHUNK):
        at, n = np.uintp(start), np.uintp(min(_CHUNK, n_rows - start))
        for g in range(2):
            for k in range(n_theta):
                high = n_theta - 1 - k
                for i in range(n):
                    lower = weights[g, at + i] * pair[g, k, at + i]
                    upper = pair[g, high + 1, at + i]
                    tails[0, k, i] = lower + (tails[0, k - 1, i] if k else 0.0)
                    tails[1, high, i] = upper + (tails[1, high + 1, i] if k else 0.0)
            for k in range(n_theta):
                for other in range(k, n_theta):
                    total = 0.0
                    for i in range(n):
                        total += tails[0, k, i] * tails[1, other, i]
                    by_theta[k, other] += total
                    by_theta[other, k] = by_theta[k, other]
            # Row k sums to P(<= k) sum_{l >= k} P(> l) + P(> k) sum_{l < k} P(<= l).
            for side in range(2):
                for step in range(n_theta):
                    k = step if side else n_theta - 1 - step
                    for i in range(n):
                        passed = tails[0, n_theta, i] if step else 0.0
                        tails[0, n_theta, i] = running = passed + tails[1 - side, k, i]
                        mixed[k, at + i] += tails[side, k, i] * (passed if side else running)
