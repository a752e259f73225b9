"""What the estimators share: each wraps a frozen model, and shows it as scikit-learn expects."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from advord._estimators.fitted import FittedAttribute
from advord._utils.labels import Scale, cumulative, distribution_frame
from advord._utils.partitions import collect_scores, empty_like, map_frame, map_rows
from advord._utils.typing import Floats, Labels
from advord._utils.validation import is_dask


class ModelWrapper(BaseEstimator):
    """An estimator whose whole fitted state is the frozen value ``_model``."""

    _model: Any

    def __advord_model__(self) -> Any:
        check_is_fitted(self)
        return self._model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")


class ScaleMixin:
    """For a model with a ``scale``."""

    levels_ = FittedAttribute("scale.levels")

    @property
    def classes_(self) -> Labels:
        """The levels as ``np.unique`` sorts them, which is the order scikit-learn assumes."""
        return np.sort(self.levels_)


def _offers_probabilities(estimator: "ProbabilityMixin") -> bool:
    if estimator._has_probabilities():
        return True
    raise AttributeError("Probabilities need a temperature above 0, such as temperature=1.")


class ProbabilityMixin(ScaleMixin):
    """Three views of one distribution. A subclass supplies ``_from_probabilities``."""

    @available_if(_offers_probabilities)
    def predict_distribution(self, X: Any) -> Any:
        """Each row's probabilities, labelled and in the order of the scale.

        ``predict`` is the decision of least expected loss under them: their median for the
        absolute error, and not their mode.

        Parameters
        ----------
        X : data frame or matrix of shape (n, d)

        Returns
        -------
        pandas.DataFrame of shape (n, K)
            A column for each of ``levels_``, lowest first, and the index of X if it has one.
        """
        probabilities = self._from_probabilities(_unchanged, X)
        if hasattr(X, "map_partitions"):  # a Dask frame, for which the line above only checks
            return map_frame(self.predict_distribution, X, self.levels_)
        return distribution_frame(probabilities, self.levels_, X)

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """The same probabilities for scikit-learn's tools, in the sorted order of ``classes_``.

        Parameters
        ----------
        X : data frame or matrix of shape (n, d)

        Returns
        -------
        array of shape (n, K)
        """
        return self._from_probabilities(Scale.in_class_order, X)

    @available_if(_offers_probabilities)
    def predict_cumulative(self, X: Any) -> Floats:
        """``P(label <= level)``, in the order of ``levels_``.

        Parameters
        ----------
        X : data frame or matrix of shape (n, d)

        Returns
        -------
        array of shape (n, K)
        """
        return self._from_probabilities(_cumulative, X)

    def _has_probabilities(self) -> bool:
        return True

    def _from_probabilities(self, function: Callable[[Scale, Floats], Floats], X: Any) -> Any:
        """The function of the scale and of the rows' probabilities in its order."""
        raise NotImplementedError


class BinaryClassifier(ClassifierMixin, ModelWrapper):
    """Wraps a model whose ``scores(X)`` is above zero for the second level of its ``scale``."""

    _maximises_auc: ClassVar[bool]

    classes_ = FittedAttribute("scale.levels")

    def decision_function(self, X: Any) -> Floats:
        """The score of each row; above zero means ``classes_[1]``. Lazy for Dask data.

        Parameters
        ----------
        X : matrix of shape (n, d)

        Returns
        -------
        array of shape (n,)
        """
        score = self._scorer_for(X)
        return map_rows(score, X, np.empty(0)) if is_dask(X) else score(X)

    def predict(self, X: Any) -> Labels:
        """The label of each row. Lazy for Dask data.

        Parameters
        ----------
        X : matrix of shape (n, d)

        Returns
        -------
        array of shape (n,)
        """
        positive: Any = (self.decision_function(X) > 0).astype(np.intp)
        if is_dask(positive):
            return positive.map_blocks(self.classes_.take, meta=self.classes_[:0])
        return self.classes_[positive]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """What the model is trained for, on X and y: accuracy, or the area under the ROC curve.

        Parameters
        ----------
        X : matrix of shape (n, d)
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional

        Returns
        -------
        float
        """
        scores, y, weights = collect_scores(self._scorer_for(X), X, y, sample_weight)
        ranks = self._model.scale.ranks(y)
        if self._maximises_auc:
            return float(roc_auc_score(ranks, scores, sample_weight=weights))
        return float(accuracy_score(ranks, scores > 0, sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags

    def _scorer_for(self, X: Any) -> Callable[[Any], Floats]:
        check_is_fitted(self, msg="This %(name)s is not fitted: it has not seen both classes yet.")
        self._note_columns(X, reset=False)
        return partial(_checked_scores, self._model.scores)

    def _note_columns(self, X: Any, *, reset: bool) -> None:
        """Keep or check the columns' number and names, without copying a matrix."""
        if is_dask(X):
            X = empty_like(X)
        elif len(getattr(X, "shape", ())) != 2:
            X = check_array(X, "csr", input_name="X")
        validate_data(self, X, reset=reset, skip_check_array=True)


def _checked_scores(scores: Callable[[Any], Floats], X: Any) -> Floats:
    return scores(check_array(X, "csr", input_name="X"))


def _unchanged(scale: Scale, probabilities: Floats) -> Floats:
    return probabilities


def _cumulative(scale: Scale, probabilities: Floats) -> Floats:
    return cumulative(probabilities)
