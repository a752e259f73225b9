"""Cut a grid of cells, from text or from a workbook, into named columns."""

import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np

from advord._io.block import Block
from advord._io.header import (
    MAX_COLUMNS,
    SAMPLE_ROWS,
    Row,
    column_names,
    count_expected,
    count_header_rows,
    find_header,
    is_filled,
    joined,
    used_width,
)
from advord._io.numbers import TEXT, as_cells, is_number
from advord._io.options import Provenance
from advord._utils.options import option
from advord._utils.words import count, fold

_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_THOUSANDS = re.compile(r"-?\d{1,3},\d{3}(\.\d+)?|-?\d{1,3}(\.\d{3})+,\d+")


def grid_blocks(rows: Iterator[Row], provenance: Provenance, block_cells: int) -> Iterator[Block]:
    """The rows below the header, in blocks of about ``block_cells`` cells."""
    names, n_needed, body, provenance = _split(rows, provenance)
    width = len(names)
    delimited = provenance.dialect.delimiter is not None
    outside: list[int] = []

    def to_width(number: int, cells: Sequence[Any]) -> Sequence[Any]:
        # In text, a cell too many or too few shifts the others. A workbook's cells cannot shift.
        is_long = any(map(is_filled, cells[width:]))
        if delimited and (is_long or len(cells) < n_needed):
            raise ValueError(
                f"{provenance.name}, row {number} is ragged: it has {count(len(cells), 'cell')}, "
                f"but the header has {n_needed}. Correct the row, or pass another "
                f"{option('delimiter')} if {provenance.dialect.delimiter!r} is not the separator."
            )
        outside.extend([number] * is_long)
        return [*cells[:width], *[""] * (width - len(cells))]

    body = (row if len(row[1]) == width else (row[0], to_width(*row)) for row in body)
    while batch := list(islice(body, max(1, block_cells // width))):
        numbers, grid = zip(*batch, strict=True)
        columns = (
            np.array(cells, dtype=TEXT) if delimited else as_cells(cells)
            for cells in zip(*grid, strict=True)
        )
        yield Block(provenance, np.array(numbers), dict(zip(names, columns, strict=True)))
    if outside:
        warnings.warn(
            f"{provenance.name} has cells to the right of its last column in "
            f"{count(len(outside), 'row')}, from row {outside[0]} on. They are left out.",
            stacklevel=2,
        )


def _split(
    rows: Iterator[Row], provenance: Provenance
) -> tuple[list[str], int, Iterator[Row], Provenance]:
    """The columns' names, how many of them a row must reach, the rows, and the layout."""
    options = provenance.options
    if options.header_row:
        rows = (row for row in rows if row[0] >= options.header_row[0])
    known = options.header_row or options.fallback.header_rows or ()
    sample = []
    for number, cells in islice(rows, SAMPLE_ROWS + max(known, default=0)):
        if len(cells) > MAX_COLUMNS:
            raise ValueError(
                f"{provenance.name}, row {number} has too many cells: the limit is {MAX_COLUMNS:,}."
            )
        sample.append((number, cells))
    header_rows = _header_rows(sample, provenance)
    top = [cells for n, cells in sample if n in header_rows]
    end = max(header_rows, default=0)
    provenance = provenance.with_dialect(header_rows=header_rows)
    skip_rows = options.skip_rows
    if skip_rows is None:
        skip_rows = _saved_skip([row for row in sample if row[0] > end], end, provenance)
    body = (row for row in chain(sample, rows) if row[0] > end + skip_rows)
    below = list(islice(body, SAMPLE_ROWS))
    names, n_needed = _names(top, [cells for _, cells in below], provenance)
    if header_rows and options.skip_rows is None:
        _refuse_more_header(below, names, provenance.with_dialect(skip_rows=skip_rows))
    return names, n_needed, chain(below, body), provenance.with_dialect(skip_rows=skip_rows)


def _header_rows(sample: list[Row], provenance: Provenance) -> tuple[int, ...]:
    options = provenance.options
    by_number = dict(sample)
    for number in options.header_row or ():
        if number not in by_number:
            raise ValueError(
                f"{provenance.name} has nothing in row {number}, so that is not its header."
            )
    if not sample:
        raise ValueError(f"{provenance.name} is empty.")
    if options.header_row is not None:
        return tuple(map(int, options.header_row))
    if (saved := options.fallback.header_rows) is not None:
        names = joined([by_number.get(number, ()) for number in saved])
        if not saved or count_expected(names, provenance) == len(options.expected):
            return saved
    return (find_header(sample[:SAMPLE_ROWS], provenance),)


def _saved_skip(below: list[Row], end: int, provenance: Provenance) -> int:
    """As many rows as in the training file, if they hold no value that the model could use."""
    options = provenance.options
    n_rows = options.fallback.skip_rows
    top = [cell for number, cells in below if number <= end + n_rows for cell in cells]
    if not top or below[-1][0] <= end + n_rows:
        return 0
    known = {fold(value) for values in options.categories.values() for value in values}
    if any(is_filled(cell) and (is_number(cell) or fold(cell) in known) for cell in top):
        return 0
    warnings.warn(
        f"Skipped {count(n_rows, 'row')} under the header of {provenance.name}, as in the training "
        f"file. Pass {option('skip_rows', 0)} to keep them.",
        stacklevel=2,
    )
    return n_rows


def _refuse_more_header(below: list[Row], names: list[str], provenance: Provenance) -> None:
    """Questions or units under the header would be trained on, or get a prediction."""
    n_rows = count_header_rows([cells for _, cells in below], names, provenance)
    if not n_rows:
        return
    header_rows = provenance.dialect.header_rows or ()
    numbers = [number for number, _ in below[:n_rows]]
    raise ValueError(
        f"{provenance.name}, row {numbers[0]} looks like more of the header, such as questions or "
        f"units. Pass {option('skip_rows', numbers[-1] - header_rows[-1])} to drop the rest "
        f"of the header, {option('header_row', (*header_rows, *numbers))} to join its rows, "
        f"or {option('skip_rows', 0)} if this is data."
    )


def _names(
    top: list[Sequence[Any]], below: list[Sequence[Any]], provenance: Provenance
) -> tuple[list[str], int]:
    if not top:
        width = max(map(used_width, below), default=1)
        return [str(index + 1) for index in range(width)], width
    header = joined(top)
    delimiter = provenance.dialect.delimiter
    if delimiter and _has_row_names(used_width(header), len(header), below, delimiter):
        header = ["", *header]
    n_needed = used_width(header)
    if delimiter:  # text has a column only where its header has a cell, though that may be empty
        width = max([n_needed, *(used_width(row) for row in below if len(row) <= len(header))])
    else:  # in a sheet, an empty column parts the table from any notes beside it
        width = n_needed
        while any(width < len(row) and is_filled(row[width]) for row in below):
            width += 1
    first = (provenance.dialect.header_rows or (1,))[0]
    advice = f", or pass {option('header_row', (first, first + 1))} if the next row completes them"
    names = column_names((header + [""] * width)[:width], provenance.name, advice * (len(top) == 1))
    return names, n_needed


def _has_row_names(n_names: int, n_cells: int, rows: list[Sequence[Any]], delimiter: str) -> bool:
    """R writes no header cell above its row names, which are all different."""
    if delimiter == " ":  # a space at the end of a line makes no cell
        n_cells = n_names
        rows = [cells[: used_width(cells)] for cells in rows]
    if {len(cells) for cells in rows} != {n_cells + 1} or n_names < n_cells:
        return False
    columns = list(zip(*rows, strict=True))
    if len(set(columns[0])) < len(rows) or not any(map(is_filled, columns[-1])):
        return False
    # Without quotes, a comma in a number also gives each row a cell too many.
    has_points = any("." in cell for cells in rows for cell in cells)
    comma_number = _THOUSANDS if has_points else _DECIMAL_COMMA
    return delimiter != "," or not any(
        all(comma_number.fullmatch(f"{left},{right}") for left, right in zip(*pair, strict=True))
        for pair in pairwise(columns)
    )
