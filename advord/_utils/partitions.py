"""Dask arrays and data frames: reduce and score their rows where they are."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from advord._utils.labels import as_labels
from advord._utils.optional import import_extra
from advord._utils.validation import check_sample_weight, is_dask

_FAN_IN = 8  # results that one task merges


class Partition(NamedTuple):
    """A block of rows as the user gave it, and its number among the blocks."""

    X: Any
    y: Any
    sample_weight: Any
    number: int


class Partitions:
    """X, y and the weights, cut alike. No function is called on a partition without rows."""

    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        self._dask = import_extra("dask", "dask", "Working on Dask data")
        if not is_dask(X):
            raise ValueError("y or sample_weight is a Dask collection, but X is not; compute them.")
        if not is_dask(y) and np.ndim(y) == 0:
            raise ValueError(f"y must hold a label for each row; got {y!r}.")
        X = _whole_rows(X)
        columns = _aligned(y, X, "y"), _aligned(sample_weight, X, "sample_weight")
        self._blocks = list(zip(_blocks(X), *columns, strict=True))

    def collect(self, function: Callable[[Partition], Any]) -> list[Any]:
        """The function's result for each partition, in order."""
        results = self._dask.compute(*self._tasks(function))
        if not (filled := [result for result in results if result is not None]):
            raise ValueError("X has no rows.")
        return filled

    def reduce(
        self,
        function: Callable[[Partition], Any],
        merge: Callable[[list[Any]], Any],
        numbers: Iterable[int] | None = None,
    ) -> Any:
        """The results for all partitions, or those at ``numbers``, merged on the workers.

        They merge in a fixed tree, so a task that runs again changes no bit of the result.
        """
        tasks = self._tasks(function, numbers)
        shared = self._sent_once(merge)
        while len(tasks) > 1:
            tasks = [
                self._dask.delayed(_merge_present)(shared, *tasks[start : start + _FAN_IN])
                for start in range(0, len(tasks), _FAN_IN)
            ]
        if (result := tasks[0].compute()) is None:
            raise ValueError("X has no rows.")
        return result

    def _tasks(self, function: Any, numbers: Iterable[int] | None = None) -> list[Any]:
        task = self._dask.delayed(_on_partition)
        shared = self._sent_once(function)
        numbers = range(len(self._blocks)) if numbers is None else numbers
        return [task(shared, *self._blocks[number], number) for number in numbers]

    def _sent_once(self, function: Any) -> Any:
        """One node of the graph, so that what the function holds is not copied into every task."""
        return self._dask.delayed(partial(function), traverse=False)


def map_rows(function: Callable[[Any], Any], X: Any, example: Any) -> Any:
    """A lazy Dask array of the function's result, which has the type and columns of ``example``."""
    X = _whole_rows(X)
    empty = example[:0]
    on_block = partial(_unless_empty, function, empty)
    if _is_array(X):
        shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
        return X.map_blocks(on_block, meta=empty, **shape)
    import dask
    import dask.array as da

    # to_dask_array would fuse Parquet files, and the result would not line up with the frame.
    # Simplifying still spares reading the columns that X leaves out.
    simplified = X.simplify()
    blocks = _blocks(simplified if simplified.npartitions == X.npartitions else X)
    task = dask.delayed(on_block, traverse=False)
    unknown_rows = np.nan, *empty.shape[1:]
    return da.concatenate([da.from_delayed(task(one), unknown_rows, meta=empty) for one in blocks])


def map_frame(function: Callable[[Any], Any], X: Any, columns: Any) -> Any:
    """A lazy frame of floats, which Dask knows to have the rows of the frame X.

    Any other frame would be joined to X by its index, which often repeats from file to file.
    """
    empty = empty_like(X)[[]].reindex(columns=columns).astype(np.float64)
    return X.map_partitions(partial(_unless_empty, function, empty), meta=empty)


def empty_like(X: Any) -> Any:
    """No rows, but the columns of X, for checking their number and names."""
    X = _whole_rows(X)
    if _is_array(X):
        return np.empty((0, X.shape[1]))
    return import_extra("dask.dataframe.utils", "dask", "Reading a Dask frame").make_meta(X)


def with_known_order(y: Any) -> Any:
    """``y``, or one of its rows with the ordered categories that Dask has yet to read."""
    if not is_dask(y) or _is_array(y):
        return y
    dtypes = [y.dtype] if y.ndim == 1 else y.dtypes
    if not any(getattr(dtype, "ordered", False) for dtype in dtypes):
        return y
    for block in _blocks(y):
        first_row = block.head(1).compute()
        if len(first_row):  # an empty Parquet file has lost its categories
            return first_row
    raise ValueError("X has no rows.")


def _is_array(data: Any) -> bool:
    return hasattr(type(data), "chunks")  # a frame's columns are attributes of the instance


def _whole_rows(X: Any) -> Any:
    if getattr(X, "ndim", None) != 2:
        raise ValueError("X must be a two-dimensional Dask array or a Dask data frame.")
    return X.rechunk({1: -1}) if _is_array(X) and X.numblocks[1] > 1 else X


def _blocks(data: Any) -> list[Any]:
    # Optimised apart, X and y would each read their common source for themselves.
    blocks = data.to_delayed(optimize_graph=False)
    return list(blocks.ravel() if _is_array(data) else blocks)


def _known_lengths(data: Any) -> tuple[int, ...] | None:
    return data.chunks[0] if _is_array(data) and not np.isnan(data.shape[0]) else None


def _lengths(data: Any) -> tuple[int, ...]:
    import dask

    return _known_lengths(data) or dask.compute(*map(dask.delayed(len), _blocks(data)))


def _aligned(column: Any, X: Any, name: str) -> list[Any]:
    """Cut a value for each row as X is cut."""
    import dask

    n_blocks = X.numblocks[0] if _is_array(X) else X.npartitions
    if not is_dask(column) and np.ndim(column) == 0:
        return [column] * n_blocks
    if is_dask(column):
        # Partitions of unknown length are taken to match, and each task checks that they do.
        unknown = _known_lengths(X) is None and _known_lengths(column) is None
        if unknown and column.npartitions == n_blocks:
            return _blocks(column)
    lengths = _lengths(column) if is_dask(column) else (len(column),)
    wanted = _lengths(X)
    if sum(lengths) != sum(wanted):
        raise ValueError(f"X has {sum(wanted):,} rows, but {name} has {sum(lengths):,}.")
    spans = list(pairwise(np.cumsum([0, *wanted])))
    if not is_dask(column):
        values = np.asarray(column)
        return [values[start:stop] for start, stop in spans]
    sources = list(zip(_blocks(column), pairwise(np.cumsum([0, *lengths])), strict=True))
    return [
        dask.delayed(_join)(
            [
                (piece, max(start - first, 0), stop - first)
                for piece, (first, last) in sources
                if first < stop and start < last
            ]
        )
        for start, stop in spans
    ]


def _join(cuts: list[tuple[Any, int, int]]) -> Any:
    if not cuts:
        return np.empty(0)
    return np.concatenate([np.asarray(piece)[start:stop] for piece, start, stop in cuts])


def _on_partition(function: Any, X: Any, y: Any, sample_weight: Any, number: int) -> Any:
    if X.shape[0] != len(y):
        raise ValueError(
            f"A partition of X has {X.shape[0]} rows, but that of y has {len(y)}. Take X and y "
            "from one data frame, or call compute_chunk_sizes() on both as arrays."
        )
    return function(Partition(X, y, sample_weight, number)) if len(y) else None


def _merge_present(merge: Callable[[list[Any]], Any], *results: Any) -> Any:
    present = [result for result in results if result is not None]
    return merge(present) if present else None


def _unless_empty(function: Callable[[Any], Any], empty: Any, X: Any) -> Any:
    return function(X) if X.shape[0] else empty


def collect_scores(
    function: Callable[[Any], Any], X: Any, y: Any, sample_weight: Any
) -> tuple[Any, ...]:
    """Each row's score, label and weight, in memory.

    They leave the same task together, because a shuffled frame has no fixed order of rows.
    """
    if not any(map(is_dask, (X, y, sample_weight))):
        return function(X), y, sample_weight
    blocks = Partitions(X, y, sample_weight).collect(partial(_score, function))
    return tuple(map(np.concatenate, zip(*blocks, strict=True)))


def _score(function: Callable[[Any], Any], part: Partition) -> Any:
    weights = check_sample_weight(part.sample_weight, len(part.y), allow_all_zero=True)
    return function(part.X), as_labels(part.y), weights
