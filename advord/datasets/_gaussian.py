"""Artificial data with two Gaussian classes."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import ndtri
from sklearn.utils import check_random_state

from advord._gaussian.moments import ClassMoments
from advord._utils.memory import require_memory
from advord._utils.typing import Floats, Ints
from advord._utils.validation import check_number


class GaussianClasses(NamedTuple):
    """Rows, the labels to train on, the labels to test on, and the true moments."""

    X: Floats
    y: Ints
    y_clean: Ints
    moments: ClassMoments


def make_gaussian_classes(
    n_samples: int = 1000,
    n_features: int = 20,
    *,
    priors: tuple[float, float] = (0.5, 0.5),
    flip: float = 0.0,
    best_auc: float = 0.996,
    random_state: Any = None,
) -> GaussianClasses:
    """Draw ``x | y ~ N(y mu, S_y)`` for ``y`` in -1 and +1, as Ghanbari and Scheinberg do.

    They do not say how their moments were drawn. Here each covariance is Wishart, with ``2 d``
    degrees of freedom and the identity for its mean, and ``mu`` has a random direction and the
    length that gives the best linear score an AUC of ``best_auc``.

    Parameters
    ----------
    n_samples, n_features : int
    priors : pair of floats, default=(0.5, 0.5)
        The shares of the negative and of the positive class, rounded to whole rows.
    flip : float, default=0.0
        The share of the labels in ``y`` that are wrong, chosen at random. It changes nothing else.
    best_auc : float, default=0.996
        At least 0.5 and less than 1.
    random_state : int, RandomState or None

    Returns
    -------
    X : array of shape (n_samples, n_features)
    y : array of shape (n_samples,)
        Labels to train on, some of them flipped.
    y_clean : array of shape (n_samples,)
        Labels to test on: the class that each row was drawn from.
    moments : ClassMoments
        The true moments and priors.
    """
    check_number("n_samples", n_samples, integer=True)
    check_number("n_features", n_features, integer=True)
    check_number("flip", flip, strict=False)
    check_number("best_auc", best_auc, minimum=0.5, strict=False)
    if flip > 1:
        raise ValueError(f"flip is a share of the labels, from 0 to 1; got {flip!r}.")
    if best_auc >= 1:
        raise ValueError(f"best_auc must be less than 1; got {best_auc!r}.")
    require_memory(
        8.0 * n_features * (10 * n_features + 3 * n_samples),
        f"Drawing {n_samples:,} rows of {n_features:,} columns",
        "Ask for fewer.",
    )
    random = check_random_state(random_state)
    roots = [_wishart_root(n_features, random) for _ in range(2)]
    covariances = [root @ root.T for root in roots]
    gap = random.standard_normal(n_features)
    distance = np.sqrt(gap @ linalg.solve(covariances[0] + covariances[1], gap, assume_a="pos"))
    means = np.outer([-0.5, 0.5], gap * ndtri(best_auc) / distance)
    moments = ClassMoments(means, covariances, priors, classes=(-1, 1))

    y_clean = np.where(random.permutation(n_samples) < round(moments.priors[1] * n_samples), 1, -1)
    X = random.standard_normal((n_samples, n_features))
    for label, mean, root in zip((-1, 1), means, roots, strict=True):
        X[y_clean == label] = X[y_clean == label] @ root.T + mean
    y = np.where(random.permutation(n_samples) < round(flip * n_samples), -y_clean, y_clean)
    return GaussianClasses(X, y, y_clean, moments)


def _wishart_root(width: int, random: np.random.RandomState) -> Floats:
    """The Cholesky factor of a Wishart matrix, drawn directly (Bartlett's decomposition)."""
    freedom = 2 * width
    root = np.tril(random.standard_normal((width, width)), -1)
    root[np.diag_indices(width)] = np.sqrt(random.chisquare(freedom - np.arange(width)))
    return root / np.sqrt(freedom)
