"""L-BFGS and gradient descent, for objectives that scaling the point does not change."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from advord._utils.typing import Floats

Objective = Callable[[Floats], tuple[float, Floats]]

# The solvers descend log(F + _NEGLIGIBLE), which has F's minimisers and F's descent directions,
# but does not flatten out where the classes are far apart.
_NEGLIGIBLE = 1e-280
_ARMIJO = 0.3
_SMALLEST_MOVE = 1e-15


@dataclass(frozen=True, eq=False)
class Descent:
    """The last point, at unit length, and the objective at the start and after each step."""

    point: Floats
    history: list[float]


def lbfgs(objective: Objective, start: Floats, tol: float, max_iter: int) -> Descent:
    """SciPy's L-BFGS, restarted at unit length if its line search gives up early."""
    point = start / np.linalg.norm(start)
    history = [objective(point)[0]]
    latest = (history[0], np.inf)

    def evaluate(trial: Floats) -> tuple[float, Floats]:
        nonlocal latest
        value, log_value, slope = _logarithm(objective, trial)
        latest = value, float(np.linalg.norm(slope) * np.linalg.norm(trial))
        return log_value, slope

    def record(intermediate_result: Any) -> None:
        nonlocal point
        point = intermediate_result.x / np.linalg.norm(intermediate_result.x)
        history.append(latest[0])
        if latest[1] <= tol:
            raise StopIteration

    evaluate(point)
    while latest[1] > tol and (budget := max_iter + 1 - len(history)) > 0:
        before = history[-1]
        options = {"maxiter": budget, "maxfun": 50 * budget, "maxls": 40, "ftol": 0, "gtol": 0}
        minimize(evaluate, point, jac=True, method="L-BFGS-B", callback=record, options=options)
        if history[-1] >= before:
            break
    return Descent(point, history)


def gradient_descent(objective: Objective, start: Floats, tol: float, max_iter: int) -> Descent:
    """Steepest descent, halving each step until it meets Armijo's condition."""
    point = start / np.linalg.norm(start)
    value, log_value, slope = _logarithm(objective, point)
    history, step = [value], 1.0
    while len(history) <= max_iter and (steepness := float(np.linalg.norm(slope))) > tol:
        step = min(2 * step, 1 / steepness)  # at most an eighth of a turn
        while True:
            if step * steepness < _SMALLEST_MOVE:
                return Descent(point, history)
            trial = point - step * slope
            trial /= np.linalg.norm(trial)
            value, trial_log_value, trial_slope = _logarithm(objective, trial)
            if trial_log_value < log_value - _ARMIJO * step * steepness**2:
                break
            step /= 2
        point, log_value, slope = trial, trial_log_value, trial_slope
        history.append(value)
    return Descent(point, history)


def _logarithm(objective: Objective, point: Floats) -> tuple[float, float, Floats]:
    value, gradient = objective(point)
    return value, float(np.log(value + _NEGLIGIBLE)), gradient / (value + _NEGLIGIBLE)


SOLVERS = {"lbfgs": lbfgs, "gradient_descent": gradient_descent}
