"""Files whose values have types, each through its library: Parquet, JSON, ARFF, Stata and SPSS."""

import base64
import json
import pickle
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, islice
from typing import IO, Any

import numpy as np
import pandas as pd

from advord._io.block import Block
from advord._io.grid import SAMPLE_ROWS, column_names
from advord._io.numbers import as_cells
from advord._io.options import Declared, Provenance
from advord._io.sources import RefusedError, require_few_cells
from advord._utils.optional import import_extra
from advord._utils.options import option
from advord._utils.words import describe, normalise, spell

PARQUET = re.compile(b"PAR1[^\t\n\r -~]")  # and not text whose first column is named so
JSON = re.compile(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*(\]\s*$|\[\s*["\d-])')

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

SPSS = re.compile(rb"\$FL[23]")
STATA = re.compile(b"<stata_dta>|[f-s][\x00-\x02]\x01\x00")

# The library's own conversion would turn 25 hours into one o'clock.
_READ_SAV = """
import io, pickle, sys, pyreadstat
file = io.BytesIO(sys.stdin.buffer.read())
options = dict(user_missing=True, disable_datetime_conversion=True, encoding=sys.argv[1] or None)
pickle.dump(pyreadstat.read_sav(file, **options), sys.stdout.buffer)
"""
_SPSS_DATE = re.compile(r"[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR")
_SPSS_DURATION = re.compile(r"[DM]?TIME")
_SPSS_EPOCH = np.datetime64("1582-10-14")
_SPSS_MAX_SECONDS = 2.6e11  # nearly to the year 9999, where Python's dates end
_SPSS_IS_ORDERED = {"nominal": False, "ordinal": True, "scale": True}
# SPSS itself marks a new variable as nominal if it has fewer values than this.
_SPSS_NOMINAL_VALUES = 24
_STATA_MISSING = 2_147_483_621  # and above: the codes of ".", ".a" and so on
# With more values that have no label, the labels only mark special codes among measurements.
_MOST_UNLABELLED = 10


def _typed_block(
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
def _blaming(provenance: Provenance, kind: str) -> Iterator[None]:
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
    with _blaming(provenance, "Parquet"):
        file = parquet.ParquetFile(stream)
        declared = _parquet_categories(file, provenance)
        batches = file.iter_batches(max(1, block_cells // max(len(file.schema_arrow), 1)))
    while True:
        with _blaming(provenance, "Parquet"):
            if (batch := next(batches, None)) is None:
                return
            batch.validate(full=True)
            columns = [
                (name, _arrow_values(array), declared.get(name))
                for name, array in zip(batch.schema.names, batch.columns, strict=True)
                if not name.startswith("__index_level_")  # the row names that pandas adds
            ]
        yield _typed_block(columns, provenance, first_row)
        first_row += len(batch)


def _arrow_values(array: Any) -> Any:
    from pyarrow import types

    if types.is_nested(array.type):
        return list(map(_joined, array.to_pylist()))
    try:
        return array.to_pandas(integer_object_nulls=True)  # a float would round a long id
    except (ValueError, OverflowError):  # a time finer, or a year later, than Python's
        return array.cast("string").to_pylist()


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
    return [one for one in dict.fromkeys(order) if one and normalise(one) not in provenance.na]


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
    return _typed_block(columns, provenance)


def _json_records(text: str, name: str) -> list[dict[str, Any]]:
    decoder = json.JSONDecoder()
    values = []
    end = 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        value, end = decoder.raw_decode(text, start)
        values.append(value)
    records = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    are_records = all(isinstance(record, dict) for record in records)
    is_lone = records is values and len(records) == 1
    if are_records and not (is_lone and _holds_a_table(records[0])):
        return records
    raise RefusedError(
        f"{name} is JSON, but neither one record to a line nor a list of records. pandas writes "
        "those with to_json(orient='records')."
    )


def _holds_a_table(record: dict[str, Any]) -> bool:
    """Whether a lone object has whole columns as its fields, or wraps a list of records."""
    lists = [field for field in record.values() if isinstance(field, list) and field]
    wraps_records = any(isinstance(field[0], dict | list) for field in lists)
    return wraps_records or all(isinstance(field, dict | list) for field in record.values())


def _fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{key}.")
        else:
            yield prefix + key, _joined(value)


def _joined(value: Any) -> Any:
    """A list as a tick-all answer is written."""
    value = ";".join(map(str, value)) if isinstance(value, list) else value
    # JSON can hold half of an emoji, which no text may.
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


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
        yield _typed_block(list(columns), provenance, first_row)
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


def stata_blocks(stream: IO[bytes], provenance: Provenance, block_cells: int) -> Iterator[Block]:
    """The one block of a Stata file."""
    # pandas would refuse two codes with one label, and keeps the names of the label sets private.
    options = {"convert_categoricals": False, "iterator": True}
    with _blaming(provenance, "Stata"):
        with pd.read_stata(stream, convert_dates=False, **options) as file:
            codes = file.read()
            label_sets = file.value_labels()
            set_names = file._lbllist
        stream.seek(0)
        with pd.read_stata(stream, **options) as file:
            values = file.read()
    columns = []
    for index, name in enumerate(codes.columns):
        labels = label_sets.get(set_names[index], {})
        labels = {int(code): text for code, text in labels.items() if code < _STATA_MISSING}
        column = _labelled(codes.iloc[:, index], values.iloc[:, index], labels, None, provenance)
        columns.append((name, *column))
    yield _typed_block(columns, provenance)


def spss_blocks(stream: IO[bytes], provenance: Provenance, block_cells: int) -> Iterator[Block]:
    """The one block of an SPSS file."""
    import_extra("pyreadstat", "spss", "Reading an SPSS file")
    columns = []
    with _blaming(provenance, "SPSS"):
        frame, about = _read_sav(stream.read(), provenance)
        for name, codes in frame.items():
            labels = about.variable_value_labels.get(name, {})
            for limits in about.missing_ranges.get(name, ()):
                low = limits["lo"]
                high = limits["hi"]
                codes = codes.mask(codes.between(low, high))
                labels = {code: text for code, text in labels.items() if not low <= code <= high}
            values = _spss_times(codes, about.original_variable_types.get(name) or "")
            ordered = _SPSS_IS_ORDERED.get(about.variable_measure.get(name))
            columns.append((name, *_labelled(codes, values, labels, ordered, provenance)))
    yield _typed_block(columns, provenance)


def _read_sav(content: bytes, provenance: Provenance) -> Any:
    """In a process of its own, because a damaged file can crash the library's C code."""
    encoding = provenance.options.encoding or ""
    command = [sys.executable, "-P", "-c", _READ_SAV, encoding]
    done = subprocess.run(command, input=content, capture_output=True, check=False)
    if not done.returncode:
        return pickle.loads(done.stdout)
    cause = done.stderr.decode(errors="replace").strip().rpartition("Error: ")[2] or "a crash"
    if re.search("encoding|character set|codec", cause):
        raise RefusedError(
            f"{provenance.name} holds text that is not in the encoding that it declares. Name the "
            f"right one, as in {option('encoding', 'cp1252')}."
        )
    raise ValueError(cause)


def _spss_times(seconds: pd.Series, display_format: str) -> pd.Series:
    """SPSS stores dates and durations as seconds, and tells them by their format alone."""
    is_date = _SPSS_DATE.match(display_format)
    if seconds.dtype.kind != "f" or not (is_date or _SPSS_DURATION.match(display_format)):
        return seconds
    known = seconds.where(seconds.abs() < _SPSS_MAX_SECONDS).to_numpy()
    spans = np.round(1000 * known).astype("timedelta64[ms]")
    return pd.Series(_SPSS_EPOCH + spans if is_date else spans)


def _labelled(
    codes: pd.Series,
    values: pd.Series,
    labels: Mapping[Any, str],
    ordered: bool | None,
    provenance: Provenance,
) -> tuple[Any, Declared | None]:
    """A column with labels for its codes, and its categories in the codes' order if it has any.

    ``values`` are the codes themselves, or the dates or durations that they count.
    """
    is_time = values.dtype.kind in "mM"
    if not labels:
        are_codes = values.dtype.kind == "f" and not (values.dropna() % 1).any()
        if ordered is False and are_codes and values.nunique() < _SPSS_NOMINAL_VALUES:
            return values, Declared(None, ordered=False)
        return values, None
    every = {*labels, *codes.dropna().tolist()} - {""}
    texts = {code: spell(labels.get(code, "")) or spell(code) for code in every if code == code}
    texts = {
        code: text
        for code, text in texts.items()
        if not {normalise(code), normalise(text)} & provenance.na
    }
    n_codes = Counter(map(normalise, texts.values()))
    for code, text in texts.items():
        if n_codes[normalise(text)] > 1:  # codes that share a label are still different answers
            texts[code] = f"{text} ({spell(code)})"
    n_unlabelled = len(texts.keys() - labels.keys())
    if is_time or n_unlabelled > _MOST_UNLABELLED or n_unlabelled == len(texts):
        is_labelled = codes.isin(list(labels))
        if (words := codes.map(texts).where(is_labelled)).isna().all():
            return values.mask(is_labelled), None
        return values.astype(object).mask(is_labelled, words), None
    listed = sorted(texts, key=lambda code: (isinstance(code, str), code))
    numbers = None if any(isinstance(code, str) for code in listed) else listed
    return codes.map(texts), Declared([texts[code] for code in listed], ordered, numbers)
