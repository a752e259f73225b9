"""What every classifier of ordered labels shares: its input, its attributes and its score."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.validation import validate_data

from advord._estimators.base import ModelWrapper, ScaleMixin
from advord._estimators.fitted import FittedAttribute
from advord._ordinal.model import Model
from advord._training.path import Spec, TrainingData, fit_path
from advord._utils.answers import OVERFLOW
from advord._utils.kernels import Kernel, Objects, is_numeric_table, require_square, resolve_kernel
from advord._utils.labels import as_labels, declared_scale, find_scale
from advord._utils.partitions import Partition, Partitions, empty_like, map_rows
from advord._utils.threads import map_spans
from advord._utils.typing import Floats, Labels, Matrix
from advord._utils.validation import (
    check_choice,
    check_number,
    check_sample_weight,
    is_dask,
    refuse_dask,
    require_two_classes,
)


@dataclass(eq=False, repr=False, kw_only=True)
class OrderedClassifier(ScaleMixin, ClassifierMixin, ModelWrapper):
    """Wraps a frozen ``Model``. The fields are parameters, of which a subclass makes a ``Spec``."""

    kernel: Any = "linear"
    degree: int = 3
    coef0: float = 1.0
    classes: Any = None
    class_weight: Any = None
    tol: float = 1e-6
    max_iter: int | None = None

    coef_ = FittedAttribute("scores.coef")
    support_ = FittedAttribute("scores.support")
    support_vectors_ = FittedAttribute("scores.vectors")
    dual_coef_ = FittedAttribute("scores.dual_coef")
    thresholds_ = FittedAttribute("offsets", lambda model: model.has_thresholds)
    intercept_ = FittedAttribute("offsets", lambda model: not model.has_thresholds)
    objective_ = FittedAttribute("certificate.objective")
    duality_gap_ = FittedAttribute("certificate.duality_gap")
    converged_ = FittedAttribute("certificate.converged")
    n_iter_ = FittedAttribute("certificate.n_iter")
    gap_history_ = FittedAttribute("certificate.gap_history")

    def predict(self, X: Any) -> Labels:
        """The predicted labels, in the user's own terms. Like each output, lazy for Dask data.

        Parameters
        ----------
        X : matrix of shape (n, d)

        Returns
        -------
        array of shape (n,)
        """
        return self._by_row(lambda model, X: model.predict(X), X)

    def decision_function(self, X: Any) -> Floats:
        """The potentials less each row's highest, in the order of ``classes_``.

        For two classes, the second one's potential less the first one's, of shape (n,). With
        a temperature the highest potential is not the prediction, so values that are highest at
        the prediction take the potentials' place.

        Parameters
        ----------
        X : matrix of shape (n, d)

        Returns
        -------
        array of shape (n, K) or (n,)
        """
        return self._by_row(_decision_values, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean loss, so that higher is better.

        The absolute error is in the labels' own units if they are numbers in ascending order, and
        otherwise in ranks.

        Parameters
        ----------
        X : matrix of shape (n, d)
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional

        Returns
        -------
        float
        """
        model = self.__advord_model__()
        if any(map(is_dask, (X, y, sample_weight))):
            self._note_dask_columns(X)
            of_partition = partial(_total_cost, replace(model, warm_start=None))
            cost, weight = Partitions(X, y, sample_weight).reduce(of_partition, sum)
            return -float(cost / check_sample_weight([weight], 1)[0])
        X, labels = self._read_rows(X), as_labels(y)
        check_consistent_length(X, labels)
        return -model.mean_cost(X, labels, check_sample_weight(sample_weight, len(labels)))

    def __advord_task__(self, X: Any, y: Any, sample_weight: Any) -> tuple[TrainingData, Spec]:
        """Check the parameters and the data, and note the columns: all of ``fit`` but training."""
        self._check_limits()
        refuse_dask(self, y, sample_weight)
        labels = as_labels(y)
        X = self._read_rows(X, reset=True)
        if self.kernel == "precomputed":
            require_square(X)
        if X.shape[0] != len(labels):
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {X.shape[0]} rows and "
                f"{len(labels)} labels."
            )
        scale = declared_scale(y, self.classes) or find_scale(labels, needs_order=self._needs_order)
        sample_weight = check_sample_weight(sample_weight, len(labels))
        data = TrainingData(X, scale, scale.ranks(labels), sample_weight, self.class_weight)
        rows, weights = data.weighted_rows
        require_two_classes(weights, scale.levels, data.ranks[rows])
        numbers = getattr(self, "gamma", "scale"), self.degree, self.coef0
        return data, self._spec(data, resolve_kernel(self.kernel, *numbers, X, sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    @property
    def _needs_order(self) -> bool:
        return True

    def _spec(self, data: TrainingData, kernel: Kernel) -> Spec:
        raise NotImplementedError

    def _fit_at(self, C: float, warm_start: bool, *rows: Any) -> tuple[Model, TrainingData, Spec]:
        """``fit(*rows)``, without its warnings. It returns what those are judged from."""
        check_number("C", C)
        check_choice("warm_start", warm_start, (True, False))
        data, spec = self.__advord_task__(*rows)
        start = self._model.warm_start if warm_start and hasattr(self, "_model") else None
        (model,) = fit_path(data, spec, [C], start)
        # The multipliers are several numbers a row: too much to keep unless asked.
        start = model.warm_start if warm_start else spec.start_at_another_C(model)
        self._model: Model = replace(model, warm_start=start)
        return model, data, spec

    def _check_limits(self) -> None:
        check_number("tol", self.tol)
        if self.max_iter is not None:
            check_number("max_iter", self.max_iter, integer=True)

    def _by_row(self, function: Callable[[Model, Matrix], Any], X: Any) -> Any:
        """The function of the model and the rows, which is lazy if they are Dask data."""
        model = self.__advord_model__()
        if not is_dask(X):
            return function(model, self._read_rows(X))
        self._note_dask_columns(X)
        of_rows = partial(function, replace(model, warm_start=None))
        example = of_rows(np.ones((1, X.shape[1])))
        return map_rows(lambda block: of_rows(_checked_block(block)), X, example)

    def _note_dask_columns(self, X: Any, *, reset: bool = False) -> None:
        if is_dask(X):
            validate_data(self, empty_like(X), reset=reset, skip_check_array=True)

    def _takes_objects(self, X: Any, is_training: bool) -> bool:
        """The training rows decide, since later ones may look like a table by chance."""
        if not callable(self.kernel):
            return False
        return not (is_numeric_table(X) if is_training else hasattr(self, "n_features_in_"))

    def _read_rows(self, X: Any, *, reset: bool = False) -> Matrix:
        refuse_dask(self, X)
        if self._takes_objects(X, reset):
            if reset:
                self.__dict__.pop("n_features_in_", None)
                self.__dict__.pop("feature_names_in_", None)
            return X if isinstance(X, Objects) else Objects(X)
        _refuse_text(self, X)
        if reset and _is_ready(X):  # scikit-learn's checks would be a quarter of a small fit
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64)
        if not sparse.issparse(X):
            return X if X.flags.forc else np.ascontiguousarray(X)
        # SciPy sorts and merges a matrix's entries in place, and the input is not ours to change.
        return sparse.csr_array(X, copy=not X.has_canonical_format)


def _decision_values(model: Model, X: Matrix) -> Floats:
    by_class = model.scale.in_class_order(model.preferences(X))
    if by_class.shape[1] == 2:
        values = by_class[:, 1] - by_class[:, 0]
    else:
        values = by_class - by_class.max(axis=1, keepdims=True)
    if np.isnan(values).any():
        raise ValueError(OVERFLOW)
    return values


def _refuse_text(estimator: Any, X: Any) -> None:
    """scikit-learn would say only that it could not convert some string to a float."""
    frame = nw.from_native(X, eager_only=True, pass_through=True) if hasattr(X, "columns") else X
    if not isinstance(frame, nw.DataFrame):
        return
    for name, dtype in frame.schema.items():
        if dtype.is_numeric() or dtype == nw.Boolean:
            continue
        if dtype.is_temporal() or not _converts_to_floats(frame.get_column(name).to_numpy()):
            model = type(estimator).__name__
            raise ValueError(
                f"{model} takes numbers, but column {name!r} holds text or dates. Encode the table "
                f"first, as in make_pipeline(advord.TableEncoder(), {model}()), or use "
                "advord.AutoOrdinalClassifier, which takes it as it is."
            )


def _converts_to_floats(values: Any) -> bool:
    try:
        values.astype(np.float64)
    except ValueError:
        return False
    except TypeError:  # a blank or a container, which scikit-learn names
        pass
    return True


def _is_ready(X: Any) -> bool:
    """Whether X is a plain matrix of finite float64, which needs no conversion."""
    if type(X) is not np.ndarray or X.dtype != np.float64 or X.ndim != 2 or not X.size:
        return False
    with np.errstate(all="ignore"):
        return math.isfinite(sum(map_spans(lambda rows: X[rows].sum(), *X.shape)))


def _total_cost(model: Model, part: Partition) -> Floats:
    labels = as_labels(part.y)
    weights = check_sample_weight(part.sample_weight, len(labels), allow_all_zero=True)
    costs = model.loss.costs(model.scale, model.decide(_checked_block(part.X)), labels)
    return np.array([costs @ weights, weights.sum()])


def _checked_block(X: Any) -> Matrix:
    X = check_array(X, "csr", dtype=np.float64, input_name="X")
    return sparse.csr_array(X, copy=not X.has_canonical_format) if sparse.issparse(X) else X
