"""See a model as a function of its table's raw columns, whatever wraps it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from advord._columns.quantities import Numeric
from advord._columns.schema import Schema, Values
from advord._estimators.table_encoder import TableEncoder
from advord._storage.tables import TableModel
from advord._utils.typing import Floats, Ints, Labels, Matrix
from advord._utils.validation import refuse_dask


def layers(model: Any) -> Iterator[Any]:
    """``model``, and then what each pipeline, search, frozen model or table model holds."""
    yield model
    if isinstance(model, FrozenEstimator | TableModel):
        yield from layers(model.estimator)
    elif isinstance(model, Pipeline):
        yield from layers(model[-1])
    elif hasattr(model, "best_estimator_"):
        yield from layers(model.best_estimator_)


def estimator_with(attribute: str, model: Any, needs: str) -> Any:
    """The innermost layer that has ``attribute``. ``needs`` opens the error if there is none."""
    found = list(layers(model))
    for layer in reversed(found):
        if hasattr(layer, attribute):
            return layer
    raise ValueError(f"{needs}; this {type(found[-1]).__name__} is not one.")


def estimator_input(model: Any, X: Any) -> Any:
    """``X`` as the innermost estimator sees it."""
    for layer in layers(model):
        if isinstance(layer, TableModel):
            X = layer.transform(X)
        elif isinstance(layer, Pipeline) and len(layer) > 1:
            X = layer[:-1].transform(X)
    return X


def transformers(model: Any) -> list[Any]:
    """The steps of any pipelines, in the order that they see the rows."""
    steps = [step for layer in layers(model) if isinstance(layer, Pipeline) for step in layer[:-1]]
    return [step for step in steps if step not in (None, "passthrough")]


@dataclass(frozen=True, eq=False)
class RawTable:
    """Rows for a model: those of several ``tables``, one after another."""

    model: Any
    tables: tuple[Any, ...]

    def __post_init__(self) -> None:
        refuse_dask(self.estimator, *self.tables, advice="A sample serves as well here.")
        check_is_fitted(self.estimator)
        if getattr(self.estimator, "kernel", None) == "precomputed":
            raise ValueError("A precomputed Gram matrix has no raw columns. Use a named kernel.")

    @cached_property
    def estimator(self) -> Any:
        return list(layers(self.model))[-1]

    @property
    def levels(self) -> Labels:
        return np.asarray(getattr(self.estimator, "levels_", self.estimator.classes_))

    @cached_property
    def values(self) -> Values:
        """The rows as the model reads them, or else as advord would."""
        if self._reader is None:
            return Schema.infer_and_read(self._gathered(np.indices(self._pooled.shape)[0]))
        return Values.concatenate(self._parts)

    @property
    def lengths(self) -> list[int]:
        return list(map(len, self.tables if self._reader is None else self._parts))

    @property
    def names(self) -> list[str]:
        if self._reader is not None:
            return self.values.schema.names
        numbered = [f"x{index}" for index in range(self._pooled.shape[1])]
        return list(map(str, getattr(self._pooled, "columns", numbered)))

    @property
    def used(self) -> Ints:
        """The columns that may bear on the model."""
        return np.arange(len(self.names)) if self._reader is None else self.values.schema.used

    def _inputs(self, values: Values) -> Matrix:
        """What the innermost estimator is given for these rows."""
        rows: Any = values
        if isinstance(self.model, TableModel):
            return self.model.transform(rows)
        if not self._takes_values:
            rows = self._named(values.numbers)
        return estimator_input(self.model, rows)

    def expected_ranks(self, sources: Ints) -> Floats:
        """For new rows, whose cell ``[i, j]`` is taken from the row ``sources[i, j]``.

        A model without probabilities gives the rank of its prediction.
        """
        if self._reader is None:
            X = estimator_input(self.model, self._gathered(sources))
        else:
            X = self._inputs(self.values.gather(sources))
        ranks = pd.Index(self.levels)
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(X) @ ranks.get_indexer(self.estimator.classes_)
        if ((predicted := ranks.get_indexer(self.estimator.predict(X))) < 0).any():
            raise ValueError("An abstention has no rank. Fit the model with temperature='auto'.")
        return predicted.astype(np.float64)

    @cached_property
    def _first(self) -> Any:
        """Whatever sees the raw rows."""
        return [*transformers(self.model), self.estimator][0]

    @property
    def _takes_values(self) -> bool:
        return isinstance(self._first, TableEncoder) or hasattr(self._first, "predict_interval")

    @cached_property
    def _reader(self) -> Callable[[Any], Values] | None:
        """None if the model reads its columns in some way of its own."""
        if isinstance(self.model, TableModel):
            return self.model.__advord_values__
        if self._takes_values:
            return self._first.__advord_model__().schema.read
        if not (hasattr(self._first, "__advord_model__") or hasattr(self._first, "scale_")):
            return None
        if not hasattr(self._first, "n_features_in_"):
            raise ValueError("This model was fitted on objects, which have no columns to vary.")
        names: Any = getattr(self._first, "feature_names_in_", None)
        by_name = names is not None
        if not by_name:
            numbered = [f"x{index}" for index in range(self._first.n_features_in_)]
            names = getattr(self.tables[0], "columns", numbered)
        return Schema(tuple(Numeric(str(name)) for name in names), by_name).read

    @cached_property
    def _parts(self) -> list[Values]:
        assert self._reader is not None
        return [self._reader(table) for table in self.tables]

    @cached_property
    def _pooled(self) -> Any:
        frames = [
            nw.from_native(table, eager_only=True, pass_through=True) for table in self.tables
        ]
        if isinstance(frames[0], nw.DataFrame):
            return nw.concat([frame.select(frames[0].columns) for frame in frames])
        return np.vstack(frames)

    def _gathered(self, sources: Ints) -> Any:
        if isinstance(pooled := self._pooled, np.ndarray):
            return np.take_along_axis(pooled, sources, axis=0)
        columns = [nw.maybe_reset_index(pooled[rows, [j]]) for j, rows in enumerate(sources.T)]
        return nw.concat(columns, how="horizontal").to_native()

    def _named(self, numbers: Matrix) -> Any:
        names = getattr(self._first, "feature_names_in_", None)
        return numbers if names is None else pd.DataFrame(numbers, columns=names)
