"""An objective as a function of one well-scaled vector, and the two solvers that descend it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg
from scipy.optimize import minimize

from advord._gaussian.components import Components
from advord._gaussian.model import Scores
from advord._gaussian.objectives import auc_slopes, error_slopes
from advord._utils.typing import Floats

# Added to each score's variance, as a share of the overall one, so that none is zero.
_VARIANCE_FLOOR = 1e-13
# A column with less of its spread than this left unexplained by the others is nearly redundant.
_COLLINEAR = 1e-2
Objective = Callable[[Floats], tuple[float, Floats]]

# The solvers descend log(F + _NEGLIGIBLE), which has F's minimisers and F's descent directions,
# but does not flatten out where the classes are far apart.
_NEGLIGIBLE = 1e-280
_ARMIJO = 0.3
_SMALLEST_MOVE = 1e-15


class Problem:
    """``F_error`` with the given priors, or ``F_AUC`` if there are none.

    A point is a direction in coordinates where the data's overall covariance is the identity,
    followed by the offset if that is free. Units and correlations then do not slow a solver,
    and ``tol`` means the same on all data. ``through_origin`` ties the offset to make the score
    of x = 0 zero; the second moment about that point is then the identity instead.
    """

    def __init__(
        self, components: Components, priors: Floats | None, *, through_origin: bool = False
    ) -> None:
        self._factor, ridge = _overall_factor(components)
        if self._factor.diagonal().min() < _COLLINEAR:
            components = _whitened(components, self._factor, ridge)
            self._factor = np.eye(len(self._factor))
        self._components = components
        self.priors = priors
        self.free_offset = priors is not None and not through_origin
        self._shares = components.shares
        self._width = len(self._factor)
        origin = self._solve(components.origin) if through_origin else np.zeros(self._width)
        distance = float(np.linalg.norm(origin))
        self._axis = origin / (distance or 1.0)
        self._squeeze = 1 / np.hypot(1, distance)
        self._tied_offset = -distance * self._squeeze * self._axis

    def coef(self, point: Floats) -> Floats:
        """The weight of each of the user's columns."""
        return self._components.to_coef(self._direction(point))

    def offset(self, point: Floats) -> float:
        """The score of the overall mean."""
        return float(point[-1] if self.free_offset else self._tied_offset @ point)

    def scores(self, point: Floats) -> Scores:
        return self._project(point)[0]

    def least_squares(self, priors: Floats) -> Floats:
        """The direction whose scores best match -1 and +1. With a free offset, that is LDA's."""
        parts = self._components
        signed = self._shares * np.where(parts.positive, priors[1], -priors[0])
        direction = self._pull_back(signed @ parts.means) + signed.sum() * self._tied_offset
        if (length := np.linalg.norm(direction)) > 1e-12:
            return direction / length
        # Equal means favour no direction. One that the data spans will do.
        direction = self._factor.T @ np.ones(self._width)
        return direction / np.linalg.norm(direction)

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        """The objective and its gradient."""
        scores, direction, products = self._project(point)
        if self.priors is not None:
            slopes = error_slopes(scores, self.priors)
        elif (cross := self._components.cross_covariance) is None:
            slopes = auc_slopes(scores)
        else:
            shared = (cross @ direction + direction @ cross) / 2
            slopes, products = auc_slopes(scores, float(direction @ shared)), products - shared
        gradient = self._pull_back(
            slopes.by_mean @ self._components.means + 2 * slopes.by_variance @ products
        )
        gradient += 2 * _VARIANCE_FLOOR * slopes.by_variance.sum() * point[: self._width]
        by_offset = slopes.by_mean.sum()
        if self.free_offset:
            return slopes.value, np.append(gradient, by_offset)
        return slopes.value, gradient + by_offset * self._tied_offset

    def _project(self, point: Floats) -> tuple[Scores, Floats, Floats]:
        parts, direction = self._components, self._direction(point)
        products = parts.covariances @ direction
        floor = _VARIANCE_FLOOR * np.sum(point[: self._width] ** 2)
        spreads = np.sqrt((products @ direction).clip(min=0) + floor)
        means = parts.means @ direction + self.offset(point)
        return Scores(parts.positive, self._shares, means, spreads), direction, products

    def _direction(self, point: Floats) -> Floats:
        return self._solve(self._squeezed(point[: self._width]), trans="T")

    def _pull_back(self, gradient: Floats) -> Floats:
        return self._squeezed(self._solve(gradient))

    def _squeezed(self, vector: Floats) -> Floats:
        along = (self._axis @ vector) * self._axis
        return (vector - along) + self._squeeze * along

    def _solve(self, vector: Floats, trans: str = "N") -> Floats:
        return linalg.solve_triangular(self._factor, vector, trans, lower=True, check_finite=False)


def _overall_factor(components: Components) -> tuple[Floats, float]:
    """The Cholesky factor of both classes' covariance together, and the ridge that it needed."""
    overall = components.overall_covariance()
    diagonal = overall.diagonal().copy()
    ridge = 1e-13 * max(float(diagonal.sum()), 1.0)
    while True:
        np.fill_diagonal(overall, diagonal + ridge)
        try:
            return linalg.cholesky(overall, lower=True), ridge
        except linalg.LinAlgError:
            ridge *= 100


def _whitened(components: Components, factor: Floats, ridge: float) -> Components:
    """Apply the factor to the matrices once, which costs d^3, and not to each point.

    With nearly collinear columns ``w' S w`` cancels, and would round differently at every point,
    which stalls a line search. The ridge keeps rounding from making any variance negative.
    """
    solve = partial(linalg.solve_triangular, factor, lower=True, check_finite=False)

    def transform(matrix: Floats) -> Floats:
        return solve(solve(matrix).T).T

    covariances = np.empty_like(components.covariances)
    for index, covariance in enumerate(components.covariances):
        transformed = transform(covariance + ridge * np.eye(len(factor)))
        covariances[index] = (transformed + transformed.T) / 2
    cross = components.cross_covariance
    return replace(
        components,
        means=solve(components.means.T).T,
        covariances=covariances,
        cross_covariance=None if cross is None else transform(cross),
        origin=solve(components.origin),
        to_coef=lambda direction: components.to_coef(solve(direction, trans="T")),
    )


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
