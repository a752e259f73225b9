"""The same rounds of the same steps, for ``ThresholdEnvelope`` on a small dense table.

Whatever goes wrong here is left to the general method.
"""

from typing import Any

import numpy as np

from advord._ordinal.problem import Point, relative_gap
from advord._solvers.newton import threshold_loops as loops
from advord._solvers.newton.envelope import Envelope
from advord._solvers.newton.schedule import Schedule
from advord._solvers.newton.step import ESTIMATE_SHARE, MIN_SECANT, THETA_REACH, Step, line_search
from advord._solvers.settings import Progress
from advord._solvers.spaces.small_system import SmallSystem
from advord._utils.typing import Floats

MAX_STEPS = 80  # few fits take half of this
MAX_MULTIPLIERS = 50_000  # beyond this, an active set pays


class SmallRounds:
    """Moves the parameters, and the envelope's multipliers and penalty, in place."""

    def __init__(self, X: Floats, envelope: Envelope, rho: float, start: Point) -> None:
        self._system, self._envelope = SmallSystem(X, rho, start), envelope
        self._multipliers, self._estimate = envelope.multipliers.T, envelope.estimate.T
        outputs = self._system.by_score, self._system.by_theta, np.empty(len(X), np.intp)
        self._rows = envelope.ranks, envelope.row_C, *outputs, 0, len(X)
        self._evaluate()

    def point(self) -> Point:
        """The parameters, with the best multipliers there."""
        system = self._system
        return system.point(self._envelope.best_multipliers(system.scores, system.theta))

    def run(self, schedule: Schedule, progress: Progress) -> bool:
        """Whether the schedule was completed."""
        envelope = self._envelope
        for _ in range(MAX_STEPS):
            if schedule.is_within(self._gap, self._objective):
                return not schedule.nearly_separates(self._objective)
            step = self._step(THETA_REACH * schedule.unit)
            schedule.round_steps += 1
            progress.record(relative_gap(self._gap, self._objective, schedule.total_C))
            is_solved = schedule.round_is_solved(step, self._gap, self._slackness, self._proximal)
            if is_solved and not schedule.is_last_round(self._slackness, self._objective):
                loops.update_multipliers(*self._state()[:4], 0, len(envelope.ranks))
                envelope.penalty = schedule.next_round(envelope.penalty, self._slackness)
                self._evaluate()
            elif is_solved and schedule.is_rough:
                return True
            elif step.is_noise(self._objective):
                break
            elif softer := schedule.softened(step, envelope.penalty):
                envelope.penalty = softer
                self._evaluate()
        return False

    def _state(self) -> tuple[Any, ...]:
        system, penalty = self._system, self._envelope.penalty
        return system.scores, system.theta, self._multipliers, penalty, self._estimate

    def _evaluate(self) -> float:
        """Judge the parameters, and return the slope along the last direction."""
        loss, self._slackness, self._proximal = loops.evaluate(*self._state(), *self._rows)
        penalty, residual, slope = self._system.complete_gradient()
        self._objective, self._gap = loss + penalty, self._slackness + residual
        self._lagrangian = self._objective - self._slackness - self._proximal
        return slope

    def _step(self, reach: float) -> Step:
        system, state, first = self._system, self._state(), self._lagrangian
        span = 0, len(system.scores)
        loops.curvatures(*state, self._envelope.row_C, MIN_SECANT, system.curvatures, *span)
        if not 0 < (decrement := system.find_direction(reach)) < np.inf:
            return Step(0.0, np.inf)
        direction = system.d_scores, system.d_theta
        loops.move_estimate(*state, *direction, ESTIMATE_SHARE, MIN_SECANT, *span)

        def visit(length: float) -> tuple[float, float]:
            system.move(length)
            return self._evaluate() + decrement, first - self._lagrangian

        return Step(line_search(visit, decrement, self._objective), decrement)
