"""Cut a grid of cells, from text or from a workbook, into titles, a header and named columns."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise, zip_longest
from typing import Any, TypeAlias

import numpy as np

from advord._io.block import Block
from advord._io.column import UNCALCULATED, UNNAMED
from advord._io.numbers import TEXT, any_number, as_cells, is_number, split_unit
from advord._io.options import Provenance
from advord._utils.options import option
from advord._utils.words import MISSING_NUMBER, count, normalise, quote, spell

# A row's number, counted from 1, and its cells.
Row: TypeAlias = tuple[int, Sequence[Any]]

SAMPLE_ROWS = 60  # from which the layout is found
MAX_COLUMNS = 1_000_000
MAX_NAMELESS = 1000

_DASHES = re.compile(r"[-\u2013\u2014]+")
_YEARS = range(1900, 2101)
_MOST_HEADER_ROWS = 5  # under the names; survey tools write two
_FEW_ROWS = 10  # among so few, a row is often the highest or the lowest

_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_THOUSANDS = re.compile(r"-?\d{1,3},\d{3}(\.\d+)?|-?\d{1,3}(\.\d{3})+,\d+")


def is_filled(cell: Any) -> bool:
    """Whether a cell holds anything that shows. DOS programs end a file with Ctrl-Z, for one."""
    return (cell[-1:].isalnum() or bool(spell(cell))) if isinstance(cell, str) else cell is not None


def used_width(cells: Sequence[Any]) -> int:
    """The index of the last filled cell, counted from 1."""
    return next((len(cells) - n for n, cell in enumerate(reversed(cells)) if is_filled(cell)), 0)


def filled_rows(grid: Iterable[Sequence[Any]]) -> Iterator[Row]:
    """The rows that hold anything, with their numbers."""
    for number, cells in enumerate(grid, 1):
        if any(map(is_filled, cells)):
            yield number, cells


def count_expected(cells: Sequence[Any], provenance: Provenance) -> int:
    """How many of the names that the caller expects are in this row."""
    return len(set(map(normalise, provenance.options.expected)).intersection(map(normalise, cells)))


def column_names(header: Sequence[Any], source: str, advice: str = "") -> list[str]:
    """Tidy names, none repeated. A column without one is named for its index, as in pandas."""
    names = [
        spell(cell) if is_filled(cell) else f"{UNNAMED}{index}" for index, cell in enumerate(header)
    ]
    _require_few_nameless(sum(name.startswith(UNNAMED) for name in names), source)
    indices: dict[str, int] = {}
    for index, name in enumerate(names, 1):
        if UNCALCULATED in name:
            raise ValueError(f"{source}: a name in the header is a formula with no saved value.")
        if (first := indices.setdefault(normalise(name), index)) != index:
            raise ValueError(
                f"{source} repeats the column name {quote(name)}, in columns {first} and {index}. "
                f"Rename one of them{advice}."
            )
    return names


def _require_few_nameless(n_nameless: int, source: str) -> None:
    if n_nameless > MAX_NAMELESS:
        raise ValueError(
            f"{source} has {n_nameless:,} columns without a name, and the limit is "
            f"{MAX_NAMELESS:,}. Name them, or delete the cells that lie far from the table."
        )


def joined(rows: Sequence[Sequence[Any]]) -> list[str]:
    """Several header rows as one. A merged cell's text reaches over the names below it."""
    header = []
    above = [""] * len(rows)
    for cells in zip_longest(*rows):
        parts = [spell(cell) if is_filled(cell) else "" for cell in cells]
        first = next((index for index, part in enumerate(parts) if part), None)
        if first is not None:
            parts = above = above[:first] + parts[first:]
        header.append(" ".join(filter(None, parts)))
    return header


def find_header(sample: list[Row], provenance: Provenance) -> int:
    """The number of the header's row. Rows that look like the data are never header or title."""
    rows = [cells for _, cells in sample]
    n_filled = [sum(map(is_filled, cells)) for cells in rows]
    # The upper quartile, so that neither a ragged row nor empty cells set the table's width.
    width = sorted(n_filled)[(len(rows) - 1) * 3 // 4]

    def is_title(index: int) -> bool:
        if n_filled[index] == width - 1 and not is_filled(rows[index][0]):  # above row names
            return False
        return n_filled[index] < width and n_filled[index] <= max(2, width / 2)

    def is_data(index: int) -> bool:
        words = [cell for cell in rows[index] if not is_number(cell)]
        return not count_expected(words, provenance) and _is_data(rows[index], rows[index + 1 :])

    full = [index for index in range(len(rows)) if not is_title(index)]
    named = (
        index
        for index in [full[0], *range(len(rows))]
        if n_filled[index] >= min(2, width)
        and count_expected(rows[index], provenance)
        and not is_data(index)
    )
    index = next(named, full[0])
    if (data := next((p for p in full if p <= index and is_data(p)), None)) is not None:
        # A header that names only some of the columns looks like a title.
        above = [p for p in range(data) if n_filled[p] > 1 and not any(map(is_number, rows[p]))]
        if data < index or len(above) != 1:
            raise ValueError(
                f"{provenance.name} seems to have no header: row {sample[data][0]} looks like the "
                f"data. Pass {option('header_row', 0)} to name the columns 1, 2, 3 and so on, or "
                f"{option('header_row', sample[index][0])} if that row holds their names."
            )
        (index,) = above
    if len(rows) > index + 3 and _completes(rows[index], rows[index + 1], rows[index + 2 :]):
        both = sample[index][0], sample[index + 1][0]
        raise ValueError(
            f"{provenance.name} seems to have two header rows: row {both[1]} names columns that "
            f"row {both[0]} does not. Pass {option('header_row', both)} to join them, or "
            f"{option('header_row', both[0])} if it is data."
        )
    return sample[index][0]


def count_header_rows(
    rows: Sequence[Sequence[Any]], names: Sequence[str], provenance: Provenance
) -> int:
    """How many of the rows under the header go on with it, as a survey's questions or units do.

    Such a row has no number and no value that occurs below it or in training. It has a word on top
    of a column of numbers, or on top of two columns whose other values a model knows. Or it has
    nothing but dashes, for no unit.
    """
    options = provenance.options
    known = {name: set(map(normalise, values)) for name, values in options.known_values.items()}
    as_text = set(map(normalise, options.categorical))

    def is_value(cell: Any) -> bool:
        return is_number(split_unit(cell)[0])

    def words(index: int) -> dict[int, str]:
        keys = {
            column: normalise(cell) for column, cell in _values(rows[index][: len(names)]).items()
        }
        return {column: key for column, key in keys.items() if key not in provenance.na}

    def is_dashes(index: int) -> bool:
        return len(names) > 1 and bool(_DASHES.fullmatch("".join(joined([rows[index]]))))

    def could_be_header(index: int) -> bool:
        return bool(words(index) or is_dashes(index)) and not any(
            is_value(key)
            or key in known.get(normalise(names[column]), ())
            or key in _column(rows[index + 1 :], column)
            for column, key in words(index).items()
        )

    def is_header(index: int, data: Sequence[Sequence[Any]]) -> bool:
        n_known = 0
        for column in words(index):
            name = normalise(names[column])
            cells = _column(data, column)
            if name not in as_text and 2 * sum(map(is_value, cells)) > len(cells):
                return True
            n_known += len(cells) > 2 and set(cells) <= known.get(name, set())
        return n_known > 1 or is_dashes(index)

    limit = min(_MOST_HEADER_ROWS, len(rows[1:]))
    n_rows = next((index for index in range(limit) if not could_be_header(index)), limit)
    return next((index for index in range(n_rows) if not is_header(index, rows[n_rows:])), n_rows)


def _is_data(cells: Sequence[Any], below: Sequence[Sequence[Any]]) -> bool:
    """Whether no word tops a column of numbers, and the cells are values rather than names."""
    below = [row for row in below if row != cells]  # files that were joined repeat their header
    numbers = []
    recurs = []
    strangers = []
    for index, cell in _values(cells).items():
        column = _column(below, index)
        if (number := any_number(cell)) is not None:
            numbers.append(number)
            strangers.append(_is_stranger(number, column))
            continue
        if 2 * sum(map(is_number, column)) > len(column):
            return False
        recurs.append(normalise(cell) in column)
    steps = {round(high - low, 9) for low, high in pairwise(numbers)}
    if not recurs:  # pandas names columns 0, 1, 2 and so on
        return bool(numbers) and not (numbers[0] == 0 and steps <= {1})
    is_series = len(numbers) > 2 and len(steps) == 1 and steps != {0}
    are_doses = len(numbers) > 1 and min(steps) > 0 and all(strangers)
    are_names = is_series or are_doses or all(number in _YEARS for number in numbers)
    return not are_names or 2 * sum(recurs) > len(recurs)


def _is_stranger(number: float, column: list[str]) -> bool:
    """Whether it lies outside the column's numbers, or is whole where most of them are not."""
    values = [value for value in map(any_number, column) if value is not None]
    if number % 1 == 0 and 2 * sum(value % 1 > 0 for value in values) > len(values):
        return True
    return len(values) > _FEW_ROWS and not min(values) <= number <= max(values)


def _completes(header: Sequence[Any], cells: Sequence[Any], below: Sequence[Sequence[Any]]) -> bool:
    """Whether ``cells`` are names, some of them for filled columns that ``header`` leaves bare."""
    named = [index for index, name in enumerate(header) if is_filled(name)]
    values = _values(cells)
    gaps = {index for index in values if named[0] < index < len(header)} - set(named)
    return any(2 * len(_column(below, index)) > len(below) for index in gaps) and not any(
        is_number(cell) or normalise(cell) in _column(below, index)
        for index, cell in values.items()
    )


def _values(cells: Sequence[Any]) -> dict[int, Any]:
    filled = ((index, cell) for index, cell in enumerate(cells) if is_filled(cell))
    return {index: cell for index, cell in filled if normalise(cell) not in MISSING_NUMBER}


def _column(rows: Sequence[Sequence[Any]], index: int) -> list[str]:
    keys = (normalise(row[index]) for row in rows if index < len(row) and is_filled(row[index]))
    return [key for key in keys if key not in MISSING_NUMBER]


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
    known = {normalise(value) for values in options.categories.values() for value in values}
    if any(is_filled(cell) and (is_number(cell) or normalise(cell) in known) for cell in top):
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
        if not provenance.dialect.delimiter:
            n_used = sum(any(map(is_filled, cells)) for cells in zip_longest(*below))
            _require_few_nameless(width - n_used, provenance.name)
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
