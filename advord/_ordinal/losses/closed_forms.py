"""The squared and zero-one losses."""

from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from advord._ordinal.losses.base import NamedLoss, two_point_mix
from advord._ordinal.pieces import MAX_PIECES, Pieces
from advord._utils.typing import Floats, Ints


class Squared(NamedLoss):
    """``(prediction - label)^2``. The adversary mixes two labels to put the mean between ranks."""

    name = "squared"
    mean_name = "mean squared error in ranks"
    has_closed_form = True

    @staticmethod
    def formula(predicted: Any, true: Any) -> Any:
        return (predicted - true) ** 2

    def value(self, potentials: Floats) -> Floats:
        return self._best_mix(potentials)[0]

    def strategies(self, potentials: Floats) -> tuple[Floats, Floats]:
        _, low, above, high = self._best_mix(potentials)
        rows, width = np.arange(len(potentials)), np.maximum(high - low, 1)
        # The predictor's mean leaves the adversary indifferent between its two labels.
        rise = potentials[rows, high] - potentials[rows, low]
        mean = np.where(high > low, (rise / width + high + low) / 2, low).clip(above - 1, above)
        predictor = np.maximum(1 - np.abs(mean[:, None] - self.ranks), 0)
        share_high = np.where(high > low, (above - 0.5 - low) / width, 1)
        return predictor, two_point_mix(self.n_classes, high, low, share_high)

    @cached_property
    def pieces(self) -> Pieces | None:
        if self.n_classes**3 > 6 * MAX_PIECES:
            return None
        mixes = [
            two_point_mix(
                self.n_classes, np.full_like(above, high), np.full_like(above, low), share
            )
            for low, high, above, share in self._mixes()
        ]
        return Pieces.at(np.vstack([np.eye(self.n_classes), *mixes]), self.matrix)

    def _mixes(self) -> list[tuple[int, int, Ints, Floats]]:
        """For ``low < above <= high``, the share on ``high`` that has mean ``above - 1/2``."""
        pairs = combinations(range(self.n_classes), 2)
        spans = [(low, high, np.arange(low + 1, high + 1)) for low, high in pairs]
        return [
            (low, high, above, (above - 0.5 - low) / (high - low)) for low, high, above in spans
        ]

    def _best_mix(self, potentials: Floats) -> tuple[Floats, Ints, Ints, Ints]:
        value = potentials.max(axis=1)
        best = np.tile(potentials.argmax(axis=1), (3, 1))
        for low, high, above, share in self._mixes():
            payoffs = (1 - share) * (potentials[:, [low]] + (above - low) ** 2)
            payoffs += share * (potentials[:, [high]] + (high - above) ** 2)
            better = payoffs.max(axis=1) > value
            value[better] = payoffs[better].max(axis=1)
            best[0, better], best[2, better] = low, high
            best[1, better] = above[payoffs[better].argmax(axis=1)]
        return value, best[0], best[1], best[2]


class ZeroOne(NamedLoss):
    """``[prediction != label]``, whose value is Eq. (1)."""

    name = "zero_one"
    mean_name = "error rate"
    has_closed_form = True
    decides_by_potential = True
    ignores_order = True

    @staticmethod
    def formula(predicted: Any, true: Any) -> Any:
        return predicted != true

    def value(self, potentials: Floats) -> Floats:
        sizes = np.arange(1, self.n_classes + 1)
        best_sums = np.sort(potentials, axis=1)[:, ::-1].cumsum(axis=1)
        return ((best_sums + sizes - 1) / sizes).max(axis=1)

    def strategies(self, potentials: Floats) -> tuple[Floats, Floats]:
        predictor = np.maximum(potentials + 1 - self.value(potentials)[:, None], 0)
        played = predictor > 0
        return predictor, played / played.sum(axis=1, keepdims=True)

    @cached_property
    def pieces(self) -> Pieces | None:
        if 2**self.n_classes > MAX_PIECES:
            return None
        subsets = np.arange(1, 2**self.n_classes)[:, None] >> np.arange(self.n_classes) & 1
        return Pieces.at(subsets / subsets.sum(axis=1, keepdims=True), self.matrix)
