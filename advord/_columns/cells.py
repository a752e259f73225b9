"""One view of whatever is passed as X: a frame of any library, an array, or records."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from advord._utils.memory import row_blocks
from advord._utils.typing import Floats, Ints, Labels
from advord._utils.validation import issparse
from advord._utils.words import quote

# Up to this many rows, fetching a frame's columns one by one costs more than reading all its cells.
_FEW_ROWS = 16


@dataclass(frozen=True, eq=False)
class Cells:
    """One column. It has ``array`` if it is typed as numbers, times or durations.

    Any other column has its ``distinct`` values, and ``codes`` with each row's index among them,
    or -1 for a blank. ``declared`` is "categorical" or "ordinal" if its type says so. Zoned times
    are held in UTC, and ``utc_offset`` is the first one's offset in days.
    """

    frame: "Frame"
    name: str
    array: Any = None
    codes: Any = None
    distinct: Any = ()
    declared: str = ""
    utc_offset: float | None = None

    @cached_property
    def factorized(self) -> tuple[Ints, Any]:
        """``codes`` and ``distinct``, of a typed column too."""
        if self.array is None:
            return self.codes, self.distinct
        codes, distinct = pd.factorize(pd.Series(self.array, copy=False))
        return codes, distinct.tolist()

    @cached_property
    def counts(self) -> Ints:
        """How many rows hold each distinct value."""
        codes, distinct = self.factorized
        return np.bincount(codes + 1, self.frame.counts, len(distinct) + 1)[1:].astype(np.intp)

    def as_objects(self) -> "Cells":
        """The column by its distinct values, whatever its type."""
        codes, distinct = self.factorized
        return Cells(self.frame, self.name, None, codes, distinct)

    def rows_by_value(self, indices: Any) -> Counter[Any]:
        """``counts``, of some of the distinct values."""
        distinct = self.factorized[1]
        return Counter({distinct[i]: int(self.counts[i]) for i in indices if self.counts[i]})

    def by_row(self, by_value: Any, blank: float = np.nan) -> Any:
        """Spread something that is known of each distinct value over the rows."""
        return np.append(by_value, blank)[self.factorized[0]]

    def where(self, row: Any) -> str:
        """Where a cell is, for a message."""
        return f"{self.frame.source}, row {self.frame.row_number(row)}, column {quote(self.name)}"

    def first_of(self, is_chosen: Any) -> str:
        """The first cell that holds one of the chosen distinct values, for a message."""
        codes, distinct = self.factorized
        row = self.by_row(is_chosen, False).argmax()
        return f"{self.where(row)}: {quote(distinct[codes[row]])}"


class Frame:
    """``labels`` is None for an array. ``matrix`` is X itself, if that is a matrix of numbers.

    ``counts`` says how many rows each stands for.
    """

    def __init__(self, X: Any, counts: Ints | None = None) -> None:
        self.native = _as_table(X)
        self.counts = counts
        is_array = isinstance(self.native, np.ndarray) or issparse(self.native)
        self.labels = None if is_array else list(self.native.columns)
        self.matrix = self.native if is_array and self.native.dtype.kind in "iuf" else None
        self.n_rows, self.n_columns = shape = self.native.shape
        self._is_pandas = isinstance(self.native, pd.DataFrame)
        self._file = self.native.attrs.get("source") if self._is_pandas else None
        self.source = str(self._file or "X")
        if 0 in shape:
            what = "sample(s)" if self.n_rows == 0 else "feature(s)"
            raise ValueError(f"X has 0 {what} (shape={shape}) while a minimum of 1 is required.")

    @property
    def has_names(self) -> bool:
        return self.labels is not None and all(isinstance(label, str) for label in self.labels)

    def row_number(self, row: Any) -> Any:
        """A file's frame is indexed by the file's own row numbers."""
        return self.native.index[row] if self._file else row + 1

    def take(self, rows: Ints) -> Any:
        """Some of the rows, as something that ``Frame`` takes."""
        return self.native.iloc[rows] if self._is_pandas else self.native[rows]

    def rows_that_count(self) -> "Frame":
        if self.counts is None or self.counts.all():
            return self
        rows = np.flatnonzero(self.counts)
        return Frame(self.take(rows), self.counts[rows])

    def cells(self, index: int, name: str, as_declared: bool = True) -> Cells:
        """A column. Without ``as_declared`` only its values matter, which is quicker to read."""
        if not as_declared and self._objects is not None:
            return self._from_list(self._objects[:, index].tolist(), name)
        if self.labels is None:
            return self._from_array(self.native[:, index], name)
        if self._is_pandas:
            return self._from_pandas(self.native.iloc[:, index], name)
        return self._from_narwhals(self.native[:, int(index)], name)

    def copy_floats(self, indices: Ints, out: Floats, out_indices: Ints) -> bool:
        """Copy many columns by one cast, unless that is slow or they need a closer look."""
        table = self._objects if self.matrix is None else self.matrix
        if table is None:
            return False
        try:
            for rows in row_blocks(self.n_rows, len(indices)):
                numbers = table[rows, indices].astype(np.float64, copy=False)
                if np.isinf(numbers).any():
                    return False
                out[rows, out_indices] = numbers
        except (TypeError, ValueError, OverflowError):
            return False
        return True

    @cached_property
    def _objects(self) -> Labels | None:
        if self.n_rows > _FEW_ROWS or self.labels is None:
            return None
        if self._is_pandas:
            # Several times quicker for one row, but a row of numbers would round long ids.
            if self.n_rows == 1 and (row := self.native.iloc[0]).dtype == object:
                return row.to_numpy()[None]
            return self.native.to_numpy(dtype=object)
        objects = np.empty((self.n_rows, self.n_columns), dtype=object)
        for index, row in enumerate(self.native.rows()):
            objects[index] = np.fromiter(row, dtype=object)
        return objects

    def _from_pandas(self, series: pd.Series, name: str) -> Cells:
        dtype = series.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            codes = series.array.codes.astype(np.intp)
            declared = "ordinal" if dtype.ordered else "categorical"
            return self._coded(name, codes, dtype.categories.tolist(), declared)
        if isinstance(dtype, pd.ArrowDtype):
            return self._from_pandas(series.array.__arrow_array__().to_pandas(), name)
        if isinstance(dtype, pd.PeriodDtype):
            return self._from_array(series.dt.to_timestamp().to_numpy(), name)
        if isinstance(dtype, pd.DatetimeTZDtype):
            return self._zoned(name, series.dt.tz_convert(None).to_numpy(), series.dropna())
        if isinstance(dtype, np.dtype):
            return self._from_array(series.to_numpy(), name)
        if dtype.kind == "f" or (dtype.kind in "iu" and not (series.abs() >= 2**53).any()):
            return self._from_array(series.to_numpy(np.float64, na_value=np.nan), name)
        codes, distinct = pd.factorize(series)
        return self._coded(name, codes, distinct.tolist())

    def _from_narwhals(self, series: Any, name: str) -> Cells:
        import narwhals as nw

        dtype = series.dtype
        if dtype == nw.Categorical and series.implementation.is_pyarrow():
            return self._from_pandas(series.to_native().to_pandas(), name)
        if dtype in (nw.Categorical, nw.Enum):
            order = dtype.categories if dtype == nw.Enum else None
            cells = pd.Categorical(series.cast(nw.String).to_numpy(), order, order is not None)
            return self._from_pandas(pd.Series(cells), name)
        if dtype == nw.Datetime and dtype.time_zone:
            utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            return self._zoned(name, utc.to_numpy(), series.drop_nulls())
        if dtype.is_integer() and series.null_count() and (series.abs().max() or 0) >= 2**53:
            return self._from_list(series.to_list(), name)  # as floats, long ids would be rounded
        return self._from_array(series.to_numpy(), name)

    def _zoned(self, name: str, utc: Any, filled: Any) -> Cells:
        offset = next((moment.utcoffset() for moment in filled.head(1).to_list()), pd.Timedelta(0))
        return Cells(self, name, utc, utc_offset=offset / pd.Timedelta(days=1))

    def _from_array(self, array: Any, name: str) -> Cells:
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported. Give each part a column of its own.")
        if array.dtype.kind in "iufMm":
            return Cells(self, name, array)
        try:
            codes, distinct = pd.factorize(array if array.dtype == bool else array.astype(object))
        except TypeError:
            raise _container_error(name) from None
        return self._coded(name, codes, distinct.tolist())

    def _from_list(self, cells: list[Any], name: str) -> Cells:
        seen: dict[Any, int] = {}
        try:
            codes = [-1 if _is_null(cell) else seen.setdefault(cell, len(seen)) for cell in cells]
        except (TypeError, ValueError):
            raise _container_error(name) from None
        return self._coded(name, np.array(codes, dtype=np.intp), list(seen))

    def _coded(self, name: str, codes: Ints, distinct: Sequence[Any], declared: str = "") -> Cells:
        """A string with nothing but spaces in it is a blank."""
        is_filled = [not isinstance(value, str) or bool(value.strip()) for value in distinct]
        if not all(is_filled):
            codes = np.append(np.where(is_filled, np.cumsum(is_filled) - 1, -1), -1)[codes]
            distinct = [value for value, kept in zip(distinct, is_filled, strict=True) if kept]
        return Cells(self, name, None, codes, distinct, declared)


def _as_table(X: Any) -> Any:
    """A pandas or narwhals frame, or a 2D array."""
    if isinstance(X, pd.DataFrame):
        return X
    if issparse(X):
        return X.tocsr()
    if isinstance(X, Mapping):
        is_one_row = not any(pd.api.types.is_list_like(cells) for cells in X.values())
        return pd.DataFrame([X] if is_one_row else dict(X))
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return pd.DataFrame(list(X))
    if isinstance(X, np.ndarray) and X.dtype.names:
        return pd.DataFrame(X)
    if hasattr(type(X), "columns"):
        import narwhals as nw

        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError("X is a lazy frame. Call its collect() first.")
        if isinstance(frame, nw.DataFrame):
            return frame
    # Without dtype=object, one word in a list of rows would turn every number into text.
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if array.ndim != 2:
        raise ValueError(
            f"X must be a data frame or a 2D array; got shape {array.shape}. Reshape your data "
            "to have one row for each sample."
        )
    return array


def _is_null(cell: Any) -> bool:
    return cell is None or cell is pd.NA or bool(cell != cell)


def _container_error(name: str) -> TypeError:
    return TypeError(
        f"Column {quote(name)} holds a list, a dict or the like, but each cell of the argument "
        "must be a string, a number or blank."
    )
