"""CSV, TSV and their relatives, as rows of text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO

from advord._tables.block import Origin
from advord._tables.grid import SAMPLE_ROWS, Row, filled_rows
from advord._tables.words import fold

# On a tie the earlier one wins: commas also occur in numbers and in prose.
_DELIMITERS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")


def delimited_rows(text: IO[str], origin: Origin) -> Iterator[Row]:
    """The rows that hold anything. Records the delimiter in ``origin``."""
    head = list(islice(text, 4 * SAMPLE_ROWS))
    start = "".join(head)[:4096]
    if len(_CONTROL.findall(start)) > 2 + len(start) / 25:
        raise ValueError(
            f"{origin.name} is not a table that advord reads: CSV, TSV, xlsx, Parquet or LIBSVM."
        )
    hint = _EXCEL_HINT.fullmatch(head[0]) if head else None
    if hint:
        head[0] = "\n"
    origin.delimiter = origin.options.delimiter or (hint[1] if hint else _delimiter(head, origin))
    return filled_rows(_records(chain(head, text), origin.delimiter, origin.name))


def _records(lines: Iterable[str], delimiter: str, name: str) -> Iterator[list[str]]:
    # Unless strict, a quote that is never closed swallows the rest of the file without a word.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    n_read = 0
    try:
        for cells in reader:
            n_read += 1
            yield cells
    except csv.Error as error:
        raise ValueError(
            f"{name}, row {n_read + 1} has a quotation mark that is misplaced or never closed "
            f"({error})."
        ) from error


def _delimiter(lines: list[str], origin: Origin) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def agreement(delimiter: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(ValueError):  # the wrong delimiter, or a sample that ends within quotes
            for _, cells in filled_rows(_records(lines, delimiter, origin.name)):
                widths[len(cells)] += 1
        return max((n_rows for width, n_rows in widths.items() if width > 1), default=0)

    # A lone name, not repeated by a fuller header, tops one column: its commas are decimal marks.
    keys = [fold(line) for line in lines] if len(origin.options.expected) == 1 else []
    is_named = bool(keys) and keys[0] == fold(origin.options.expected[0])
    if is_named and not any(keys[0] in key for key in keys[1:]):
        return "\t"
    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) else ","
