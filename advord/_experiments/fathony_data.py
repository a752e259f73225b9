"""The paper's twelve sets, from a folder or by download, each with its 20 splits."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from advord._experiments.fathony_published import SIZES
from advord._experiments.protocol import MissingDataError
from advord._utils.typing import Floats, Ints
from advord.datasets._ordinal import BINNED, EQUAL_FREQUENCY, fetch_ordinal

N_SPLITS = 20
_PARTS = ("train", "test")


@dataclass(frozen=True, eq=False)
class OrdinalSet:
    """``orders`` has a row for each split: its training rows, then its test rows."""

    X: Floats
    y: Ints
    orders: Ints
    n_train: int

    def split(self, index: int) -> tuple[Ints, Ints]:
        return self.orders[index, : self.n_train], self.orders[index, self.n_train :]


def load(name: str, folder: Path | None, seed: int) -> OrdinalSet:
    """The folder may hold prepared CSV files, or the files that ``fetch_ordinal`` downloads."""
    stem, n_rows = name + EQUAL_FREQUENCY * (name in BINNED), sum(SIZES[name])
    if folder is not None and (path := _find(stem, folder)) is not None:
        X, y = _read_prepared(path, n_rows)
        orders = _read_splits(path.parent, SIZES[name]) if name == "diabetes" else None
    else:
        try:
            found = fetch_ordinal(stem, data_home=folder, download_if_missing=folder is None)
        except OSError as error:
            absent = "" if folder is None else f"{folder} has no {stem}.csv or {stem}.csv.gz, and "
            raise MissingDataError(f"{absent}{error}") from error
        X, y = found.data, found.target
        orders = np.array([np.concatenate(s) for s in found.splits]) if "splits" in found else None
    if orders is None:
        random = np.random.RandomState([seed, list(SIZES).index(name)])
        orders = np.array([random.permutation(n_rows) for _ in range(N_SPLITS)])
    return OrdinalSet(X, y, orders, SIZES[name][0])


def _find(stem: str, folder: Path) -> Path | None:
    """The set's file, in the folder or in a folder ``ordinal`` inside it."""
    places = folder, folder / "ordinal"
    paths = (place / (stem + ending) for place in places for ending in (".csv", ".csv.gz"))
    # The download has a diabetes.csv too, which comes with diabetes.train and has no header.
    prepared = (path for path in paths if not path.with_name(f"{stem}.train").exists())
    return next(filter(Path.is_file, prepared), None)


def _read_prepared(path: Path, n_rows: int) -> tuple[Floats, Ints]:
    try:
        table = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2, encoding="utf-8")
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a readable table of numbers: {error}") from error
    if len(table) != n_rows or not np.isfinite(table).all() or (table[:, -1] % 1).any():
        raise ValueError(
            f"{path} must have a header and {n_rows:,} rows with no gaps, and a whole number as "
            f"each row's last value; it has {len(table):,} rows."
        )
    return np.ascontiguousarray(table[:, :-1]), table[:, -1].astype(np.intp)


def _read_splits(folder: Path, sizes: tuple[int, int]) -> Ints:
    if not (path := folder / "diabetes_splits.csv").is_file():
        raise MissingDataError(f"The authors' splits of diabetes are missing: {path}.")
    complaint = (
        f"{path} must have the columns split, part and row, and divide the rows {N_SPLITS} times "
        f"into {sizes[0]} of 'train' and {sizes[1]} of 'test'."
    )
    try:
        rows = pd.read_csv(path).groupby(["part", "split"])["row"]
        parts = [np.array([rows.get_group((part, i)) for i in range(N_SPLITS)]) for part in _PARTS]
    except (ValueError, KeyError) as error:
        raise ValueError(complaint) from error
    orders = np.hstack(parts)
    if tuple(part.shape[1] for part in parts) != sizes or (
        (np.sort(orders) != np.arange(sum(sizes))).any()
    ):
        raise ValueError(complaint)
    return orders.astype(np.intp)
