"""Turn the values of columns into coordinates in which distances mean something."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from advord._utils.typing import Floats, Ints

_YEAR = 365.2425
_SOFT_CLIP = 3.0  # standard deviations

# What can be read off a column. All but the first two are for dates, which are days since 1970.
SIGNALS: dict[str, Callable[[Floats], Floats]] = {
    "value": lambda values: values,
    "blank": lambda values: np.isnan(values).astype(np.float64),
    "weekday": lambda days: (np.floor(days) + 3) % 7,
    "time_of_year": lambda days: days % _YEAR,
    "time_of_day": lambda days: np.round(days % 1, 6),
}


@dataclass(frozen=True, eq=False)
class Curve:
    """The mean of a signal's rank and its softly clipped z-score, so that no outlier dominates.

    ``ranks`` has unit variance, and is interpolated between ``knots``. A blank counts as ``fill``.
    """

    column: int
    signal: str
    knots: Floats
    ranks: Floats
    fill: float
    centre: float
    spread: float
    width = 1

    def __call__(self, values: Floats) -> Floats:
        x = SIGNALS[self.signal](values)
        x = np.where(np.isnan(x), self.fill, x)
        with np.errstate(over="ignore"):
            z = ((x - self.centre) / self.spread).clip(-1e9, 1e9)
        clipped = z / np.hypot(1, z / _SOFT_CLIP)
        return (np.interp(x, self.knots, self.ranks) + clipped)[:, None] / 2


@dataclass(frozen=True, eq=False)
class Lookup:
    """Coordinates for each category. ``table`` ends with a blank and an unseen one."""

    column: int
    table: Floats

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def __call__(self, values: Floats) -> Floats:
        return self.table[category_rows(values, len(self.table) - 2)]


Feature: TypeAlias = Curve | Lookup


def category_rows(values: Floats, n_categories: int) -> Ints:
    """Each value's row in a ``Lookup``'s table, where an unseen category's -1 is the last."""
    return np.nan_to_num(values, nan=n_categories).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Encoding:
    features: tuple[Feature, ...]

    @property
    def feature_of_coordinate(self) -> Ints:
        return np.repeat(np.arange(len(self.features)), [one.width for one in self.features])

    @property
    def column_of_coordinate(self) -> Ints:
        return np.array([one.column for one in self.features])[self.feature_of_coordinate]

    def __call__(self, values: Floats) -> Floats:
        return np.hstack([feature(values[:, feature.column]) for feature in self.features])
