"""What a model file can hold: one struct for each kind of model.

docs/model-format.md is generated from these and from the values that they hold. Nothing here loads
scikit-learn until ``restore`` is called.
"""

from dataclasses import replace
from importlib import import_module
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self, TypeAlias

import msgspec
import numpy as np
import scipy

from advord._columns.encoder import Preprocessing
from advord._ensemble.model import AutoModel
from advord._estimators.fitted import with_model
from advord._gaussian.model import GaussianModel
from advord._io.options import Dialect, are_rows, is_delimiter
from advord._io.target import Target
from advord._ordinal.model import OrdinalModel
from advord._storage.tables import TableInputs, TableModel, parts_of
from advord._storage.values import read_parameter, write_parameter
from advord._utils.stored import AnyOf, FloatsOrNaN, Stored, require, require_shape, subclasses
from advord._utils.typing import Floats, Labels, Matrix
from advord._utils.validation import dense, issparse


class Fitted(Stored, kw_only=True):
    """What every fitted scikit-learn object has. A parameter that is absent takes its default."""

    class_name: ClassVar[str]
    module: ClassVar[str] = "advord"

    parameters: dict[str, Any]
    n_features: Annotated[int, msgspec.Meta(ge=1, lt=2**62)]
    feature_names: list[str] | None

    def __post_init__(self) -> None:
        fits = self.feature_names is None or len(self.feature_names) == self.n_features
        require(fits, f"feature_names must have {self.n_features} items")

    @property
    def tag(self) -> str:
        return str(self.__struct_config__.tag)

    @classmethod
    def live_class(cls) -> Any:
        return getattr(import_module(cls.module), cls.class_name)

    @classmethod
    def kind_of(cls, fitted: Any) -> type[Self] | None:
        """The subclass that stores this object. None stores a user's subclass, which is code."""
        for kind in subclasses(cls):
            is_named = getattr(kind, "class_name", "") == type(fitted).__name__
            if is_named and type(fitted) is kind.live_class():
                return kind
        return None

    @classmethod
    def of(cls, fitted: Any) -> Self:
        if callable(getattr(fitted, "kernel", None)):
            raise ValueError(
                "This model cannot be saved: it has a callable kernel, and a model file holds data "
                "and never code."
            )
        if not hasattr(fitted, "n_features_in_"):
            raise ValueError(f"This {cls.class_name} is not fitted. Call fit first.")
        names = getattr(fitted, "feature_names_in_", None)
        parameters = fitted.get_params(deep=False)
        return cls(
            parameters={name: write_parameter(value) for name, value in parameters.items()},
            n_features=int(fitted.n_features_in_),
            feature_names=None if names is None else names.tolist(),
            **cls.fields_of(fitted),
        )

    @classmethod
    def fields_of(cls, fitted: Any) -> dict[str, Any]:
        """The fields that a subclass adds."""
        return {"model": fitted.__advord_model__()}

    def restore(self) -> Any:
        parameters = {name: read_parameter(plain) for name, plain in self.parameters.items()}
        fitted = self.live_class()(**parameters)
        fitted.n_features_in_ = self.n_features
        if self.feature_names is not None:
            fitted.feature_names_in_ = np.array(self.feature_names, dtype=object)
        return fitted


class Estimator(Fitted, kw_only=True):
    """An estimator that wraps the frozen ``model``."""

    model: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        self.model.check(self.n_features)

    def restore(self) -> Any:
        return with_model(super().restore(), self.model)


class WarmStart(Stored, tag="warm_start"):
    """The solver's last point. Its multipliers are left out, since it derives new ones."""

    coef: Floats
    theta: Floats

    def __post_init__(self) -> None:
        require_shape("coef", self.coef, None, None)
        require_shape("theta", self.theta, None)


class Ordinal(Estimator, tag="ordinal", kw_only=True):
    """``AdversarialOrdinalClassifier``. ``warm_start`` affects only the speed of a later fit."""

    class_name = "AdversarialOrdinalClassifier"

    model: OrdinalModel
    warm_start: WarmStart | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.model.warm_start is None, "model.warm_start must be null")

    @classmethod
    def fields_of(cls, fitted: Any) -> dict[str, Any]:
        model = fitted.__advord_model__()
        start = model.warm_start and WarmStart(model.warm_start.coef, model.warm_start.theta)
        return {"model": replace(model, warm_start=None), "warm_start": start}

    def restore(self) -> Any:
        from advord._ordinal.problem import Point  # slow to import, and only training needs it

        start = self.warm_start and Point(self.warm_start.coef, self.warm_start.theta)
        return with_model(super().restore(), replace(self.model, warm_start=start))


class Constrained(Ordinal, tag="constrained"):
    """``ConstrainedOrdinalClassifier``, without its functions."""

    class_name = "ConstrainedOrdinalClassifier"


class Search(Ordinal, tag="ordinal_search", kw_only=True):
    """``AdversarialOrdinalClassifierCV``. ``results`` is the arrays of its ``cv_results_``."""

    class_name = "AdversarialOrdinalClassifierCV"

    best_C: float
    best_gamma: float | None
    best_score: float
    results: dict[str, Labels]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(self.results.get("param_C", ())), "results has no param_C")
        for name, column in self.results.items():
            require_shape(name, column, len(self.results["param_C"]))

    @classmethod
    def fields_of(cls, fitted: Any) -> dict[str, Any]:
        results = fitted.cv_results_
        return super().fields_of(fitted) | {
            "best_C": fitted.C_,
            "best_gamma": fitted.gamma_,
            "best_score": fitted.best_score_,
            "results": {name: column for name, column in results.items() if name != "params"},
        }

    def restore(self) -> Any:
        search = super().restore()
        search.C_ = self.best_C
        search.gamma_ = self.best_gamma
        search.best_score_ = self.best_score
        names = [name for name in ("C", "gamma") if f"param_{name}" in self.results]
        points = zip(*(self.results[f"param_{name}"].tolist() for name in names), strict=True)
        params = [dict(zip(names, point, strict=True)) for point in points]
        search.cv_results_ = {"params": params, **self.results}
        return search


class Auto(Estimator, tag="auto", kw_only=True):
    """``AutoOrdinalClassifier``."""

    class_name = "AutoOrdinalClassifier"

    model: AutoModel


class GaussianError(Estimator, tag="gaussian_error", kw_only=True):
    """``GaussianErrorClassifier``."""

    class_name = "GaussianErrorClassifier"

    model: GaussianModel

    @classmethod
    def fields_of(cls, fitted: Any) -> dict[str, Any]:
        return {"model": fitted.__advord_model__().without_rows()}


class GaussianAUC(GaussianError, tag="gaussian_auc"):
    """``GaussianAUCClassifier``."""

    class_name = "GaussianAUCClassifier"


class Step(Fitted, kw_only=True):
    """A transformer of a pipeline."""

    @property
    def n_outputs(self) -> int:
        return self.n_features


class Encoding(Step, tag="table_encoder", kw_only=True):
    """``TableEncoder``."""

    class_name = "TableEncoder"

    model: Preprocessing

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(self.model.schema.columns) == self.n_features, "schema lacks a column")

    @property
    def n_outputs(self) -> int:
        return self.model.encoder.width

    def restore(self) -> Any:
        return with_model(super().restore(), self.model)


class Scaler(Step, tag="standard_scaler", kw_only=True):
    """scikit-learn's ``StandardScaler``. ``counts`` is of all the rows, or for each column."""

    class_name = "StandardScaler"
    module = "sklearn.preprocessing"

    means: FloatsOrNaN | None
    variances: FloatsOrNaN | None
    scales: FloatsOrNaN | None
    counts: Floats

    def __post_init__(self) -> None:
        super().__post_init__()
        needed = {"means": self._option("with_mean"), "scales": self._option("with_std")}
        for name in ("means", "variances", "scales"):
            if getattr(self, name) is not None or needed.get(name):
                require_shape(name, getattr(self, name), self.n_features)
        require(self.counts.shape in ((1,), (self.n_features,)), "counts has the wrong shape")
        require(np.all((self._scale > 0) & (self._scale < np.inf)), "scales must be positive")
        with np.errstate(over="ignore"):
            require(np.isfinite(1 / self._scale).all(), "scales are too small to divide by")
            require(np.isfinite(self._centre / self._scale).all(), "means overflow when scaled")

    @classmethod
    def fields_of(cls, fitted: Any) -> dict[str, Any]:
        counts = np.atleast_1d(fitted.n_samples_seen_).astype(np.float64)
        statistics = {"means": fitted.mean_, "variances": fitted.var_, "scales": fitted.scale_}
        return statistics | {"counts": counts}

    def restore(self) -> Any:
        scaler = super().restore()
        scaler.mean_ = self.means
        scaler.var_ = self.variances
        scaler.scale_ = self.scales
        scaler.n_samples_seen_ = self.counts[0] if len(self.counts) == 1 else self.counts
        return scaler

    def __call__(self, X: Matrix) -> Matrix:
        """The scaler's ``transform``, without scikit-learn."""
        if issparse(X) and not np.any(self._centre):
            return scipy.sparse.csr_array(X.multiply(1 / self._scale))
        return (dense(X) - self._centre) / self._scale

    @property
    def _centre(self) -> Any:
        return self.means if self._option("with_mean") else 0.0

    @property
    def _scale(self) -> Any:
        return self.scales if self._option("with_std") else 1.0

    def _option(self, name: str) -> bool:
        return bool(self.parameters.get(name, True))


class Pipeline(Stored, tag="pipeline"):
    """scikit-learn's ``Pipeline``. ``names`` are of the steps, and then of the estimator."""

    names: list[str]
    steps: list[AnyOf[Step]]
    estimator: AnyOf[Estimator]

    def __post_init__(self) -> None:
        require(self.steps, "steps is empty")
        require(len(self.names) == len(self.steps) + 1, "names must name each step")
        require(all(isinstance(s, Scaler) for s in self.steps[1:]), "an encoder must come first")
        for step, following in zip(self.steps, [*self.steps[1:], self.estimator], strict=True):
            require(step.n_outputs == following.n_features, "a step does not fit the next")

    @classmethod
    def of(cls, pipeline: Any) -> Self:
        names = [name for name, _ in pipeline.steps]
        *steps, last = (step for _, step in pipeline.steps)
        kinds: list[Any] = [Step.kind_of(step) for step in steps]
        if not kinds or None in kinds or Encoding in kinds[1:]:
            listed = ", ".join(type(step).__name__ for step in [*steps, last])
            raise TypeError(
                f"Cannot save a Pipeline of {listed}. A model file holds data and never code, so "
                "the estimator must follow a TableEncoder, a StandardScaler, or the two in that "
                "order."
            )
        estimator = _stored_estimator(last)
        return cls(names, [k.of(step) for k, step in zip(kinds, steps, strict=True)], estimator)

    def restore(self) -> Any:
        from sklearn import pipeline

        steps = [step.restore() for step in (*self.steps, self.estimator)]
        for step, following in pairwise(steps):
            if hasattr(following, "feature_names_in_"):
                step.set_output(transform="pandas")
        return pipeline.Pipeline(list(zip(self.names, steps, strict=True)))


class Table(Stored, tag="table"):
    """A model of ``advord fit``. The automatic model has its own schema and no ``preprocessing``.

    ``by_position`` names the column that each LIBSVM index stands for, and is null if the columns
    are named by those indices.
    """

    estimator: AnyOf[Estimator]
    preprocessing: Preprocessing | None
    dialect: Dialect
    by_position: list[str] | None
    target: Target

    def __post_init__(self) -> None:
        model = self.estimator.model
        require(model.converged is not None, "estimator has seen only one class")
        if self.preprocessing is None:
            require(hasattr(model, "schema"), "preprocessing is missing")
        else:
            fits = self.preprocessing.encoder.width == self.estimator.n_features
            require(fits and not hasattr(model, "schema"), "estimator does not fit the columns")
        schema = self.inputs.schema
        names = {schema.names[index] for index in schema.used}
        if self.by_position is None:
            require(all(map(str.isdecimal, names)), "by_position is missing")
        else:
            require(names <= set(self.by_position), "by_position lacks a column")
        _check_dialect(self.dialect)
        levels = self.target.levels
        require_shape("target.levels", levels, len(model.scale.levels))
        agree = set(levels.tolist()) == set(model.scale.levels.tolist())
        require(agree, "target.levels differs from the estimator's")
        if self.target.edges is not None:
            require_shape("target.edges", self.target.edges, len(levels) - 1)
            require((self.target.edges[1:] > self.target.edges[:-1]).all(), "edges must rise")

    @classmethod
    def of(cls, model: TableModel) -> Self:
        inputs, target = parts_of(model)
        encoder = inputs.encoder
        preprocessing = None if encoder is None else Preprocessing(inputs.schema, encoder)
        estimator = _stored_estimator(model.estimator)
        return cls(estimator, preprocessing, inputs.dialect, inputs.by_position, target)

    @property
    def inputs(self) -> TableInputs:
        schema = (self.preprocessing or self.estimator.model).schema
        encoder = None if self.preprocessing is None else self.preprocessing.encoder
        return TableInputs(schema, encoder, self.dialect, self.by_position)

    def restore(self) -> TableModel:
        return TableModel(self.estimator.restore(), self.inputs, self.target)


Contents: TypeAlias = Estimator | Pipeline | Table


def stored(model: Any) -> Contents:
    """The struct that holds a user's object."""
    from sklearn import pipeline

    if isinstance(model, TableModel):
        return Table.of(model)
    if type(model) is pipeline.Pipeline:
        return Pipeline.of(model)
    return _stored_estimator(model)


def _check_dialect(dialect: Dialect) -> None:
    require(dialect.delimiter is None or is_delimiter(dialect.delimiter), "delimiter is not one")
    require(are_rows(dialect.header_rows or ()), "header_rows must count rows, and rise")
    require(0 <= dialect.skip_rows < 2**31, "skip_rows is out of range")
    require(dialect.decimal in (None, ".", ","), "decimal is not a decimal mark")


def _stored_estimator(estimator: Any) -> Estimator:
    kind = Estimator.kind_of(estimator)
    if kind is None:
        names = ", ".join(kind.class_name for kind in subclasses(Estimator))
        raise TypeError(
            f"Cannot save a {type(estimator).__name__}. A model file holds data and never code, "
            f"so it takes only {names}, pipelines that end in one, and the models of 'advord fit'."
        )
    return kind.of(estimator)
