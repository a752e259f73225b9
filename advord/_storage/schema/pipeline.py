"""The transformers of the kind "pipeline". Their frozen forms need no scikit-learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from advord._estimators.fitted import with_model
from advord._io.preprocessing import Preprocessing
from advord._storage.schema.record import Record
from advord._storage.schema.table import read_preprocessing, write_preprocessing
from advord._storage.schema.values import (
    read_inputs,
    read_parameters,
    write_inputs,
    write_parameters,
)
from advord._utils.typing import Floats, Matrix
from advord._utils.validation import issparse

KIND = "pipeline"
ENCODER = "table_encoder"
SCALER = "standard_scaler"

_PARAMETERS = {ENCODER: ("categorical",), SCALER: ("copy", "with_mean", "with_std")}
_STATISTICS = {"means": "mean_", "variances": "var_", "scales": "scale_"}


@dataclass(frozen=True, eq=False)
class Scaling:
    """What a ``StandardScaler`` does."""

    centre: Floats
    scale: Floats

    def __call__(self, X: Matrix) -> Matrix:
        if issparse(X) and not self.centre.any():
            return scipy.sparse.csr_array(X.multiply(1 / self.scale))
        return ((X.toarray() if issparse(X) else X) - self.centre) / self.scale


def write_step(name: str, kind: str, step: Any) -> dict[str, Any]:
    fields = {"name": name, "kind": kind, "parameters": write_parameters(step, _PARAMETERS[kind])}
    if kind == ENCODER:
        return fields | write_inputs(step) | write_preprocessing(step.__advord_model__())
    statistics = {key: getattr(step, attribute) for key, attribute in _STATISTICS.items()}
    counts = np.atleast_1d(step.n_samples_seen_).astype(np.float64)
    return fields | write_inputs(step) | statistics | {"counts": counts}


def read_step(record: Record, classes: dict[str, type]) -> Any:
    kind = record.choice("kind", classes)
    step = classes[kind](**read_parameters(record, _PARAMETERS[kind]))
    read_inputs(record, step)
    if kind == ENCODER:
        return with_model(step, read_preprocessing(record))
    for key, attribute in _STATISTICS.items():
        setattr(step, attribute, _statistic(record, key) if record.has(key) else None)
    counts = record.floats("counts", None)
    step.n_samples_seen_ = counts[0] if len(counts) == 1 else _statistic(record, "counts")
    return step


def read_frozen(record: Record) -> tuple[Preprocessing | None, list[Scaling]]:
    """Any encoder, and the scalers after it. It checks that each step fits the next."""
    steps, preprocessing, scalings = record.records("steps"), None, []
    record.require(steps, "steps", "is empty")
    for step, following in zip(steps, [*steps[1:], record.record("estimator")], strict=True):
        width = step.size("n_features")
        if step.choice("kind", _PARAMETERS if step is steps[0] else [SCALER]) == SCALER:
            scalings.append(_read_scaling(step, width))
        else:
            preprocessing = read_preprocessing(step)
            names = set(preprocessing.by_position or ())
            is_whole = len(names) == width and names >= set(preprocessing.encoder.categories)
            step.require(is_whole, "column_order", "must name each column")
            width = len(preprocessing.names)
        following.require(following.size("n_features") == width, "n_features", "does not fit")
    return preprocessing, scalings


def _read_scaling(record: Record, width: int) -> Scaling:
    parameters = record.record("parameters")
    centre = _statistic(record, "means") if parameters.get("with_mean") else np.zeros(width)
    scale = _statistic(record, "scales") if parameters.get("with_std") else np.ones(width)
    record.require((scale > 0).all(), "scales", "must be positive")
    with np.errstate(over="ignore"):
        record.require(np.isfinite(1 / scale).all(), "scales", "are too small to divide by")
        record.require(np.isfinite(centre / scale).all(), "means", "overflow when they are scaled")
    return Scaling(centre, scale)


def _statistic(record: Record, key: str) -> Floats:
    return record.floats(key, record.size("n_features"))
