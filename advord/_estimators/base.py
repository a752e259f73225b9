"""What the estimators share: each wraps a frozen model, and shows it as scikit-learn expects."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from advord._estimators.fitted import FittedAttribute
from advord._utils.labels import Scale, cumulative, distribution_frame
from advord._utils.partitions import map_frame
from advord._utils.typing import Floats, Labels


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


def _unchanged(scale: Scale, probabilities: Floats) -> Floats:
    return probabilities


def _cumulative(scale: Scale, probabilities: Floats) -> Floats:
    return cumulative(probabilities)
