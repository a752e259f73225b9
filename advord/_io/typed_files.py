"""Files whose columns have types: Parquet, ARFF, Stata and SPSS, each through its library."""

import base64
import pickle
import re
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, islice
from typing import IO, Any

import pandas as pd

from advord._io.block import Block
from advord._io.frames import frame_block
from advord._io.header import SAMPLE_ROWS, column_names
from advord._io.options import Provenance
from advord._io.sources import LongLineError
from advord._utils.optional import import_extra
from advord._utils.words import describe, fold, quote, spell

PARQUET = re.compile(b"PAR1")
SPSS = re.compile(rb"\$FL[23]")
STATA = re.compile(b"<stata_dta>|[f-s][\x00-\x02]\x01\x00")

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
_READ_SAV = """
import io, pickle, sys, pyreadstat
file = io.BytesIO(sys.stdin.buffer.read())
pickle.dump(pyreadstat.read_sav(file, user_missing=True), sys.stdout.buffer)
"""
_STATA_MISSING = 2_147_483_621  # and above: the codes of ".", ".a" and so on
_MOST_UNLABELLED = 10


def parquet_blocks(stream: IO[bytes], provenance: Provenance, block_cells: int) -> Iterator[Block]:
    """The rows of a Parquet file, in blocks of about ``block_cells`` cells."""
    parquet = import_extra("pyarrow.parquet", "parquet", "Reading a Parquet file")
    with _blaming(provenance, "Parquet"):
        file = parquet.ParquetFile(stream)
        names, lost_orders = file.schema_arrow.names, _lost_orders(file)
        batches = file.iter_batches(max(1, block_cells // max(len(names), 1)))
    row_names = [n for n in column_names(names, provenance.name) if n.startswith("__index_level_")]
    for name in lost_orders if provenance.options.saved is None else ():
        warnings.warn(
            f"Column {quote(name)} was saved as ordered categories, but Parquet keeps an order "
            "only for text. It is read as numbers, which rise.",
            stacklevel=2,
        )
    first_row = 1
    while True:
        with _blaming(provenance, "Parquet"):
            if (batch := next(batches, None)) is None:
                return
            batch.validate(full=True)
            frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
        yield frame_block(frame.drop(columns=row_names), provenance, first_row)
        first_row += len(frame)


def is_arff(head: list[str]) -> bool:
    """Whether the first line that is no comment names a relation, or comments fill the head."""
    for line in map(str.lstrip, head):
        if line and not line.startswith("%"):
            return line[:9].lower() == "@relation"
    return len(head) > SAMPLE_ROWS


def arff_blocks(lines: Iterator[str], provenance: Provenance, block_cells: int) -> Iterator[Block]:
    """The rows of an ARFF file, dense or sparse. A nominal attribute declares its order."""
    rows, first_row = _arff_rows(lines, provenance), 1
    kinds = dict(next(rows))
    while batch := list(islice(rows, max(1, block_cells // len(kinds)))):
        frame = pd.DataFrame(batch, columns=list(kinds))
        for name, values in kinds.items():
            if isinstance(values, list):
                order = [value for value in dict.fromkeys(values) if value is not None]
                frame[name] = pd.Categorical(frame[name], order, ordered=True)
        yield frame_block(frame, provenance, first_row)
        first_row += len(frame)


def stata_blocks(stream: IO[bytes], provenance: Provenance, block_cells: int) -> Iterator[Block]:
    """A Stata file, whole. Value labels stand for their codes, in the codes' order."""
    with _blaming(provenance, "Stata"), warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.CategoricalConversionWarning)  # about chunks
        # Only when it reads in chunks does it keep the labels that no row has.
        with pd.read_stata(stream, chunksize=2**62) as file:
            frame = next(file)
            sets = file.value_labels().values()
    missing = {text for labels in sets for code, text in labels.items() if code >= _STATA_MISSING}
    frame.columns = column_names(list(frame.columns), provenance.name)
    for name in frame.select_dtypes("category"):
        present = set(frame[name].dropna().unique())
        order = [v for v in frame[name].cat.categories if v in present or v not in missing]
        frame[name] = _labelled(frame[name].astype(object), order, provenance)
    yield frame_block(frame, provenance)


def spss_blocks(stream: IO[bytes], provenance: Provenance, block_cells: int) -> Iterator[Block]:
    """An SPSS file, whole. Value labels stand for their codes, in the codes' order."""
    import_extra("pyreadstat", "spss", "Reading an SPSS file")
    with _blaming(provenance, "SPSS"):
        frame, about = _read_sav(stream.read())
        for name in frame:
            labels, ranges = about.variable_value_labels.get(name, {}), about.missing_ranges
            codes = sorted({*frame[name].dropna().unique(), *labels})
            for limits in ranges.get(name, ()):
                codes = [code for code in codes if not limits["lo"] <= code <= limits["hi"]]
            frame[name] = frame[name].where(frame[name].isin(codes))
            if labels:
                values = {code: labels.get(code, code) for code in codes}
                order = list(dict.fromkeys(values.values()))
                frame[name] = _labelled(frame[name].map(values), order, provenance)
    yield frame_block(frame, provenance)


def _lost_orders(file: Any) -> list[str]:
    """The columns of a Parquet file that pandas or Arrow wrote as ordered, and that are not now."""
    from pyarrow import ipc, py_buffer

    schema = file.schema_arrow
    columns = (schema.pandas_metadata or {}).get("columns", [])
    ordered = {one["field_name"] for one in columns if (one.get("metadata") or {}).get("ordered")}
    if stored := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        written = ipc.read_schema(py_buffer(base64.b64decode(stored)))
        ordered |= {one.name for one in written if getattr(one.type, "ordered", False)}
    return [one.name for one in schema if one.name in ordered and not hasattr(one.type, "ordered")]


def _read_sav(content: bytes) -> Any:
    """In a process of its own, because a damaged file can crash the library's C code."""
    command = [sys.executable, "-P", "-c", _READ_SAV]
    done = subprocess.run(command, input=content, capture_output=True, check=False)
    if done.returncode:
        raise ValueError(
            done.stderr.decode(errors="replace").strip().rpartition(": ")[2] or "a crash"
        )
    return pickle.loads(done.stdout)


def _arff_rows(lines: Iterator[str], provenance: Provenance) -> Iterator[list[Any]]:
    """The attributes with their types, and then the rows."""
    import arff

    numbers = count(1)
    try:
        plain = (_plain_arff(line) for line, _ in zip(lines, numbers, strict=False))
        file = arff.load(plain, return_type=arff.DENSE_GEN)
        yield file["attributes"]
        yield from file["data"]
    except (UnicodeError, LongLineError):  # these are about the lines, and not from the parser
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


def _labelled(column: pd.Series, order: list[Any], provenance: Provenance) -> Any:
    """Ordered categories, unless the labels only mark a few special codes among measurements."""
    order = [value for value in order if fold(value) not in provenance.na]
    n_bare = sum(not isinstance(value, str) for value in order)
    if n_bare == len(order) or n_bare > _MOST_UNLABELLED:
        return column
    texts = {value: spell(value) for value in order}
    return pd.Categorical(column.map(texts), list(dict.fromkeys(texts.values())), ordered=True)


@contextmanager
def _blaming(provenance: Provenance, kind: str) -> Iterator[None]:
    """A parser that is given a damaged file may raise anything at all."""
    try:
        yield
    except Exception as error:
        raise ValueError(
            f"{provenance.name} is a truncated or damaged {kind} file ({describe(error)})."
        ) from error
