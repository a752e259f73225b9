"""Errors measured in ranks, and scikit-learn scorers for them.

The scale is ``classes``, else the order of ``y_true`` if it is an ordered Categorical or an Enum.
Without either, whole numbers serve as their own ranks. It is never taken from the labels that
happen to be present, so a class absent from a fold does not change the distances.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from advord._labels import as_labels, declared_scale, find_scale
from advord._typing import Floats, Ints, Labels
from advord._validation import check_sample_weight

__all__ = [
    "macro_mae",
    "macro_mae_scorer",
    "mae",
    "mae_scorer",
    "max_mae",
    "max_mae_scorer",
    "within_one_accuracy",
    "within_one_scorer",
]


def mae(y_true: Any, y_pred: Any, *, classes: Any = None, sample_weight: Any = None) -> float:
    """The mean of ``|rank(y_pred) - rank(y_true)|``."""
    _, errors, weights = _rank_errors(y_true, y_pred, classes, sample_weight)
    return float(np.average(errors, weights=weights))


def macro_mae(y_true: Any, y_pred: Any, *, classes: Any = None, sample_weight: Any = None) -> float:
    """The mean, over the classes in ``y_true``, of each class's mean absolute error."""
    return float(_class_errors(y_true, y_pred, classes, sample_weight).mean())


def max_mae(y_true: Any, y_pred: Any, *, classes: Any = None, sample_weight: Any = None) -> float:
    """The mean absolute error of the class in ``y_true`` that fares worst."""
    return float(_class_errors(y_true, y_pred, classes, sample_weight).max())


def within_one_accuracy(
    y_true: Any, y_pred: Any, *, classes: Any = None, sample_weight: Any = None
) -> float:
    """The share of predictions at most one rank from the truth."""
    _, errors, weights = _rank_errors(y_true, y_pred, classes, sample_weight)
    return float(np.average(errors <= 1, weights=weights))


def _rank_errors(
    y_true: Any, y_pred: Any, classes: Any, sample_weight: Any
) -> tuple[Ints, Ints, Floats]:
    """The true ranks, the absolute errors and the weights."""
    true, predicted = as_labels(y_true, "y_true"), as_labels(y_pred, "y_pred")
    if len(true) != len(predicted) or not len(true):
        raise ValueError(
            f"y_true and y_pred need the same non-zero length; got {len(true)} and "
            f"{len(predicted)}."
        )
    scale = declared_scale(y_true, classes)
    if scale is None and true.dtype.kind in "iuf":
        find_scale(np.concatenate([true, predicted]))  # refuses fractions and text
        true, predicted = true.astype(np.intp), predicted.astype(np.intp)
    else:
        scale = scale or find_scale(np.concatenate([true, predicted]))
        true, predicted = scale.ranks(true), scale.ranks(predicted)
    return true, np.abs(predicted - true), check_sample_weight(sample_weight, len(true))


def _class_errors(y_true: Any, y_pred: Any, classes: Any, sample_weight: Any) -> Floats:
    true, errors, weights = _rank_errors(y_true, y_pred, classes, sample_weight)
    groups = np.unique(true, return_inverse=True)[1]
    totals = np.bincount(groups, weights)
    return np.bincount(groups, weights * errors)[totals > 0] / totals[totals > 0]


@dataclass(frozen=True)
class _Scorer:
    """A scorer that takes the scale from the model, where the model was given one."""

    metric: Callable[..., float]
    sign: int

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        predicted = estimator.predict(X)
        classes = _declared_levels(estimator)
        return self.sign * self.metric(y, predicted, classes=classes, sample_weight=sample_weight)


def _declared_levels(estimator: Any) -> Labels | None:
    if hasattr(estimator, "steps"):
        return _declared_levels(estimator.steps[-1][1])
    if hasattr(estimator, "best_estimator_"):
        return _declared_levels(estimator.best_estimator_)
    if hasattr(estimator, "levels_") and hasattr(estimator, "__advord_model__"):
        return estimator.levels_ if estimator.__advord_model__().scale.declared else None
    return _declared_levels(estimator.estimator) if hasattr(estimator, "estimator") else None


# Greater is better for a scorer, so the errors are negated.
mae_scorer = _Scorer(mae, -1)
macro_mae_scorer = _Scorer(macro_mae, -1)
max_mae_scorer = _Scorer(max_mae, -1)
within_one_scorer = _Scorer(within_one_accuracy, 1)
