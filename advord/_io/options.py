"""What is known about a file: the options that it is read with, and what it turns out to be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

from advord._utils.options import option
from advord._utils.words import normalise

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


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


@dataclass
class ReadOptions:
    """The arguments of ``read_table``, which overrule all evidence, and what a command expects."""

    sheet: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: Any = None  # a row or several; becomes a tuple, which is empty for row 0
    skip_rows: int | None = None
    na: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    text: tuple[str, ...] = ()  # free text, which is left as it was typed
    ignore: tuple[str, ...] = ()
    # Names that the header should hold. They tell it from a title, and one sheet from another.
    expected: tuple[str, ...] = ()
    # The rest is for a file that a model is applied to.
    saved: Dialect | None = None
    numbers: tuple[str, ...] | None = None  # the columns that it reads as numbers
    categories: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    labelled: bool = True

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            self.delimiter = _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
            if not is_delimiter(self.delimiter):
                raise ValueError(
                    f"{option('delimiter')} takes one character, 'tab' or 'space'; "
                    f"got {self.delimiter!r}."
                )
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"{option('decimal')} takes '.' or ','; got {self.decimal!r}.")
        if (rows := self.header_row) is not None:
            rows = tuple(rows) if hasattr(rows, "__iter__") else (rows,)
            self.header_row = () if rows == (0,) else rows
            if not are_rows(self.header_row):
                raise ValueError(
                    f"{option('header_row')} counts from 1, and 0 means no header. Several rows "
                    "go in rising order."
                )
        if self.skip_rows not in (None, 0) and not are_rows([self.skip_rows]):
            raise ValueError(f"{option('skip_rows')} takes a number of rows, from 0 up.")

    @property
    def fallback(self) -> Dialect:
        """What settles an ambiguity that the arguments leave."""
        return self.saved or Dialect()

    @cached_property
    def own_na(self) -> frozenset[str]:
        """The missing spellings that the user gave now, which overrule a known category."""
        return frozenset(map(normalise, self.na))

    @cached_property
    def kinds(self) -> dict[str, str]:
        """What the user or the model says that a column is, by its normalised name."""
        lists = {"numeric": self.numbers or self.numeric, "text": self.text}
        return {normalise(name): kind for kind, names in lists.items() for name in names}

    @cached_property
    def known_values(self) -> dict[str, Sequence[Any]]:
        """``categories``, by the column's normalised name."""
        return {normalise(name): values for name, values in self.categories.items()}

    def for_model(
        self,
        saved: Dialect,
        names: Sequence[str],
        numbers: Sequence[str],
        categories: Mapping[str, Sequence[Any]],
        text: Sequence[str] = (),
    ) -> "ReadOptions":
        """For a file that a model is applied to. ``names`` are all the columns that it uses.

        ``categories`` has a column's known values, or the known words of one among ``numbers``.
        """
        return replace(
            self,
            expected=tuple(names),
            text=tuple(text),
            saved=saved,
            numbers=tuple(numbers),
            categories=categories,
            labelled=False,
        )


class Declared(NamedTuple):
    """What a typed file says of a column of categories."""

    order: list[Any] | None  # the categories, if the file lists them
    ordered: bool | None = None  # None if it does not say whether their order means anything
    codes: list[float] | None = None  # the numbers that the categories are labels for


@dataclass(frozen=True)
class Provenance:
    """What the blocks of one file share."""

    name: str
    options: ReadOptions
    dialect: Dialect = field(default_factory=Dialect)
    declared: dict[str, Declared] = field(default_factory=dict)

    @cached_property
    def na(self) -> frozenset[str]:
        """The user's spellings of a missing value, now and in training."""
        return self.options.own_na.union(map(normalise, self.options.fallback.na))

    @cached_property
    def units(self) -> dict[str, str]:
        return dict(self.dialect.units)

    def with_dialect(self, **findings: Any) -> "Provenance":
        """With more of its dialect known."""
        return replace(self, dialect=replace(self.dialect, **findings))


def is_delimiter(text: str) -> bool:
    """Whether the text can stand between cells."""
    return len(text) == 1 and text not in '"\r\n\0'


def are_rows(rows: Sequence[Any]) -> bool:
    """Whether these are rows' numbers, in rising order."""
    are_whole = all(isinstance(row, Integral) for row in rows)
    return are_whole and all(low < high for low, high in pairwise([0, *rows, 2**31]))
