"""Stata and SPSS files, in which a label may stand for a code. Each is read whole."""

import pickle
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np
import pandas as pd

from advord._io.block import Block
from advord._io.options import Declared, Provenance
from advord._io.sources import RefusedError
from advord._io.typed_files import blaming, typed_block
from advord._utils.optional import import_extra
from advord._utils.options import option
from advord._utils.words import fold, spell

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


def stata_blocks(stream: IO[bytes], provenance: Provenance, block_cells: int) -> Iterator[Block]:
    """The one block of a Stata file."""
    # pandas would refuse two codes with one label, and keeps the names of the label sets private.
    options = {"convert_categoricals": False, "iterator": True}
    with blaming(provenance, "Stata"):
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
    yield typed_block(columns, provenance)


def spss_blocks(stream: IO[bytes], provenance: Provenance, block_cells: int) -> Iterator[Block]:
    """The one block of an SPSS file."""
    import_extra("pyreadstat", "spss", "Reading an SPSS file")
    columns = []
    with blaming(provenance, "SPSS"):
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
    yield typed_block(columns, provenance)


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
        code: text for code, text in texts.items() if not {fold(code), fold(text)} & provenance.na
    }
    n_codes = Counter(map(fold, texts.values()))
    for code, text in texts.items():
        if n_codes[fold(text)] > 1:  # codes that share a label are still different answers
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
