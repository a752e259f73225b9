"""What the two Gaussian classifiers share: three ways in, one way to train."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from advord._estimators.base import BinaryClassifier
from advord._estimators.fitted import FittedAttribute
from advord._gaussian.components import (
    class_components,
    mixture_components,
    most_likely_shrinkage,
    shrink,
)
from advord._gaussian.model import Fit, GaussianModel
from advord._gaussian.moments import ClassMoments, summarise_on_workers, summary_of
from advord._gaussian.summary import (
    Rows,
    Summary,
    binary_classes,
    merge,
    read_rows,
    refuse_non_finite,
    stack_rows,
    summarise,
)
from advord._gaussian.training import SOLVERS, train
from advord._training.distributed.gather import draw_landmarks, measure_rows
from advord._training.distributed.rows import Reader
from advord._utils.kernels import Kernel, Linear, Precomputed, require_square, resolve_kernel
from advord._utils.labels import Scale, as_labels
from advord._utils.landmarks import Landmarks, choose_landmarks
from advord._utils.memory import require_memory
from advord._utils.options import option
from advord._utils.partitions import Partitions
from advord._utils.typing import Floats, Ints, Labels
from advord._utils.validation import (
    check_choice,
    check_number,
    check_sample_weight,
    class_weights,
    is_dask,
    unchanged_on_failure,
)
from advord.exceptions import DegenerateModelWarning

_MATRICES_A_FIT = 12  # each of n_landmarks squared: moments, their whitened copies, and factors


@dataclass(eq=False, repr=False, kw_only=True)
class GaussianClassifier(BinaryClassifier):
    """A classifier trained on class moments. Subclasses choose the objective."""

    coef_ = FittedAttribute("fit.coef", lambda model: model.landmarks is None)
    dual_coef_ = FittedAttribute("fit.coef", lambda model: model.landmarks is not None)
    support_vectors_ = FittedAttribute("landmarks.vectors")
    intercept_ = FittedAttribute("fit.intercept")
    objective_ = FittedAttribute("fit.objective")
    objective_history_ = FittedAttribute("fit.history")
    gradient_norm_ = FittedAttribute("fit.gradient_norm")
    shrinkage_ = FittedAttribute("shrinkage")
    converged_ = FittedAttribute("converged")
    n_iter_ = FittedAttribute("n_iter")

    shrinkage: float | str = "auto"
    n_components: int = 1
    kernel: Any = "linear"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 1.0
    n_landmarks: int = 500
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
            model, rows = self._read(X, y, sample_weight, None)
            check_sample_weight(model.seen.weights, len(model.seen.classes))
            model.seen.require_both_classes()
            self._train(model, rows)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch to the moments so far, and train again.

        The result is ``fit`` on all rows, but always with the Gaussians' intercept. A kernel's
        landmarks and ``gamma`` are fixed by the batch that brings the rows to ``n_landmarks``.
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
        if self.kernel == Precomputed.name:
            raise ValueError("A precomputed kernel cannot be trained on in batches; call fit.")
        with unchanged_on_failure(self):
            earlier: GaussianModel | None = getattr(self, "_model", None)
            model, _ = self._read(X, y, sample_weight, earlier)
            scale = None if earlier is None else earlier.scale
            if classes is not None:
                scale = _declared_scale(classes, scale)
            if scale is not None:
                scale.ranks(model.seen.classes)
            self._model: GaussianModel = replace(model, scale=scale)
            if np.count_nonzero(model.seen.weights) == 2:
                self._train(model)
        return self

    def fit_moments(self, moments: ClassMoments) -> Self:
        """Train a linear model, with the Gaussians' intercept, on moments that are given.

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
        if self.kernel != Linear.name:
            raise ValueError("A kernel needs the rows, not their moments; use fit or partial_fit.")
        summary = summary_of(moments)
        with unchanged_on_failure(self):
            self.n_features_in_ = summary.width
            self.__dict__.pop("feature_names_in_", None)
            if summary.feature_names is not None:
                self.feature_names_in_ = summary.feature_names.copy()
            self._train(GaussianModel(summary))
        return self

    def __advord_model__(self) -> GaussianModel:
        if not hasattr(self, "_model"):  # one class is enough for a model, but not for a fit
            check_is_fitted(self)
        return self._model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "intercept_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == Precomputed.name
        return tags

    def _check_parameters(self) -> None:
        if not (isinstance(self.shrinkage, str) and self.shrinkage == "auto"):
            is_number = isinstance(self.shrinkage, Real) and not isinstance(self.shrinkage, bool)
            if not (is_number and 0 <= float(self.shrinkage) <= 1):
                wanted = "must be 'auto' or a number from 0 to 1"
                raise ValueError(f"{option('shrinkage')} {wanted}; got {self.shrinkage!r}.")
        check_number("n_components", self.n_components, integer=True)
        check_number("n_landmarks", self.n_landmarks, integer=True)
        self._kernel_for(np.eye(2), np.ones(2))  # checks the kernel's parameters
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        check_choice("solver", self.solver, SOLVERS)
        check_number("tol", self.tol)
        check_number("max_iter", self.max_iter, integer=True)

    def _require_one_component(self, reason: str) -> None:
        if self.n_components > 1:
            raise ValueError(
                f"n_components > 1 {reason}. Use n_components=1, or call fit on rows in memory."
            )

    def _kernel_for(self, X: Any, weights: Floats) -> Kernel:
        return resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, X, weights)

    def _read(
        self, X: Any, y: Any, sample_weight: Any, earlier: GaussianModel | None
    ) -> tuple[GaussianModel, Rows | None]:
        """An untrained model that has seen these rows too, and the rows if they are in memory."""
        self._note_columns(X, reset=earlier is None)
        seen = landmarks = first_rows = rows = None
        if earlier is not None:
            self._require_continuable(earlier)
            first_rows = earlier.first_rows
            if first_rows is None:
                seen = earlier.seen
                landmarks = earlier.landmarks
        needs_landmarks = landmarks is None and self.kernel != Linear.name
        if any(map(is_dask, (X, y, sample_weight))):
            if needs_landmarks:
                landmarks = self._landmarks_on_workers(X, y, sample_weight)
            summary = summarise_on_workers(X, y, sample_weight, landmarks)
            if first_rows is not None:
                assert isinstance(first_rows.content, Rows)
                seen = summarise(first_rows.classes, first_rows.content.through(landmarks))
                first_rows = None
        else:
            classes, rows = read_rows(X, y, sample_weight)
            if self.kernel != Linear.name:
                refuse_non_finite(rows.X)  # a kernel can turn infinity into 0
            if first_rows is not None:
                classes, rows = stack_rows(first_rows, Summary(classes, rows))
                first_rows = None
            if needs_landmarks:
                landmarks = self._landmarks_among(rows)
                are_few = np.count_nonzero(rows.weights) < self.n_landmarks
                if are_few and landmarks.vectors is not None:
                    first_rows = Summary(classes, rows.with_weight())
            rows = rows.through(landmarks)
            names = getattr(self, "feature_names_in_", None) if landmarks is None else None
            summary = summarise(classes, rows, names)
        seen = summary if seen is None else merge(seen, summary)
        return GaussianModel(seen, landmarks=landmarks, first_rows=first_rows), rows

    def _require_continuable(self, model: GaussianModel) -> None:
        if not model.can_continue:
            raise ValueError(
                "This model cannot take more batches: its file kept no training rows, and they "
                "were too wide to keep their covariance. Call fit, or store the model with pickle."
            )
        earlier = Linear() if model.landmarks is None else model.landmarks.kernel
        gamma = earlier.gamma if isinstance(self.gamma, str) else self.gamma
        numbers = gamma, self.degree, self.coef0
        if resolve_kernel(self.kernel, *numbers, np.eye(2), np.ones(2)) != earlier:
            raise ValueError("The kernel differs from that of the earlier batches; call fit.")

    def _landmarks_among(self, rows: Rows) -> Landmarks:
        if self.kernel == Precomputed.name:
            require_square(rows.X)
        kernel = self._kernel_for(rows.X, check_sample_weight(rows.weights, len(rows.weights)))
        candidates = np.flatnonzero(rows.weights)
        support = choose_landmarks(candidates, self.n_landmarks, self.random_state)
        return _landmarks_at(kernel, rows.X, support)

    def _landmarks_on_workers(self, X: Any, y: Any, sample_weight: Any) -> Landmarks:
        """The same landmarks, and the same ``gamma``, as a fit in memory would have."""
        if self.kernel == Precomputed.name:
            raise ValueError(
                "A precomputed kernel cannot be trained on as Dask data; pass the rows."
            )
        partitions = Partitions(X, y, sample_weight)
        statistics = measure_rows(partitions, binary_classes, 0, True)
        scale = Scale(binary_classes(statistics.labels), declared=True)
        reader = Reader(scale, np.ones(len(scale.levels)))
        rows = draw_landmarks(partitions, reader, statistics, self.n_landmarks, self.random_state)
        kernel = self._kernel_for(statistics.rows_of_equal_variance(), np.ones(2))
        return _landmarks_at(kernel, rows.X, np.arange(rows.size))

    def _train(self, model: GaussianModel, rows: Rows | None = None) -> None:
        seen = model.seen
        error_costs = class_weights(self.class_weight, seen.classes, seen.weights)
        masses = seen.weights * error_costs
        if not masses.all():
            raise ValueError("class_weight leaves only one class with weight; both need some.")
        if rows is not None and self.n_components > 1:
            random = check_random_state(self.random_state)
            components = mixture_components(rows, seen, self.n_components, random, model.landmarks)
        else:
            components = class_components(seen, model.landmarks)
        amount = self._fixed_shrinkage(seen)
        if amount is None and model.landmarks is not None:
            amount = most_likely_shrinkage(components)
        amounts = shrink(components, amount)
        if self._maximises_auc and model.landmarks is not None:
            # F_AUC ignores the classes' sizes. With equal ones, LDA's direction is its minimum.
            components = replace(components, weights=components.shares)
        fit = train(
            components,
            masses / masses.sum(),
            partial(SOLVERS[self.solver], tol=self.tol, max_iter=self.max_iter),
            auc=self._maximises_auc,
            fit_intercept=self.fit_intercept,
        )
        fit, degeneracy = self._reviewed(fit, seen.classes, rows, error_costs)
        self._model = replace(
            model,
            scale=Scale(seen.classes.copy(), declared=True),
            fit=fit,
            shrinkage=amounts,
            converged=bool(fit.gradient_norm <= self.tol),
            n_iter=max(len(fit.history) - 1, 1),
        )
        if not self.converged_:
            self._warn_stopped_short()
        if degeneracy is not None:
            warnings.warn(degeneracy, DegenerateModelWarning, stacklevel=3)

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

    def _reviewed(
        self, fit: Fit, classes: Labels, rows: Rows | None, error_costs: Floats
    ) -> tuple[Fit, str | None]:
        """The fit to keep, and why it is of no use, if it is."""
        raise NotImplementedError


def _landmarks_at(kernel: Kernel, X: Any, support: Ints) -> Landmarks:
    what = f"A fit with {len(support):,} landmarks"
    advice = f"Lower {option('n_landmarks')}."
    require_memory(8 * _MATRICES_A_FIT * len(support) ** 2, what, advice)
    return Landmarks.among(kernel, X, support)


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
