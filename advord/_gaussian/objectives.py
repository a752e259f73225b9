"""The two objectives. Each sees the data only through the Gaussians that its scores follow."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from advord._gaussian.model import Scores
from advord._gaussian.moments import ClassMoments, finite_array, summary_of
from advord._gaussian.summary import Rows
from advord._utils.typing import Floats

_FAR = 40.0  # beyond this many standard deviations, the normal density is zero in float64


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
    up, down = scores.positive, ~scores.positive
    variances = scores.spreads**2
    masses = np.outer(scores.shares[up], scores.shares[down])
    tail, by_margin, by_pair = _below_zero(
        scores.means[up, None] - scores.means[down],
        variances[up, None] + variances[down] - 2 * covariance,
    )
    by_margin, by_pair = masses * by_margin, masses * by_pair
    by_mean, by_variance = np.empty((2, len(up)))
    by_mean[up], by_mean[down] = by_margin.sum(axis=1), -by_margin.sum(axis=0)
    by_variance[up], by_variance[down] = by_pair.sum(axis=1), by_pair.sum(axis=0)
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
