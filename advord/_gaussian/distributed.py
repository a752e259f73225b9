"""Dask arrays and data frames: reduce and score their rows where they are."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from advord._gaussian.summary import Summary, column_names, merge, read_rows
from advord._labels import as_labels
from advord._optional import import_extra
from advord._validation import check_sample_weight, is_dask

_FAN_IN = 8


def summarise_on_workers(X: Any, y: Any, sample_weight: Any) -> Summary:
    """One task a block of rows, merged in a fixed tree, so a retry gives the same bits."""
    dask = import_extra("dask", "dask", "Training on Dask data")
    tasks = _block_tasks(_summarise_block, X, y, sample_weight)
    while len(tasks) > 1:
        tasks = [
            dask.delayed(_merge_blocks)(*tasks[start : start + _FAN_IN])
            for start in range(0, len(tasks), _FAN_IN)
        ]
    if (summary := tasks[0].compute()) is None:
        raise ValueError("X has no rows.")
    return replace(summary, feature_names=column_names(X))


def map_rows(function: Callable[[Any], Any], X: Any, dtype: Any) -> Any:
    """A lazy Dask array with the function's one value for each row of X."""
    X = _whole_rows(X)
    array = X if _is_array(X) else X.to_dask_array()
    return array.map_blocks(function, drop_axis=1, meta=np.empty(0, dtype=dtype))


def collect_scores(
    function: Callable[[Any], Any], X: Any, y: Any, sample_weight: Any
) -> tuple[Any, ...]:
    """Each row's score, label and weight, in memory.

    They leave the same task together, because a shuffled frame has no fixed order of rows.
    """
    if not any(map(is_dask, (X, y, sample_weight))):
        return function(X), y, sample_weight
    dask = import_extra("dask", "dask", "Scoring Dask data")
    blocks = dask.compute(*_block_tasks(partial(_score_block, function), X, y, sample_weight))
    if not (filled := [block for block in blocks if block is not None]):
        raise ValueError("X has no rows.")
    return tuple(map(np.concatenate, zip(*filled, strict=True)))


def empty_like(X: Any) -> Any:
    """No rows, but the columns of X, for checking their number and names."""
    X = _whole_rows(X)
    if _is_array(X):
        return np.empty((0, X.shape[1]))
    return import_extra("dask.dataframe.utils", "dask", "Reading a Dask frame").make_meta(X)


def _is_array(data: Any) -> bool:
    return hasattr(data, "chunks")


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
        pieces, lengths = _blocks(column), _lengths(column)
    else:
        pieces, lengths = [], (len(column),)
    wanted = _lengths(X)
    if sum(lengths) != sum(wanted):
        raise ValueError(f"X has {sum(wanted):,} rows, but {name} has {sum(lengths):,}.")
    spans = list(pairwise(np.cumsum([0, *wanted])))
    if not pieces:
        values = np.asarray(column)
        return [values[start:stop] for start, stop in spans]
    sources = list(zip(pieces, pairwise(np.cumsum([0, *lengths])), strict=True))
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


def _block_tasks(function: Callable[..., Any], X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """A task for each block of rows, with its labels and weights. An empty block gives None."""
    import dask

    if not is_dask(X):
        raise ValueError("y or sample_weight is a Dask collection, but X is not; compute them.")
    if not is_dask(y) and np.ndim(y) == 0:
        raise ValueError(f"y must hold a label for each row; got {y!r}.")
    X = _whole_rows(X)
    columns = _aligned(y, X, "y"), _aligned(sample_weight, X, "sample_weight")
    task = dask.delayed(_on_block)
    return [task(function, *block) for block in zip(_blocks(X), *columns, strict=True)]


def _on_block(function: Callable[..., Any], X: Any, y: Any, sample_weight: Any) -> Any:
    if X.shape[0] != len(y):
        raise ValueError(
            f"A partition of X has {X.shape[0]} rows, but that of y has {len(y)}. Take X and y "
            "from one data frame, or convert them with to_dask_array(lengths=True)."
        )
    return function(X, y, sample_weight) if len(y) else None


def _score_block(function: Callable[[Any], Any], X: Any, y: Any, sample_weight: Any) -> Any:
    weights = check_sample_weight(sample_weight, len(y), allow_all_zero=True)
    return function(X), as_labels(y), weights


def _summarise_block(X: Any, y: Any, sample_weight: Any) -> Summary:
    # Always matrices: a short, wide block would otherwise travel to the client as rows.
    summary = Summary(*read_rows(X, y, sample_weight))
    return replace(summary, content=summary.groups())


def _merge_blocks(*summaries: Summary | None) -> Summary | None:
    present = [summary for summary in summaries if summary is not None]
    return reduce(merge, present) if present else None
