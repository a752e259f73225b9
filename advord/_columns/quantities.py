"""The kinds of column that are read as numbers. Dates, times of day and durations are in days."""

import datetime as dt
import math
import re
import warnings
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from advord._columns import kinds
from advord._columns.cells import Cells
from advord._columns.kinds import Categories, Column, LeftOut, Parsed, is_named_as_id, sort_key
from advord._utils.options import option
from advord._utils.typing import Floats
from advord._utils.words import MISSING_NUMBER, normalise, spell

_MAX_WORDS = 10  # different words among numbers, unless the numbers seldom repeat
_STRAY_SHARE = 0.05  # of the rows, which words may then fill
_MIN_CODE_DIGITS = 4  # with a leading zero; shorter numerals may be months or bearings
_MIN_ROWS_TO_COUNT = 15  # fewer numbers may rise by chance
_TRIAL_SIZE = 200  # values that are tried first, to spare parsing a column of another kind

_THOUSANDS = {
    decimal: re.compile(rf"(?<=\d)[{mark} '\u2019](?=(?:\d\d[{mark}])*\d{{3}}(?!\d))")
    for decimal, mark in (".,", ",.")
}
_NO_WORDS = Categories()
_TRUTHS = {"false": 0.0, "true": 1.0}
_EPOCH = np.datetime64(0, "s")
_DAY = np.timedelta64(1, "D")
_SECONDS_A_DAY = 86_400
_MONTHS_A_YEAR = 12

# pandas reads "May", "1.5" and "10-20" as dates too, so a string must show a month and a year.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_BEFORE_DATE = r"\s*(?:\d\d?:[\d:]+(?: ?[AaPp][Mm])?,? )?(?:[A-Za-z]{3,9},? )?"  # a time, a weekday
_DATE = re.compile(
    rf"{_BEFORE_DATE}"
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?(?!\d)|\d{4}(?:[-/]\d\d|-?q[1-4])\s*$"
    r"|\d\d?/\d{4}\s*$|\d{8}(?:t\d\d| \d\d:)|\d\d?([-/])\d\d?\1(?:\d\d){1,2}(?!\d)"
    r"|\d\d?\.\d\d?\.\d{4}(?!\d)|\d\d\.\d\d\.\d\d(?![\d.])"  # and not the version 1.2.10
    rf"|\d\d?(?:st|nd|rd|th)?[-/., ]*{_MONTH}[-/, ]*\d\d|\d{{4}}[-/ ]{_MONTH}"
    rf"|{_MONTH}[-/, ]*(?:\d{{4}}|\d\d?(?:st|nd|rd|th)?[-/, ]+\d\d))",
    re.IGNORECASE,
)
_DAY_AND_MONTH = re.compile(rf"{_BEFORE_DATE}(\d\d?)[-/.](\d\d?)[-/.]")
_ZONE = re.compile(r":\d\d[^-]*(?:Z|UTC|GMT|[+-]\d[\d:]*)(?: \d{4})?\s*$")
# People mean east of Greenwich by "GMT+2", and dateutil takes it for west. A name such as "CST"
# belongs to several zones, so the time is taken as it stands.
_ZONE_NAME = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|(?<=[\dM]) (?!GMT)[A-Z]{2,3}T$")
_CLOCK = re.compile(
    r"(-?)(\d+)(?::([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?|(?= ?[ap])) ?(?:([ap])\.?m\.?)?"
)
_UNIT = r"days?|hours?|hr?|minutes?|min|seconds?|sec"
_DURATION = re.compile(
    rf"-?(?:[\d.]+ ?(?:{_UNIT}),? ?)+(?:\+?\d+:\d\d:[\d.]+)?|-?(?:\d+[dhms] ?){{2,}}"
    r"|-?P(?:\d+D)?T[\d.HMS]+"
)
# "5m" may be metres, unless the column is known to hold durations.
_ANY_UNIT = re.compile(rf"{_DURATION.pattern}|-?[\d.]+ ?(?:[DWms]|ms)")


class Quantity(Column, tag="quantity"):
    """A column that is read as numbers. ``words`` such as "unknown" may stand among them."""

    noun: ClassVar[str]

    words: Categories = _NO_WORDS

    @classmethod
    def parse(cls, values: Sequence[Any]) -> Floats:
        """Each value as a number, or NaN if it is not of this kind."""
        raise NotImplementedError

    @classmethod
    def find_words(
        cls, cells: Cells, parsed: Floats | None = None, force: bool = False
    ) -> Categories | None:
        """The words among an untyped column's quantities. None if it is mostly something else."""
        if parsed is None:
            trial = cells.distinct[:: 1 + len(cells.distinct) // _TRIAL_SIZE]
            if not force and np.isnan(cls.parse(trial)).mean() > 0.5:
                return None
            parsed = cls.parse(cells.distinct)
        is_word = np.isnan(parsed)
        spelled = {index: cells.distinct[index] for index in np.flatnonzero(is_word)}
        words = [index for index, word in spelled.items() if normalise(word) not in MISSING_NUMBER]
        n_numbers = np.count_nonzero(~is_word)
        # Answers such as 1, 2, 3 and "more" do better as categories.
        are_few = len(words) <= _MAX_WORDS and n_numbers > 2 * len(words) + bool(words)
        are_strays = cells.counts[words].sum() <= _STRAY_SHARE * cells.counts.sum()
        seldom_repeat = n_numbers > cells.counts[~is_word].sum() / 2
        if not (force or are_few or (are_strays and seldom_repeat)):
            return None
        words = sorted(words, key=lambda index: -cells.counts[index])[:_MAX_WORDS]
        words.sort(key=lambda index: sort_key(spelled[index]))
        return (
            Categories.learn([spelled[index] for index in words], cells.counts[words]) or _NO_WORDS
        )

    def with_words(self, cells: Cells, by_value: Floats, faults: Sequence[str] = ()) -> Parsed:
        """The column, from a number for each value. ``faults`` has any reason to refuse one.

        A new word is refused too, unless the training rows had words: then it is a blank.
        """
        odd = np.flatnonzero(np.isnan(by_value))
        if not (len(odd) or self.words or any(faults)):
            return Parsed(cells.by_row(by_value))
        found = np.full(len(by_value), -1)
        found[odd] = self.words.find([cells.distinct[index] for index in odd])
        blanks = [index for index in odd if self._is_blank(cells.distinct[index])]
        unseen = np.setdiff1d(odd[found[odd] < 0], blanks).astype(np.intp)
        reasons = np.array(faults or [""] * len(by_value), dtype=object)
        reasons[found >= 0] = reasons[blanks] = ""
        # Many new values with digits in them are quantities in another notation.
        numerals = [index for index in unseen if re.search(r"\d", str(cells.distinct[index]))]
        if not self.words or cells.counts[numerals].sum() > cells.counts.sum() / 2:
            not_one = f"is not {self.noun}. Correct it, or leave the cell empty."
            reasons[unseen] = [reason or not_one for reason in reasons[unseen]]
        if (is_bad := cells.by_row(reasons != "", False)).any():
            reason = reasons[cells.codes[is_bad.argmax()]]
            raise ValueError(f"{cells.first_of(reasons != '')} {reason}")
        return Parsed(
            cells.by_row(by_value),
            cells.by_row(found, -1) if self.words else None,
            unseen=cells.rows_by_value(unseen),
        )

    def _is_blank(self, word: Any) -> bool:
        return normalise(word) in MISSING_NUMBER or normalise(word) in self.missing


class Numeric(Quantity, tag="numeric"):
    """With a ``decimal`` mark, a string may group its digits and have the ``unit``."""

    kind = "numeric"
    noun = "a number"
    priority = 10

    decimal: Literal[".", ","] | None = None
    unit: str = ""

    @property
    def is_plain(self) -> bool:
        """Whether a cast reads it."""
        return self.decimal != "," and not (self.words or (self.missing and self._missing_numbers))

    @cached_property
    def _missing_numbers(self) -> list[float]:
        """Codes such as -999."""
        numbers = (_as_number(self._plain(spelling)) for spelling in self.missing)
        return [number for number in numbers if not math.isnan(number)]

    @classmethod
    def parse(cls, values: Sequence[Any]) -> Floats:
        return np.array([_as_number(value) for value in values], dtype=np.float64)

    @classmethod
    def detect(cls, cells: Cells) -> Column | None:
        if cells.array is not None and cells.array.dtype.kind not in "iuf":
            return None
        words = _NO_WORDS if cells.array is not None else cls.find_words(cells)
        if words is None or _are_codes(cells.distinct):
            return None
        column = cls(cells.name, words=words)
        numbers = column.read(cells).numbers
        filled = numbers[~np.isnan(numbers)]
        if not (filled == np.floor(filled)).all():
            return column
        if is_named_as_id(cells.name):
            is_distinct = cells.counts.max() == 1
            return LeftOut(cells.name, reason=kinds.AN_ID) if is_distinct else None
        runs_in_order = (filled[1:] > filled[:-1]).all() or (filled[1:] < filled[:-1]).all()
        is_once = cells.frame.counts is None or cells.frame.counts.max() == 1
        are_enough = len(filled) >= max(_MIN_ROWS_TO_COUNT, len(numbers) / 2)
        if runs_in_order and is_once and are_enough:
            return LeftOut(cells.name, reason=kinds.A_COUNTER)
        return column

    @classmethod
    def declared(cls, cells: Cells) -> Self:
        """The column as numbers, whatever else it might be taken for."""
        words = cls.find_words(cells, force=True) if cells.array is None else None
        if cells.array is None and np.isnan(cls.parse(cells.distinct)).all():
            raise ValueError(
                f"{cells.first_of(cells.counts > 0)} is not a number, nor is any cell."
            )
        return cls(cells.name, words=words or _NO_WORDS)

    def read(self, cells: Cells) -> Parsed:
        if cells.array is not None and cells.array.dtype.kind in "iuf":
            parsed = Parsed(cells.array.astype(np.float64, copy=False))
        else:
            cells = cells.as_objects()
            numbers = self.parse(
                [*map(self._plain, cells.distinct)] if self.decimal else cells.distinct
            )
            for index in np.flatnonzero(np.isnan(numbers)):
                numbers[index] = _TRUTHS.get(normalise(cells.distinct[index]), np.nan)
            parsed = self.with_words(cells, numbers)
        if self.missing:
            is_missing = np.isin(parsed.numbers, self._missing_numbers)
            parsed = parsed._replace(numbers=np.where(is_missing, np.nan, parsed.numbers))
        if (is_infinite := np.isinf(parsed.numbers)).any():
            raise ValueError(
                f"{cells.where(is_infinite.argmax())}: infinity is not a finite number. Replace it "
                "with a number, or leave the cell empty if it means no value."
            )
        return parsed

    def _plain(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        amount = spell(value).replace(self.unit, "", 1).replace("\u2212", "-")
        return _THOUSANDS[self.decimal or "."].sub("", amount).replace(self.decimal or ".", ".")


class Datetime(Quantity, tag="datetime"):
    """Days since 1970. Zoned times are read on the clock that is ``utc_offset`` days from UTC.

    ``day_first`` is None unless the training rows showed how to read 01/02/2020. ``zones`` says
    whether they had time zones; with "any", a time that has none is in UTC.
    """

    kind = "datetime"
    noun = "a date"
    priority = 20

    day_first: bool | None = None
    zones: Literal["none", "all", "any"] = "none"
    utc_offset: float = 0.0

    @classmethod
    def parse(cls, values: Sequence[Any]) -> Floats:
        return np.array([0.0 if _is_date(value) else np.nan for value in values])

    @classmethod
    def detect(cls, cells: Cells) -> Column | None:
        if cells.array is not None:
            if cells.array.dtype.kind != "M":
                return None
            if cells.utc_offset is None:
                return cls(cells.name)
            return cls(cells.name, zones="all", utc_offset=cells.utc_offset)
        if cls.find_words(cells) is None:
            return None
        orders = [_order(value) for value in cells.distinct]
        day_first = next((order == "day" for order in orders if order in ("day", "month")), None)
        days = _days_since_1970(cells.distinct, bool(day_first))
        if (words := cls.find_words(cells, parsed=days)) is None:
            return None
        if day_first is None and "either" in orders:
            raise ValueError(
                f"{cells.first_of([order == 'either' for order in orders])} is a date, and none in "
                "its column shows whether the day or the month comes first. Write them as "
                f"YYYY-MM-DD, or pass {option('categorical', [cells.name])}."
            )
        first = cells.distinct[np.isfinite(days).argmax()]
        if not _has_zone(first):
            return cls(cells.name, words=words, day_first=day_first)
        offset = pd.to_datetime(_for_pandas(first), format="mixed").utcoffset() / _DAY.item()
        return cls(cells.name, words=words, day_first=day_first, zones="all", utc_offset=offset)

    def read(self, cells: Cells) -> Parsed:
        if cells.array is not None and cells.array.dtype.kind == "M":
            days = (cells.array - _EPOCH) / _DAY
            is_filled = ~np.isnan(days)
            if is_filled.any() and (fault := self._zone_fault(cells.utc_offset is not None)):
                raise ValueError(f"{cells.where(is_filled.argmax())}: the time {fault}")
            return Parsed(days + self.utc_offset)
        cells = cells.as_objects()
        days = _days_since_1970(cells.distinct, bool(self.day_first))
        faults = [
            self._zone_fault(_has_zone(value)) or self._order_fault(_order(value)) if ok else ""
            for value, ok in zip(cells.distinct, np.isfinite(days), strict=True)
        ]
        return self.with_words(cells, days + self.utc_offset, faults)

    def label(self, number: float) -> Any:
        return pd.to_datetime(np.round(number * _SECONDS_A_DAY), unit="s")

    def _zone_fault(self, has_zone: bool) -> str:
        if has_zone and self.zones == "none":
            return (
                "has a time zone, and the training rows had none, so their clock is not known. "
                "Give the local time without its zone."
            )
        if not has_zone and self.zones == "all":
            return "has no time zone, and the training rows had one. Add it, as in +01:00."
        return ""

    def _order_fault(self, order: str) -> str:
        if self.day_first is None and order == "either":
            return "does not show whether the day or the month comes first. Write it as YYYY-MM-DD."
        if self.day_first is not None and order == ("month" if self.day_first else "day"):
            return f"has the {order} first, unlike the training rows. Write it as YYYY-MM-DD."
        return ""


class Duration(Quantity, tag="duration"):
    """A length of time in days. A time of day, which ``is_clock``, is the time since midnight."""

    kind = "duration"
    noun = "a duration with its unit, such as '90 min', or a time such as '01:30:00'"
    priority = 30

    is_clock: bool = False

    @classmethod
    def parse(cls, values: Sequence[Any]) -> Floats:
        return np.array([_seconds(value) for value in values]) / _SECONDS_A_DAY

    @classmethod
    def detect(cls, cells: Cells) -> Column | None:
        if cells.array is not None:
            return cls(cells.name) if cells.array.dtype.kind == "m" else None
        if (words := cls.find_words(cells)) is None:
            return None
        days = cls.parse(cells.distinct)
        first = cells.distinct[np.isfinite(days).argmax()]
        is_clock = _CLOCK.fullmatch(str(first).lower()) and not ((days < 0) | (days > 1)).any()
        return cls(cells.name, words=words, is_clock=bool(is_clock))

    def read(self, cells: Cells) -> Parsed:
        if cells.array is not None and cells.array.dtype.kind == "m":
            return Parsed(cells.array / _DAY)
        cells = cells.as_objects()
        days = np.array([_seconds(one, _ANY_UNIT) for one in cells.distinct]) / _SECONDS_A_DAY
        bare = (
            "is a bare number, and the training rows were durations. Give its unit, as in '90 min'."
        )
        faults = [bare if re.fullmatch(r"[-\d.]+", str(value)) else "" for value in cells.distinct]
        return self.with_words(cells, days, faults)

    def label(self, number: float) -> Any:
        return pd.to_timedelta(np.round(number * _SECONDS_A_DAY, 3), unit="s")


def _as_number(value: Any) -> float:
    is_numeral = isinstance(value, str) and "_" not in value  # Python reads 1_2 as 12
    if not (is_numeral or isinstance(value, Real | Decimal | np.bool_)):
        return math.nan
    try:
        return float(value)
    except ValueError:
        return math.nan
    except OverflowError:
        return math.inf


def _are_codes(values: Sequence[Any]) -> bool:
    """Whether these are booleans, postcodes such as 02134, or versions such as 1.1 and 1.10."""
    if values and all(isinstance(value, bool | np.bool_) for value in values):
        return True
    if all(isinstance(value, str) and value.isdecimal() for value in values):
        lengths = set(map(len, values))
        if len(lengths) == 1 and min(lengths) >= _MIN_CODE_DIGITS and min(values)[0] == "0":
            return True
    if len(values) > kinds.MAX_CATEGORIES:
        return False
    numerals = {normalise(value): _as_number(value) for value in values if isinstance(value, str)}
    numbers = [number for number in numerals.values() if not math.isnan(number)]
    return len(set(numbers)) < len(numbers)


def _is_date(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_DATE.match(value))
    return isinstance(value, dt.date | np.datetime64)


def _has_zone(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_ZONE.search(value))
    return getattr(value, "tzinfo", None) is not None


def _order(value: Any) -> str:
    """Which of "day" and "month" a date has first, "either", or "" if that does not matter."""
    if not (match := isinstance(value, str) and _DAY_AND_MONTH.match(value)):
        return ""
    first, second = map(int, match.groups())
    if first == second or min(first, second) > _MONTHS_A_YEAR:
        return ""
    if first > _MONTHS_A_YEAR:
        return "day"
    return "month" if second > _MONTHS_A_YEAR else "either"


def _for_pandas(value: Any) -> Any:
    return _ZONE_NAME.sub("", value.strip()) if isinstance(value, str) else value


def _days_since_1970(values: Sequence[Any], day_first: bool) -> Floats:
    """In UTC, with NaN for what is no date."""
    days = np.full(len(values), np.nan)
    # Told that the day is first, pandas would swap it with the month in 2020-01-02 too.
    by_order: dict[bool, list[int]] = {}
    for index, value in enumerate(values):
        if isinstance(value, dt.datetime) and value.tzinfo is None:
            days[index] = (np.datetime64(value, "us") - _EPOCH) / _DAY
        elif _is_date(value):
            by_order.setdefault(day_first and bool(_order(value)), []).append(index)
    for swapped, indices in by_order.items():
        texts = np.array([_for_pandas(values[index]) for index in indices], dtype=object)
        with warnings.catch_warnings(action="ignore"):  # of dates that go against dayfirst
            moments = pd.to_datetime(
                texts, format="mixed", dayfirst=swapped, utc=True, errors="coerce", cache=False
            )
        days[indices] = (moments.tz_localize(None).to_numpy() - _EPOCH) / _DAY
    return days


def _seconds(value: Any, written: re.Pattern[str] = _DURATION) -> float:
    if isinstance(value, dt.time):
        value = value.isoformat()
    if isinstance(value, dt.timedelta | np.timedelta64):
        return pd.Timedelta(value) / pd.Timedelta(seconds=1)
    if not isinstance(value, str):
        return np.nan
    if match := _CLOCK.fullmatch(value.strip().lower()):
        sign, hours, minutes, seconds, half = match.groups("0")
        hour = float(hours) if half == "0" else float(hours) % 12 + 12 * (half == "p")
        return (-1 if sign else 1) * (3600 * hour + 60 * int(minutes) + float(seconds))
    if written.fullmatch(value.strip()):
        return pd.to_timedelta(value, errors="coerce").total_seconds()
    return np.nan
