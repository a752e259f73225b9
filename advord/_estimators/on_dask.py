"""What the classifiers of ordered labels need to predict, score and refuse on Dask data."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from advord._gaussian.summary import binary_classes
from advord._ordinal.model import Model
from advord._training.distributed.gather import draw_landmarks, measure_rows
from advord._training.distributed.rows import Reader
from advord._utils.labels import Scale, as_labels
from advord._utils.partitions import Partition, Partitions, map_rows
from advord._utils.typing import Floats, Matrix
from advord._utils.validation import check_sample_weight


def lazily(function: Callable[[Matrix], Any], X: Any) -> Any:
    """A Dask array of the function's result for each row of X."""
    example = function(np.ones((1, X.shape[1])))
    return map_rows(lambda block: function(_checked(block)), X, example)


def mean_cost(model: Model, X: Any, y: Any, sample_weight: Any) -> float:
    """Each partition sends two numbers."""
    partitions = Partitions(X, y, sample_weight)
    cost, weight = partitions.reduce(partial(_cost, model), partial(np.sum, axis=0))
    return float(cost / check_sample_weight([weight], 1)[0])


def binary_landmarks(
    X: Any, y: Any, sample_weight: Any, count: int, random_state: Any
) -> tuple[Floats, Floats]:
    """The rows that a fit in memory would draw, and two whose entries vary as all of X's do."""
    partitions = Partitions(X, y, sample_weight)
    statistics = measure_rows(partitions, binary_classes, 0, True)
    scale = Scale(binary_classes(statistics.labels), declared=True)
    reader = Reader(scale, np.ones(len(scale.levels)))
    rows = draw_landmarks(partitions, reader, statistics, count, random_state)
    return rows.X, statistics.rows_of_equal_variance()


def refuse_what_needs_all_rows(kernel: Any, n_landmarks: Any, solver: Any) -> None:
    if kernel == "precomputed":
        raise ValueError(
            "A precomputed Gram matrix cannot be trained on as Dask data. Pass the rows, with a "
            "named or callable kernel and n_landmarks=500, say."
        )
    if kernel != "linear" and n_landmarks is None:
        raise ValueError(
            "An exact kernel needs all rows in memory, so it would have to collect this Dask "
            "collection. Set n_landmarks (500, say) to train through landmarks on the workers."
        )
    if solver not in ("auto", "newton"):
        raise ValueError(
            f"Dask data needs solver='auto' or 'newton'; got {solver!r}. For another solver, call "
            ".compute() on the data if it fits in memory."
        )


def _cost(model: Model, part: Partition) -> Floats:
    labels = as_labels(part.y)
    weights = check_sample_weight(part.sample_weight, len(labels), allow_all_zero=True)
    costs = model.loss.costs(model.scale, model.decide(_checked(part.X)), labels)
    return np.array([costs @ weights, weights.sum()])


def _checked(X: Any) -> Matrix:
    X = check_array(X, "csr", dtype=np.float64, input_name="X")
    return sparse.csr_array(X, copy=not X.has_canonical_format) if sparse.issparse(X) else X
