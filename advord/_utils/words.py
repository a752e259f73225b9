"""Names, categories and labels, compared as a person would compare them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

# These mean "no value" in any column.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "?"}
) | {"\\n"}
# These mean it only among numbers: "none" is a real answer beside "mild" and "severe".
MISSING_NUMBER = MISSING | {"none", "nil", "missing", ".", "-", "--", "---", "\u2013", "\u2014"}

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")
# Control characters, line separators, and the marks that reorder the text after them.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# A whole number with a point, or a date at midnight.
_IDLE_ZEROS = re.compile(r"([+-]?\d+)\.0+|(\d{4}-\d\d-\d\d)[ t]00:00:00(?:\.0+)?")


def spell(value: Any) -> str:
    """A cell as tidy text. A whole number has no decimal point, however it was stored."""
    if isinstance(value, float):
        whole = value.is_integer() and abs(value) < 1e16
        return str(int(value)) if whole else repr(float(value))
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", str(value)).split()))


def normalise(value: Any) -> str:
    """The key under which two spellings count as one: no case, spacing or width."""
    key = unicodedata.normalize("NFKC", spell(value)).casefold()
    return bare[1] or bare[2] if (bare := _IDLE_ZEROS.fullmatch(key)) else key


def listing(values: Sequence[Any], limit: int = 8) -> str:
    """The first few values, for a message."""
    shown = ", ".join(map(quote, values[:limit]))
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def quote(value: Any) -> str:
    """One value for a message: text in quotes, and cut short."""
    text = spell(value)
    if not isinstance(value, str):
        return text
    return repr(text if len(text) <= 60 else text[:57] + "...")


def nearest(name: str, names: Iterable[str]) -> str | None:
    """The one of ``names`` that ``name`` may be a slip for."""
    by_key = {normalise(candidate): candidate for candidate in names}
    matches = get_close_matches(normalise(name), by_key, n=1)
    return by_key[matches[0]] if matches else None


def count(n: int, noun: str, plural: str = "") -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def describe(error: BaseException) -> str:
    """A library's error, short enough for one line."""
    return spell(error)[:200].rstrip(".") or type(error).__name__


def printable(text: str) -> str:
    """With escapes for whatever would control a terminal, other than tabs and line feeds."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
