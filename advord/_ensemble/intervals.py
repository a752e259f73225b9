"""Prediction intervals whose size is set by how often they held the truth on held-out rows.

The intervals are nested, and the cut-off is a conformal quantile of the held-out labels' depths:
see Chernozhukov, Wuthrich and Zhu (2021), "Distributional conformal prediction".
"""

from numbers import Real

import numpy as np

from advord._utils.stored import Stored, require_shape
from advord._utils.typing import Floats, Ints


def depths(probabilities: Floats) -> Floats:
    """For each level, the lesser of ``P(label <= level)`` and ``P(label >= level)``."""
    from_above = probabilities[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.minimum(probabilities.cumsum(axis=1), from_above)


class Calibration(Stored, tag="calibration"):
    """The levels at least ``depths[i]`` deep hold the truth with chance ``coverages[i]``."""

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
