"""What is chosen on held-out rows: the members' shares, the intervals, and the rule for kappa."""

from numbers import Real

import numpy as np

from advord._ordinal.losses import Loss, Squared
from advord._utils.stored import Stored, require_shape
from advord._utils.typing import Floats, Ints

_EVENNESS = 4.0  # the pull toward even shares, in rows' worth of the best member's score
_LEAST_SHARE = 0.1  # a smaller one is not worth a fit
_MOST_KAPPA_ROUNDS = 50  # the ratio falls at every round, and settles in about five


def row_scores(probabilities: Floats, ranks: Ints) -> Floats:
    """Each row's ranked probability score."""
    return (_errors(probabilities, ranks) ** 2).sum(axis=-1)


def best_shares(candidates: Floats, ranks: Ints, weights: Floats) -> Floats:
    """The mixture of least score, from (n_candidates, n, K) probabilities.

    The weights sum to the number of independent rows.
    """
    from scipy.linalg import cholesky, solve_triangular  # a prediction needs neither
    from scipy.optimize import nnls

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


def depths(probabilities: Floats) -> Floats:
    """For each level, the lesser of ``P(label <= level)`` and ``P(label >= level)``."""
    from_above = probabilities[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.minimum(probabilities.cumsum(axis=1), from_above)


class Calibration(Stored, tag="calibration"):
    """The levels at least ``depths[i]`` deep hold the truth with chance ``coverages[i]``.

    The intervals are nested, and the cut-off is a conformal quantile of held-out labels' depths:
    see Chernozhukov, Wuthrich and Zhu (2021), "Distributional conformal prediction".
    """

    depths: Floats
    coverages: Floats

    def __post_init__(self) -> None:
        require_shape("depths", self.depths, None)
        require_shape("coverages", self.coverages, len(self.depths))

    @classmethod
    def learn(cls, probabilities: Floats, ranks: Ints, weights: Floats) -> "Calibration":
        """From held-out rows, whose weights sum to the number of independent rows."""
        true = depths(probabilities)[np.arange(len(ranks)), ranks]
        order = np.argsort(-true)
        # The new row is one more observation, and may be the shallowest of all.
        return cls(true[order], weights[order].cumsum() / (weights.sum() + 1))

    def intervals(self, probabilities: Floats, coverage: float) -> Ints:
        """(n, 2): the lowest and highest rank of each row's interval, which holds its median."""
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise ValueError(f"coverage must lie between 0 and 1, as 0.9 does; got {coverage!r}.")
        index = np.searchsorted(self.coverages, coverage - 1e-12)
        least = self.depths[index] if index < len(self.depths) else 0.0
        depth = depths(probabilities)
        inside = depth >= np.minimum(least, depth.max(axis=1, keepdims=True))
        highest = inside.shape[1] - 1 - inside[:, ::-1].argmax(axis=1)
        return np.column_stack([inside.argmax(axis=1), highest])


class Kappa(Loss):
    """Names the metric, and holds the squared errors. ``kappa_costs`` gives the rule."""

    name = "kappa"

    @classmethod
    def for_levels(cls, n_levels: int) -> "Kappa":
        return cls(Squared(n_levels).matrix)


def kappa_costs(probabilities: Floats, weights: Floats) -> Floats:
    """``(p - y)^2 - r E (p - y')^2`` by ``[p, y]``, if these rows' labels follow these chances.

    Kappa is ``1 - N / D``, where ``N = E (p - y)^2`` and ``D`` is the same for an independent label
    ``y'``. Both are means over the rows, so the best rule minimises ``N - r D`` row by row, at the
    ratio ``r = N / D`` that it gives itself. Iterating from 0 finds that (Dinkelbach's method).
    """
    squares = Squared(probabilities.shape[1]).matrix
    expected = probabilities @ squares
    by_chance = np.average(expected, axis=0, weights=weights)
    ratio = 0.0
    for _ in range(_MOST_KAPPA_ROUNDS):
        actions = (expected - ratio * by_chance).argmin(axis=1)
        errors = expected[np.arange(len(actions)), actions]
        previous = ratio
        ratio = weights @ errors / max(weights @ by_chance[actions], np.finfo(float).tiny)
        if ratio == previous:
            break
    return squares - ratio * by_chance[:, None]
