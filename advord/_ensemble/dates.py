"""Dates and durations as numbers of days, whether they came typed or as text."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from advord._utils.typing import Floats

ISO, DURATION = "ISO8601", "duration"
SECONDS_A_DAY = 86_400

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ].+)?)?")
_DURATION = re.compile(r"-?\d+ days( .+)?")


def date_formats(texts: list[str]) -> list[str]:
    """The formats that read every one of ``texts``: two if day and month could be swapped."""
    if _ISO_DATE.fullmatch(texts[0]):
        guesses = {ISO}
    elif _DURATION.fullmatch(texts[0]):
        guesses = {DURATION}
    else:
        with warnings.catch_warnings(action="ignore"):  # that a guess goes against dayfirst
            found = {guess_datetime_format(texts[0], dayfirst=first) for first in (False, True)}
        guesses = {form for form in found if form and "%Y" in form and "%d" in form}
        guesses -= {form for form in guesses if re.match("%Y.?%d", form)}  # nobody writes these
    return sorted(form for form in guesses if not np.isnan(_parse(texts, form)).any())


def days(texts: list[str], form: str) -> Floats:
    """Days since 1970 in UTC, or a duration's length; NaN for text that is neither."""
    values = _parse(texts, form)
    if form in (ISO, DURATION):
        return values
    return np.where(np.isnan(values), _parse(texts, ISO), values)  # a typed date arrives as ISO


def _parse(texts: list[str], form: str) -> Floats:
    if form == DURATION:
        spans = pd.to_timedelta(texts, errors="coerce")
    else:
        moments = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
        spans = moments.tz_localize(None).to_numpy() - np.datetime64(0, "s")
    return np.asarray(spans) / np.timedelta64(1, "D")
