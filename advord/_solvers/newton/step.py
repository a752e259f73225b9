"""One Newton step on the envelope: the direction, and how far to go along it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from advord._solvers.newton.iterate import Iterate
from advord._solvers.spaces.linear_algebra import centre_across_classes

MIN_SECANT = 1e-3  # flatter ones are left out, which keeps the Newton system small
ESTIMATE_SHARE = 0.9  # as in an interior-point method, the estimate stops short of its bounds
THETA_REACH = 10.0  # in units of the loss
_MAX_TRIALS = 40  # enough to shorten a step until rounding hides it
_ARMIJO = 0.1  # the share of the promised fall that a step past the minimum must deliver
_LEAST_RISE, _AIMED_RISE = 0.3, 0.9  # Wolfe's curvature condition; and just short of the minimum
_BACKTRACK_POWER = 0.6  # the slope grows faster than the length, as more rows meet their kinks
_SAFEGUARD = 0.2  # a trial stays this far inside its bracket, so that the bracket shrinks
_ROUNDING = 1e-14  # relative error of the objective


class Step(NamedTuple):
    length: float  # 0 if rounding hides any descent
    decrement: float  # twice the fall that the quadratic model promises for a full step

    def is_noise(self, objective: float) -> bool:
        """Whether rounding could explain the fall."""
        return not self.length * self.decrement > 10 * _ROUNDING * abs(objective)


def newton_step(point: Iterate, reach: float) -> tuple[Iterate, Step]:
    """The next point, and how it was reached. A threshold moves by about ``reach`` at most."""
    gradient, theta_gradient = point.gradients
    hessian, move = point.envelope.hessian(point.scores, point.theta, point.evaluation, MIN_SECANT)
    # A threshold with no row on its kinks has only rho to hold it, and would take the step over.
    diagonal = hessian.theta_only.ravel()[:: len(theta_gradient) + 1]
    T, gram = hessian.by_theta, hessian.theta_gram
    in_terms = np.einsum("tk,tk->k", T, T) if gram is None else gram.diagonal()
    least = np.abs(theta_gradient) / reach - in_terms
    np.add(np.maximum(diagonal, least), point.rho, out=diagonal)
    try:
        d_weights, d_theta = point.space.newton_step(hessian, gradient, theta_gradient)
    except np.linalg.LinAlgError:
        return point, Step(0.0, np.inf)
    centre_across_classes(d_weights, d_theta)
    decrement = -point.space.inner(gradient, d_weights) - float(theta_gradient.dot(d_theta))
    if not 0 < decrement < np.inf:
        return point, Step(0.0, decrement)
    d_scores = point.space.scores(d_weights)
    move(d_scores, d_theta, ESTIMATE_SHARE)
    flat_direction, trial = d_scores.ravel("F"), point

    def loss_slope(at: Iterate) -> float:
        by_score, by_theta = at.evaluation[:2]
        return float(by_score.ravel("F").dot(flat_direction) + by_theta.dot(d_theta))

    def visit(length: float) -> tuple[float, float]:
        nonlocal trial
        weights, theta = point.weights + length * d_weights, point.theta + length * d_theta
        scores = point.scores + (d_scores if length == 1 else length * d_scores)
        trial = point.moved(weights, theta, scores)
        rise = loss_slope(trial) - first_slope + penalty_curvature * length
        return rise, point.lagrangian - trial.lagrangian

    first_slope, penalty_curvature = loss_slope(point), point.norm(d_weights, d_theta, point.rho)
    length = line_search(visit, decrement, point.objective)
    return trial, Step(length, decrement)


def line_search(
    visit: Callable[[float], tuple[float, float]], decrement: float, objective: float
) -> float:
    """A length up to 1 at which the function has fallen, and its slope has largely gone.

    ``visit`` gives the rise in the slope, and the fall in the function, at a length. Its last call
    is at the answer. The rise is interpolated as a power of the length, since the right length can
    lie orders of magnitude below 1.
    """
    short = short_rise = 0.0
    long = long_rise = length = 1.0
    for _ in range(_MAX_TRIALS):
        rise, fall = visit(length)
        rise, fall = rise / decrement, fall - _ROUNDING * abs(objective)
        # Where the fall is too small to measure, a slope that is still downhill proves it.
        if rise <= 1 + 1e-6 or fall >= _ARMIJO * length * decrement:
            if length == 1 or rise >= _LEAST_RISE:
                return length
            short, short_rise = length, max(rise, 1e-12)
        else:
            long, long_rise = length, rise if np.isfinite(rise) else 1e30
        if short:
            share = np.log(_AIMED_RISE / short_rise) / np.log(long_rise / short_rise)
            length = short * (long / short) ** min(max(share, _SAFEGUARD), 1 - _SAFEGUARD)
        else:
            length = long * (_AIMED_RISE / long_rise) ** _BACKTRACK_POWER
    visit(short)
    return short
