"""The outer loop: minimise the envelope, update the multipliers, raise the sharpness, repeat."""

from typing import Any

import numpy as np

from advord._ordinal.problem import Point, relative_gap
from advord._solvers.linear_algebra import line_search, trust_radius
from advord._solvers.newton import thresholds
from advord._solvers.newton.active_set import ActiveSet
from advord._solvers.newton.envelope import Envelope, Iterate
from advord._solvers.newton.step import ESTIMATE_SHARE, MIN_SECANT, Schedule, Step, newton_step
from advord._solvers.settings import Progress
from advord._solvers.small_system import SmallSystem
from advord._utils.typing import Floats

# Rounding in the scores reaches the gradient times the sharpness, so a run that stalls lowers it.
_RETREAT = 0.01
_STALLED_STEPS = 6  # lost in rounding, one after another
_MAX_RETREATS = 2  # after which the best point so far is the answer
# Where the classes separate and C is huge, rounding alone leaves a loss. This margin removes it.
_WIDENING = 1 + 1e-9
_MAX_PRUNINGS = 2  # under a nearly constant kernel the remainders come back each time, and matter
SMALL_STEPS = 80  # on a small table; few fits take half of this
SMALL_MULTIPLIERS = 50_000  # beyond this, an active set pays


class Rounds:
    """One run of a schedule, in any space and under any envelope."""

    def __init__(self, point: Iterate, schedule: Schedule, progress: Progress) -> None:
        self._point, self._schedule, self._progress = point, schedule, progress
        self._active_set = ActiveSet()
        self._round_start = point.scores, point.theta
        self._stalled_steps = self._retreats = self._prunings = 0
        # The best bounds on the optimum so far, for a run that does not reach the tolerance.
        self._lowest = point.objective, point.weights, point.theta
        self._highest: tuple[float, Floats | None] = -np.inf, None

    def run(self, max_steps: int) -> Point:
        """The answer, with its multipliers unless the run is rough."""
        first_step = len(self._progress.gaps) + 1
        while len(self._progress.gaps) < max_steps and self._retreats <= _MAX_RETREATS:
            if self._holds_on_all_rows() and (answer := self._conclude()) is not None:
                return answer
            step = self._take_step()
            if step is not None and self._adjust(step, len(self._progress.gaps) == first_step):
                return Point(self._point.space.coef(self._point.weights), self._point.theta)
        return self._best_so_far()

    def _adjust(self, step: Step, is_first: bool) -> bool:
        """Change the round, sharpness or rows after a step. Whether a rough run has ended."""
        schedule = self._schedule
        point = self._point
        sharpness = self._point.envelope.sharpness
        slackness, proximal = point.evaluation.slackness, point.evaluation.proximal
        is_solved = schedule.round_is_solved(step, point.gap, slackness, proximal)
        if is_solved and not schedule.is_last_round(slackness, point.objective):
            self._next_round(schedule.next_round(sharpness, slackness, point.space.n_iterations))
        elif is_solved and schedule.is_rough:
            return True
        elif self._has_stalled(step):
            self._retreats = self._retreats + 1
            schedule.round_steps = 0
            self._next_round(sharpness * _RETREAT)
        elif softer := schedule.softened(step, sharpness):
            self._point = point.with_sharpness(softer)
        elif is_first and step.length == 1:
            # One full step removes most of a good start's error.
            point = self._active_set.narrow(point, *self._round_start)
            if not self._active_set.is_whole:
                self._continue_from(point)
        return False

    def _holds_on_all_rows(self) -> bool:
        """Bring rows back for as long as the gap stays within the tolerance."""
        margin = None
        while self._schedule.is_within(self._point.gap, self._point.objective):
            if self._active_set.is_whole:
                return True
            margin = self._active_set.margin
            self._widen(fully=False)
        if margin is not None:
            # Few rows have crossed a kink, and the steps that they call for are short.
            self._continue_from(self._active_set.keep(self._point, margin, margin))
        return False

    def _take_step(self) -> Step | None:
        """Move, unless the step would leave the ground that the active set covers."""
        trial, step = newton_step(self._point, self._schedule.unit)
        covered = self._active_set.covers(trial)
        if covered:
            self._point = trial
        else:
            self._widen(fully=False)
        point = self._point
        self._schedule.round_steps += 1
        self._progress.record(relative_gap(point.gap, point.objective, self._schedule.total_C))
        if self._active_set.is_whole and point.objective < self._lowest[0]:
            self._lowest = point.objective, point.weights, point.theta
        return step if covered else None

    def _has_stalled(self, step: Step) -> bool:
        """Whether several steps have been lost in rounding, with no gain in the gap."""
        point = self._point
        recent = self._progress.gaps[-self._stalled_steps - 2 :]
        is_noise = step.is_noise(point.objective)
        gains = recent[-1] < 0.5 * min(recent[:-1], default=0.0)
        self._stalled_steps = self._stalled_steps + 1 if is_noise and not gains else 0
        dual = point.objective - point.gap
        if self._stalled_steps and self._active_set.is_whole and dual > self._highest[0]:
            self._highest = dual, point.best_multipliers()
        return self._stalled_steps >= _STALLED_STEPS

    def _afresh(self, weights: Floats, theta: Floats) -> Iterate:
        """A point whose scores are free of the rounding that steps accumulate."""
        return self._point.moved(weights, theta, self._point.space.scores(weights))

    def _next_round(self, sharpness: float) -> None:
        point = self._point
        envelope = self._point.envelope
        envelope.update_multipliers(point.scores, point.theta)
        rises = sharpness >= envelope.sharpness
        point = point.with_sharpness(sharpness)
        self._continue_from(self._active_set.narrow(point, *self._round_start) if rises else point)
        self._stalled_steps = 0

    def _widen(self, *, fully: bool) -> None:
        if not self._active_set.is_whole:
            self._continue_from(self._active_set.widen(self._point, fully=fully))

    def _continue_from(self, point: Iterate) -> None:
        """The next choice of rows is judged by the move from this point."""
        self._point = point
        self._round_start = (point.scores, point.theta)

    def _conclude(self) -> Point | None:
        """The answer, if the gap also holds for the weights that a model would keep."""
        point = pruned = self._point
        weights = point.space.prune(point.weights, point.evaluation.score_gradient)
        if weights is not point.weights:
            pruned = self._afresh(weights, point.theta)
        gap = point.gap + max(pruned.objective - point.objective, 0)
        if self._schedule.is_within(gap, point.objective):
            if self._schedule.nearly_separates(point.objective):
                pruned = self._best_margin((weights, point.theta))
            point.envelope.update_multipliers(point.scores, point.theta)  # which spares a copy
            return Point(point.space.coef(pruned.weights), pruned.theta, point.envelope.multipliers)
        if self._prunings == _MAX_PRUNINGS:
            return Point(point.space.coef(point.weights), point.theta, point.best_multipliers())
        self._point = pruned
        self._prunings = self._prunings + 1
        return None

    def _best_so_far(self) -> Point:
        self._widen(fully=True)
        point, (highest, multipliers) = self._point, self._highest
        if multipliers is None or point.objective - point.gap >= highest:
            multipliers = point.best_multipliers()
        best = self._best_margin(self._lowest[1:], (point.weights, point.theta))
        return Point(point.space.coef(best.weights), best.theta, multipliers)

    def _best_margin(self, *pairs: tuple[Floats, Floats]) -> Iterate:
        """The best of these weights and thetas, as they are or widened."""
        candidates = (self._afresh(k * w, k * theta) for w, theta in pairs for k in (1, _WIDENING))
        return min(candidates, key=lambda candidate: candidate.objective)


class SmallRounds:
    """The same rounds for ``ThresholdEnvelope`` on a small dense table, with far fewer calls.

    It changes the envelope in place. Whatever goes wrong here is left to ``Rounds``.
    """

    def __init__(self, X: Floats, envelope: Envelope, rho: float, start: Point) -> None:
        self._system = SmallSystem(X, rho, start)
        self._envelope = envelope
        self._multipliers = envelope.multipliers.T
        self._estimate = envelope.estimate.T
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
        for _ in range(SMALL_STEPS):
            if schedule.is_within(self._gap, self._objective):
                return not schedule.nearly_separates(self._objective)
            step = self._step(trust_radius(schedule.unit))
            schedule.round_steps += 1
            progress.record(relative_gap(self._gap, self._objective, schedule.total_C))
            is_solved = schedule.round_is_solved(step, self._gap, self._slackness, self._proximal)
            if is_solved and not schedule.is_last_round(self._slackness, self._objective):
                thresholds.update_multipliers(*self._state()[:4], 0, len(envelope.ranks))
                envelope.sharpness = schedule.next_round(envelope.sharpness, self._slackness)
                self._evaluate()
            elif is_solved and schedule.is_rough:
                return True
            elif step.is_noise(self._objective):
                break
            elif softer := schedule.softened(step, envelope.sharpness):
                envelope.sharpness = softer
                self._evaluate()
        return False

    def _state(self) -> tuple[Any, ...]:
        system = self._system
        sharpness = self._envelope.sharpness
        return system.scores, system.theta, self._multipliers, sharpness, self._estimate

    def _evaluate(self) -> float:
        """Judge the parameters, and return the slope along the last direction."""
        loss, self._slackness, self._proximal = thresholds.evaluate(*self._state(), *self._rows)
        sharpness, residual, slope = self._system.complete_gradient()
        self._objective = loss + sharpness
        self._gap = self._slackness + residual
        self._lagrangian = self._objective - self._slackness - self._proximal
        return slope

    def _step(self, reach: float) -> Step:
        system = self._system
        state = self._state()
        first = self._lagrangian
        span = 0, len(system.scores)
        thresholds.fill_curvatures(
            *state, self._envelope.row_C, MIN_SECANT, system.curvatures, *span
        )
        if not 0 < (decrement := system.find_direction(reach)) < np.inf:
            return Step(0.0, np.inf)
        direction = system.d_scores, system.d_theta
        thresholds.move_estimate(*state, *direction, ESTIMATE_SHARE, MIN_SECANT, *span)

        def visit(length: float) -> tuple[float, float]:
            system.move(length)
            return self._evaluate() + decrement, first - self._lagrangian

        return Step(line_search(visit, decrement, self._objective), decrement)
