"""One Newton step on the envelope, and the schedule that says when a round of them ends."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from advord._ordinal.problem import relative_gap
from advord._solvers.linear_algebra import (
    ROUNDING,
    centre_across_classes,
    line_search,
    theta_damping,
    trust_radius,
)
from advord._solvers.newton.envelope import Iterate

MIN_SECANT = 1e-3  # flatter ones are left out, which keeps the Newton system small
ESTIMATE_SHARE = 0.9  # as in an interior-point method, the estimate stops short of its bounds
_GROWTH = 2.5  # of the sharpness, from round to round
_QUICK_GROWTH = 4.0  # after a round that took a single step
# Conjugate gradients slow down as the sharpness rises, so it stays once they take this many
# iterations, for as long as a round leaves at most this share of the slackness.
_MANY_ITERATIONS = 12
_GOOD_ROUND = 0.5
_MIN_SHARPNESS = 1e-3  # no kinks to speak of
_MAX_SHARPNESS = 1e8  # kinks as sharp as rounding
_SLACKNESS_SHARE = 0.7  # of the tolerance; the gradient needs the rest
# A round is solved after a nearly full step with a small decrement, or once the gradient is small.
# Both are measured against what new multipliers could gain: at most a few proximal terms.
_FULL_STEP = 0.7
_SMALL_DECREMENT = 1.5
_SMALL_GRADIENT = 0.3
_PROXIMAL_TERMS = 3
_SEPARATED = 1e-4  # of the total cost; below it, rounding in the scores can show in the gap
_NOISE = 1e-17  # of the total cost; rounding keeps the decrement from falling much below this
_CREEPING_STEP = 0.1  # a shorter step is held back by kinks
_CREEPING_AFTER = 3  # a round's first steps are often short, and harmless


class Step(NamedTuple):
    length: float  # 0 if rounding hides any descent
    decrement: float  # twice the fall that the quadratic model promises for a full step

    def is_noise(self, objective: float) -> bool:
        """Whether rounding could explain the fall."""
        return not self.length * self.decrement > 10 * ROUNDING * abs(objective)


def newton_step(point: Iterate, unit: float) -> tuple[Iterate, Step]:
    """The next point, and how it was reached. ``unit`` is the size of a step in the loss."""
    gradient, theta_gradient = point.gradients
    hessian, move = point.envelope.hessian(point.scores, point.theta, point.evaluation, MIN_SECANT)
    diagonal = hessian.theta_only.ravel()[:: len(theta_gradient) + 1]
    second = diagonal + np.einsum("tk,tk->k", hessian.by_theta, hessian.by_theta)
    diagonal += point.rho + theta_damping(theta_gradient, second, trust_radius(unit))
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
    flat_direction = d_scores.ravel("F")
    trial = point

    def loss_slope(at: Iterate) -> float:
        by_score, by_theta = at.evaluation[:2]
        return float(by_score.ravel("F").dot(flat_direction) + by_theta.dot(d_theta))

    def visit(length: float) -> tuple[float, float]:
        nonlocal trial
        weights = point.weights + length * d_weights
        theta = point.theta + length * d_theta
        scores = point.scores + (d_scores if length == 1 else length * d_scores)
        trial = point.moved(weights, theta, scores)
        rise = loss_slope(trial) - first_slope + ridge_curvature * length
        return rise, point.lagrangian - trial.lagrangian

    first_slope = loss_slope(point)
    ridge_curvature = point.norm(d_weights, d_theta, point.rho)
    length = line_search(visit, decrement, point.objective)
    return trial, Step(length, decrement)


@dataclass(slots=True)
class Schedule:
    """The way to a relative gap of ``tol``. ``unit`` is the size of a step in the loss.

    A rough run stops when its last round ends.
    """

    unit: float
    total_C: float
    tol: float
    is_rough: bool = False
    round_steps: int = 0
    _last_slackness: float = 0.0

    def is_within(self, gap: float, objective: float) -> bool:
        return relative_gap(gap, objective, self.total_C) <= self.tol

    def nearly_separates(self, objective: float) -> bool:
        return objective < _SEPARATED * self.total_C * self.unit

    def is_last_round(self, slackness: float, objective: float) -> bool:
        return self.is_within(slackness / _SLACKNESS_SHARE, objective)

    def round_is_solved(self, step: Step, gap: float, slackness: float, proximal: float) -> bool:
        """Whether more steps would gain less than new multipliers would."""
        at_stake = min(
            slackness, max(_PROXIMAL_TERMS * proximal, _NOISE * self.total_C * self.unit)
        )
        if step.length >= _FULL_STEP and step.decrement < _SMALL_DECREMENT * at_stake:
            return True
        return gap - slackness < _SMALL_GRADIENT * at_stake

    def next_round(self, sharpness: float, slackness: float, n_iterations: int = 0) -> float:
        """Begin a round, and return its sharpness. The last step took ``n_iterations`` to solve."""
        growth = _GROWTH if self.round_steps > 1 else _QUICK_GROWTH
        self.round_steps = 0
        if n_iterations > _MANY_ITERATIONS and slackness < _GOOD_ROUND * self._last_slackness:
            growth = 1.0
        self._last_slackness = slackness
        return min(sharpness * growth, _MAX_SHARPNESS / self.unit)

    def softened(self, step: Step, sharpness: float) -> float | None:
        """A lower sharpness, if short steps show it too high for the distance still to go."""
        creeps = self.round_steps >= _CREEPING_AFTER and 0 < step.length < _CREEPING_STEP
        if not creeps or sharpness * self.unit <= _MIN_SHARPNESS:
            return None
        self.round_steps = 1
        return sharpness / _QUICK_GROWTH
