"""Ranges of levels whose size is set by how often they held the truth on held-out rows.

The ranges are nested, and the level is a conformal quantile of the held-out labels' depths: see
Chernozhukov, Wuthrich and Zhu (2021), "Distributional conformal prediction".
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from advord._utils.typing import Floats, Ints


def depths(probabilities: Floats) -> Floats:
    """For each level, the lesser of ``P(label <= level)`` and ``P(label >= level)``."""
    from_above = probabilities[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.minimum(probabilities.cumsum(axis=1), from_above)


@dataclass(frozen=True, eq=False)
class Calibration:
    """The levels at least ``depths[i]`` deep hold the truth with chance ``coverages[i]``."""

    depths: Floats
    coverages: Floats

    @classmethod
    def learn(cls, probabilities: Floats, ranks: Ints, weights: Floats) -> "Calibration":
        """From held-out rows, whose weights sum to the number of observations."""
        true = depths(probabilities)[np.arange(len(ranks)), ranks]
        order = np.argsort(-true)
        # The new row is one more observation, and may be the shallowest of all.
        return cls(true[order], weights[order].cumsum() / (weights.sum() + 1))

    def ranges(self, probabilities: Floats, coverage: float) -> Ints:
        """(n, 2): the lowest and the highest rank of each row's range, which holds its median."""
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise ValueError(f"coverage must lie between 0 and 1, as 0.9 does; got {coverage!r}.")
        least = np.append(self.depths, 0)[np.searchsorted(self.coverages, coverage - 1e-12)]
        depth = depths(probabilities)
        inside = depth >= np.minimum(least, depth.max(axis=1, keepdims=True))
        highest = inside.shape[1] - 1 - inside[:, ::-1].argmax(axis=1)
        return np.column_stack([inside.argmax(axis=1), highest])
