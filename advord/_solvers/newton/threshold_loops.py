"""The compiled sweeps of ``ThresholdEnvelope``.

``multipliers`` and ``estimate`` are (K - 1, n) here. A sweep that threads share covers the rows
from ``begin`` to ``end``.
"""

import numpy as np

from advord._utils.jit import compiled, helper
from advord._utils.typing import Floats, Ints

_CHUNK = 1024  # rows that stay in the first-level cache while every threshold passes over them


@helper
def _share(unclipped: float) -> float:
    """Each of a threshold's two kinks holds up to half of its multiplier."""
    share = unclipped if unclipped > 0.0 else 0.0
    return share if share < 0.5 else 0.5


@helper
def _updated(p: float, g: float, penalty: float) -> float:
    return _share(p + penalty * (g + 1.0)) + _share(p + penalty * (g - 1.0) - 0.5)


@helper
def _secant(unclipped: float, estimate: float) -> tuple[float, float]:
    """One kink's share, and its slope: 1 on the kink, or else the secant's to the estimate."""
    share, estimate = _share(unclipped), _share(estimate)
    slope = (share - estimate) / (unclipped - estimate)
    return share, 1.0 if share == unclipped else slope


@compiled
def evaluate(
    scores: Floats,
    theta: Floats,
    multipliers: Floats,
    penalty: float,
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
            by_score[i], active[i] = 0.0, 0
        for k in range(len(theta)):
            total, threshold = by_theta[k] if start > begin else 0.0, theta[k]
            for i in range(first, stop):
                g, c, previous = threshold - scores[i], row_C[i], multipliers[k, i]
                p = _updated(previous, g, penalty)
                below = 1.0 if ranks[i] <= k else 0.0
                value = g if g > 1.0 else (0.5 * (g + 1.0) if g > -1.0 else 0.0)
                loss += c * (value - below * g)
                slackness += c * (value - p * g - (p if p < 0.5 else 1.0 - p))
                moves += c * (p - previous) * (p - previous)
                total += c * (p - below)
                by_score[i] += c * (below - p)
                active[i] += ((p > 0.0) & (p < 1.0) & (p != 0.5)) | (p != estimate[k, i])
            by_theta[k] = total
    return loss, slackness, moves / (2.0 * penalty)


@compiled
def curvatures(
    scores: Floats,
    theta: Floats,
    multipliers: Floats,
    penalty: float,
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
            p, g, expected = multipliers[k, i], threshold - scores[i], np.float64(estimate[k, i])
            slope = _secant(p + penalty * (g + 1.0), expected)[1]
            slope += _secant(p + penalty * (g - 1.0) - 0.5, expected - 0.5)[1]
            out[k, i] = penalty * row_C[i] * (slope if slope >= min_secant else 0.0)


@compiled
def move_estimate(
    scores: Floats,
    theta: Floats,
    multipliers: Floats,
    penalty: float,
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
        threshold, d_threshold = theta[k], d_theta[k]
        for i in range(np.uintp(begin), np.uintp(end)):
            p, g, expected = multipliers[k, i], threshold - scores[i], np.float64(estimate[k, i])
            lower, lower_slope = _secant(p + penalty * (g + 1.0), expected)
            upper, upper_slope = _secant(p + penalty * (g - 1.0) - 0.5, expected - 0.5)
            change = penalty * (d_threshold - d_scores[i])
            target = _share(lower + lower_slope * change) + _share(upper + upper_slope * change)
            target += (1.0 - share) * (expected - target)
            estimate[k, i] = target if lower_slope + upper_slope >= min_secant else lower + upper


@compiled
def update_multipliers(
    scores: Floats, theta: Floats, multipliers: Floats, penalty: float, begin: int, end: int
) -> None:
    for k in range(len(theta)):
        threshold = theta[k]
        for i in range(np.uintp(begin), np.uintp(end)):
            multipliers[k, i] = _updated(multipliers[k, i], threshold - scores[i], penalty)


@compiled
def clearance(
    scores: Floats, theta: Floats, multipliers: Floats, least: Floats, begin: int, end: int
) -> None:
    for k in range(len(theta)):
        threshold = theta[k]
        for i in range(np.uintp(begin), np.uintp(end)):
            p, g = multipliers[k, i], threshold - scores[i]
            room = 1.0 - abs(g) if p == 0.5 else 0.0
            room = -1.0 - g if p == 0.0 else room
            room = g - 1.0 if p == 1.0 else room
            least[i] = room if (k == 0) | (room < least[i]) else least[i]
