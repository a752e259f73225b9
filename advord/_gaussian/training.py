"""From Gaussians to a linear classifier: choose the starts, descend, and set the intercept."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, logsumexp

from advord._gaussian.components import Components
from advord._gaussian.model import Fit, Scores
from advord._gaussian.objectives import error_slopes
from advord._gaussian.problem import Descent, Objective, Problem
from advord._gaussian.summary import Rows
from advord._utils.typing import Floats

Solver = Callable[[Objective, Floats], Descent]

_EQUAL = np.array([0.5, 0.5])
_LEAST_GAP = 1e-9  # scores have a spread of 1, so closer ones are equal but for rounding
_TAIL = 9.0  # this many spreads past a mean, a Gaussian's tail is below rounding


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
    scores, offset = problem.scores(point), problem.offset(point)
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


def refit_intercept(fit: Fit, scores: Floats, rows: Rows, class_weights: Floats) -> Fit:
    """Move the cut to where these rows' ``scores`` make the fewest errors, if that clearly helps.

    Were both cuts equally good, each row that changes side would gain or lose by the toss of a
    coin. The errors saved must exceed twice the standard deviation of that sum.
    """
    order = np.argsort(scores)
    order = order[rows.weights[order] > 0]
    scores = scores[order]
    gains = (class_weights * [1, -1])[rows.ranks[order]]  # of calling a row negative
    weighted_gains = gains * rows.weights[order]
    saved = np.append(0.0, np.cumsum(weighted_gains))  # by each cut, from below all rows upward
    current = int(np.searchsorted(scores, 0.0, side="right"))
    saved -= saved[current]
    saved[1:-1][np.diff(scores) < _LEAST_GAP] = -np.inf
    ties = np.flatnonzero(saved >= saved.max() - _LEAST_GAP * abs(saved.max()))
    best = int(ties[np.abs(ties - current).argmin()])
    moved = slice(min(best, current), max(best, current))
    if saved[best] <= 2 * np.sqrt(gains[moved] @ weighted_gains[moved]):
        return fit
    below = scores[best - 1] if best else scores[0] - 2
    above = scores[best] if best < len(scores) else scores[-1] + 2
    cut = (below + above) / 2
    shifted = replace(fit.scores, means=fit.scores.means - cut)
    return replace(fit, intercept=fit.intercept - cut, scores=shifted, intercept_source="rows")


def best_threshold(scores: Scores, priors: Floats) -> float:
    """The cut with the least ``F_error``. It lies beyond all scores if one class should win.

    The error has several local minima, so a grid finds the basin. Logarithms tell cuts apart even
    between classes so distant that the error underflows.
    """
    log_masses, up = np.log(scores.masses(priors)), scores.positive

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
