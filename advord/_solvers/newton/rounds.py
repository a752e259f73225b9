"""The outer loop: minimise the envelope, update the multipliers, raise the penalty, repeat."""

from dataclasses import replace

import numpy as np

from advord._ordinal.problem import Point, relative_gap
from advord._solvers.newton.active_set import ActiveSet
from advord._solvers.newton.iterate import Iterate
from advord._solvers.newton.step import Step, newton_step
from advord._solvers.settings import Progress
from advord._typing import Floats

# The penalty's factor from round to round, and after a round that took a single step.
_GROWTH, _QUICK_GROWTH = 2.5, 4.0
_MIN_PENALTY, _MAX_PENALTY = 1e-3, 1e8  # from no kinks to speak of, to kinks as sharp as rounding
_SLACKNESS_SHARE = 0.7  # of the tolerance; the gradient needs the rest
# A round is solved after a nearly full step with a small decrement, or once the gradient is small.
# Both are measured against what new multipliers could gain: at most a few proximal terms.
_FULL_STEP, _SMALL_DECREMENT, _SMALL_GRADIENT, _PROXIMAL_TERMS = 0.7, 1.5, 0.3, 3
_CREEPING_STEP, _CREEPING_AFTER = 0.1, 3  # a round's first steps are often short, and harmless
# Rounding in the scores reaches the gradient times the penalty, so a run that stalls lowers it.
_STALLED_STEPS, _RETREAT, _MAX_RETREATS = 6, 0.01, 2
_NOISE = 1e-13  # a relative fall that rounding could explain
_MAX_PRUNINGS = 2  # under a nearly constant kernel the remainders come back each time, and matter


class Rounds:
    """One run to a relative gap of ``tol``. ``unit`` is the size of a step in the loss."""

    def __init__(self, point: Iterate, unit: float, tol: float, progress: Progress) -> None:
        self._point, self._unit, self._tol, self._progress = point, unit, tol, progress
        self._total_C = float(point.envelope.row_C.sum())
        self._active_set = ActiveSet()
        self._round_start, self._round_steps = (point.scores, point.theta), 0
        self._stalled_steps = self._retreats = self._prunings = 0
        # The best bounds on the optimum so far, for a run that does not reach the tolerance.
        self._lowest = point.objective, point.weights, point.theta
        self._highest: tuple[float, Floats | None] = -np.inf, None

    def run(self, max_steps: int, *, rough: bool = False) -> Point:
        """The answer, with its multipliers. A rough run stops when its last round ends."""
        while len(self._progress.gaps) < max_steps and self._retreats <= _MAX_RETREATS:
            if self._is_within(self._point.gap) and (answer := self._conclude()) is not None:
                return answer
            step = self._take_step()
            if step is None:
                continue
            is_last_round = self._is_within(self._point.evaluation.slackness / _SLACKNESS_SHARE)
            if self._round_is_solved(step) and not is_last_round:
                self._next_round(_GROWTH if self._round_steps > 1 else _QUICK_GROWTH)
            elif self._round_is_solved(step) and rough:
                return Point(self._point.space.coef(self._point.weights), self._point.theta)
            elif self._has_stalled(step):
                self._retreats += 1
                self._next_round(_RETREAT)
            elif self._round_steps >= _CREEPING_AFTER and 0 < step.length < _CREEPING_STEP:
                self._soften()
        return self._best_so_far()

    def _is_within(self, gap: float) -> bool:
        return relative_gap(gap, self._point.objective, self._total_C) <= self._tol

    def _take_step(self) -> Step | None:
        """Move, unless the step would leave the ground that the active set covers."""
        trial, step = newton_step(self._point, self._unit)
        covered = self._active_set.covers(trial)
        if covered:
            self._point = trial
        else:
            self._widen(fully=False)
        point = self._point
        self._round_steps += 1
        self._progress.record(relative_gap(point.gap, point.objective, self._total_C))
        if self._active_set.is_whole and point.objective < self._lowest[0]:
            self._lowest = point.objective, point.weights, point.theta
        return step if covered else None

    def _round_is_solved(self, step: Step) -> bool:
        """Whether more steps would gain less than new multipliers would."""
        evaluation = self._point.evaluation
        at_stake = min(evaluation.slackness, _PROXIMAL_TERMS * evaluation.proximal)
        if step.length >= _FULL_STEP and step.decrement < _SMALL_DECREMENT * at_stake:
            return True
        return self._point.gap - evaluation.slackness < _SMALL_GRADIENT * at_stake

    def _has_stalled(self, step: Step) -> bool:
        """Whether several steps have been lost in rounding, with no gain in the gap."""
        point, recent = self._point, self._progress.gaps[-self._stalled_steps - 2 :]
        is_noise = not step.length * step.decrement > _NOISE * abs(point.objective)
        gains = recent[-1] < 0.5 * min(recent[:-1], default=0.0)
        self._stalled_steps = self._stalled_steps + 1 if is_noise and not gains else 0
        dual = point.objective - point.gap
        if self._stalled_steps and self._active_set.is_whole and dual > self._highest[0]:
            self._highest = dual, point.best_multipliers()
        return self._stalled_steps >= _STALLED_STEPS

    def _next_round(self, growth: float) -> None:
        penalty = min(self._point.envelope.penalty * growth, _MAX_PENALTY / self._unit)
        self._point = self._point.next_round(penalty)
        if growth > 1:
            self._point = self._active_set.narrow(self._point, *self._round_start)
        self._round_start = self._point.scores, self._point.theta
        self._round_steps = self._stalled_steps = 0

    def _soften(self) -> None:
        """Short steps mean that the kinks are too sharp for the distance still to go."""
        envelope = self._point.envelope
        if envelope.penalty * self._unit > _MIN_PENALTY:
            envelope = replace(envelope, penalty=envelope.penalty / _QUICK_GROWTH)
            self._point, self._round_steps = replace(self._point, envelope=envelope), 1

    def _widen(self, *, fully: bool) -> None:
        if not self._active_set.is_whole:
            self._point = self._active_set.widen(self._point, fully=fully)
            self._round_start = self._point.scores, self._point.theta

    def _conclude(self) -> Point | None:
        """The answer, if the gap holds on all rows and for the weights that a model would keep."""
        self._widen(fully=True)
        point = pruned = self._point
        if not self._is_within(point.gap):
            return None
        weights = point.space.prune(point.weights, point.evaluation.score_gradient)
        if weights is not point.weights:
            pruned = replace(point, weights=weights, scores=point.space.scores(weights))
        if self._is_within(point.gap + max(pruned.objective - point.objective, 0)):
            return Point(point.space.coef(weights), point.theta, point.best_multipliers())
        if self._prunings == _MAX_PRUNINGS:
            return Point(point.space.coef(point.weights), point.theta, point.best_multipliers())
        self._point, self._prunings = pruned, self._prunings + 1
        return None

    def _best_so_far(self) -> Point:
        self._widen(fully=True)
        point, (highest, multipliers) = self._point, self._highest
        if multipliers is None or point.objective - point.gap >= highest:
            multipliers = point.best_multipliers()
        # Where the classes separate and C is huge, rounding alone leaves a loss. A wider margin,
        # by one part in a billion, removes it.
        wider = [(1 + 1e-9) * part for part in (point.weights, point.theta)]
        widened = replace(
            point, weights=wider[0], theta=wider[1], scores=point.space.scores(wider[0])
        )
        candidates = [(one.objective, one.weights, one.theta) for one in (point, widened)]
        _, weights, theta = min(self._lowest, *candidates, key=lambda candidate: candidate[0])
        return Point(point.space.coef(weights), theta, multipliers)
