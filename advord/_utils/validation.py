"""Checks of weights and parameters, shared by every model."""

import math
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np

from advord._utils.typing import Floats, Ints, Labels
from advord.exceptions import ProblemTooLargeError

_TRAIN_ON_DASK = (
    "AdversarialOrdinalClassifier, GaussianErrorClassifier and GaussianAUCClassifier train on Dask "
    "data without collecting it."
)


def check_number(
    name: str, value: Any, *, minimum: float = 0.0, strict: bool = True, integer: bool = False
) -> None:
    """Require a finite number above ``minimum``, or equal to it unless ``strict``."""
    right_type = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    if right_type and math.isfinite(value) and (value > minimum if strict else value >= minimum):
        return
    kind = "an integer" if integer else "a finite number"
    bound = f" {'>' if strict else '>='} {minimum:g}" if np.isfinite(minimum) else ""
    raise ValueError(f"{name} must be {kind}{bound}; got {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Require one of a few strings or booleans."""
    if not (isinstance(value, str | bool | np.bool_) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_sample_weight(sample_weight: Any, n_rows: int, *, allow_all_zero: bool = False) -> Floats:
    """Return one finite, non-negative weight a row, in a new array."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, dtype=np.float64).copy()
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight contains NaN or infinity.")
    if (weights < 0).any():
        raise ValueError("sample_weight contains negative weights.")
    if not (allow_all_zero or weights.any()):
        raise ValueError("Every sample_weight is zero; at least one weight must be non-zero.")
    return weights


def class_weights(class_weight: Any, levels: Labels, totals: Floats) -> Floats:
    """One weight for each of ``levels``, whose rows' sample weights sum to ``totals``."""
    if class_weight is None:
        return np.ones(len(levels))
    if isinstance(class_weight, str) and class_weight == "balanced":
        present = totals > 0
        return np.divide(
            totals.sum() / present.sum(), totals, out=np.ones(len(levels)), where=present
        )
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f"class_weight must be None, 'balanced' or a dict by label; got {class_weight!r}."
        )
    labels = levels.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold can lack a weighted label; an unknown label beside an unweighted one is a typo.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, which the labels {labels} do not include.")
    for label, weight in class_weight.items():
        check_number(f"class_weight[{label!r}]", weight, strict=False)
    return np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)


def row_weights(sample_weight: Floats, class_weight: Any, levels: Labels, ranks: Ints) -> Floats:
    """Each row's sample weight times its class weight."""
    if class_weight is None:
        return sample_weight
    totals = np.bincount(ranks, sample_weight, len(levels)).astype(np.float64)
    return sample_weight * class_weights(class_weight, levels, totals)[ranks]


def require_two_classes(weights: Floats, levels: Labels, ranks: Ints) -> None:
    """Two classes must keep some weight."""
    totals = np.bincount(ranks, weights, len(levels))
    n_weighted = np.count_nonzero(totals)
    if n_weighted == 0:
        raise ValueError("Every row's weight is zero once class_weight is applied.")
    if n_weighted == 1:
        only = levels.tolist()[np.argmax(totals)]
        raise ValueError(
            f"Training needs at least two classes with weight, but y has only one class: {only!r}."
        )


def issparse(X: Any) -> bool:
    """SciPy's test, without the import that would be a third of a prediction's time.

    For the same reason, code that predicts reaches ``scipy.sparse`` through ``import scipy``.
    """
    test = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return test is not None and bool(test(X))


def dense(X: Any) -> Any:
    """X as an array if it is sparse, and else X itself."""
    return X.toarray() if issparse(X) else X


def is_dask(data: Any) -> bool:
    """Whether ``data`` is a Dask collection, found without importing Dask."""
    return callable(getattr(data, "__dask_graph__", None))


def refuse_dask(estimator: Any, *inputs: Any, advice: str = _TRAIN_ON_DASK) -> None:
    """Stop before NumPy silently collects a Dask collection onto this machine."""
    if any(map(is_dask, inputs)):
        raise ValueError(
            f"{type(estimator).__name__} needs all rows in memory, so it would have to collect "
            f"this Dask collection. Call .compute() on it, or on a sample that fits. {advice}"
        )


@contextmanager
def unchanged_on_failure(estimator: Any) -> Iterator[None]:
    """Put back the estimator's attributes if the block raises, Ctrl-C included.

    An allocation that fails, though no estimate foresaw it, becomes ``ProblemTooLargeError`` too.
    """
    before = dict(vars(estimator))
    try:
        yield
    except BaseException as error:
        vars(estimator).clear()
        vars(estimator).update(before)
        if isinstance(error, MemoryError) and not isinstance(error, ProblemTooLargeError):
            raise ProblemTooLargeError(
                f"The fit ran out of memory ({str(error) or 'an allocation failed'}). Use fewer "
                "rows or columns, or n_landmarks with a kernel."
            ) from error
        raise
