"""The column encoders of numbers, dates, durations and ordered categories."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from advord._columns.encoders import ColumnEncoder, TrainingRows
from advord._columns.kinds import MIN_ROWS_TO_STORE, Ordinal
from advord._columns.quantities import Quantity
from advord._columns.schema import Values
from advord._utils.stored import require, require_shape
from advord._utils.typing import Floats

_YEAR = 365.2425
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SOFT_CLIP = 3.0  # standard deviations
_MAX_KNOTS = 128
_N_QUANTILES = 9  # of hats
_MIN_BLANK_SHARE = 0.02  # rarer blanks are too few for a kernel to learn from
_MIN_TURNS = 1.5  # a cycle is told from the trend only if the dates go round it more than once

# What can be read off a column. All but the first two are for dates, which are days since 1970.
SIGNALS: dict[str, Callable[[Floats], Floats]] = {
    "value": lambda numbers: numbers,
    "blank": lambda numbers: np.isnan(numbers).astype(np.float64),
    "weekday": lambda days: (np.floor(days) + 3) % 7,
    "time_of_year": lambda days: days % _YEAR,
    "time_of_day": lambda days: np.round(days % 1, 6),
}
_PERIODS = {"weekday": 7.0, "time_of_year": _YEAR, "time_of_day": 1.0}


class SignalEncoder(ColumnEncoder, tag="signal"):
    """Encodes one of the ``SIGNALS`` of a column."""

    reads = Quantity | Ordinal

    signal: str

    def __post_init__(self) -> None:
        require(self.signal in SIGNALS, "the signal is unknown")

    def read(self, values: Values) -> Floats:
        return SIGNALS[self.signal](values.column(self.column))

    def feature_names(self, column: Any) -> list[str]:
        if self.signal == "blank":
            return [f"{column.name}=(empty)"]
        words = self.signal.replace("_", " ")
        return [column.name if self.signal == "value" else f"{column.name} ({words})"]


class Standardised(SignalEncoder, tag="standardised"):
    """``(x - centre) / scale``, with ``fill`` for a blank."""

    fill: float
    centre: float
    scale: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.scale > 0, "scale must be positive")

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Iterator[Self]:
        yield cls(column, "value", *standardisation(sample.values.column(column), sample.weights))

    def transform(self, values: Values) -> Floats:
        x = self.read(values)
        return (np.where(np.isnan(x), self.fill, x)[:, None] - self.centre) / self.scale


class Blank(SignalEncoder, tag="blank"):
    """1 for a blank, if the training rows had any."""

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Iterator[Self]:
        if np.isnan(sample.values.column(column)).any():
            yield cls(column, "blank")

    def transform(self, values: Values) -> Floats:
        return self.read(values)[:, None]


class Cycle(SignalEncoder, tag="cycle"):
    """A coordinate for each weekday, or two harmonics of the year or of the day. A blank is 0."""

    def __post_init__(self) -> None:
        require(self.signal in _PERIODS, "the cycle is unknown")

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Iterator[Self]:
        is_clock = getattr(sample.values.schema.columns[column], "is_clock", False)
        # Times within one part of the day have a trend, and too little of a cycle to show.
        if is_clock and _spread(sample.values.column(column)) > 0.5:
            yield cls(column, "time_of_day")
        yield from (cls(column, signal) for signal in _cycles(sample.values, column))

    @property
    def width(self) -> int:
        return len(_WEEKDAYS) if self.signal == "weekday" else 4

    def transform(self, values: Values) -> Floats:
        x = self.read(values)[:, None]
        if self.signal == "weekday":
            return (x == np.arange(len(_WEEKDAYS))).astype(np.float64)
        angles = 2 * np.pi / _PERIODS[self.signal] * x * [1, 2]
        return np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))

    def feature_names(self, column: Any) -> list[str]:
        if self.signal == "weekday":
            return [f"{column.name}={day}" for day in _WEEKDAYS]
        (name,) = super().feature_names(column)
        return [f"{name[:-1]}, {wave})" for wave in ("sin", "sin 2", "cos", "cos 2")]


class Curve(SignalEncoder, tag="curve"):
    """The mean of a signal's rank and its softly clipped z-score, so that no outlier dominates.

    ``ranks`` has unit variance, and is interpolated between ``knots``. A blank counts as ``fill``.
    """

    knots: Floats
    ranks: Floats
    fill: float
    centre: float
    spread: float

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_rising(self.knots)
        require_shape("ranks", self.ranks, len(self.knots))
        require(self.spread > 0, "spread must be positive")

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Iterator[Self]:
        numbers = sample.values.column(column)
        has_blanks = np.average(np.isnan(numbers), weights=sample.weights) > _MIN_BLANK_SHARE
        for signal in ["value", *["blank"] * int(has_blanks), *_cycles(sample.values, column)]:
            x = SIGNALS[signal](numbers)
            if not _spread(x):  # nothing to learn from these rows, so every value maps to 0
                yield cls(column, signal, np.zeros(1), np.zeros(1), 0.0, 0.0, sys.float_info.max)
                continue
            found = _distribution(x, sample)
            ranks = found.shares.cumsum() - found.shares / 2 - 0.5
            ranks /= np.sqrt(found.shares @ ranks**2)
            centre, spread = _moments(found.points, found.shares)
            knots = found.pooled(found.points)
            yield cls(column, signal, knots, found.pooled(ranks), found.median, centre, spread)

    def transform(self, values: Values) -> Floats:
        x = self.read(values)
        x = np.where(np.isnan(x), self.fill, x)
        # Clipping first keeps the z-score of a huge number finite.
        limit = min(1e9 * self.spread, sys.float_info.max)
        z = np.maximum(np.minimum(x / 2 - self.centre / 2, limit), -limit) / self.spread * 2
        clipped = z / np.hypot(1, z / _SOFT_CLIP)
        return (np.interp(x, self.knots, self.ranks) + clipped)[:, None] / 2


class Hats(SignalEncoder, tag="hats"):
    """A coordinate for each quantile in ``knots``, which is 1 there and falls to 0 at the next.

    A weighted sum of them is any piecewise linear function. A blank is 0 in all.
    """

    knots: Floats

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_rising(self.knots)

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Iterator[Self]:
        x = sample.values.column(column)
        if _spread(x):
            yield cls(column, "value", _distribution(x, sample).quantiles())

    @property
    def width(self) -> int:
        return len(self.knots)

    def transform(self, values: Values) -> Floats:
        knots = np.arange(self.width)
        return np.fmax(
            1 - np.abs(np.interp(self.read(values), self.knots, knots)[:, None] - knots), 0
        )

    def feature_names(self, column: Any) -> list[str]:
        return [f"{column.name} (knot {index + 1})" for index in range(self.width)]


class _Distribution(NamedTuple):
    """A signal's distinct values in order, their shares of the weight, and the pool of each.

    A pool is a run of values that enough rows hold for its mean to give no row away.
    """

    points: Floats
    shares: Floats
    pools: Any

    @property
    def median(self) -> float:
        # The tolerance keeps rounding, and so the weights' unit, from moving a median at a tie.
        return float(self.points[np.searchsorted(self.shares.cumsum(), 0.5 - 1e-12)])

    def pooled(self, by_point: Floats) -> Any:
        within = self.shares / np.bincount(self.pools, self.shares)[self.pools]
        return np.bincount(self.pools, within * by_point)

    def quantiles(self) -> Floats:
        """At least two knots, from the lowest pool to the highest."""
        knots = self.pooled(self.points)
        if len(knots) == 1:
            centre, spread = _moments(self.points, self.shares)
            return np.unique(np.nan_to_num([centre - spread, centre + spread]))
        if len(knots) <= _N_QUANTILES:
            return knots
        cumulative = np.bincount(self.pools, self.shares).cumsum()
        chosen = np.searchsorted(cumulative, np.linspace(0, 1, _N_QUANTILES)[:-1] - 1e-12)
        return np.unique(knots[[*chosen, -1]])


def _distribution(x: Floats, sample: TrainingRows) -> _Distribution:
    is_filled = ~np.isnan(x)
    points, inverse = np.unique(x[is_filled], return_inverse=True)
    shares = np.bincount(inverse, sample.weights[is_filled])
    n_rows = np.bincount(inverse, sample.counts[is_filled]).cumsum()
    size = max(MIN_ROWS_TO_STORE, n_rows[-1] / _MAX_KNOTS if len(points) > _MAX_KNOTS else 0)
    opens_pool = np.zeros(len(points), dtype=np.intp)
    last = n_rows.searchsorted(size)
    while last < len(points) and n_rows[-1] - n_rows[last] >= MIN_ROWS_TO_STORE:
        opens_pool[last + 1] = 1
        last = n_rows.searchsorted(n_rows[last] + size)
    return _Distribution(points, shares / shares.sum(), opens_pool.cumsum())


def standardisation(x: Floats, weights: Floats) -> tuple[float, float, float]:
    """The median, and the mean and standard deviation once the median fills the blanks."""
    is_filled = ~np.isnan(x)
    if not is_filled.any():
        return 0.0, 0.0, 1.0
    filled = x[is_filled]
    shares = weights[is_filled] if np.ptp(weights) else None
    lower = np.quantile(filled, 0.5, method="inverted_cdf", weights=shares)
    upper = -np.quantile(-filled, 0.5, method="inverted_cdf", weights=shares)
    median = float(lower / 2 + upper / 2)
    if not _spread(filled):
        return median, median, 1.0
    return median, *_moments(np.where(is_filled, x, median), weights / weights.sum())


def _moments(x: Floats, shares: Floats) -> tuple[float, float]:
    """The mean and the standard deviation."""
    # Scaling by a power of two is exact, and keeps the squares from overflowing.
    exponent = np.frexp(np.abs(x).max())[1]
    scaled = np.ldexp(x, -exponent)
    mean = shares @ scaled
    deviation = np.ldexp(np.sqrt(shares @ (scaled - mean) ** 2), exponent)
    return float(np.ldexp(mean, exponent)), float(deviation) or 1.0


def _spread(x: Floats) -> float:
    """From the least number to the greatest, or 0 if all are blank."""
    spread = float(np.fmax.reduce(x)) - float(np.fmin.reduce(x))
    return 0.0 if np.isnan(spread) else spread


def _cycles(values: Values, column: int) -> list[str]:
    """The signals in which a column of dates goes round."""
    if values.schema.columns[column].kind != "datetime":
        return []
    days = values.column(column)
    turning = [name for name, period in _PERIODS.items() if _spread(days) > _MIN_TURNS * period]
    return [name for name in turning if _spread(SIGNALS[name](days))]


def _require_rising(knots: Floats) -> None:
    require_shape("knots", knots, None)
    require(len(knots) and (knots[1:] >= knots[:-1]).all(), "knots must rise")
