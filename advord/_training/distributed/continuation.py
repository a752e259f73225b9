"""Newton's method on the soft game, while the temperature falls. Each evaluation is a pass.

A pass is dear, so it always brings the derivatives: a step that is accepted costs nothing more.
"""

from dataclasses import dataclass

import numpy as np

from advord._ordinal.problem import Point, Problem
from advord._solvers.spaces.linear_algebra import centre_across_classes, solve_positive
from advord._training.distributed.sweep import Sums, flat
from advord._utils.typing import Floats

_COOLING, _GENTLEST_COOLING, _HEATING = 5.0, 1.5, 3.0
_CENTRED = 0.5  # cool once a step would move the rows on kinks by less than this many temperatures
_COLDEST = 1e-10  # in units of the loss; below it the shares are mostly rounding
_THETA_REACH = 10.0  # the farthest that one step moves theta, in temperatures and units of the loss
_SHORT_STEP = 0.02
_NOISE = 1e-13  # a relative fall that rounding could explain
_STALLED_STEPS = 4


@dataclass(frozen=True, eq=False)
class _Base:
    """An accepted point, with Newton's step, and the optimum's derivative by the temperature."""

    point: Point
    temperature: float
    objective: float
    step: Floats
    tangent: Floats
    decrement: float


class Continuation:
    """``point`` and ``temperature`` say what to evaluate next, and ``advance`` takes the answer."""

    def __init__(self, problem: Problem, point: Point, temperature: float) -> None:
        self.point, self.temperature = point, temperature
        self.is_stalled = self.is_cooling = False
        self._problem, self._first_temperature = problem, temperature
        self._base: _Base | None = None
        self._coldest = problem.loss.temperature or _COLDEST * problem.loss.unit
        self._length, self._cooling, self._stage_steps, self._n_stalled = 1.0, _COOLING, 0, 0

    @property
    def is_near_the_path(self) -> bool:
        """Whether ``point`` is a whole step on, and below the first temperature."""
        return self._length == 1 and self.temperature < self._first_temperature

    def limit(self) -> Point:
        """While cooling: where the path of optima seems to reach temperature 0."""
        assert self._base is not None
        return self._predicted(self._base, 1.0, 0.0)

    def advance(self, sums: Sums) -> None:
        objective = self._problem.penalty(self.point) + sums.derivatives.value
        if (base := self._base) is not None:
            promised = 0.0 if self.is_cooling else self._length * base.decrement
            fall = base.objective - objective
            if not fall >= 0.1 * promised - _NOISE * abs(base.objective):
                self._retreat(base, fall, promised)
                return
        try:
            self._base = base = self._accepted(sums, objective)
        except np.linalg.LinAlgError:
            self.is_stalled = True
            return
        is_noise = not base.decrement > _NOISE * abs(objective)
        self._n_stalled = self._n_stalled + 1 if is_noise else 0
        is_coldest = self.temperature <= self._coldest
        self.is_stalled = is_coldest and self._n_stalled >= _STALLED_STEPS
        reach = _CENTRED**2 * self.temperature * sums.derivatives.on_kinks
        if is_coldest or not (is_noise or base.decrement < reach):
            self._stage_steps += 1
            self._move(base, min(1.0, 4 * self._length), base.temperature)
            return
        if self._stage_steps > 2:
            self._cooling = max(np.sqrt(self._cooling), _GENTLEST_COOLING)
        elif not self._stage_steps:
            self._cooling = min(1.5 * self._cooling, _COOLING)
        self._stage_steps = self._n_stalled = 0
        colder = base.temperature / self._cooling
        self._move(base, 1.0, self._coldest if colder < 1.2 * self._coldest else colder)

    def _retreat(self, base: _Base, fall: float, promised: float) -> None:
        if self.is_cooling:
            self._cooling = max(np.sqrt(self._cooling), _GENTLEST_COOLING)
            self._move(base, 1.0, base.temperature)
            return
        # The least of the parabola through both values, within safe bounds.
        length = self._length * np.fmin(np.fmax(promised / (2 * (promised - fall)), 0.1), 0.6)
        if length >= _SHORT_STEP:
            self._move(base, length, base.temperature)
        else:  # the kinks are too sharp for the distance still to go
            self.point, self.temperature = base.point, _HEATING * base.temperature
            self._base, self._length = None, 1.0

    def _move(self, base: _Base, length: float, temperature: float) -> None:
        self.point, self._length = self._predicted(base, length, temperature), length
        self.temperature, self.is_cooling = temperature, temperature < base.temperature

    def _predicted(self, base: _Base, length: float, temperature: float) -> Point:
        step = length * base.step + (temperature - base.temperature) * base.tangent
        coef, theta = base.point.coef, base.point.theta
        d_coef, d_theta = step[: coef.size].reshape(coef.T.shape).T, step[coef.size :]
        centre_across_classes(d_coef, d_theta)
        return Point(coef + d_coef, theta + d_theta)

    def _accepted(self, sums: Sums, objective: float) -> _Base:
        point, rho, size = self.point, self._problem.rho, self.point.coef.size
        gradient = flat(point.coef + sums.totals.by_coef, rho * point.theta + sums.totals.by_theta)
        hessian = sums.derivatives.hessian
        # A threshold far from every row has only rho to hold it, and would take the step over.
        reach = _THETA_REACH * (self.temperature + self._problem.loss.unit)
        damping = np.maximum(np.abs(gradient[size:]) / reach - hessian.diagonal()[size:], 0)
        system = hessian + np.diag(np.r_[np.ones(size), rho + damping])
        step, tangent = -solve_positive(system, np.c_[gradient, sums.derivatives.drift]).T
        return _Base(point, self.temperature, objective, step, tangent, -float(gradient @ step))
