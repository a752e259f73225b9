"""How a file is written."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """How a file is written. None stands for what it does not show, or has no need of.

    A model keeps the dialect of its training file, to settle what a later file leaves ambiguous.
    """

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_rows: tuple[int, ...] | None = None  # empty if there is no header
    skip_rows: int = 0
    decimal: str | None = None
    na: tuple[str, ...] = ()
    units: tuple[tuple[str, str], ...] = ()  # a column's name, and the unit of its numbers
