"""When a round of Newton steps ends, and how the penalty then changes."""

from dataclasses import dataclass

from advord._ordinal.problem import relative_gap
from advord._solvers.newton.step import THETA_REACH, Step
from advord._utils.typing import Floats

# The penalty's factor from round to round, and after a round that took a single step.
_GROWTH, _QUICK_GROWTH = 2.5, 4.0
# Conjugate gradients slow down as the penalty rises, so once they take many iterations it stays,
# for as long as a round leaves at most this share of the slackness.
_MANY_ITERATIONS, _GOOD_ROUND = 12, 0.5
_MIN_PENALTY, _MAX_PENALTY = 1e-3, 1e8  # from no kinks to speak of, to kinks as sharp as rounding
_SLACKNESS_SHARE = 0.7  # of the tolerance; the gradient needs the rest
# A round is solved after a nearly full step with a small decrement, or once the gradient is small.
# Both are measured against what new multipliers could gain: at most a few proximal terms.
_FULL_STEP, _SMALL_DECREMENT, _SMALL_GRADIENT, _PROXIMAL_TERMS = 0.7, 1.5, 0.3, 3
_SEPARATED = 1e-4  # of the total cost; below it, rounding in the scores can show in the gap
_NOISE = 1e-17  # of the total cost; rounding keeps the decrement from falling much below this
_CROWDED_THRESHOLDS = 100  # fewer gain nothing from a trust region
_REACH_FACTOR, _LEAST_REACH = 4.0, 1e-4  # from the least, a few steps restore the whole reach
_CREEPING_STEP, _CREEPING_AFTER = 0.1, 3  # a round's first steps are often short, and harmless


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

    def next_round(self, penalty: float, slackness: float, n_iterations: int = 0) -> float:
        """Begin a round, and return its penalty. The last step took ``n_iterations`` to solve."""
        growth, self.round_steps = _GROWTH if self.round_steps > 1 else _QUICK_GROWTH, 0
        if n_iterations > _MANY_ITERATIONS and slackness < _GOOD_ROUND * self._last_slackness:
            growth = 1.0
        self._last_slackness = slackness
        return min(penalty * growth, _MAX_PENALTY / self.unit)

    def next_reach(self, reach: float, move: Floats) -> float:
        """A trust region for theta, from its last move.

        Where thresholds crowd, one that strays past many kinks would cut the whole step short.
        """
        if len(move) <= _CROWDED_THRESHOLDS:
            return reach
        reach = max(_REACH_FACTOR * abs(move).max(), reach / _REACH_FACTOR)
        return min(max(reach, _LEAST_REACH * self.unit), THETA_REACH * self.unit)

    def softened(self, step: Step, penalty: float) -> float | None:
        """A lower penalty, if short steps show the kinks too sharp for the distance still to go."""
        creeps = self.round_steps >= _CREEPING_AFTER and 0 < step.length < _CREEPING_STEP
        if not creeps or penalty * self.unit <= _MIN_PENALTY:
            return None
        self.round_steps = 1
        return penalty / _QUICK_GROWTH
