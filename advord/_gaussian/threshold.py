"""The best cut along a fixed direction."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, logsumexp

from advord._gaussian.model import Scores
from advord._utils.typing import Floats

_REACH = 9.0  # this many spreads past a mean, a Gaussian's tail is below rounding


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

    steps = np.linspace(-_REACH, _REACH, 73)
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
