"""Find before the work starts whether a command's output may be written.

An output replaces only a file of its own kind, and its name may not promise another format.
"""

import argparse
import csv
import mmap
import os
import re
import sys
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from advord._storage.atomic import FIGURE_MARK, require_writable
from advord._utils.optional import import_extra

TAB_SUFFIXES = (".tsv", ".tab")

_PLOT_SUFFIXES = (".png", ".pdf", ".svg")
# Other programs take these for a promise. Any other ending, as in "run.2", says nothing.
_FORMAT_SUFFIX = re.compile(
    r"\.(advord|arff|arrow|avro|bz2|csv|db|docx?|dta|feather|gif|gz|h5|hdf5|html?|ipynb|joblib"
    r"|jpe?g|jsonl?|mat|md|ndjson|np[yz]|numbers|ods|onnx|orc|parquet|pdf|pickle|pkl|png|pptx?|pq"
    r"|py|rdata|rds|sas7bdat|z?sav|sqlite3?|svg|tab|tar|tex|tgz|tiff?|toml|tsv|webp|xls[bmx]?|xml"
    r"|xpt|xz|ya?ml|zip|zst|7z)"
)
_AFTER_PREDICTION = re.compile(r"p_.*|lowest|highest|reason.*", re.DOTALL)
# Enough for the header of any file that we write, and for the first fields of a model.
_HEAD_BYTES = 2**20


class Output(NamedTuple):
    """A kind of file that a command writes."""

    noun: str
    suffixes: tuple[str, ...]
    is_own: Callable[[Path], bool]  # whether an existing file is of this kind


def add_force_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="replace a file that this command did not write"
    )


def check_output(
    flag: str, path: str | Path, kind: Output, *others: str | Path | None, force: bool
) -> None:
    """Refuse an output that cannot be written, or that would destroy something.

    ``others`` are the command's other files, which not even ``force`` replaces.
    """
    path = Path(path)
    try:
        require_writable(path)
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}.") from error
    for other in filter(None, others):
        if _is_same_file(path, other):
            name = "standard input" if other == "-" else other
            raise ValueError(f"{flag} would overwrite {name}, the same file. Choose another name.")
    suffix = path.suffix.lower()
    is_plot = kind.suffixes == _PLOT_SUFFIXES
    if suffix not in kind.suffixes and (is_plot or _FORMAT_SUFFIX.fullmatch(suffix)):
        raise ValueError(
            f"{flag} cannot write {kind.noun} as {path.name!r}. Give a name that ends in "
            f"{' or '.join(kind.suffixes)}."
        )
    if is_plot:
        import_extra("matplotlib", "plots", flag)
    if not force and path.is_file() and path.stat().st_size and not kind.is_own(path):
        raise ValueError(
            f"{flag} would overwrite {path}, which does not hold {kind.noun} from this command. "
            "Choose another name, or pass --force."
        )


def predictions(has_column: Callable[[str], object] = lambda name: True) -> Output:
    """A table of predictions. Any column before them must be one that the input has."""

    def is_own(path: Path) -> bool:
        delimiter = "\t" if path.suffix.lower() in TAB_SUFFIXES else ","
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            head = file.read(_HEAD_BYTES).splitlines(keepends=True)
        try:
            names = next(csv.reader(head, delimiter=delimiter))
            n_kept = names.index("prediction")
        except (csv.Error, ValueError):
            return False
        are_copied = all(has_column(name.removeprefix("'")) for name in names[:n_kept])
        return are_copied and all(map(_AFTER_PREDICTION.fullmatch, names[n_kept + 1 :]))

    return Output("predictions", (".csv", *TAB_SUFFIXES), is_own)


def plot(command: str) -> Output:
    """A picture that ``save_figure`` wrote for this command."""
    return Output("a plot", _PLOT_SUFFIXES, partial(_contains, FIGURE_MARK.format(command)))


def report_file(suffix: str, mark: str) -> Output:
    """A text file that always holds the words ``mark``."""
    return Output("a report", (suffix,), partial(_contains, mark))


def _is_model(path: Path) -> bool:
    # zipfile raises many kinds of error for a file that is something else.
    with suppress(Exception), zipfile.ZipFile(path) as archive, archive.open("model.json") as file:
        return b'"advord' in file.read(_HEAD_BYTES)
    return False


MODEL = Output("a model", (".advord", ".zip"), _is_model)


def _contains(mark: str, path: Path) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(mark.encode()) >= 0


def _is_same_file(path: Path, other: str | Path) -> bool:
    if not path.exists():
        return other != "-" and path.resolve() == Path(other).resolve()
    try:
        status = os.fstat(sys.stdin.fileno()) if other == "-" else os.stat(other)
    except (OSError, ValueError):
        return False
    return path.is_file() and os.path.samestat(path.stat(), status)  # a device may be both
