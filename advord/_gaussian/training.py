"""From Gaussians to a linear classifier: choose the starts, descend, and set the intercept."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import log_ndtr, logsumexp

from advord._gaussian.components import Components
from advord._gaussian.model import Fit, Scores
from advord._gaussian.objectives import Problem, error_slopes
from advord._utils.typing import Floats, Ints

_EQUAL = np.array([0.5, 0.5])
_LEAST_GAP = 1e-9  # scores that are closer than this many spreads are equal but for rounding
_TAIL = 9.0  # this many spreads past a mean, a Gaussian's tail is below rounding
# The solvers descend log(F + _NEGLIGIBLE), which has F's minimisers and F's descent directions,
# but does not flatten out where the classes are far apart.
_NEGLIGIBLE = 1e-280
_ARMIJO = 0.3  # the share of the promised fall that a step must achieve
_SMALLEST_MOVE = 1e-15  # a shorter one does not change a point of unit length


class Descent(NamedTuple):
    """The last point, at unit length, and the objective at the start and after each step."""

    point: Floats
    history: list[float]


Objective = Callable[[Floats], tuple[float, Floats]]
Solver = Callable[[Objective, Floats], Descent]


def train(
    components: Components, priors: Floats, solve: Solver, *, auc: bool, fit_intercept: bool
) -> Fit:
    """Minimise ``F_AUC`` or ``F_error``. The scores come out with an overall spread of 1."""
    columns = components.columns
    # Without an intercept, a constant column other than zero can do its work.
    constants = np.where(columns.scale == 0, columns.mean, 0.0)
    has_offset = fit_intercept or bool(constants.any())
    if not columns.scale.any():
        fit = _constant_fit(components, priors, auc, has_offset)
    else:
        fit = _descend(components, priors, solve, auc, has_offset)
    if fit_intercept or not has_offset:
        return fit
    coef = fit.coef + fit.intercept * constants / (constants @ constants)
    return replace(fit, coef=coef, intercept=np.zeros(1))


def _descend(
    components: Components, priors: Floats, solve: Solver, auc: bool, has_offset: bool
) -> Fit:
    if auc:
        problem = Problem(components, None)
        descent = solve(problem, problem.least_squares(_EQUAL))
    elif has_offset:
        problem = Problem(components, priors)
        descent = _descend_with_offset(problem, priors, solve)
    else:
        problem = Problem(components, priors, through_origin=True)
        # With unequal priors, the fit to them can start on the plateau where one class wins.
        descents = [solve(problem, problem.least_squares(mix)) for mix in (priors, _EQUAL)]
        descent = min(descents, key=lambda descent: descent.history[-1])

    point = descent.point
    scores = problem.scores(point)
    offset = problem.offset(point)
    coef = problem.coef(point)
    at_mean = float(coef @ components.columns.mean)
    masses = components.weights / components.weights.sum()
    spread = np.sqrt(masses @ (scores.spreads**2 + (scores.means - offset) ** 2))
    shift = 0.0
    if auc:
        shift = -best_threshold(scores, priors) if has_offset else at_mean
    return Fit(
        coef[None] / spread,
        np.array([(offset + shift - at_mean) / spread if has_offset else 0.0]),
        replace(scores, means=(scores.means + shift) / spread, spreads=scores.spreads / spread),
        np.array(descent.history),
        float(np.linalg.norm(problem(point)[1])),
    )


def _descend_with_offset(problem: Problem, priors: Floats, solve: Solver) -> Descent:
    """Start from LDA's direction, cut at its best threshold."""
    direction = problem.least_squares(_EQUAL)
    scores = problem.scores(np.append(direction, 0.0))
    start = np.append(direction, -best_threshold(scores, priors))
    from_best_cut = solve(problem, start)
    if from_best_cut.history[-1] < 0.99 * priors.min():
        return from_best_cut
    # That is the plateau where one class always wins, and no slope leads off it. A start between
    # the classes may find something better.
    between = solve(problem, np.append(direction, -scores.masses(_EQUAL) @ scores.means))
    return between if between.history[-1] < from_best_cut.history[-1] - 1e-9 else from_best_cut


def _constant_fit(components: Components, priors: Floats, auc: bool, has_offset: bool) -> Fit:
    """No column varies, so the heavier class wins."""
    intercept = (1.0 if priors[1] > priors[0] else -1.0) if has_offset else 0.0
    zeros = np.zeros_like(components.weights)
    scores = Scores(components.positive, components.shares, zeros + intercept, zeros)
    value = 0.5 if auc else error_slopes(scores, priors).value
    coef = np.zeros_like(components.columns.mean)[None]
    return Fit(coef, np.array([intercept]), scores, np.array([value]), 0.0)


def fewest_errors_cut(
    scores: Floats, ranks: Ints, weights: Floats, error_costs: Floats
) -> tuple[float, bool]:
    """The cut of these scores with the least weighted error, and whether it clearly beats 0.

    Were both cuts equally good, each row that changes side would gain or lose by the toss of a
    coin. To be clear, the errors saved must exceed twice the standard deviation of that sum.
    """
    order = np.argsort(scores)
    order = order[weights[order] > 0]
    scores = scores[order]
    gains = (error_costs * [1, -1])[ranks[order]]  # of calling a row negative
    weighted_gains = gains * weights[order]
    saved = np.append(0.0, np.cumsum(weighted_gains))  # by each cut, from below all rows upward
    current = int(np.searchsorted(scores, 0.0, side="right"))
    saved -= saved[current]
    saved[1:-1][np.diff(scores) <= _LEAST_GAP * scores.std()] = -np.inf
    ties = np.flatnonzero(saved >= saved.max() - _LEAST_GAP * abs(saved.max()))
    best = int(ties[np.abs(ties - current).argmin()])
    below = scores[best - 1] if best else scores[0] - 2
    above = scores[best] if best < len(scores) else scores[-1] + 2
    moved = slice(min(best, current), max(best, current))
    return (below + above) / 2, saved[best] > 2 * np.sqrt(gains[moved] @ weighted_gains[moved])


def best_threshold(scores: Scores, priors: Floats) -> float:
    """The cut with the least ``F_error``. It lies beyond all scores if one class should win.

    The error has several local minima, so a grid finds the basin. Logarithms tell cuts apart even
    between classes so distant that the error underflows.
    """
    log_masses = np.log(scores.masses(priors))
    up = scores.positive

    def log_error(cuts: Floats) -> Floats:
        z = (cuts[:, None] - scores.means) / scores.spreads
        return logsumexp(log_masses + log_ndtr(scores.signs * z), axis=1)

    def log_density_ratio(cut: float) -> float:
        z = (cut - scores.means) / scores.spreads
        terms = log_masses - np.log(scores.spreads) - z**2 / 2
        return float(np.logaddexp.reduce(terms[up]) - np.logaddexp.reduce(terms[~up]))

    steps = np.linspace(-_TAIL, _TAIL, 73)
    grid = np.unique(scores.means[:, None] + scores.spreads[:, None] * steps)
    errors = log_error(grid)
    end = 0 if errors[0] < errors[-1] else -1
    if errors[end] <= errors.min() + 1e-12:
        return float(grid[end])
    best = int(errors.argmin())
    # The error falls while the negatives are the denser. Rounding can blur which grid point is
    # best, so the root is the nearest change of sign downhill.
    step = 1 if log_density_ratio(grid[best]) < 0 else -1
    for index in range(best + step, len(grid) if step > 0 else -1, step):
        if step * log_density_ratio(grid[index]) >= 0:
            return float(brentq(log_density_ratio, grid[index - step], grid[index], xtol=1e-14))
    return float(grid[best])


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
    history = [value]
    step = 1.0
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
        point = trial
        log_value = trial_log_value
        slope = trial_slope
        history.append(value)
    return Descent(point, history)


def _logarithm(objective: Objective, point: Floats) -> tuple[float, float, Floats]:
    value, gradient = objective(point)
    return value, float(np.log(value + _NEGLIGIBLE)), gradient / (value + _NEGLIGIBLE)


SOLVERS = {"lbfgs": lbfgs, "gradient_descent": gradient_descent}
