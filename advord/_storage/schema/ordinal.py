"""The kind "ordinal", and the fitted part that "ordinal_search" shares with it.

That part repeats what some parameters say, because ``set_params`` can change those after a fit.
"""

from typing import Any

import numpy as np

from advord._kernels import Kernel
from advord._labels import Scale
from advord._memory import require_memory
from advord._ordinal.features import feature_map
from advord._ordinal.losses import Abstain, resolve_loss
from advord._ordinal.problem import Point
from advord._storage.schema.record import Record
from advord._storage.schema.values import (
    read_inputs,
    read_labels,
    read_levels,
    read_matrix,
    read_parameters,
    write_inputs,
    write_labels,
    write_matrix,
    write_parameters,
)

SHARED_PARAMETERS = (
    "features",
    "kernel",
    "degree",
    "coef0",
    "loss",
    "actions",
    "fit_intercept",
    "intercept_penalty",
    "classes",
    "class_weight",
    "solver",
    "tol",
    "max_iter",
    "n_landmarks",
    "random_state",
    "verbose",
)
PARAMETERS = ("C", "gamma", "warm_start", *SHARED_PARAMETERS)

_KERNELS = ("linear", "rbf", "poly", "precomputed")
_LOSSES = ("absolute", "squared", "zero_one", "abstain", "matrix")


def write(model: Any) -> dict[str, Any]:
    # The solver's multipliers are left out: their layout is the solver's own and may change, and
    # it derives new ones from the point.
    point = model._last_point
    return {
        **write_fitted(model),
        "parameters": write_parameters(model, PARAMETERS),
        "warm_start": {"weights": point.coef, "offsets": point.theta},
    }


def read(record: Record, kind: Any) -> Any:
    model = kind(**read_parameters(record, PARAMETERS))
    read_fitted(record, model)
    point = record.record("warm_start")
    model._last_point = Point(point.floats("weights", None, None), point.floats("offsets", None))
    return model


def write_fitted(model: Any) -> dict[str, Any]:
    kernel, loss, is_threshold = model._kernel, model._loss, model._features.name == "threshold"
    if callable(kernel.kind):
        raise ValueError(
            "A model with a callable kernel cannot be saved, because a model file holds data and "
            "never code. Use a named kernel, or kernel='precomputed'."
        )
    return {
        **write_inputs(model),
        "levels": write_labels(model.levels_),
        "levels_declared": model._scale.declared,
        "feature_map": model._features.name,
        "has_offsets": model._features.n_theta > 0,
        "kernel": {
            "name": kernel.kind,
            "gamma": kernel.gamma,
            "degree": kernel.degree,
            "coef0": kernel.coef0,
        },
        "loss": {
            "name": loss.name,
            "cost": loss.cost if loss.name == "abstain" else None,
            "matrix": loss.matrix if loss.name == "matrix" else None,
            "extra_actions": write_labels(np.array(model._extra_actions, dtype=object)),
        },
        "weights": model.coef_ if kernel.kind == "linear" else None,
        "support": None if kernel.kind == "linear" else _write_support(model),
        "offsets": model.thresholds_ if is_threshold else model.intercept_,
        "certificate": {
            "objective": float(model.objective_),
            "duality_gap": float(model.duality_gap_),
            "converged": model.converged_,
            "iterations": int(model.n_iter_),
            "gap_history": model.gap_history_,
        },
    }


def read_fitted(record: Record, model: Any) -> None:
    width, levels = read_inputs(record, model), read_levels(record, "levels")
    n_levels = len(levels)
    require_memory(32 * n_levels**2, f"A model of {n_levels:,} levels", "It cannot be opened here.")
    model._scale = Scale(levels, record.get("levels_declared", bool))
    name = record.choice("feature_map", ("threshold", "multiclass"))
    model._features = feature_map(name, n_levels, record.get("has_offsets", bool))
    kernel = record.record("kernel")
    model._kernel = Kernel(
        kernel.choice("name", _KERNELS),
        gamma=kernel.number("gamma"),
        degree=kernel.size("degree"),
        coef0=kernel.number("coef0"),
    )
    _read_loss(record.record("loss"), model, n_levels)
    if model._kernel.kind == "linear":
        model.coef_ = record.floats("weights", model._features.n_scores, width)
    else:
        _read_support(record.record("support"), model, width)
    if name == "threshold":
        model.thresholds_ = record.floats("offsets", n_levels - 1)
    else:
        model.intercept_ = record.floats("offsets", n_levels)
    certificate = record.record("certificate")
    model.objective_ = certificate.number("objective")
    model.duality_gap_ = certificate.number("duality_gap")
    model.converged_ = certificate.get("converged", bool)
    model.n_iter_ = certificate.size("iterations")
    model.gap_history_ = certificate.floats("gap_history", None, finite=False)


def _write_support(model: Any) -> dict[str, Any]:
    is_precomputed = model._kernel.kind == "precomputed"
    return {
        "rows": model.support_,
        "vectors": None if is_precomputed else write_matrix(model.support_vectors_),
        "weights": model.dual_coef_,
    }


def _read_support(record: Record, model: Any, width: int) -> None:
    is_precomputed = model._kernel.kind == "precomputed"
    rows = model.support_ = record.indices("rows", None, width if is_precomputed else np.inf)
    model.dual_coef_ = record.floats("weights", model._features.n_scores, len(rows))
    if not is_precomputed:
        model.support_vectors_ = read_matrix(record, "vectors", len(rows), width)


def _read_loss(record: Record, model: Any, n_levels: int) -> None:
    loss: Any = record.choice("name", _LOSSES)
    if loss == "abstain":
        loss = Abstain(record.number("cost"))
    elif loss == "matrix":
        loss = record.floats("matrix", None, n_levels)
    model._loss = resolve_loss(loss, n_levels)
    model._extra_actions = tuple(read_labels(record.record("extra_actions")).tolist())
    fits = n_levels + len(model._extra_actions) == model._loss.n_actions
    record.require(fits, "extra_actions", "must name each extra row of the loss")
