"""The decision that maximises quadratic weighted kappa.

Kappa is ``1 - N / D``, where ``N = E (p - y)^2`` and ``D`` is the same for independent ``p`` and
``y``. Both are means over the rows, so the best rule minimises ``N - r D`` row by row, at the ratio
``r = N / D`` that it gives itself. Iterating from 0 finds that ratio (Dinkelbach's method).
"""

import numpy as np

from advord._ordinal.losses import Loss, Squared
from advord._utils.typing import Floats

_MOST_ROUNDS = 50  # the ratio falls at every round, and settles in about five


class Kappa(Loss):
    """Names the metric, and holds the squared errors. ``kappa_costs`` gives the rule."""

    name = "kappa"

    @classmethod
    def for_levels(cls, n_levels: int) -> "Kappa":
        return cls(Squared(n_levels).matrix)


def kappa_costs(probabilities: Floats, weights: Floats) -> Floats:
    """``(p - y)^2 - r E (p - y')^2`` by ``[p, y]``, if these rows' labels follow these chances."""
    squares = Squared(probabilities.shape[1]).matrix
    expected = probabilities @ squares
    by_chance = np.average(expected, axis=0, weights=weights)
    ratio = 0.0
    for _ in range(_MOST_ROUNDS):
        actions = (expected - ratio * by_chance).argmin(axis=1)
        errors = expected[np.arange(len(actions)), actions]
        previous = ratio
        ratio = weights @ errors / max(weights @ by_chance[actions], np.finfo(float).tiny)
        if ratio == previous:
            break
    return squares - ratio * by_chance[:, None]
