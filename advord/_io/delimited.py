"""CSV, TSV and their relatives, as rows of text."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, islice

from advord._io.grid import Row, filled_rows, used_width
from advord._io.numbers import is_number
from advord._io.options import Provenance
from advord._io.sources import MAX_LINE
from advord._utils.words import normalise

FORMATS = "CSV, TSV, xlsx, Parquet, JSON, ARFF, Stata, SPSS or LIBSVM"

# On a tie the earlier one wins: commas also occur in numbers and in prose.
_DELIMITERS = "\t;|,"
_BATCH_ROWS = 256  # enough to hide the cost of changing the csv module's limit
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n\0])"?\s*', re.IGNORECASE)
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")


def delimited_rows(
    head: list[str], rest: Iterator[str], provenance: Provenance
) -> tuple[Iterator[Row], Provenance]:
    """The rows that hold anything, and the provenance with the delimiter that ``head`` shows."""
    start = "".join(line[:4096] for line in head)[:4096]
    if len(_CONTROL.findall(start)) > 2 + len(start) / 25:
        raise ValueError(f"{provenance.name} is not a table that advord reads: {FORMATS}.")
    if hint := _EXCEL_HINT.fullmatch(head[0]) if head else None:
        head = ["\n", *head[1:]]
    delimiter = provenance.options.delimiter or (hint[1] if hint else _delimiter(head, provenance))
    rows = filled_rows(_records(chain(head, rest), delimiter, provenance.name))
    return rows, provenance.with_dialect(delimiter=delimiter)


def _records(lines: Iterable[str], delimiter: str, name: str) -> Iterator[list[str]]:
    if delimiter == "\t":
        yield from _tab_records(iter(lines))
        return
    reader = _reader(lines, delimiter)
    for first in count(1, _BATCH_ROWS):
        batch, error = _take(reader, _BATCH_ROWS)
        yield from batch
        if error:
            raise ValueError(
                f"{name}, row {first + len(batch)} has a quotation mark that is misplaced or never "
                f"closed ({error})."
            )
        if len(batch) < _BATCH_ROWS:
            return


def _tab_records(lines: Iterator[str]) -> Iterator[list[str]]:
    """Many programs never quote between tabs, so there a quote that breaks a row is text."""
    put_back = deque[str]()

    def next_line() -> str:
        return put_back.popleft() if put_back else next(lines, "")

    def remembered(taken: list[str]) -> Iterator[str]:
        while taken[-1]:
            yield taken[-1]
            taken.append(next_line())

    while line := next_line():
        if '"' in line:
            taken = [line]
            batch, _ = _take(_reader(remembered(taken), "\t"), 1)
            if batch and not (len(taken) > 1 and _are_whole_rows(taken, len(batch[0]))):
                yield batch[0]
                continue
            put_back.extendleft(reversed(list(filter(None, taken[1:]))))
        yield line.rstrip("\r\n").split("\t")


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    # Unless strict, a quote that is never closed swallows the rest of the file without a word.
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _take(reader: Iterator[list[str]], n_rows: int) -> tuple[list[list[str]], csv.Error | None]:
    """The next rows, up to any that is malformed."""
    rows: list[list[str]] = []
    usual_limit = csv.field_size_limit(MAX_LINE)  # the whole process shares it
    try:
        rows.extend(islice(reader, n_rows))
    except csv.Error as error:
        return rows, error
    finally:
        csv.field_size_limit(usual_limit)
    return rows, None


def _are_whole_rows(lines: list[str], width: int) -> bool:
    return width > 1 and all(line.count("\t") == width - 1 for line in lines)


def _delimiter(lines: list[str], provenance: Provenance) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def rows(delimiter: str) -> Iterator[Sequence[str]]:
        with suppress(ValueError):  # the wrong delimiter, or a sample that ends within quotes
            for _, cells in filled_rows(_records(lines, delimiter, provenance.name)):
                yield cells

    def agreement(delimiter: str) -> int:
        widths = Counter(map(len, rows(delimiter)))
        return max((n_rows for width, n_rows in widths.items() if width > 1), default=0)

    saved = provenance.options.fallback
    expected = set(map(normalise, provenance.options.expected))
    # A lone name, not repeated by a fuller header, tops one column: its commas are decimal marks.
    keys = [normalise(line) for line in lines] if len(expected) == 1 else []
    if keys and keys[0] in expected and not any(keys[0] in key for key in keys[1:]):
        return "\t"
    candidates = _DELIMITERS
    if saved.delimiter and saved.header_rows == ():
        candidates = saved.delimiter + (_DELIMITERS[:-1] if saved.decimal == "," else _DELIMITERS)
    elif saved.delimiter and any(
        expected <= set(map(normalise, row)) for row in rows(saved.delimiter)
    ):
        return saved.delimiter
    agreements = {delimiter: agreement(delimiter) for delimiter in candidates}
    best = max(agreements, key=agreements.__getitem__)
    n_filled = sum(not line.isspace() for line in lines)
    if agreements[best] < n_filled and _is_spaced(list(rows(" ")), lines, n_filled):
        return " "
    return best if agreements[best] else saved.delimiter or ","


def _is_spaced(rows: list[Sequence[str]], lines: list[str], n_filled: int) -> bool:
    """Spaces also occur in text, so every row must agree, and hold quotes or several numbers."""
    if len(rows) < max(n_filled, 2) or any(mark in lines[0] for mark in _DELIMITERS[:-1]):
        return False
    top, width, *others = map(used_width, rows)
    if top < 2 or width - top not in (0, 1) or set(others) - {width}:
        return False
    if all(map(is_number, (line for line in lines[1:] if not line.isspace()))):  # as 1 200
        return False
    n_numeric = sum(sum(map(is_number, row)) > 1 for row in rows)
    return lines[0].startswith('"') or 2 * n_numeric >= len(rows)
