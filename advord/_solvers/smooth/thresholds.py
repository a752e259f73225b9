"""The soft game under threshold features, in compiled sweeps.

Threshold k adds to the potentials of the levels up to k, and the score adds j + 1 to level j's. So
every derivative is a cumulative sum of a distribution. The sweeps take a chunk of rows at a time,
which stays in the cache and runs in SIMD.
"""

from functools import cached_property

import numpy as np

from advord._solvers.smooth.curvature import Curvature
from advord._solvers.smooth.iterate import Iterate
from advord._solvers.spaces.space import Hessian
from advord._utils.exponential import exp
from advord._utils.jit import compiled
from advord._utils.typing import Floats, Ints

_CHUNK = 256
_LOWEST_EXPONENT = -300.0  # lower ones would give subnormal products, which are slow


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
        problem, tilts, temperature = self.problem, self.loss.tilts, self.loss.temperature
        n_rows, shares = len(problem.ranks), self.loss.shares
        pair, totals = np.empty((2, self.loss.n_classes, n_rows)), np.empty((2, n_rows))
        by_score, by_theta = np.zeros((n_rows, 1)), np.zeros(len(self.theta))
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

    def by_score(self) -> list[tuple[Floats, Floats, Floats]]:
        second, mixed, by_theta = self._derivatives
        return [(second, -mixed, by_theta + np.diag(self.theta_ridge))]

    def count_rows(self, floor: Floats) -> int:
        return int(np.count_nonzero(self._derivatives[0] > floor))

    def of_one_score(self, floor: Floats) -> Hessian:
        second, mixed, by_theta = self._derivatives
        rows = (second > floor).nonzero()[0]
        if len(rows) < len(second):
            second, mixed = second[rows], mixed.take(rows, axis=1)
        by_score = np.sqrt(second)
        terms = mixed * (-1 / by_score)
        gram = terms.dot(terms.T)
        return Hessian(rows, by_score[:, None], terms.T, by_theta - gram, gram)

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats, Floats]:
        """Second derivatives by each score twice, minus those by theta and it, by theta twice."""
        n_theta, n_rows = self.pair.shape[1] - 1, self.pair.shape[2]
        mixed, by_theta = np.zeros((n_theta, n_rows)), np.zeros((n_theta, n_theta))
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
    n_classes, loss = len(offsets), 0.0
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
                    lower, upper = (
                        weights[g, at + i] * pair[g, k, at + i],
                        pair[g, high + 1, at + i],
                    )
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
