"""The Moreau envelope of the absolute loss under threshold features.

The optimal thresholds are ordered, so the loss splits over them. With ``g = theta_k - score``,

    AL = sum_k max over p in [0, 1] of  (p - [y <= k]) g + min(p, 1 - p)

so the multiplier ``p`` is the adversary's probability of a label up to ``k``, and updating it is
two clips. The multipliers are column-major, so that each loop below runs down the rows in SIMD.
"""

from dataclasses import dataclass

import numpy as np

from advord._jit import compiled
from advord._solvers.newton.envelope import Envelope, Evaluation, Mover, between_thresholds
from advord._solvers.spaces.space import Hessian
from advord._typing import Floats, Ints

_CHUNK = 1024  # rows that stay in the first-level cache while every threshold passes over them


@dataclass(frozen=True, eq=False)
class ThresholdEnvelope(Envelope):
    """``multipliers`` is (n, K - 1)."""

    def evaluate(self, scores: Floats, theta: Floats) -> Evaluation:
        slopes, theta_gradient = np.zeros((len(scores), 1)), np.zeros(len(theta))
        active = np.zeros(len(scores), np.intp)
        data = (self.estimate.T, self.ranks, self.row_C, slopes.ravel(), theta_gradient, active)
        loss, slackness, moves = _evaluate(*self._state(scores, theta), *data)
        return Evaluation(
            slopes, theta_gradient, loss, slackness, moves / (2 * self.penalty), active
        )

    def hessian(
        self, scores: Floats, theta: Floats, evaluation: Evaluation, min_secant: float
    ) -> tuple[Hessian, Mover]:
        rows = evaluation.active.nonzero()[0]
        state = (*self._state(scores, theta), self.estimate.T, rows)
        kept, by_score = np.empty_like(rows), np.empty((len(rows), 1))
        by_theta = np.empty((len(rows), len(theta)))
        count = _hessian(*state, self.row_C, min_secant, kept, by_score, by_theta)
        theta_only = between_thresholds(by_theta[:count])

        def move(d_scores: Floats, d_theta: Floats, share: float) -> None:
            _move_estimate(*state, d_scores.ravel(), d_theta, share, min_secant)

        return Hessian(kept[:count], by_score[:count], by_theta[:count], theta_only), move

    def best_multipliers(self, scores: Floats, theta: Floats) -> Floats:
        best = np.empty(self.multipliers.T.shape)
        _best_multipliers(*self._state(scores, theta), best)
        return best.T

    def clearance(self, scores: Floats, theta: Floats) -> Floats:
        clearance = np.full(len(scores), np.inf)
        _clearance(scores.ravel(), theta, self.multipliers.T, clearance)
        return clearance

    def adversary(self) -> Floats:
        """The (n, K) distributions whose cumulative sums are the multipliers."""
        cumulative = self.multipliers.T
        shares = np.empty((len(cumulative) + 1, len(self.ranks)))
        shares[:-1], shares[-1] = cumulative, 1
        shares[1:] -= cumulative
        return shares.T

    def _state(self, scores: Floats, theta: Floats) -> tuple[Floats, Floats, Floats, float]:
        return scores.ravel(), theta, self.multipliers.T, self.penalty


@compiled
def _updated(p: float, g: float, penalty: float) -> float:
    lower, upper = p + penalty * (g + 1.0), p + penalty * (g - 1.0)
    lower = lower if lower > 0.0 else 0.0
    lower = lower if lower < 0.5 else 0.5
    upper = upper if upper < 1.0 else 1.0
    return upper if upper > 0.5 else lower


@compiled
def _on_kink(p: float) -> bool:
    return (p > 0.0) & (p < 1.0) & (p != 0.5)


@compiled
def _secant(unclipped: float, estimate: float) -> tuple[float, float]:
    """For one kink, whose share of ``p`` is clipped to [0, 1/2]: that share, and its slope."""
    share = unclipped if unclipped > 0.0 else 0.0
    share = share if share < 0.5 else 0.5
    estimate = estimate if estimate > 0.0 else 0.0
    estimate = estimate if estimate < 0.5 else 0.5
    if share == unclipped:
        return share, 1.0
    return share, 0.0 if share == estimate else (share - estimate) / (unclipped - estimate)


@compiled
def _evaluate(
    scores: Floats,
    theta: Floats,
    multipliers: Floats,
    penalty: float,
    estimate: Floats,
    ranks: Ints,
    row_C: Floats,
    slopes: Floats,
    theta_gradient: Floats,
    active: Ints,
) -> tuple[float, float, float]:
    loss = slackness = moves = 0.0
    for start in range(0, len(scores), _CHUNK):
        rows = slice(start, start + _CHUNK)
        s, y, c, r, flags = (scores[rows], ranks[rows], row_C[rows], slopes[rows], active[rows])
        for k in range(len(theta)):
            current, expected, threshold = multipliers[k][rows], estimate[k][rows], theta[k]
            total = 0.0
            for i in range(len(s)):
                g = threshold - s[i]
                p = _updated(current[i], g, penalty)
                below = 1.0 if y[i] <= k else 0.0
                value = g if g > 1.0 else (0.5 * (g + 1.0) if g > -1.0 else 0.0)
                loss += c[i] * (value - below * g)
                slackness += c[i] * (value - p * g - (p if p < 0.5 else 1.0 - p))
                moves += c[i] * (p - current[i]) ** 2
                total += c[i] * (p - below)
                r[i] += below - p
                flags[i] += _on_kink(p) | (p != expected[i])
            theta_gradient[k] += total
        for i in range(len(s)):
            r[i] *= c[i]
    return loss, slackness, moves


@compiled
def _hessian(
    scores: Floats,
    theta: Floats,
    multipliers: Floats,
    penalty: float,
    estimate: Floats,
    rows: Ints,
    row_C: Floats,
    min_secant: float,
    kept: Ints,
    by_score: Floats,
    by_theta: Floats,
) -> int:
    """A row's kinks add up to one square in their mean threshold, and a rest without the score."""
    count = 0
    for i in rows:
        total, first, last = 0.0, len(theta), 0
        for k in range(len(theta)):
            p, g = multipliers[k, i], theta[k] - scores[i]
            slope = _secant(p + penalty * (g + 1.0), estimate[k, i])[1]
            slope += _secant(p + penalty * (g - 1.0) - 0.5, estimate[k, i] - 0.5)[1]
            by_theta[count, k] = 0.0
            if slope >= min_secant:
                by_theta[count, k] = penalty * row_C[i] * slope
                total += by_theta[count, k]
                first, last = min(first, k), k
        if total == 0.0:
            continue
        kept[count], by_score[count, 0] = i, np.sqrt(total)
        for k in range(first, last + 1):
            by_theta[count, k] /= -by_score[count, 0]
        count += 1
    return count


@compiled
def _move_estimate(
    scores: Floats,
    theta: Floats,
    multipliers: Floats,
    penalty: float,
    estimate: Floats,
    rows: Ints,
    d_scores: Floats,
    d_theta: Floats,
    share: float,
    min_secant: float,
) -> None:
    for k in range(len(theta)):
        for i in rows:
            p, g, change = multipliers[k, i], theta[k] - scores[i], d_theta[k] - d_scores[i]
            lower, lower_slope = _secant(p + penalty * (g + 1.0), estimate[k, i])
            upper, upper_slope = _secant(p + penalty * (g - 1.0) - 0.5, estimate[k, i] - 0.5)
            target = min(max(lower + penalty * lower_slope * change, 0.0), 0.5)
            target += min(max(upper + penalty * upper_slope * change, 0.0), 0.5)
            target += (1.0 - share) * (estimate[k, i] - target)
            estimate[k, i] = target if lower_slope + upper_slope >= min_secant else lower + upper


@compiled
def _best_multipliers(
    scores: Floats, theta: Floats, multipliers: Floats, penalty: float, best: Floats
) -> None:
    for k in range(len(theta)):
        for i in range(len(scores)):
            best[k, i] = _updated(multipliers[k, i], theta[k] - scores[i], penalty)


@compiled
def _clearance(scores: Floats, theta: Floats, multipliers: Floats, clearance: Floats) -> None:
    for k in range(len(theta)):
        for i in range(len(scores)):
            p, g = multipliers[k, i], theta[k] - scores[i]
            room = 1.0 - abs(g) if p == 0.5 else 0.0
            room = -1.0 - g if p == 0.0 else room
            room = g - 1.0 if p == 1.0 else room
            clearance[i] = room if room < clearance[i] else clearance[i]
