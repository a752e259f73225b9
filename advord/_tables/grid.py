"""Find the table in a grid of cells: its header below any title, and its rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any, TypeAlias

import numpy as np

from advord._tables.block import Block, Origin, as_cells
from advord._tables.numbers import TEXT, parse_number
from advord._tables.words import count, fold, quote, spell

# A row's number, counted from 1, and its cells.
Row: TypeAlias = tuple[int, Sequence[Any]]

SAMPLE_ROWS = 60
UNNAMED = "Unnamed: "


def filled_rows(grid: Iterable[Sequence[Any]]) -> Iterator[Row]:
    """The rows that hold anything, with their numbers."""
    for number, cells in enumerate(grid, 1):
        if any(map(_is_filled, cells)):
            yield number, cells


def count_expected(cells: Sequence[Any], origin: Origin) -> int:
    """How many of the names that the caller expects are in this row."""
    return len(set(map(fold, origin.options.expected)).intersection(map(fold, cells)))


def grid_blocks(rows: Iterator[Row], origin: Origin, block_cells: int) -> Iterator[Block]:
    """The rows below the header, in blocks of about ``block_cells`` cells."""
    names, body = _split_header(rows, origin)
    width, delimited = len(names), origin.delimiter is not None
    while batch := list(islice(body, max(1, block_cells // width))):
        grid = [
            cells if len(cells) == width else _to_width(number, cells, width, origin)
            for number, cells in batch
        ]
        columns = (
            np.array(cells, dtype=TEXT) if delimited else as_cells(cells)
            for cells in zip(*grid, strict=True)
        )
        numbers = np.array([number for number, _ in batch])
        yield Block(origin, numbers, dict(zip(names, columns, strict=True)))


def column_names(header: Sequence[Any], source: str) -> list[str]:
    """Tidy names, none repeated. A column without one is named for its place, as in pandas."""
    names = [
        spell(cell) if _is_filled(cell) else f"{UNNAMED}{place}"
        for place, cell in enumerate(header)
    ]
    places: dict[str, int] = {}
    for place, name in enumerate(names, 1):
        if (first := places.setdefault(fold(name), place)) != place:
            raise ValueError(
                f"{source} repeats the column name {quote(name)}, in columns {first} and {place}. "
                "Rename one of them."
            )
    return names


def _split_header(rows: Iterator[Row], origin: Origin) -> tuple[list[str], Iterator[Row]]:
    options, wanted = origin.options, origin.options.header_row
    if wanted:
        rows = (row for row in rows if row[0] >= wanted)
    sample = list(islice(rows, SAMPLE_ROWS))
    if wanted and (not sample or sample[0][0] != wanted):
        raise ValueError(f"{origin.name} has nothing in row {wanted}, so that is not its header.")
    if not sample:
        raise ValueError(f"{origin.name} is empty.")
    if wanted == 0:
        width = max(_used_width(cells) for _, cells in sample)
        return [str(place + 1) for place in range(width)], chain(sample, rows)
    start = 0 if wanted else _header_position(sample, origin)
    number, header = sample[start]
    if not wanted and _is_data(header):
        raise ValueError(
            f"{origin.name} seems to have no header: row {number} holds only numbers. Pass "
            f"{options.flag('header_row', 0)} to name the columns 1, 2, 3 and so on, or "
            f"{options.flag('header_row', number)} if these are their names."
        )
    names = column_names(header[: _used_width(header)], origin.name)
    return names, chain(sample[start + 1 :], rows)


def _header_position(sample: list[Row], origin: Origin) -> int:
    """The first row that is too full to be a title, unless another has the expected names."""
    filled = [[_is_filled(cell) for cell in cells] for _, cells in sample]
    # The upper quartile, so that neither a ragged row nor empty cells set the table's width.
    width = sorted(map(sum, filled))[(len(filled) - 1) * 3 // 4]

    def is_title(row: list[bool]) -> bool:
        if sum(row) == width - 1 and not row[0]:  # a header above a column of row names
            return False
        return sum(row) < width and sum(row) <= max(2, width / 2)

    position = next(place for place, row in enumerate(filled) if not is_title(row))
    if not origin.options.expected or count_expected(sample[position][1], origin):
        return position
    for place, (_, cells) in enumerate(sample):
        if sum(filled[place]) >= min(2, width) and count_expected(cells, origin):
            return place
    return position


def _is_data(cells: Sequence[Any]) -> bool:
    """Whether a row is all numbers, other than the 0, 1, 2, ... that pandas writes as names."""
    values = [parse_number(spell(cell).replace(",", ".")) for cell in cells if _is_filled(cell)]
    numbers = [value for value in values if value is not None]
    counts_up = values[0] == 0 and all(high == low + 1 for low, high in pairwise(numbers))
    return len(numbers) == len(values) and not counts_up


def _to_width(number: int, cells: Sequence[Any], width: int, origin: Origin) -> Sequence[Any]:
    """In text, a cell too many or too few shifts the others. A workbook's cells cannot shift."""
    if origin.delimiter is not None and (len(cells) < width or _used_width(cells) > width):
        raise ValueError(
            f"{origin.name}, row {number} is ragged: it has {count(len(cells), 'cell')}, but the "
            f"header has {width}. Correct the row, or pass {origin.options.flag('delimiter')} if "
            f"{origin.delimiter!r} is not the separator."
        )
    return [*cells[:width], *[None] * (width - len(cells))]


def _used_width(cells: Sequence[Any]) -> int:
    return max(place for place, cell in enumerate(cells, 1) if _is_filled(cell))


def _is_filled(cell: Any) -> bool:
    # DOS programs end a file with Ctrl-Z.
    return bool(cell.strip().strip("\x1a")) if isinstance(cell, str) else cell is not None
