"""Choose the members' shares from their predictions for held-out rows."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from advord._utils.typing import Floats, Ints

_EVENNESS = 4.0  # the pull toward even shares, in rows' worth of the best member's score
_LEAST_SHARE = 0.1  # a smaller one is not worth a fit


def row_scores(probabilities: Floats, ranks: Ints) -> Floats:
    """Each row's ranked probability score."""
    return (_errors(probabilities, ranks) ** 2).sum(axis=-1)


def best_shares(candidates: Floats, ranks: Ints, weights: Floats) -> Floats:
    """The mixture of least score, from (n_candidates, n, K) probabilities.

    The weights sum to the number of independent rows.
    """
    residuals = _errors(candidates, ranks) * np.sqrt(weights)[:, None]
    residuals = residuals.reshape(len(candidates), -1)
    products = residuals @ residuals.T
    products /= max(products.diagonal().min(), 1e-12 * weights.sum())
    products += np.eye(len(products)) * max(_EVENNESS / weights.sum(), 1e-9 * products.max())
    # The minimum of s'Ps on the simplex is that of s'Ps / 2 - sum(s) over s >= 0, rescaled.
    factor = cholesky(products)
    shares = nnls(factor, solve_triangular(factor, np.ones(len(factor)), trans="T"))[0]
    shares[shares < min(_LEAST_SHARE * shares.sum(), shares.max())] = 0
    return shares / shares.sum()


def _errors(probabilities: Floats, ranks: Ints) -> Floats:
    levels = np.arange(probabilities.shape[-1])
    return probabilities.cumsum(axis=-1) - (ranks[:, None] <= levels)
