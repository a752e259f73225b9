"""Download, check, cache and prepare the twelve sets of the ordinal benchmark."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from advord._utils.typing import Floats, Ints
from advord._utils.validation import check_choice
from advord.datasets._ordinal_sources import FILES, SOURCES, SPLIT_FILES

with warnings.catch_warnings():
    # In a notebook without ipywidgets, pooch's progress bar warns, though we never show it.
    warnings.filterwarnings("ignore", "IProgress not found")
    import pooch

EQUAL_FREQUENCY = "-eqfreq"
BINNED = tuple(name for name, source in SOURCES.items() if source.file.endswith(".arff"))
_N_BINS = 10
_TIMEOUT_SECONDS = 30


def fetch_ordinal(
    name: str,
    *,
    data_home: str | os.PathLike[str] | None = None,
    mirror: str | None = None,
    download_if_missing: bool = True,
    return_X_y: bool = False,
) -> Any:
    """A set of Chu and Ghahramani's ordinal benchmark, with unscaled columns and labels 1 to K.

    A file is downloaded once, from a pinned address, and is used only if its SHA-256 is right.
    Most sets are sorted by label, so shuffle before splitting.

    Parameters
    ----------
    name : str
        "diabetes", "pyrimidines", "triazines", "wisconsin", "machinecpu", "autompg", "boston",
        "stocks", "abalone", "bank", "computer" or "calhousing". The last three have ten bins of
        equal length. With "-eqfreq" after the name they have ten of equal frequency, which is what
        reproduces Fathony, Bashiri and Ziebart (2017).
    data_home : path, optional
        The folder of the downloaded files; by default ``advord/ordinal`` in the user's cache.
    mirror : str, optional
        The address of a folder that serves the same files, to use in place of the pinned ones.
    download_if_missing : bool, default=True
    return_X_y : bool, default=False
        Return only ``(data, target)``.

    Returns
    -------
    Bunch
        ``data``, ``target``, ``feature_names``, and ``DESCR``, which credits the donors. Diabetes
        also has ``splits``: the paper's 20 pairs of training and test rows, counted from 0.

    Raises
    ------
    OSError
        If a file cannot be had. The message says what to download and where to put it.
    """
    check_choice("name", name, (*SOURCES, *(stem + EQUAL_FREQUENCY for stem in BINNED)))
    stem = name.removesuffix(EQUAL_FREQUENCY)
    source = SOURCES[stem]
    folder = Path(pooch.os_cache("advord"), "ordinal") if data_home is None else Path(data_home)
    files = [source.file, *(SPLIT_FILES if name == "diabetes" else ())]
    path, *split_paths = _local_copies(files, folder.expanduser(), mirror, download_if_missing)
    if stem in BINNED:
        columns, table = _read_arff(path)
        labels = _equal_length(table[:, -1]) if name == stem else _equal_frequency(table[:, -1])
    else:
        table = np.loadtxt(path, delimiter="," if path.suffix == ".csv" else None)
        columns, labels = source.columns.split(), table[:, -1].astype(np.intp)
    if name == "pyrimidines":  # the file has ten classes, and the paper five
        labels = (labels + 1) // 2
    X = np.ascontiguousarray(table[:, :-1])
    if return_X_y:
        return X, labels
    description = (
        f"{name}: {len(X):,} rows and {len(columns)} columns, from the ordinal benchmark of "
        "Wei Chu and Zoubin Ghahramani (2005), after Luis Torgo's collection. "
        f"Source: {source.credit}."
    )
    found = Bunch(data=X, target=labels, feature_names=columns, DESCR=description)
    if split_paths:
        train, test = (np.loadtxt(part, np.intp, delimiter=",") - 1 for part in split_paths)
        found.splits = list(zip(train, test, strict=True))
    return found


def _local_copies(files: list[str], folder: Path, mirror: str | None, download: bool) -> list[Path]:
    addresses = {
        file: FILES[file][0] if mirror is None else f"{mirror.rstrip('/')}/{file}" for file in files
    }

    def wanted() -> list[str]:
        return [file for file in files if not _is_intact(folder / file)]

    def failure(reason: str) -> OSError:
        lines = "".join(f"\n  {addresses[file]}" for file in wanted())
        return OSError(f"{reason} Download these files, and put them in {folder}:{lines}")

    for file in wanted():
        if not download:
            raise failure(f"{file} is {'damaged' if (folder / file).exists() else 'missing'}.")
        try:
            # pooch writes to a temporary file, and moves it into place only if the hash is right.
            downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
            pooch.retrieve(addresses[file], FILES[file][1], file, folder, downloader=downloader)
        except OSError as error:  # the network's errors are of this kind too
            reason = error.strerror or type(error).__name__
            raise failure(f"Could not download {file} ({reason}).") from error
        except ValueError as error:
            raise failure(f"The download of {file} had the wrong SHA-256.") from error
    return [folder / file for file in files]


def _is_intact(path: Path) -> bool:
    return path.is_file() and pooch.file_hash(str(path)) == FILES[path.name][1]


def _read_arff(path: Path) -> tuple[list[str], Floats]:
    """The features' names and all the numbers. SciPy's reader refuses bank's trailing commas."""
    lines = path.read_text(encoding="latin-1").splitlines()
    names = [line.split()[1] for line in lines if line.startswith("@attribute")]
    table = np.loadtxt(lines, delimiter=",", comments=("%", "@"), usecols=range(len(names)))
    return names[:-1], table


def _equal_length(target: Floats) -> Ints:
    """A value on an edge goes to the lower bin."""
    edges = np.linspace(target.min(), target.max(), _N_BINS + 1)
    return np.searchsorted(edges[1:-1], target) + 1


def _equal_frequency(target: Floats) -> Ints:
    """Tied values keep the file's order, so they can fall on both sides of a cut."""
    return target.argsort(kind="stable").argsort() * _N_BINS // len(target) + 1
