"""A loss matrix in a file: a row for each prediction and a column for each label."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from advord._io.block import Block
from advord._io.numbers import parse_number
from advord._io.options import ReadOptions
from advord._io.tables import read_whole
from advord._utils.typing import Floats
from advord._utils.words import count, listing, normalise, spell

_FRACTION = re.compile(r"([+-]?\d+) */ *(0*[1-9]\d*)")


@dataclass(frozen=True)
class LossMatrix:
    """The costs, with the names of their rows and columns if the file gives them."""

    source: str
    costs: Floats
    predictions: list[str] | None = None
    labels: list[str] | None = None

    @property
    def names_every_label(self) -> bool:
        """Whether each label has a row, as far as the file says."""
        return {*map(normalise, self.labels or ())} <= {*map(normalise, self.predictions or ())}

    def on_scale(self, levels: list[Any]) -> tuple[Floats, list[Any]]:
        """The costs in the order of ``levels``, and the value for ``actions=``."""
        if self.predictions is None or self.labels is None:
            if self.costs.shape != (len(levels), len(levels)):
                raise ValueError(
                    f"{self.source} has {count(len(self.costs), 'row')} and "
                    f"{count(self.costs.shape[1], 'column')}, but there are {len(levels)} levels: "
                    f"{listing(levels)}. For other actions, put the labels in the first row and "
                    "the predictions' names in the first column, and leave the corner empty."
                )
            return self.costs, []
        by_key = {normalise(level): level for level in levels}
        rows = [normalise(name) for name in self.predictions]
        columns = [normalise(name) for name in self.labels]
        n_shared = len(by_key.keys() & rows)
        # With a row for only some of the levels, and no fewer rows, a level is likely misspelt.
        is_misspelt = 0 < n_shared < len(levels) <= len(rows)
        if sorted(columns) != sorted(by_key) or is_misspelt or len(set(rows)) < len(rows):
            raise ValueError(
                f"{self.source} needs one row and one column for each of {listing(levels)}, but "
                f"its rows are {listing(self.predictions)} and its columns {listing(self.labels)}. "
                "Rows that are other actions must be fewer than the levels, or none be a level."
            )
        first = [rows.index(key) for key in by_key] if n_shared == len(levels) else []
        named = [row for row in range(len(rows)) if row not in first]
        order = np.ix_([*first, *named], [columns.index(key) for key in by_key])
        return self.costs[order], [by_key.get(rows[row], self.predictions[row]) for row in named]


def read_loss_matrix(path: str, exact: bool = False) -> LossMatrix:
    """A bare grid of numbers or, if its corner is not a number, one with names on two sides.

    A cell may be a fraction such as 1/3. With ``exact``, the costs stay fractions.
    """
    table = read_whole(path, ReadOptions(header_row=0))
    if len(table.columns) == 1:  # as numpy.savetxt writes it
        table = read_whole(path, ReadOptions(delimiter=" ", header_row=0))
    first, *others = table.columns
    corner = spell(table.columns[first][0]).replace(",", ".")
    if parse_number(corner) is not None or _fraction(corner) is not None:
        return LossMatrix(path, _costs(table, [first, *others], exact))
    if not others or len(table) == 1:
        raise ValueError(f"{path} does not hold a matrix of costs.")
    return LossMatrix(
        path,
        _costs(table.take(slice(1, None)), others, exact),
        predictions=[spell(cell) for cell in table.columns[first][1:]],
        labels=[spell(table.columns[name][0]) for name in others],
    )


def _costs(table: Block, names: list[str], exact: bool) -> Floats:
    costs = np.array([_column(table, name) for name in names], dtype=object).T
    return costs if exact else costs.astype(np.float64)


def _column(table: Block, name: str) -> list[Fraction]:
    """Each cost as it is written, whether as a decimal or as a fraction."""
    fractions = [_fraction(cell) for cell in table.columns[name]]
    others = table.take([row for row, fraction in enumerate(fractions) if fraction is None])
    if (is_empty := np.isnan(others.column(name).numbers())).any():
        raise ValueError(
            f"{others.column(name).locate(is_empty.argmax())}: a cost is empty or NaN."
        )
    mark = table.provenance.dialect.decimal or "."
    decimals = (
        parse_number(str(cell), mark if isinstance(cell, str) else ".", Fraction)
        for cell in others.column(name).amounts().tolist()
    )
    return [next(decimals) if fraction is None else fraction for fraction in fractions]


def _fraction(cell: Any) -> Fraction | None:
    match = _FRACTION.fullmatch(spell(cell))
    return Fraction(int(match[1]), int(match[2])) if match else None
