"""What the two Gaussian classifiers share: three ways in, one way to train."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from advord._estimators.fitted import FittedAttribute
from advord._gaussian.components import class_components, mixture_components, shrink
from advord._gaussian.model import Fit, GaussianModel
from advord._gaussian.moments import ClassMoments, collect_scores, summarise_on_workers, summary_of
from advord._gaussian.problem import SOLVERS
from advord._gaussian.summary import (
    ARRAY_CHECKS,
    Rows,
    Summary,
    binary_classes,
    merge,
    read_rows,
    summarise,
)
from advord._gaussian.training import train
from advord._utils.labels import Scale, as_labels
from advord._utils.partitions import empty_like, map_rows
from advord._utils.typing import Floats, Ints, Labels
from advord._utils.validation import (
    check_choice,
    check_number,
    class_weights,
    is_dask,
    unchanged_on_failure,
)
from advord.exceptions import DegenerateModelWarning


@dataclass(eq=False, repr=False, kw_only=True)
class GaussianClassifier(ClassifierMixin, BaseEstimator):
    """A linear classifier trained on class moments. Subclasses choose the objective."""

    _maximises_auc: ClassVar[bool]

    classes_ = FittedAttribute("scale.levels")
    coef_ = FittedAttribute("fit.coef")
    intercept_ = FittedAttribute("fit.intercept")
    objective_ = FittedAttribute("fit.objective")
    objective_history_ = FittedAttribute("fit.history")
    gradient_norm_ = FittedAttribute("fit.gradient_norm")
    shrinkage_ = FittedAttribute("shrinkage")
    converged_ = FittedAttribute("converged")
    n_iter_ = FittedAttribute("n_iter")

    shrinkage: float | str = "auto"
    n_components: int = 1
    fit_intercept: bool = True
    class_weight: Any = None
    solver: str = "lbfgs"
    tol: float = 1e-6
    max_iter: int = 5000
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Measure the moments of X in one pass, and train on them.

        Parameters
        ----------
        X : array, memory map, sparse matrix, data frame or Dask collection of shape (n, d)
        y : array of shape (n,)
            Any two labels. The one that sorts last is the positive class.
        sample_weight : array of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        self._check_parameters()
        if is_dask(X):
            self._require_one_component("cannot cluster Dask data without collecting it")
        with unchanged_on_failure(self):
            summary, rows = self._read(X, y, sample_weight, reset=True)
            if not summary.weights.any():
                raise ValueError("Every sample_weight is zero; at least one must be non-zero.")
            summary.require_both_classes()
            self._train(summary, rows)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch to the moments so far, and train again: the result is ``fit`` on all rows.

        A batch may hold one class only. The model is unfitted until it has seen both, and a batch
        that is refused leaves it as it was.

        Parameters
        ----------
        X, y, sample_weight
            As for ``fit``.
        classes : array of shape (2,), optional
            The two labels. If given, any other label is refused from the first batch on.

        Returns
        -------
        self
        """
        self._check_parameters()
        self._require_one_component("is for fit only: partial_fit keeps no rows to cluster")
        with unchanged_on_failure(self):
            earlier: GaussianModel | None = getattr(self, "_model", None)
            summary, _ = self._read(X, y, sample_weight, reset=earlier is None)
            scale = None
            if earlier is not None:
                summary, scale = merge(earlier.seen, summary), earlier.scale
            if classes is not None:
                scale = _declared_scale(classes, scale)
            if scale is not None:
                scale.ranks(summary.classes)
            self._model: GaussianModel = GaussianModel(summary, scale)
            if np.count_nonzero(summary.weights) == 2:
                self._train(summary)
        return self

    def fit_moments(self, moments: ClassMoments) -> Self:
        """Train on moments that are known, or were measured elsewhere.

        Parameters
        ----------
        moments : ClassMoments
            With both classes. If they have counts, ``partial_fit`` can add to them afterwards.

        Returns
        -------
        self
        """
        self._check_parameters()
        self._require_one_component("is for fit only: fit_moments has no rows to cluster")
        summary = summary_of(moments)
        with unchanged_on_failure(self):
            self.n_features_in_ = summary.width
            self.__dict__.pop("feature_names_in_", None)
            if summary.feature_names is not None:
                self.feature_names_in_ = summary.feature_names.copy()
            self._train(summary)
        return self

    def decision_function(self, X: Any) -> Floats:
        """``w.x + b`` for each row; above zero means ``classes_[1]``. Lazy for Dask data.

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

    def __advord_model__(self) -> GaussianModel:
        if not hasattr(self, "_model"):  # one class is enough for a model, but not for a fit
            check_is_fitted(self)
        return self._model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags

    def _check_parameters(self) -> None:
        if not (isinstance(self.shrinkage, str) and self.shrinkage == "auto"):
            number = isinstance(self.shrinkage, int | float | np.integer | np.floating)
            if isinstance(self.shrinkage, bool) or not (number and 0 <= float(self.shrinkage) <= 1):
                raise ValueError(
                    f"shrinkage must be 'auto' or a number from 0 to 1; got {self.shrinkage!r}."
                )
        check_number("n_components", self.n_components, integer=True)
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        check_choice("solver", self.solver, SOLVERS)
        check_number("tol", self.tol)
        check_number("max_iter", self.max_iter, integer=True)

    def _require_one_component(self, reason: str) -> None:
        if self.n_components > 1:
            raise ValueError(
                f"n_components > 1 {reason}. Use n_components=1, or call fit on rows in memory."
            )

    def _scorer_for(self, X: Any) -> Callable[[Any], Floats]:
        """Check the columns of X, and return the linear score in a form small enough to send."""
        check_is_fitted(
            self, msg="This %(name)s is not fitted: it has not yet been given both classes."
        )
        self._note_columns(X, reset=False)
        return partial(_checked_scores, self._model.fit)

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> tuple[Ints, Floats, Any]:
        """Each row's class as 0 or 1, its score, and its weight."""
        scores, y, sample_weight = collect_scores(self._scorer_for(X), X, y, sample_weight)
        return Scale(self.classes_, declared=True).ranks(y), scores, sample_weight

    def _note_columns(self, X: Any, *, reset: bool) -> None:
        if is_dask(X):
            X = empty_like(X)
        elif len(getattr(X, "shape", ())) != 2:
            X = check_array(X, input_name="X", **ARRAY_CHECKS)
        validate_data(self, X, reset=reset, skip_check_array=True)

    def _read(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool
    ) -> tuple[Summary, Rows | None]:
        self._note_columns(X, reset=reset)
        if any(map(is_dask, (X, y, sample_weight))):
            return summarise_on_workers(X, y, sample_weight), None
        classes, rows = read_rows(X, y, sample_weight)
        return summarise(classes, rows, getattr(self, "feature_names_in_", None)), rows

    def _train(self, summary: Summary, rows: Rows | None = None) -> None:
        masses = summary.weights * class_weights(
            self.class_weight, summary.classes, summary.weights
        )
        if not masses.all():
            raise ValueError("class_weight leaves only one class with weight; both need some.")
        if rows is not None and self.n_components > 1:
            random = check_random_state(self.random_state)
            components = mixture_components(rows, summary, self.n_components, random)
        else:
            components = class_components(summary)
        amounts = shrink(components, self._fixed_shrinkage(summary))
        fit = train(
            components,
            masses / masses.sum(),
            partial(SOLVERS[self.solver], tol=self.tol, max_iter=self.max_iter),
            auc=self._maximises_auc,
            fit_intercept=self.fit_intercept,
        )
        self._model = GaussianModel(
            summary,
            Scale(summary.classes.copy(), declared=True),
            fit,
            amounts,
            converged=bool(fit.gradient_norm <= self.tol),
            n_iter=max(len(fit.history) - 1, 1),
        )
        if not self.converged_:
            self._warn_stopped_short()
        if (problem := self._degeneracy(fit, rows)) is not None:
            warnings.warn(problem, DegenerateModelWarning, stacklevel=3)

    def _fixed_shrinkage(self, summary: Summary) -> float | None:
        """The amount to shrink by, or None if it is to be estimated."""
        if self.shrinkage != "auto":
            return float(self.shrinkage)
        if summary.exact:
            return 0.0
        if (total := summary.weights.sum()) < 2:
            warnings.warn(
                f"The sample weights sum to {total:.3g}. They count as repeated rows, so "
                "shrinkage='auto' sees fewer than 2 rows and discards the correlations. Scale "
                "the weights to sum to the number of rows, or set shrinkage to a number.",
                UserWarning,
                stacklevel=4,
            )
        return None

    def _warn_stopped_short(self) -> None:
        if self.n_iter_ >= self.max_iter:
            advice = "Raise max_iter" + ("." if self.solver == "lbfgs" else ", or use 'lbfgs'.")
        else:
            advice = "No step lowers the objective further: raise tol, or use more shrinkage."
        warnings.warn(
            f"{type(self).__name__} stopped after {self.n_iter_} iterations with a gradient norm "
            f"of {self.gradient_norm_:.1e}, above tol={self.tol:g}. {advice}",
            ConvergenceWarning,
            stacklevel=4,
        )

    def _degeneracy(self, fit: Fit, rows: Rows | None) -> str | None:
        """Why the fitted model is of no use, if it is."""
        raise NotImplementedError


def _declared_scale(classes: Any, earlier: Scale | None) -> Scale:
    labels = as_labels(classes, "classes")
    if len(set(labels.tolist())) < 2:
        raise ValueError(f"classes must list both labels; got {labels.tolist()}.")
    declared = binary_classes(labels)
    if earlier is not None and declared.tolist() != earlier.levels.tolist():
        raise ValueError(
            f"classes={declared.tolist()} differs from the earlier {earlier.levels.tolist()}."
        )
    return Scale(declared, declared=True)


def _checked_scores(fit: Any, X: Any) -> Floats:
    X = check_array(X, input_name="X", **ARRAY_CHECKS)
    assert_all_finite(X, input_name="X")
    return fit(X)
