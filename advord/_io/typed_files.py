"""Files whose values have types: Parquet, JSON and ARFF, each through its library."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, islice
from typing import IO, Any

import numpy as np

from advord._io.block import Block
from advord._io.header import SAMPLE_ROWS, column_names
from advord._io.numbers import as_cells
from advord._io.options import Declared, Provenance
from advord._io.sources import RefusedError, require_few_cells
from advord._utils.optional import import_extra
from advord._utils.words import describe, fold

PARQUET = re.compile(b"PAR1[^\t\n\r -~]")  # and not text whose first column is named so
JSON = re.compile(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*\]\s*$')

_SPACE = re.compile(r"\s*")
# The parser knows no dates, and would cut the fraction off a value that Weka allows in an integer.
_ARFF_TYPE = re.compile(
    r"""(\s*@attribute\s+(?:'.*?'|".*?"|\S+))\s+(?:(date)\b.*|integer\s*)""", re.I | re.S
)
_ARFF_CAUSES = {
    "BadAttributeName": "it repeats an attribute's name",
    "BadAttributeType": "the type is not numeric, nominal, string or date",
    "BadDataFormat": "it has too many or too few values",
    "BadNominalValue": "a value is not among those that its attribute declares",
    "BadNumericalValue": "a value is not a number",
}


def typed_block(
    columns: Sequence[tuple[Any, Any, Declared | None]], provenance: Provenance, first_row: int = 1
) -> Block:
    """A block from each column's name, its values, and any categories that the file declares."""
    names = column_names([name for name, _, _ in columns], provenance.name)
    cells = {}
    declared = {}
    for name, (_, values, categories) in zip(names, columns, strict=True):
        cells[name] = as_cells(values)
        if categories:
            declared[name] = categories
    rows = first_row + np.arange(len(columns[0][1]) if columns else 0)
    return Block(replace(provenance, declared=declared), rows, cells)


@contextmanager
def blaming(provenance: Provenance, kind: str) -> Iterator[None]:
    """A parser that is given a damaged file may raise anything at all."""
    try:
        yield
    except (RefusedError, MemoryError):
        raise
    except Exception as error:
        fault = f"a truncated or damaged {kind} file"
        if re.search("not (yet )?(supported|implemented)|unsupported|version", str(error), re.I):
            fault = f"a form of {kind} file that advord cannot read"
        raise ValueError(f"{provenance.name} is {fault} ({describe(error)}).") from error


def parquet_blocks(stream: IO[bytes], provenance: Provenance, block_cells: int) -> Iterator[Block]:
    """The rows of a Parquet file, in blocks of about ``block_cells`` cells."""
    parquet = import_extra("pyarrow.parquet", "parquet", "Reading a Parquet file")
    first_row = 1
    with blaming(provenance, "Parquet"):
        file = parquet.ParquetFile(stream)
        declared = _parquet_categories(file, provenance)
        batches = file.iter_batches(max(1, block_cells // max(len(file.schema_arrow), 1)))
    while True:
        with blaming(provenance, "Parquet"):
            if (batch := next(batches, None)) is None:
                return
            batch.validate(full=True)
            columns = [
                (name, _arrow_values(array), declared.get(name))
                for name, array in zip(batch.schema.names, batch.columns, strict=True)
                if not name.startswith("__index_level_")  # the row names that pandas adds
            ]
        yield typed_block(columns, provenance, first_row)
        first_row += len(batch)


def _arrow_values(array: Any) -> Any:
    from pyarrow import types

    if types.is_nested(array.type):
        return list(map(_joined, array.to_pylist()))
    # As floats, whole numbers with gaps would round a long id.
    return array.to_pandas(integer_object_nulls=True)


def _parquet_categories(file: Any, provenance: Provenance) -> dict[str, Declared]:
    """The columns that were written as categories. The flag "ordered" outlives the order."""
    from pyarrow import ipc, py_buffer

    schema = file.schema_arrow
    columns = (schema.pandas_metadata or {}).get("columns", [])
    ordered = {one["field_name"] for one in columns if (one.get("metadata") or {}).get("ordered")}
    if stored := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        written = ipc.read_schema(py_buffer(base64.b64decode(stored)))
        ordered |= {one.name for one in written if getattr(one.type, "ordered", False)}
    declared = {name: Declared(None, ordered=True) for name in ordered}
    for one in schema:
        if hasattr(one.type, "ordered"):
            order = _stored_order(file, one.name) if one.name in ordered else None
            declared[one.name] = Declared(_without_missing(order, provenance), one.name in ordered)
    return declared


def _stored_order(file: Any, name: str) -> list[Any] | None:
    """The order is that of a dictionary page, if each group of rows has the same one."""
    index = [column.path for column in file.schema].index(name)
    orders = set()
    for group in range(file.num_row_groups):
        chunks = file.read_row_group(group, [name]).column(0).chunks
        found = {tuple(chunk.dictionary.to_pylist()) for chunk in chunks} - {()}
        encodings = file.metadata.row_group(group).column(index).encodings
        if found and not any("DICTIONARY" in encoding for encoding in encodings):
            return None
        orders |= found
    return list(orders.pop()) if len(orders) == 1 else None


def _without_missing(order: Iterable[Any] | None, provenance: Provenance) -> list[Any] | None:
    if order is None:
        return None
    return [one for one in dict.fromkeys(order) if one and fold(one) not in provenance.na]


def json_block(text: str, provenance: Provenance) -> Block:
    """JSON lines, or a list of records. A nested field is named by its path, with points."""
    try:
        records = [dict(_fields(record)) for record in _json_records(text, provenance.name)]
    except RefusedError:
        raise
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{provenance.name} is not valid JSON ({describe(error)}).") from error
    names = dict.fromkeys(name for record in records for name in record)
    require_few_cells(len(records) * len(names), len(text), provenance.name)
    columns = [(name, [record.get(name) for record in records], None) for name in names]
    return typed_block(columns, provenance)


def _json_records(text: str, name: str) -> list[dict[str, Any]]:
    decoder = json.JSONDecoder()
    values = []
    end = 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        value, end = decoder.raw_decode(text, start)
        values.append(value)
    records = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if all(isinstance(record, dict) for record in records):
        fields = values[0].values() if len(values) == 1 and records is values else [None]
        if not all(isinstance(field, dict | list) for field in fields):  # or else whole columns
            return records
    raise RefusedError(
        f"{name} is JSON, but neither one record to a line nor a list of records. pandas writes "
        "those with to_json(orient='records')."
    )


def _fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{key}.")
        else:
            yield prefix + key, _joined(value)


def _joined(value: Any) -> Any:
    """A list as a tick-all answer is written."""
    return ";".join(map(str, value)) if isinstance(value, list) else value


def is_arff(head: list[str]) -> bool:
    """Whether the first line that is no comment names a relation, or comments fill the head."""
    for line in map(str.lstrip, head):
        if line and not line.startswith("%"):
            return line[:9].lower() == "@relation"
    return len(head) > SAMPLE_ROWS


def arff_blocks(lines: Iterator[str], provenance: Provenance, block_cells: int) -> Iterator[Block]:
    """The rows of an ARFF file, dense or sparse. A nominal attribute lists its categories."""
    rows = _arff_rows(lines, provenance)
    declared = {
        name: Declared(_without_missing(kind, provenance)) if isinstance(kind, list) else None
        for name, kind in next(rows)
    }
    first_row = 1
    while batch := list(islice(rows, max(1, block_cells // len(declared)))):
        columns = zip(declared, zip(*batch, strict=True), declared.values(), strict=True)
        yield typed_block(list(columns), provenance, first_row)
        first_row += len(batch)


def _arff_rows(lines: Iterator[str], provenance: Provenance) -> Iterator[list[Any]]:
    """The attributes with their types, and then the rows."""
    import arff

    numbers = count(1)
    try:
        plain = (_plain_arff(line) for line, _ in zip(lines, numbers, strict=False))
        file = arff.load(plain, return_type=arff.DENSE_GEN)
        yield file["attributes"]
        yield from file["data"]
    except (UnicodeError, RefusedError):  # these are about the lines, and not from the parser
        raise
    except (arff.ArffException, LookupError, OverflowError, TypeError, ValueError) as error:
        # Its own messages fail to print a value that holds a percent sign, and count no data rows.
        cause = _ARFF_CAUSES.get(type(error).__name__, "it does not follow the format")
        raise ValueError(
            f"{provenance.name}, line {next(numbers) - 1} is not valid ARFF: {cause}."
        ) from error


def _plain_arff(line: str) -> str:
    if match := _ARFF_TYPE.fullmatch(line):
        line = f"{match[1]} {'string' if match[2] else 'numeric'}"
    return line.replace("\t", " ") if line.startswith("@") else line
