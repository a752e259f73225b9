"""A start for a kernel model under ``ThresholdEnvelope``, by coordinate ascent on the dual.

Where C is modest, a few sweeps find nearly all the rows that end on a kink, and each costs less
than one factorisation on those rows. The thresholds are the multipliers of the dual's equalities,
which the method of multipliers enforces.
"""

from functools import lru_cache

import numpy as np

from advord._ordinal.design import Gram
from advord._ordinal.problem import Point
from advord._solvers.newton.envelope import Envelope
from advord._solvers.newton.thresholds import ThresholdEnvelope
from advord._solvers.settings import Progress
from advord._utils.jit import compiled
from advord._utils.typing import Floats, Ints

_MAX_STIFFNESS = 16.0  # C times the kernel's variance; the sweeps needed grow with it
_MIN_VARIANCE = 0.25  # of the diagonal. A flatter kernel has few rows on kinks, which suits Newton
_CENTRE_ROWS = 32  # enough to place the rows' mean in the feature space
_EQUALITY_WEIGHT = 0.1  # of the kernel's variance: more slows the rows, and less the thresholds
_LEAST_STIFFNESS = 0.5  # under a smaller C, that weight would barely move the thresholds
_FREE_THRESHOLDS = 0.01  # of C; under a larger rho they no longer absorb a shift
_THETA_STEP = 0.5  # a full update of the thresholds after each sweep would oscillate
_SLACKNESS = 5e-5  # relative; from here Newton's method gains faster
_FEW_ROWS = 500  # on so few, a Newton step's fixed cost is that of many sweeps
_FEW_ROWS_SLACKNESS = 1e-6
_USEFUL_SLACKNESS = 1e-2  # a sample gives as good a start as this
_SWEEPS = 8  # this many random orders, in turn, do as well as fresh ones
_MAX_STEPS = 15  # an ascent that needs more is slower than Newton's method
_FEWEST_VISITS = 2000  # in a step, so that a tiny table is not held back by the calls
_SHARPNESS = 2.0  # over the root of the slackness, which is about the error in a score


def start_by_ascent(
    design: Gram, cold: Envelope, rho: float, warm: Point | None, progress: Progress, max_steps: int
) -> tuple[Point, float] | None:
    """A start and the sharpness that suits it, or None where the ascent would be slow.

    It sets out from ``warm`` if that has multipliers. A few sweeps count as one step.
    """
    if not isinstance(cold, ThresholdEnvelope):
        return None
    gram = design.matrix
    row_C = cold.row_C
    n_rows = design.n_coef
    orders = _orders(n_rows)
    # The thresholds absorb a shift of the features, and centred ones allow longer steps.
    sample = orders[0, :_CENTRE_ROWS]
    shift = gram.take(sample, axis=0).sum(axis=0) / len(sample)
    shift -= shift[sample].sum() / (2 * len(sample))
    variances = np.maximum(gram.diagonal() - 2 * shift, 0)
    variance = float(variances.sum()) / n_rows
    typical_C = np.sort(row_C)[n_rows // 2]
    is_flat = variance <= _MIN_VARIANCE * gram.trace() / n_rows
    if is_flat or not variance * typical_C <= _MAX_STIFFNESS:
        return None
    if rho > _FREE_THRESHOLDS * typical_C:
        shift = np.zeros(n_rows)
        variances = gram.diagonal().copy()
    multipliers = np.array(cold.multipliers, np.float64, order="C")
    (coef, scores) = np.zeros((2, n_rows))
    (theta, imbalance) = np.zeros((2, multipliers.shape[1]))
    target = _FEW_ROWS_SLACKNESS if n_rows <= _FEW_ROWS else _SLACKNESS
    if warm and warm.multipliers is not None and warm.multipliers.shape == multipliers.shape:
        target = _SLACKNESS  # further sweeps would find the rows on kinks, which it has already
        moves = row_C[:, None] * (warm.multipliers - multipliers)
        multipliers[...] = warm.multipliers
        coef = moves.sum(axis=1)
        imbalance = moves.sum(axis=0)
        scores = gram.dot(coef)
        theta = warm.theta - shift.dot(warm.coef.ravel())
    weight = 1 / (rho + 1 / (_EQUALITY_WEIGHT * max(variance, _LEAST_STIFFNESS / typical_C)))
    data = orders, gram, shift, variances, cold.ranks, row_C, rho, weight
    slackness = np.inf
    last_step = min(len(progress.gaps) + _MAX_STEPS, max_steps)
    while slackness > target and len(progress.gaps) < last_step:
        slackness = _sweep(target, *data, multipliers, coef, scores, theta, imbalance)
        progress.record(slackness if slackness >= 0 else np.inf)
    if not slackness <= _USEFUL_SLACKNESS:
        return None
    start = Point(coef[:, None], theta + shift.dot(coef), multipliers)
    return start, _SHARPNESS / np.sqrt(max(target, slackness))


@lru_cache(maxsize=4)
def _orders(n_rows: int) -> Ints:
    """The order of the rows in each sweep of a step."""
    n_sweeps = max(_SWEEPS, _FEWEST_VISITS // n_rows)
    return np.random.default_rng(0).random((n_sweeps, n_rows)).argsort(axis=1)


@compiled
def _sweep(
    target: float,
    orders: Ints,
    gram: Floats,
    shift: Floats,
    variances: Floats,
    ranks: Ints,
    row_C: Floats,
    rho: float,
    weight: float,
    multipliers: Floats,
    coef: Floats,
    scores: Floats,
    theta: Floats,
    imbalance: Floats,
) -> float:
    """Maximise over each multiplier in turn. Return the last sweep's slackness over its loss.

    What the equalities are off by counts as slackness.

    The centred kernel is ``gram[i, j] - shift[i] - shift[j]``, and ``scores`` is ``gram @ coef``.
    """
    slackness = loss = total = offset = 0.0
    for j in range(len(coef)):
        total = total + coef[j]
        offset = offset + coef[j] * shift[j]
    for sweep in range(len(orders)):
        slackness = loss = 0.0
        for t in range(len(coef)):
            i = np.uintp(orders[sweep, t])
            c = row_C[i]
            score = scores[i] - shift[i] * total - offset
            change = 0.0
            for k in range(len(theta)):
                p = multipliers[i, k]
                g = theta[k] - score
                value = g if g > 1.0 else (0.5 * (g + 1.0) if g > -1.0 else 0.0)
                loss += c * (value - (g if ranks[i] <= k else 0.0))
                if p == (1.0 if g > 1.0 else (0.5 if g > -1.0 else 0.0)):
                    continue
                slackness += c * (value - p * g - min(p, 1.0 - p))
                step = 1.0 / (c * (variances[i] + weight))
                best = min(max(p + step * (g + 1.0), 0.0), 0.5)
                best += min(max(p + step * (g - 1.0) - 0.5, 0.0), 0.5)
                multipliers[i, k] = best
                move = c * (best - p)
                theta[k] -= weight * move
                imbalance[k] += move
                score = score + move * variances[i]
                change = change + move
            if change != 0.0:
                coef[i] += change
                total = total + change
                offset = offset + change * shift[i]
                for j in range(len(scores)):
                    scores[j] += change * gram[i, j]
        for k in range(len(theta)):
            slackness += weight / _EQUALITY_WEIGHT * (imbalance[k] + rho * theta[k]) ** 2
        if slackness <= target * loss:
            break
        for k in range(len(theta)):
            theta[k] -= _THETA_STEP * weight * (imbalance[k] + rho * theta[k])
    return abs(slackness / loss)
