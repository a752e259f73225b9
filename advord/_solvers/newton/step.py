"""One Newton step on the envelope: the direction, and how far to go along it."""

from dataclasses import dataclass, replace

import numpy as np

from advord._solvers.newton.iterate import Iterate
from advord._typing import Floats

_MIN_SECANT = 1e-3  # flatter ones are left out, which keeps the Newton system small
_ESTIMATE_SHARE = 0.9  # as in an interior-point method, the estimate stops short of its bounds
_THETA_REACH = 10.0  # in units of the loss
_MAX_TRIALS = 40  # enough to shorten a step until rounding hides it
_ARMIJO = 0.1  # the share of the promised fall that a step past the minimum must deliver
_LEAST_RISE, _AIMED_RISE = 0.3, 0.9  # Wolfe's curvature condition; and just short of the minimum
_BACKTRACK_POWER = 0.6  # the slope grows faster than the length, as more rows meet their kinks
_SAFEGUARD = 0.2  # a trial stays this far inside its bracket, so that the bracket shrinks
_ROUNDING = 1e-14  # relative error of the objective


@dataclass(frozen=True)
class Step:
    length: float  # 0 if rounding hides any descent
    decrement: float  # twice the fall that the quadratic model promises for a full step


def newton_step(point: Iterate, unit: float) -> tuple[Iterate, Step]:
    """The next point, and how it was reached."""
    gradient, theta_gradient = point.gradients
    envelope, n_scores = point.envelope, point.scores.shape[1]
    hessian, move = envelope.hessian(point.scores, point.theta, point.evaluation, _MIN_SECANT)
    # A threshold with no row on its kinks has only rho to hold it, and would take the step over.
    diagonal = np.einsum("tk,tk->k", hessian.by_theta, hessian.by_theta)
    diagonal += hessian.theta_only.diagonal()
    damping = np.maximum(np.abs(theta_gradient) / (_THETA_REACH * unit) - diagonal, 0)
    hessian = replace(hessian, theta_only=hessian.theta_only + np.diag(point.rho + damping))
    try:
        d_weights, d_theta = point.space.newton_step(hessian, gradient, theta_gradient)
    except np.linalg.LinAlgError:
        return point, Step(0.0, np.inf)
    if n_scores > 1:
        # Raising every class alike changes no loss, so nothing would hold back rounding trial.
        d_weights -= d_weights.mean(axis=1, keepdims=True)
        d_theta -= d_theta.sum() / n_scores
    decrement = -point.space.inner(gradient, d_weights) - float(theta_gradient @ d_theta)
    if not 0 < decrement < np.inf:
        return point, Step(0.0, decrement)
    d_scores = point.space.scores(d_weights)
    move(d_scores, d_theta, _ESTIMATE_SHARE)
    trial, length = _line_search(point, d_weights, d_theta, d_scores, decrement)
    return trial, Step(length, decrement)


def _line_search(
    point: Iterate, d_weights: Floats, d_theta: Floats, d_scores: Floats, decrement: float
) -> tuple[Iterate, float]:
    """A length up to 1 at which the function has fallen, and its slope has largely gone.

    ``rise`` is the share of the first slope that has gone. It is interpolated as a power of the
    length, since the right length can lie orders of magnitude below 1.
    """

    def loss_slope(at: Iterate) -> float:
        return float(
            np.vdot(at.evaluation.score_gradient.T, d_scores.T)
            + at.evaluation.theta_gradient @ d_theta
        )

    first_slope, penalty_curvature = loss_slope(point), point.norm(d_weights, d_theta, point.rho)
    best, short, short_rise = point, 0.0, 0.0
    long = long_rise = length = 1.0
    for _ in range(_MAX_TRIALS):
        scores = length * d_scores
        scores += point.scores
        weights, theta = point.weights + length * d_weights, point.theta + length * d_theta
        trial = replace(point, weights=weights, theta=theta, scores=scores)
        rise = (loss_slope(trial) - first_slope + penalty_curvature * length) / decrement
        fall = point.lagrangian - trial.lagrangian - _ROUNDING * abs(point.objective)
        # Where the fall is too small to measure, a slope that is still downhill proves it.
        if rise <= 1 + 1e-6 or fall >= _ARMIJO * length * decrement:
            if length == 1 or rise >= _LEAST_RISE:
                return trial, length
            best, short, short_rise = trial, length, max(rise, 1e-12)
        else:
            long, long_rise = length, rise if np.isfinite(rise) else 1e30
        if short:
            share = np.log(_AIMED_RISE / short_rise) / np.log(long_rise / short_rise)
            length = short * (long / short) ** min(max(share, _SAFEGUARD), 1 - _SAFEGUARD)
        else:
            length = long * (_AIMED_RISE / long_rise) ** _BACKTRACK_POWER
    return best, short
