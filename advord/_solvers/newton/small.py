"""The same rounds of the same steps, for ``ThresholdEnvelope`` on a small dense table.

There a step's arithmetic takes less time than the general method's calls and allocations. So here
``(w, theta)`` is one vector, every array is reused, and a step is a few compiled calls. Whatever
goes wrong is left to the general method.
"""

from typing import Any

import numpy as np

from advord._jit import compiled
from advord._ordinal.problem import Point, relative_gap
from advord._solvers.newton import threshold_loops as loops
from advord._solvers.newton.envelope import Envelope
from advord._solvers.newton.schedule import Schedule
from advord._solvers.newton.step import ESTIMATE_SHARE, MIN_SECANT, THETA_REACH, Step, line_search
from advord._solvers.settings import Progress
from advord._typing import Floats

MAX_STEPS = 80  # few fits take half of this
_MAX_PARAMETERS = 128  # LAPACK factors larger systems much faster
_MAX_MULTIPLIERS, _MAX_ENTRIES = 50_000, 1_000_000  # beyond these, an active set pays
_RIDGE = 1e-14  # relative, as in ``linear_algebra.cholesky``


def is_small(n_rows: int, width: int, n_theta: int) -> bool:
    size = width + n_theta
    return size <= _MAX_PARAMETERS and n_rows <= min(
        _MAX_MULTIPLIERS / n_theta, _MAX_ENTRIES / size
    )


class SmallRounds:
    """Moves the parameters, and the envelope's multipliers and penalty, in place."""

    def __init__(self, X: Floats, envelope: Envelope, rho: float, start: Point) -> None:
        (n_rows, width), n_theta = X.shape, len(start.theta)
        size = width + n_theta
        self._X, self._envelope = X, envelope
        self._multipliers, self._estimate = envelope.multipliers.T, envelope.estimate.T
        self._parameters = np.concatenate((start.coef.ravel(), start.theta))
        self._penalties, self._direction, self._gradient = np.ones((3, size))
        self._penalties[width:] = rho
        self._theta, self._d_theta = self._parameters[width:], self._direction[width:]
        self._d_weights = self._direction[:width]
        self._by_weights, self._by_theta = self._gradient[:width], self._gradient[width:]
        self._scores, self._active = X.dot(start.coef.ravel()), np.empty(n_rows, np.intp)
        self._by_score, self._row_curvatures = np.empty((2, n_rows))
        self._curvatures, self._terms = np.empty((n_theta, n_rows)), np.empty((n_rows, size))
        self._theta_diagonal = np.empty(n_theta)
        self._evaluate()

    def point(self) -> Point:
        """The parameters, with the best multipliers there."""
        multipliers = self._envelope.best_multipliers(self._scores, self._theta)
        return Point(self._parameters[: self._X.shape[1], None], self._theta, multipliers)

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
                envelope.update_multipliers(self._scores, self._theta)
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
        return self._scores, self._theta, self._multipliers, self._envelope.penalty, self._estimate

    def _evaluate(self) -> float:
        """Judge the parameters, and return the slope along the last direction."""
        loss, self._slackness, self._proximal = loops.evaluate(
            *self._state(),
            self._envelope.ranks,
            self._envelope.row_C,
            self._by_score,
            self._by_theta,
            self._active,
            0,
            len(self._active),
        )
        self._by_score.dot(self._X, self._by_weights)
        norm, dual_norm, slope = _add_penalties(
            self._penalties, self._parameters, self._direction, self._gradient
        )
        self._objective, self._gap = loss + norm / 2, self._slackness + dual_norm / 2
        self._lagrangian = self._objective - self._slackness - self._proximal
        return float(slope)

    def _step(self, reach: float) -> Step:
        state, diagonal = self._state(), self._theta_diagonal
        loops.curvatures(*state, self._envelope.row_C, MIN_SECANT, self._curvatures)
        count = _fill_terms(self._X, self._curvatures, self._row_curvatures, self._terms, diagonal)
        terms = self._terms[:count]
        decrement = _solve(
            terms.T.dot(terms), diagonal, self._penalties, reach, self._gradient, self._direction
        )
        if not 0 < decrement < np.inf:
            return Step(0.0, np.inf)
        d_scores, first = self._X.dot(self._d_weights), self._lagrangian
        loops.move_estimate(*state, d_scores, self._d_theta, ESTIMATE_SHARE, MIN_SECANT)
        parameters, scores = self._parameters.copy(), self._scores

        def visit(length: float) -> tuple[float, float]:
            np.add(parameters, length * self._direction, self._parameters)
            self._scores = scores + length * d_scores
            return self._evaluate() + decrement, first - self._lagrangian

        return Step(line_search(visit, decrement, self._objective), decrement)


@compiled
def _add_penalties(
    penalties: Floats, parameters: Floats, direction: Floats, gradient: Floats
) -> tuple[float, float, float]:
    """Add the penalties' gradient. Return two squared norms, and the slope along ``direction``."""
    norm = dual_norm = slope = 0.0
    for a in range(len(penalties)):
        gradient[a] += penalties[a] * parameters[a]
        norm += penalties[a] * parameters[a] * parameters[a]
        dual_norm += gradient[a] * gradient[a] / penalties[a]
        slope += gradient[a] * direction[a]
    return norm, dual_norm, slope


@compiled
def _fill_terms(
    X: Floats, curvatures: Floats, totals: Floats, terms: Floats, theta_diagonal: Floats
) -> int:
    """Write a row of ``[Z T]`` for each row that has curvature, and count them."""
    (n_rows, width), count = X.shape, 0
    for k in range(len(curvatures)):
        total = 0.0
        for i in range(n_rows):
            totals[i] = curvatures[k, i] + (totals[i] if k else 0.0)
            total += curvatures[k, i]
        theta_diagonal[k] = total
    for i in range(n_rows):
        if totals[i] > 0.0:
            root = np.sqrt(totals[i])
            for a in range(width):
                terms[count, a] = root * X[i, a]
            for k in range(len(curvatures)):
                terms[count, width + k] = -curvatures[k, i] / root
            count += 1
    return count


@compiled
def _solve(
    system: Floats,
    theta_diagonal: Floats,
    penalties: Floats,
    reach: float,
    gradient: Floats,
    direction: Floats,
) -> float:
    """Set the direction by Cholesky's method, and return the decrement; NaN if a pivot fails.

    The thresholds' own block is diagonal, and is damped as in ``newton_step``.
    """
    size, decrement = len(system), 0.0
    width = size - len(theta_diagonal)
    for a in range(size):
        diagonal = (
            system[a, a] if a < width else max(theta_diagonal[a - width], abs(gradient[a]) / reach)
        )
        diagonal = (diagonal + penalties[a]) * (1.0 + _RIDGE)
        for b in range(a + 1):
            entry = diagonal if b == a else (system[a, b] if b < width else 0.0)
            for c in range(b):
                entry -= system[a, c] * system[b, c]
            system[a, b] = entry * system[b, b] if b < a else 1.0 / np.sqrt(entry)  # inverted
        entry = -gradient[a]
        for c in range(a):
            entry -= system[a, c] * direction[c]
        direction[a] = entry * system[a, a]
        decrement += direction[a] * direction[a]
    for back in range(size):
        a = size - 1 - back
        direction[a] = entry = direction[a] * system[a, a]
        for c in range(a):
            direction[c] -= system[a, c] * entry
    return decrement
