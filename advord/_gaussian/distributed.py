"""Class moments and scores of Dask data."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from advord._gaussian.summary import Summary, column_names, merge, read_rows
from advord._utils.labels import as_labels
from advord._utils.partitions import Partition, Partitions
from advord._utils.validation import check_sample_weight, is_dask


def summarise_on_workers(X: Any, y: Any, sample_weight: Any) -> Summary:
    summary = Partitions(X, y, sample_weight).reduce(_summarise, partial(reduce, merge))
    return replace(summary, feature_names=column_names(X))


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


def _summarise(part: Partition) -> Summary:
    # Always matrices: a short, wide block would otherwise travel to the client as rows.
    summary = Summary(*read_rows(part.X, part.y, part.sample_weight))
    return replace(summary, content=summary.groups())
