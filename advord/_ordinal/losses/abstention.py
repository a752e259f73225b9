"""The zero-one loss with an option to abstain."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from advord._ordinal.losses.base import Loss, StatedLoss, parameter, two_point_mix
from advord._ordinal.pieces import MAX_PIECES, Pieces
from advord._utils.labels import Scale
from advord._utils.typing import Exact, Floats, Ints, Labels
from advord._utils.validation import check_number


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

    def costs(self, ranks: Exact) -> Exact:
        return np.vstack([1 * (ranks[:, None] != ranks), 0 * ranks + self.cost])

    def game(self, n_classes: int) -> "Abstention":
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
        return Abstain(cost).game(n_classes)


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
