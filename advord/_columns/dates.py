"""Dates, times of day and durations, as numbers of days."""

import datetime as dt
import re
import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from advord._columns.cells import Cells
from advord._columns.kinds import Column, Parsed, Quantity, as_objects
from advord._utils.options import option
from advord._utils.typing import Floats

_EPOCH = np.datetime64(0, "s")
_DAY = np.timedelta64(1, "D")
_SECONDS_A_DAY = 86_400
_MONTHS_A_YEAR = 12

# pandas reads "May", "1.5" and "10-20" as dates too, so a string must show a month and a year.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"\s*(?:[a-z]{3,9},? )?(?:\d{4}[-/.]\d\d?[-/.]\d\d?(?!\d)|\d{4}(?:[-/]\d\d|-?q[1-4])\s*$"
    r"|\d\d?/\d{4}\s*$|\d{8}t\d\d|\d\d?([-/.])\d\d?\1(?:\d\d){1,2}(?!\d)"
    rf"|\d\d?(?:st|nd|rd|th)?[-/., ]*{_MONTH}[-/, ]*\d\d|\d{{4}}[-/ ]{_MONTH}"
    rf"|{_MONTH}[-/, ]*(?:\d{{4}}|\d\d?(?:st|nd|rd|th)?[-/, ]+\d\d))",
    re.IGNORECASE,
)
_DAY_AND_MONTH = re.compile(r"\s*(?:[A-Za-z]+,? )?(\d\d?)[-/.](\d\d?)[-/.]")
_ZONE = re.compile(r":\d\d.*(?:Z|UTC|GMT|[+-]\d[\d:]*)(?: \d{4})?\s*$")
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
        cells = as_objects(cells)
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
        cells = as_objects(cells)
        days = np.array([_seconds(one, _ANY_UNIT) for one in cells.distinct]) / _SECONDS_A_DAY
        bare = (
            "is a bare number, and the training rows were durations. Give its unit, as in '90 min'."
        )
        faults = [bare if re.fullmatch(r"[-\d.]+", str(value)) else "" for value in cells.distinct]
        return self.with_words(cells, days, faults)

    def label(self, number: float) -> Any:
        return pd.to_timedelta(np.round(number * _SECONDS_A_DAY, 3), unit="s")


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
