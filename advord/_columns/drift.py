"""Notice what sets a later table apart from the training rows, and say so once."""

import sys
import warnings
from collections import Counter
from typing import Any, Self

import numpy as np

from advord._columns.kinds import Categorical, Column
from advord._columns.quantities import Datetime, Quantity
from advord._utils.stored import FloatsOrNaN, Stored, require_shape
from advord._utils.typing import Floats
from advord._utils.words import count, listing, quote

_TAIL = 0.01  # of the training rows, at each end, so that one outlier does not set the range
_MARGIN = 0.5  # of the range's width, beyond which a value is far
_WIDE_MARGIN = 10  # the same for a table of few rows, and for dates, which always move on
_MANY_ROWS = 10  # fewer may all be unusual, or blank, by chance
_SHRINKAGE = 20  # numbers that are all this many times smaller than the median are in another unit
_MAX_EXAMPLES = 100
_MAX_NAMED = 8
_LIBRARIES = "advord.", "sklearn.", "joblib."  # a pipeline calls its steps through the last two


class Profile(Stored, tag="profile"):
    """By column: the median or the commonest category, a rounded range, and the share of blanks.

    The range is NaN for what is not a quantity.
    """

    typical: FloatsOrNaN
    low: FloatsOrNaN
    high: FloatsOrNaN
    blank_share: Floats

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            require_shape(name, getattr(self, name), self.typical.size)

    @classmethod
    def learn(cls, columns: list[Column], numbers: Floats, counts: Any) -> Self:
        typical, low, high = np.full((3, len(columns)), np.nan)
        blank_share = np.ones(len(columns))
        for index, column in enumerate(columns):
            is_filled = ~np.isnan(numbers[:, index])
            filled = numbers[is_filled, index]
            weights = None if counts is None else counts[is_filled]
            blank_share[index] = 1 - np.average(is_filled, weights=counts)
            if isinstance(column, Categorical) and len(filled):
                totals = np.bincount(np.maximum(filled, -1).astype(np.intp) + 1, weights, 2)
                typical[index] = totals[1:].argmax()
            elif isinstance(column, Quantity) and len(filled):
                shares = [_TAIL, 0.5, 1 - _TAIL]
                ends = np.quantile(filled, shares, method="inverted_cdf", weights=weights)
                typical[index] = ends[1]
                if ends[0] == ends[2]:
                    ends = np.array([filled.min(), ends[1], filled.max()])
                low[index], high[index] = _rounded_outward(ends[0], ends[2])
        return cls(typical, low, high, blank_share)


class Drift:
    """Gathers findings over the blocks of one table. Call ``warn`` after the last."""

    def __init__(self) -> None:
        self._unseen: dict[str, Counter[Any]] = {}
        self._n_unseen: Counter[str] = Counter()
        self._n_rows = 0
        self._tallies: Any = 0
        self._schema: Any = None

    def add_unseen(self, name: str, rows_by_value: Counter[Any]) -> None:
        self._n_unseen[name] += rows_by_value.total()
        examples = self._unseen.setdefault(name, Counter())
        if len(examples) < _MAX_EXAMPLES:
            examples.update(rows_by_value)

    def add_rows(self, schema: Any, numbers: Floats) -> None:
        profile = schema.profile
        with np.errstate(over="ignore", invalid="ignore"):
            width = profile.high - profile.low
            width[width == 0] = np.nan
            beyond = np.maximum(profile.low - numbers, numbers - profile.high) / width
        is_shrunk = np.abs(numbers) < np.abs(profile.typical) / _SHRINKAGE
        findings = [np.isnan(numbers), beyond > _MARGIN, beyond > _WIDE_MARGIN, is_shrunk]
        self._tallies += np.sum([*findings, is_shrunk & (numbers != 0)], axis=1)
        self._n_rows += len(numbers)
        self._schema = schema

    def warn(self) -> None:
        for name, examples in self._unseen.items():
            commonest = listing([value for value, _ in examples.most_common(5)])
            warn_caller(
                f"Column {quote(name)} has an unseen category in "
                f"{count(self._n_unseen[name], 'row')}, such as {commonest}. It counts as none of "
                "the categories of the training rows."
            )
        if findings := self._findings() if self._n_rows else []:
            more = f"; and {len(findings) - _MAX_NAMED:,} more" * (len(findings) > _MAX_NAMED)
            warn_caller(
                "These rows are far from the training rows, so predictions and intervals may not "
                f"hold: {'; '.join(findings[:_MAX_NAMED])}{more}. Check those columns' units and "
                "contents."
            )

    def _findings(self) -> list[str]:
        profile = self._schema.profile
        n_blank, n_far, n_very_far, n_shrunk, n_shrunk_nonzero = self._tallies
        half = (self._n_rows - n_blank) / 2
        are_many = half >= _MANY_ROWS / 2
        is_blank = n_blank / self._n_rows > profile.blank_share + 0.5
        is_blank &= n_blank >= _MANY_ROWS / 2
        is_shrunk = (n_shrunk == 2 * half) & (n_shrunk_nonzero > half)
        is_very_far = n_very_far > half
        findings = []
        for index in np.flatnonzero(
            is_blank | is_very_far | are_many & (is_shrunk | (n_far > half))
        ):
            column = self._schema.columns[index]
            ends = [profile.low[index], profile.high[index]]
            if is_blank[index]:
                findings.append(f"{quote(column.name)} is mostly blank")
            elif np.isfinite(ends).all() and (is_very_far[index] or column.kind != Datetime.kind):
                low, high = (_shown(column.label(end)) for end in ends)
                findings.append(f"{quote(column.name)} ran from about {low} to {high} in training")
        return findings


def warn_caller(message: str) -> None:
    """Warn, and name the line that called into this package."""
    frame: Any = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)


def _shown(value: Any) -> str:
    return f"{value:,.6g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")


def _rounded_outward(low: float, high: float) -> tuple[float, float]:
    """To two digits of the width, since an extreme value may be one person's."""
    with np.errstate(all="ignore"):
        step = 10 ** (np.floor(np.log10(high - low)) - 1)
        ends = np.floor(low / step) * step, np.ceil(high / step) * step
    return ends if np.isfinite(ends).all() else (np.nan, np.nan)
