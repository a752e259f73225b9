"""The absolute error, whose game is two maxima at any number of classes."""

from functools import cached_property
from typing import Any

import numpy as np

from advord._labels import Scale
from advord._ordinal.losses.base import NamedLoss, Slopes, two_point_mix
from advord._ordinal.pieces import Pieces
from advord._typing import Floats, Ints, Labels

MAE_IN_UNITS = "mean absolute error"


class Absolute(NamedLoss):
    """``|prediction - label|``, whose value is Eq. (5)."""

    name = "absolute"
    has_closed_form = decides_by_potential = True

    def __init__(self, n_classes: int) -> None:
        super().__init__(n_classes)
        self.slopes = Slopes(1.0, 1.0, self.ranks)

    @staticmethod
    def formula(predicted: Any, true: Any) -> Any:
        return np.abs(predicted - true)

    def value(self, potentials: Floats) -> Floats:
        return ((potentials + self.ranks).max(axis=1) + (potentials - self.ranks).max(axis=1)) / 2

    def strategies(self, potentials: Floats) -> tuple[Floats, Floats]:
        up, down = potentials + self.ranks, potentials - self.ranks
        mean = ((up.max(axis=1) - down.max(axis=1)) / 2).clip(0, self.n_classes - 1)
        predictor = np.maximum(1 - np.abs(mean[:, None] - self.ranks), 0)
        return predictor, two_point_mix(self.n_classes, up.argmax(axis=1), down.argmax(axis=1), 0.5)

    @cached_property
    def pieces(self) -> Pieces:
        corners = np.vstack([np.eye(self.n_classes)] * 2)
        return Pieces(corners, np.r_[self.ranks, -self.ranks], n_groups=2)

    def costs(self, scale: Scale, actions: Ints, labels: Labels) -> Floats:
        """In the labels' own units, if they have any."""
        return self.formula(scale.positions(scale.levels)[actions], scale.positions(labels))

    def metric(self, scale: Scale) -> str:
        return MAE_IN_UNITS if scale.has_units else f"{MAE_IN_UNITS} in ranks"
