"""Open a model file as frozen values, which predict without scikit-learn, numba or cvxpy."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from advord._ensemble.raw_columns import RawColumns
from advord._io.encoder import Encoder
from advord._io.preprocessing import Preprocessing, TableInputs
from advord._io.target import Target
from advord._storage.opening import open_model
from advord._storage.schema import auto, gaussian, ordinal, pipeline, table
from advord._storage.schema.record import Record
from advord._storage.schema.values import plain_parameters, read_feature_names
from advord._utils.memory import require_memory
from advord._utils.typing import Matrix
from advord._utils.validation import issparse

READERS: dict[str, Callable[[Record], Any]] = {
    "ordinal": ordinal.read_model,
    "ordinal_search": ordinal.read_model,
    "constrained": ordinal.read_model,
    "auto": auto.read_model,
    "gaussian_error": gaussian.read_model,
    "gaussian_auc": gaussian.read_model,
}


@dataclass(frozen=True, eq=False)
class FrozenFile:
    """A table goes through ``inputs``, and then each of ``steps``, to the frozen ``model``."""

    format_version: int
    kind: str  # of the estimator
    model: Any
    parameters: dict[str, Any]  # JSON values, for a person to read
    inputs: TableInputs
    by_name: bool  # or else the columns are taken in order
    steps: tuple[Callable[[Matrix], Matrix], ...] = ()
    step_kinds: tuple[str, ...] = ()  # of a pipeline
    target: Target | None = None


def load_frozen(path: str | os.PathLike[str]) -> FrozenFile:
    """What a prediction needs of a file. It raises what ``load`` does."""
    return open_model(path, _read)


def _read(record: Record) -> FrozenFile:
    kind = record.choice("kind", [*READERS, table.KIND, pipeline.KIND])
    if kind in READERS:
        return _read_estimator(record)
    inner = _read_estimator(record.record("estimator"))
    if kind == table.KIND:
        inputs, target = table.read(record, inner.model)
        return replace(inner, inputs=inputs, by_name=True, target=target)
    preprocessing, scalings = pipeline.read_frozen(record)
    first, *_ = steps = record.records("steps")
    last = [partial(_read_matrix, inner.model)] if inner.kind == "auto" else []
    return replace(
        inner,
        inputs=preprocessing or _as_they_are(first),
        by_name=first.has("feature_names"),
        steps=(*scalings, *last),
        step_kinds=tuple(step.get("kind") for step in steps),
    )


def _read_estimator(record: Record) -> FrozenFile:
    kind, parameters = record.choice("kind", READERS), plain_parameters(record)
    if "search" in record.fields:
        search = record.record("search")
        gamma = search.number("best_gamma") if search.has("best_gamma") else None
        parameters = {"C": search.number("best_C"), "gamma": gamma} | parameters
    model = READERS[kind](record)
    if kind == "auto":
        inputs = RawColumns(model, model.names)
        return FrozenFile(record.version, kind, model, parameters, inputs, model.by_name)
    by_name = record.has("feature_names")
    return FrozenFile(record.version, kind, model, parameters, _as_they_are(record), by_name)


def _as_they_are(record: Record) -> Preprocessing:
    """For columns that were given as numbers: no scaling, and nothing to fill cells with."""
    require_memory(
        128 * (width := record.size("n_features")), "This model", "It has too many columns."
    )
    names, zeros = read_feature_names(record) or [f"x{j}" for j in range(width)], np.zeros(width)
    return Preprocessing(Encoder(names, zeros + np.nan, zeros, zeros + 1, {}, False), names)


def _read_matrix(model: Any, X: Matrix) -> Matrix:
    return model.read(X.toarray() if issparse(X) else X)
