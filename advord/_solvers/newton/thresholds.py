"""The Moreau envelope of the absolute loss under threshold features.

The optimal thresholds are ordered, so the loss splits over them. With ``g = theta_k - score``,

    AL = sum_k max over p in [0, 1] of  (p - [y <= k]) g + min(p, 1 - p)

so the multiplier ``p`` is the adversary's probability of a label up to ``k``, and updating it is
two clips. The multipliers are column-major, so that each compiled loop runs down the rows in SIMD.
A loop sees them as (K - 1, n), and covers the rows from ``begin`` to ``end``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from advord._solvers.linear_algebra import Hessian
from advord._solvers.newton.envelope import (
    Envelope,
    Evaluation,
    Mover,
    column_major_copy,
    one_score_hessian,
    put_column_major,
)
from advord._utils.jit import compiled, helper
from advord._utils.threads import map_spans, summed
from advord._utils.typing import Floats, Ints

_COPIED_SHARE = 0.3  # with more of the rows active, sweeping them all is quicker than copying those
_COPY_OVERHEAD = 200  # rows that could be copied in the time that starting to takes
_SPAN_THRESHOLDS = 32  # more would shorten a span's columns until memory delivers them slowly
_CHUNK = 1024  # rows that stay in the first-level cache while every threshold passes over them


@dataclass(eq=False)
class ThresholdEnvelope(Envelope):
    """``multipliers`` is (n, K - 1)."""

    def evaluate(self, scores: Floats, theta: Floats) -> Evaluation:
        by_score = np.empty(len(scores))
        active = np.empty(len(scores), np.intp)
        data = *self._state(scores, theta), self.estimate.T, self.ranks, self.row_C, by_score

        def of_span(rows: slice) -> tuple[Any, ...]:
            by_theta = np.empty(len(theta))
            return by_theta, *evaluate(*data, by_theta, active, rows.start, rows.stop)

        by_theta, loss, slackness, proximal = summed(self._by_span(of_span))
        return Evaluation(by_score[:, None], by_theta, loss, slackness, proximal, active)

    def hessian(
        self, scores: Floats, theta: Floats, evaluation: Evaluation, min_secant: float
    ) -> tuple[Hessian, Mover]:
        rows = (evaluation.active != 0).nonzero()[0]
        is_part = len(rows) + _COPY_OVERHEAD < _COPIED_SHARE * len(scores)
        part, rows = (self.take(rows), rows) if is_part else (self, np.arange(len(scores)))
        state = *part._state(scores[rows], theta), part.estimate.T
        curvatures = np.empty_like(part.multipliers.T)
        part._sweep(fill_curvatures, *state, part.row_C, min_secant, curvatures)

        def move(d_scores: Floats, d_theta: Floats, share: float) -> None:
            direction = d_scores.ravel()[rows], d_theta
            part._sweep(move_estimate, *state, *direction, share, min_secant)
            if is_part:
                put_column_major(self.estimate, rows, part.estimate)

        return one_score_hessian(rows, curvatures), move

    def best_multipliers(self, scores: Floats, theta: Floats) -> Floats:
        best = column_major_copy(self.multipliers, np.float64)
        self._sweep(update_multipliers, scores.ravel(), theta, best.T, self.sharpness)
        return best

    def update_multipliers(self, scores: Floats, theta: Floats) -> None:
        self._sweep(update_multipliers, *self._state(scores, theta))

    def clearance(self, scores: Floats, theta: Floats) -> Floats:
        clearance = np.empty(len(scores))
        self._sweep(_fill_clearance, scores.ravel(), theta, self.multipliers.T, clearance)
        return clearance

    def adversary(self) -> Floats:
        """The (n, K) distributions whose cumulative sums are the multipliers."""
        cumulative = self.multipliers.T
        shares = np.empty((len(cumulative) + 1, len(self.ranks)))

        def fill(rows: slice) -> None:
            shares[0, rows] = cumulative[0, rows]
            shares[-1, rows] = 1 - cumulative[-1, rows]
            np.subtract(cumulative[1:, rows], cumulative[:-1, rows], out=shares[1:-1, rows])

        map_spans(fill, *shares.T.shape)
        return shares.T

    def _sweep(self, loop: Callable[..., None], *arrays: Any) -> None:
        self._by_span(lambda rows: loop(*arrays, rows.start, rows.stop))

    def _by_span(self, function: Callable[[slice], Any]) -> list[Any]:
        n_rows, n_theta = self.multipliers.shape
        return map_spans(function, n_rows, min(n_theta, _SPAN_THRESHOLDS))

    def _state(self, scores: Floats, theta: Floats) -> tuple[Floats, Floats, Floats, float]:
        return scores.ravel(), theta, self.multipliers.T, self.sharpness


@helper
def _share(unclipped: float) -> float:
    """Each of a threshold's two kinks holds up to half of its multiplier."""
    share = unclipped if unclipped > 0.0 else 0.0
    return share if share < 0.5 else 0.5


@helper
def _updated(p: float, g: float, sharpness: float) -> float:
    return _share(p + sharpness * (g + 1.0)) + _share(p + sharpness * (g - 1.0) - 0.5)


@helper
def _secant(unclipped: float, estimate: float) -> tuple[float, float]:
    """One kink's share, and its slope: 1 on the kink, or else the secant's to the estimate."""
    share = _share(unclipped)
    estimate = _share(estimate)
    slope = (share - estimate) / (unclipped - estimate)
    return share, 1.0 if share == unclipped else slope


@compiled
def evaluate(
    scores: Floats,
    theta: Floats,
    multipliers: Floats,
    sharpness: float,
    estimate: Floats,
    ranks: Ints,
    row_C: Floats,
    by_score: Floats,
    by_theta: Floats,
    active: Ints,
    begin: int,
    end: int,
) -> tuple[float, float, float]:
    """The loss, the slackness and the proximal term; and the gradient."""
    loss = slackness = moves = 0.0
    for start in range(begin, end, _CHUNK):
        # Unsigned, so that numba does not test each index for a negative one.
        first, stop = np.uintp(start), np.uintp(min(start + _CHUNK, end))
        for i in range(first, stop):
            by_score[i] = 0.0
            active[i] = 0
        for k in range(len(theta)):
            total = by_theta[k] if start > begin else 0.0
            threshold = theta[k]
            for i in range(first, stop):
                g = threshold - scores[i]
                c = row_C[i]
                previous = multipliers[k, i]
                p = _updated(previous, g, sharpness)
                below = 1.0 if ranks[i] <= k else 0.0
                value = g if g > 1.0 else (0.5 * (g + 1.0) if g > -1.0 else 0.0)
                loss += c * (value - below * g)
                slackness += c * (value - p * g - (p if p < 0.5 else 1.0 - p))
                moves += c * (p - previous) * (p - previous)
                total += c * (p - below)
                by_score[i] += c * (below - p)
                active[i] += ((p > 0.0) & (p < 1.0) & (p != 0.5)) | (p != estimate[k, i])
            by_theta[k] = total
    return loss, slackness, moves / (2.0 * sharpness)


@compiled
def fill_curvatures(
    scores: Floats,
    theta: Floats,
    multipliers: Floats,
    sharpness: float,
    estimate: Floats,
    row_C: Floats,
    min_secant: float,
    out: Floats,
    begin: int,
    end: int,
) -> None:
    """The second derivative in each ``theta[k] - scores[i]``."""
    for k in range(len(theta)):
        threshold = theta[k]
        for i in range(np.uintp(begin), np.uintp(end)):
            p = multipliers[k, i]
            g = threshold - scores[i]
            expected = np.float64(estimate[k, i])
            slope = _secant(p + sharpness * (g + 1.0), expected)[1]
            slope += _secant(p + sharpness * (g - 1.0) - 0.5, expected - 0.5)[1]
            out[k, i] = sharpness * row_C[i] * (slope if slope >= min_secant else 0.0)


@compiled
def move_estimate(
    scores: Floats,
    theta: Floats,
    multipliers: Floats,
    sharpness: float,
    estimate: Floats,
    d_scores: Floats,
    d_theta: Floats,
    share: float,
    min_secant: float,
    begin: int,
    end: int,
) -> None:
    """Go ``share`` of the way to the multipliers that the linearised update predicts."""
    for k in range(len(theta)):
        threshold = theta[k]
        d_threshold = d_theta[k]
        for i in range(np.uintp(begin), np.uintp(end)):
            p = multipliers[k, i]
            g = threshold - scores[i]
            expected = np.float64(estimate[k, i])
            lower, lower_slope = _secant(p + sharpness * (g + 1.0), expected)
            upper, upper_slope = _secant(p + sharpness * (g - 1.0) - 0.5, expected - 0.5)
            change = sharpness * (d_threshold - d_scores[i])
            target = _share(lower + lower_slope * change) + _share(upper + upper_slope * change)
            target += (1.0 - share) * (expected - target)
            estimate[k, i] = target if lower_slope + upper_slope >= min_secant else lower + upper


@compiled
def update_multipliers(
    scores: Floats, theta: Floats, multipliers: Floats, sharpness: float, begin: int, end: int
) -> None:
    for k in range(len(theta)):
        threshold = theta[k]
        for i in range(np.uintp(begin), np.uintp(end)):
            multipliers[k, i] = _updated(multipliers[k, i], threshold - scores[i], sharpness)


@compiled
def _fill_clearance(
    scores: Floats, theta: Floats, multipliers: Floats, least: Floats, begin: int, end: int
) -> None:
    for k in range(len(theta)):
        threshold = theta[k]
        for i in range(np.uintp(begin), np.uintp(end)):
            p = multipliers[k, i]
            g = threshold - scores[i]
            room = 1.0 - abs(g) if p == 0.5 else 0.0
            room = -1.0 - g if p == 0.0 else room
            room = g - 1.0 if p == 1.0 else room
            least[i] = room if (k == 0) | (room < least[i]) else least[i]
