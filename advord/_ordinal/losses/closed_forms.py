"""The squared loss, and the zero-one loss with or without an option to abstain."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from advord._ordinal.losses.base import Loss, NamedLoss, StatedLoss, parameter, two_point_mix
from advord._ordinal.pieces import MAX_PIECES, Pieces
from advord._utils.labels import Scale
from advord._utils.typing import Exact, Floats, Ints, Labels
from advord._utils.validation import check_number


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
        rows = np.arange(len(potentials))
        width = np.maximum(high - low, 1)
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
            best[0, better] = low
            best[2, better] = high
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


@dataclass(frozen=True)
class Abstain(StatedLoss):
    """The zero-one loss with one more action, which costs ``cost`` whatever the label.

    Parameters
    ----------
    cost : float
        At least 0. A model abstains where its best guess is wrong with probability above this.
    label : number, text or None, default="abstain"
        What ``predict`` returns for an abstention. It must differ from every level.
    """

    name = "abstain"

    cost: float = parameter("abstain_cost", "the cost of abstaining, where a wrong answer costs 1")
    label: Any = parameter(
        "abstain_label", "the prediction that marks an abstention", str, default="abstain"
    )

    def __post_init__(self) -> None:
        check_number("The abstention cost", self.cost, strict=False)

    def _costs(self, ranks: Exact) -> Exact:
        return np.vstack([1 * (ranks[:, None] != ranks), 0 * ranks + self.cost])

    def _game(self, n_classes: int) -> "Abstention":
        kind = CheapAbstention if self.cost <= 0.5 else Abstention
        return kind(n_classes, float(self.cost), (self.label,))


class Abstention(Loss):
    """The game of an ``Abstain``."""

    name = "abstain"
    ignores_order = True

    def __init__(self, n_classes: int, cost: float, extra_actions: tuple[Any, ...]) -> None:
        super().__init__(np.vstack([1 - np.eye(n_classes), [cost] * n_classes]), extra_actions)
        self.cost = cost

    def costs(self, scale: Scale, actions: Ints, labels: Labels) -> Floats:
        is_wrong = actions != scale.fractional_ranks(labels)
        return np.where(actions < self.n_classes, is_wrong, self.cost)

    def fields(self) -> dict[str, Any]:
        return {"cost": self.cost}

    @classmethod
    def from_fields(cls, n_classes: int, cost: float) -> Loss:  # type: ignore[override]
        return Abstain(cost)._game(n_classes)


class CheapAbstention(Abstention):
    """At a cost of at most 1/2, only the top two potentials matter."""

    has_closed_form = True

    def value(self, potentials: Floats) -> Floats:
        second, first = np.sort(potentials, axis=1)[:, -2:].T
        return first + self.cost * np.maximum(1 - (first - second), 0)

    def strategies(self, potentials: Floats) -> tuple[Floats, Floats]:
        rows = np.arange(len(potentials))
        first, second = np.argsort(-potentials, axis=1, kind="stable")[:, :2].T
        lead = np.minimum(potentials[rows, first] - potentials[rows, second], 1)
        predictor = two_point_mix(self.n_actions, first, np.full_like(first, self.n_classes), lead)
        return predictor, two_point_mix(self.n_classes, second, first, self.cost * (lead < 1))

    @cached_property
    def pieces(self) -> Pieces | None:
        if self.n_classes**2 > MAX_PIECES:
            return None
        first, second = np.divmod(np.arange(self.n_classes**2), self.n_classes)
        corners = np.unique(two_point_mix(self.n_classes, second, first, self.cost), axis=0)
        return Pieces.at(corners, self.matrix)
