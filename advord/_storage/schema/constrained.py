"""The kind "constrained": the fitted model, and which of its functions a file cannot hold."""

from typing import Any

from advord._estimators.constrained import FUNCTIONS, NotSaved
from advord._estimators.fitted import with_model
from advord._storage.schema.ordinal import read_model, write_model
from advord._storage.schema.record import Record
from advord._storage.schema.values import (
    read_inputs,
    read_parameters,
    write_inputs,
    write_parameters,
)

PARAMETERS = (
    "C",
    "features",
    "loss",
    "temperature",
    "actions",
    "fit_intercept",
    "intercept_penalty",
    "classes",
    "class_weight",
    "solver",
    "tol",
    "max_iter",
    "verbose",
)


def write(estimator: Any) -> dict[str, Any]:
    return {
        **write_model(estimator.__advord_model__()),
        **write_inputs(estimator),
        "parameters": write_parameters(estimator, PARAMETERS),
        **{f"had_{name}": getattr(estimator, name) is not None for name in FUNCTIONS},
    }


def read(record: Record, kind: Any) -> Any:
    lost = {name: NotSaved() for name in FUNCTIONS if record.get(f"had_{name}", bool)}
    estimator = kind(**read_parameters(record, PARAMETERS), **lost)
    read_inputs(record, estimator)
    return with_model(estimator, read_model(record))
