"""Errors measured in ranks, and scikit-learn scorers for them.

The scale is ``classes``, else the order of ``y_true`` if it is an ordered Categorical or an Enum.
Without either, whole numbers serve as their own ranks. It is never taken from the labels that
happen to be present, so a class absent from a fold does not change the distances.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from advord._utils.labels import Scale, as_labels, declared_scale, find_scale
from advord._utils.typing import Floats, Ints, Labels
from advord._utils.validation import check_sample_weight

__all__ = [
    "macro_mae",
    "macro_mae_scorer",
    "mae",
    "mae_scorer",
    "max_mae",
    "max_mae_scorer",
    "quadratic_kappa",
    "quadratic_kappa_scorer",
    "ranked_probability_score",
    "ranked_probability_scorer",
    "within_one_accuracy",
    "within_one_scorer",
]

# Where wrappers keep their model: fitted ones first, then the template that they clone.
_WRAPPED = ("best_estimator_", "estimator_", "calibrated_classifiers_", "estimator")

_ROUNDING = 1e-5  # of probabilities that were once float32


def mae(y_true: Any, y_pred: Any, *, classes: Any = None, sample_weight: Any = None) -> float:
    """The mean of ``|rank(y_pred) - rank(y_true)|``.

    Parameters
    ----------
    y_true, y_pred : array of shape (n,)
    classes : list, optional
        The levels, lowest first.
    sample_weight : array of shape (n,), optional

    Returns
    -------
    float
    """
    _, errors, weights = _rank_errors(y_true, y_pred, classes, sample_weight)
    return float(np.average(np.abs(errors), weights=weights))


def macro_mae(y_true: Any, y_pred: Any, *, classes: Any = None, sample_weight: Any = None) -> float:
    """The mean, over the classes in ``y_true``, of each class's mean absolute error.

    Parameters
    ----------
    y_true, y_pred : array of shape (n,)
    classes : list, optional
        The levels, lowest first.
    sample_weight : array of shape (n,), optional

    Returns
    -------
    float
    """
    return float(_class_errors(y_true, y_pred, classes, sample_weight).mean())


def max_mae(y_true: Any, y_pred: Any, *, classes: Any = None, sample_weight: Any = None) -> float:
    """The mean absolute error of the class in ``y_true`` that fares worst.

    Parameters
    ----------
    y_true, y_pred : array of shape (n,)
    classes : list, optional
        The levels, lowest first.
    sample_weight : array of shape (n,), optional

    Returns
    -------
    float
    """
    return float(_class_errors(y_true, y_pred, classes, sample_weight).max())


def within_one_accuracy(
    y_true: Any, y_pred: Any, *, classes: Any = None, sample_weight: Any = None
) -> float:
    """The share of predictions at most one rank from the truth.

    Parameters
    ----------
    y_true, y_pred : array of shape (n,)
    classes : list, optional
        The levels, lowest first.
    sample_weight : array of shape (n,), optional

    Returns
    -------
    float
    """
    _, errors, weights = _rank_errors(y_true, y_pred, classes, sample_weight)
    return float(np.average(np.abs(errors) <= 1, weights=weights))


def quadratic_kappa(
    y_true: Any, y_pred: Any, *, classes: Any = None, sample_weight: Any = None
) -> float:
    """``1 - mean (rank(y_pred) - rank(y_true))^2 / (the same, were the two independent)``.

    This is Cohen's kappa with quadratic weights: 1 for perfect agreement, and 0 for chance.

    Parameters
    ----------
    y_true, y_pred : array of shape (n,)
    classes : list, optional
        The levels, lowest first.
    sample_weight : array of shape (n,), optional

    Returns
    -------
    float
        NaN, with a warning, if every label and prediction is the same level.
    """
    ranks, errors, weights = _rank_errors(y_true, y_pred, classes, sample_weight)
    shares, true = weights / weights.sum(), ranks - float(ranks[weights.argmax()])
    predicted = true + errors
    by_chance = shares @ (true**2 + predicted**2) - 2 * (shares @ true) * (shares @ predicted)
    if by_chance == 0:
        warnings.warn("Kappa is undefined where there is only one level.", stacklevel=2)
        return np.nan
    return float(1 - shares @ errors**2 / by_chance)


def ranked_probability_score(
    y_true: Any, cumulative: Any, *, classes: Any = None, sample_weight: Any = None
) -> float:
    """The mean of ``sum_k (P(label <= level k) - [y_true <= level k])^2``. Lower is better.

    It is a proper score, in ranks: for a forecast that is sure of one level it equals ``mae``.

    Parameters
    ----------
    y_true : array of shape (n,)
    cumulative : array of shape (n, K)
        As ``predict_cumulative`` gives it.
    classes : list, optional
        The K levels, lowest first, such as a model's ``levels_``. They can be left out if
        ``y_true`` declares its order, holds all K levels, or holds ranks from 0.
    sample_weight : array of shape (n,), optional

    Returns
    -------
    float
    """
    true, forecast = as_labels(y_true, "y_true"), np.asarray(cumulative, dtype=np.float64)
    if forecast.ndim != 2 or len(forecast) != len(true) or not forecast.size:
        raise ValueError(
            f"cumulative needs a row for each of the {len(true)} labels and a column for each "
            f"level; got shape {forecast.shape}."
        )
    steps = np.diff(forecast, axis=1, prepend=0)
    if not (steps.min() >= -_ROUNDING and np.abs(forecast[:, -1] - 1).max() <= _ROUNDING):
        raise ValueError(
            "Each row of cumulative must rise from 0 to 1. Pass the result of predict_cumulative, "
            "not that of predict_proba."
        )
    n_levels = forecast.shape[1]
    scale = declared_scale(y_true, classes) or _scale_of_width(true, n_levels)
    if len(scale.levels) != n_levels:
        raise ValueError(
            f"cumulative has {n_levels} columns, and the labels have {len(scale.levels)} levels. "
            "Name the level of each column, as in classes=model.levels_."
        )
    errors = forecast - (scale.ranks(true)[:, None] <= np.arange(n_levels))
    weights = check_sample_weight(sample_weight, len(true))
    return float(np.average((errors**2).sum(axis=1), weights=weights))


def _scale_of_width(true: Labels, n_levels: int) -> Scale:
    found, ranks = find_scale(true), np.arange(n_levels)
    if len(found.levels) == n_levels or not (
        found.has_units and np.isin(found.levels, ranks).all()
    ):
        return found
    if found.levels[0] > 0:
        warnings.warn(
            f"y_true lacks some of the {n_levels} levels, so its labels are taken for ranks from "
            "0. If they count from 1, pass classes=model.levels_.",
            stacklevel=3,
        )
    return Scale(ranks, declared=True)


def _rank_errors(
    y_true: Any, y_pred: Any, classes: Any, sample_weight: Any
) -> tuple[Ints, Ints, Floats]:
    """The true ranks, the signed errors and the weights."""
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
    return true, predicted - true, check_sample_weight(sample_weight, len(true))


def _class_errors(y_true: Any, y_pred: Any, classes: Any, sample_weight: Any) -> Floats:
    true, errors, weights = _rank_errors(y_true, y_pred, classes, sample_weight)
    groups = np.unique(true, return_inverse=True)[1]
    totals = np.bincount(groups, weights)
    return np.bincount(groups, weights * np.abs(errors))[totals > 0] / totals[totals > 0]


# Greater is better for a scorer, so the errors are negated.
@dataclass(unsafe_hash=True, repr=False)
class Scorer:
    """``sign * metric(y, estimator.predict(X))``, on the scale that the model was given.

    ``make_scorer`` cannot do this, because it shows a metric the predictions and never the model.
    """

    metric: Callable[..., float]
    sign: int
    weight_request: bool | str | None = field(default=None, compare=False)

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        answers, classes = self._answers(estimator, X, y)
        return self.sign * self.metric(y, answers, classes=classes, sample_weight=sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing passes ``sample_weight``, or under which other name."""
        from sklearn import get_config  # slow to import, and a prediction needs none of it

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs sklearn.set_config(enable_metadata_routing=True)."
            )
        self._request(sample_weight)  # refuses a wrong value
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        """What this scorer asks of scikit-learn's metadata routing."""
        return self._request(self.weight_request)

    def __repr__(self) -> str:
        return f"<scorer of {'-' if self.sign < 0 else ''}{self.metric.__name__}>"

    def _answers(self, estimator: Any, X: Any, y: Any) -> tuple[Any, Labels | None]:
        """What the metric judges, and the scale."""
        return estimator.predict(X), _declared_levels(estimator)

    def _accept_sample_weight(self) -> bool:
        # Without routing, scikit-learn asks this of every scorer in a dict.
        return True

    def _request(self, alias: bool | str | None) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=alias)
        return request


class CumulativeScorer(Scorer):
    """For a metric of cumulative probabilities, and any classifier that has ``predict_proba``."""

    def _answers(self, estimator: Any, X: Any, y: Any) -> tuple[Any, Labels | None]:
        known = np.asarray(estimator.classes_)
        scale = declared_scale(y, _declared_levels(estimator))
        scale = scale or find_scale(np.concatenate([known, as_labels(y)]))
        probabilities = estimator.predict_proba(X)
        by_level = np.zeros((len(probabilities), len(scale.levels)))
        by_level[:, scale.ranks(known)] = probabilities
        return by_level.cumsum(axis=1), scale.levels


def _declared_levels(estimator: Any) -> Labels | None:
    """The first declared scale, from the outside in, that holds all the estimator's classes.

    One that does not belongs to a model whose wrapper has recoded the labels.
    """
    known = set(np.asarray(getattr(estimator, "classes_", [])).tolist())
    scales = _scales_within(estimator)
    return next((levels for levels in scales if known <= set(levels.tolist())), None)


def _scales_within(estimator: Any) -> Iterator[Labels]:
    if hasattr(estimator, "__advord_model__") and hasattr(estimator, "levels_"):
        if (scale := estimator.__advord_model__().scale).declared:
            yield scale.levels
    elif hasattr(type(estimator), "__advord_model__"):
        if (classes := getattr(estimator, "classes", None)) is not None:
            yield as_labels(classes, "classes")
    elif hasattr(estimator, "steps"):
        yield from _scales_within(estimator.steps[-1][1])
    elif name := next((name for name in _WRAPPED if hasattr(estimator, name)), None):
        inner = getattr(estimator, name)
        yield from _scales_within(inner[0] if isinstance(inner, list) else inner)


mae_scorer = Scorer(mae, -1)
macro_mae_scorer = Scorer(macro_mae, -1)
max_mae_scorer = Scorer(max_mae, -1)
quadratic_kappa_scorer = Scorer(quadratic_kappa, 1)
ranked_probability_scorer = CumulativeScorer(ranked_probability_score, -1)
within_one_scorer = Scorer(within_one_accuracy, 1)
