"""The two objectives: of the scores' Gaussians, of a user's weights, and as a solver sees them."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import ndtr

from advord._gaussian.components import Components
from advord._gaussian.model import Scores
from advord._gaussian.moments import ClassMoments, finite_array, summary_of
from advord._gaussian.summary import Rows
from advord._utils.typing import Floats

_FAR = 40.0  # beyond this many standard deviations, the normal density is zero in float64
# Added to each score's variance, as a share of the overall one, so that none is zero.
_VARIANCE_FLOOR = 1e-13
# A column with less of its spread than this left unexplained by the others is nearly redundant.
_COLLINEAR = 1e-2


class Slopes(NamedTuple):
    """An objective, and its derivatives in each Gaussian's mean and variance."""

    value: float
    by_mean: Floats
    by_variance: Floats


def error_slopes(scores: Scores, priors: Floats) -> Slopes:
    """The chance that a score has the wrong sign."""
    masses = scores.masses(priors)
    tail, by_margin, by_variance = _below_zero(scores.signs * scores.means, scores.spreads**2)
    return Slopes(float(masses @ tail), masses * scores.signs * by_margin, masses * by_variance)


def auc_slopes(scores: Scores, covariance: float = 0.0) -> Slopes:
    """The chance that a negative outscores a positive, given the covariance of their scores."""
    up = scores.positive
    down = ~scores.positive
    variances = scores.spreads**2
    masses = np.outer(scores.shares[up], scores.shares[down])
    tail, by_margin, by_pair = _below_zero(
        scores.means[up, None] - scores.means[down],
        variances[up, None] + variances[down] - 2 * covariance,
    )
    by_margin = masses * by_margin
    by_pair = masses * by_pair
    by_mean, by_variance = np.empty((2, len(up)))
    by_mean[up] = by_margin.sum(axis=1)
    by_mean[down] = -by_margin.sum(axis=0)
    by_variance[up] = by_pair.sum(axis=1)
    by_variance[down] = by_pair.sum(axis=0)
    return Slopes(float((masses * tail).sum()), by_mean, by_variance)


def _below_zero(mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """``P(N(mean, variance) < 0)`` and its two derivatives. No variance makes it a flat step."""
    smooth = variance > 0
    spread = np.sqrt(np.where(smooth, variance, 1.0))
    z = np.where(smooth, mean / spread, _FAR * np.sign(mean)).clip(-_FAR, _FAR)
    density = smooth * np.exp(-(z**2) / 2) / (np.sqrt(2 * np.pi) * spread)
    return ndtr(-z), -density, density * z / (2 * spread)


def F_error(
    w: Any, moments: ClassMoments, intercept: float | None = None, *, return_gradient: bool = False
) -> Any:
    """``P+ Phi(-(w.mu+ + b) / sqrt(w' S+ w)) + P- Phi((w.mu- + b) / sqrt(w' S- w))``.

    The error rate of ``sign(w.x + b)`` when each class is Gaussian (Theorem 3 of Ghanbari and
    Scheinberg).

    Parameters
    ----------
    w : array of shape (d,) or (1, d)
        Not all zero.
    moments : ClassMoments
        Used as they are, without shrinkage.
    intercept : float, optional
        ``b``. Without it the score is ``w.x``.
    return_gradient : bool, default=False

    Returns
    -------
    value : float
    gradient : array of shape (d,), or (d + 1,) with an intercept, whose derivative comes last
        Only if ``return_gradient``.
    """
    offset = 0.0 if intercept is None else finite_array("intercept", np.ravel(intercept), (1,))[0]
    _, scores, products = _project(w, moments, offset)
    slopes = error_slopes(scores, moments.priors)
    if not return_gradient:
        return slopes.value
    gradient = slopes.by_mean @ moments.means + 2 * slopes.by_variance @ products
    if intercept is not None:
        gradient = np.append(gradient, slopes.by_mean.sum())
    return slopes.value, gradient


def F_AUC(w: Any, moments: ClassMoments, *, return_gradient: bool = False) -> Any:
    """``Phi(w.(mu- - mu+) / sqrt(w' (S+ + S- - S+- - S-+) w))``.

    One minus the AUC of the score ``w.x`` when the classes are jointly Gaussian. This is Theorem 5
    of Ghanbari and Scheinberg with its sign corrected: as printed, it gives the AUC itself.

    Parameters
    ----------
    w : array of shape (d,) or (1, d)
        Not all zero.
    moments : ClassMoments
        Used as they are, without shrinkage. ``S+-`` is zero unless they have a cross-covariance.
    return_gradient : bool, default=False

    Returns
    -------
    value : float
    gradient : array of shape (d,)
        Only if ``return_gradient``.
    """
    w, scores, products = _project(w, moments, 0.0)
    cross = summary_of(moments).cross_covariance
    shared = np.zeros_like(w) if cross is None else (cross @ w + w @ cross) / 2
    slopes = auc_slopes(scores, float(w @ shared))
    if not return_gradient:
        return slopes.value
    negative, positive = moments.means
    by_mean = slopes.by_mean[1] * (positive - negative)
    return slopes.value, by_mean + 2 * slopes.by_variance @ (products - shared)


def _project(w: Any, moments: ClassMoments, offset: float) -> tuple[Floats, Scores, Floats]:
    """The checked weights, the two classes' scores, and ``S w`` for each class."""
    summary = summary_of(moments)
    w = finite_array("w", w)
    w = finite_array("w", w[0] if w.ndim == 2 and len(w) == 1 else w, (summary.width,))
    if not w.any():
        raise ValueError("The objective is undefined at w = 0.")
    means = moments.means
    if isinstance(content := summary.content, Rows):
        residuals = content.weights * (content.X @ w - (means @ w)[content.ranks])
        by_class = (content.ranks[:, None] == np.arange(2)) * residuals[:, None]
        products = (content.X.T @ by_class).T - by_class.sum(axis=0)[:, None] * means
    else:
        products = content.scatters @ w
    products /= summary.weights[:, None]
    spreads = np.sqrt((products @ w).clip(min=0))
    return w, Scores(np.array([False, True]), np.ones(2), means @ w + offset, spreads), products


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
            slopes = auc_slopes(scores, float(direction @ shared))
            products = products - shared
        gradient = self._pull_back(
            slopes.by_mean @ self._components.means + 2 * slopes.by_variance @ products
        )
        gradient += 2 * _VARIANCE_FLOOR * slopes.by_variance.sum() * point[: self._width]
        by_offset = slopes.by_mean.sum()
        if self.free_offset:
            return slopes.value, np.append(gradient, by_offset)
        return slopes.value, gradient + by_offset * self._tied_offset

    def _project(self, point: Floats) -> tuple[Scores, Floats, Floats]:
        parts = self._components
        direction = self._direction(point)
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
