"""The kind "ordinal", and the fitted part that "ordinal_search" shares with it.

That part repeats what some parameters say, because ``set_params`` can change those after a fit.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from advord._estimators.fitted import with_model
from advord._ordinal.features import feature_map
from advord._ordinal.losses import STORED_LOSSES, Loss, resolve_loss
from advord._ordinal.model import (
    Convergence,
    KernelScores,
    LinearScores,
    OrdinalModel,
    ScoreFunction,
)
from advord._ordinal.origin import Origin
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
from advord._utils.kernels import KERNELS, Linear, Precomputed
from advord._utils.labels import Scale
from advord._utils.memory import require_memory

SHARED_PARAMETERS = (
    "features",
    "kernel",
    "degree",
    "coef0",
    "loss",
    "actions",
    "temperature",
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
PARAMETERS = ("C", "gamma", "warm_start", "row_budget", *SHARED_PARAMETERS)


def write(estimator: Any) -> dict[str, Any]:
    # The solver's multipliers are left out: their layout is the solver's own and may change, and
    # it derives new ones from the point.
    point = estimator.__advord_model__().warm_start
    return {
        **write_model(estimator.__advord_model__()),
        **write_inputs(estimator),
        "parameters": write_parameters(estimator, PARAMETERS),
        "warm_start": {"weights": point.coef, "offsets": point.theta},
    }


def read(record: Record, kind: Any) -> Any:
    estimator, point = kind(**read_parameters(record, PARAMETERS)), record.record("warm_start")
    read_inputs(record, estimator)
    start = Point(point.floats("weights", None, None), point.floats("offsets", None))
    return with_model(estimator, replace(read_model(record), warm_start=start))


def write_model(model: OrdinalModel) -> dict[str, Any]:
    kernel = model.scores.kernel
    if kernel.name not in KERNELS:
        raise ValueError(
            "A model with a callable kernel cannot be saved, because a model file holds data and "
            "never code. Use a named kernel, or kernel='precomputed'."
        )
    return {
        **write_scale(model.scale),
        "feature_map": model.features.name,
        "has_offsets": model.features.n_theta > 0,
        "kernel": {
            "name": kernel.name,
            "gamma": kernel.gamma,
            "degree": kernel.degree,
            "coef0": kernel.coef0,
        },
        "loss": write_loss(model.loss),
        "soft_game": model.soft_game and write_loss(model.soft_game),
        **_write_scores(model.scores),
        "offsets": model.offsets,
        "origin": _write_origin(model.origin),
        "certificate": write_certificate(model.certificate),
    }


def read_model(record: Record) -> OrdinalModel:
    scale = read_scale(record)
    n_levels = len(scale.levels)
    name = record.choice("feature_map", ("threshold", "multiclass"))
    features = feature_map(name, n_levels, record.get("has_offsets", bool))
    loss = read_loss(record.record("loss"), n_levels)
    scores = _read_scores(record, features.n_scores)
    offsets = record.floats("offsets", n_levels - features.has_thresholds)
    certificate = read_certificate(record.record("certificate"))
    origin = _read_origin(record, scores, len(offsets))
    model = OrdinalModel(scale, loss, scores, offsets, certificate, None, features, origin=origin)
    if record.fields.get("soft_game") is None:
        return model
    soft_game: Any = read_loss(record.record("soft_game"), n_levels)
    return replace(model, soft_game=soft_game)


def write_scale(scale: Scale) -> dict[str, Any]:
    return {"levels": write_labels(scale.levels), "levels_declared": scale.declared}


def read_scale(record: Record) -> Scale:
    scale = Scale(read_levels(record, "levels"), record.get("levels_declared", bool))
    n_levels = len(scale.levels)
    require_memory(32 * n_levels**2, f"A model of {n_levels:,} levels", "It cannot be opened here.")
    return scale


def write_certificate(certificate: Convergence) -> dict[str, Any]:
    return {
        "objective": float(certificate.objective),
        "duality_gap": float(certificate.duality_gap),
        "converged": certificate.converged,
        "iterations": int(certificate.n_iter),
        "gap_history": certificate.gap_history,
    }


def read_certificate(proof: Record) -> Convergence:
    return Convergence(
        proof.number("objective"),
        proof.number("duality_gap"),
        proof.get("converged", bool),
        proof.size("iterations"),
        proof.floats("gap_history", None, finite=False),
    )


def write_loss(loss: Loss) -> dict[str, Any]:
    return {
        "name": loss.name,
        **{"cost": None, "matrix": None} | loss.fields(),
        "temperature": loss.temperature,
        "extra_actions": write_labels(np.array(loss.extra_actions, dtype=object)),
    }


def read_loss(record: Record, n_levels: int) -> Loss:
    loss = STORED_LOSSES[record.choice("name", STORED_LOSSES)].from_fields(record, n_levels)
    loss.extra_actions = tuple(read_labels(record.record("extra_actions")).tolist())
    fits = n_levels + len(loss.extra_actions) == loss.n_actions
    record.require(fits, "extra_actions", "must name each extra row of the loss")
    return resolve_loss(loss, n_levels, record.number("temperature") if record.version > 1 else 0.0)


def _write_origin(origin: Origin | None) -> dict[str, Any] | None:
    return None if origin is None else {"point": origin.point, "remainders": origin.remainders}


def _read_origin(record: Record, scores: ScoreFunction, n_offsets: int) -> Origin | None:
    if record.version == 1 or not record.has("origin"):
        return None
    record.require(isinstance(scores, LinearScores), "origin", "is for the linear kernel only")
    origin, width = record.record("origin"), record.size("n_features")
    return Origin(origin.floats("point", width), origin.floats("remainders", n_offsets))


def _write_scores(scores: ScoreFunction) -> dict[str, Any]:
    if isinstance(scores, LinearScores):
        return {"weights": scores.coef, "support": None}
    vectors = None if scores.vectors is None else write_matrix(scores.vectors)
    support = {"rows": scores.support, "vectors": vectors, "weights": scores.dual_coef}
    return {"weights": None, "support": support}


def _read_scores(record: Record, n_scores: int) -> ScoreFunction:
    width, numbers = record.size("n_features"), record.record("kernel")
    kind = KERNELS[numbers.choice("name", KERNELS)]
    kernel = kind(numbers.number("gamma"), numbers.size("degree"), numbers.number("coef0"))
    numbers.require(kernel.gamma > 0, "gamma", "must be positive")
    if kind is Linear:
        return LinearScores(record.floats("weights", n_scores, width))
    support = record.record("support")
    rows = support.indices("rows", None, width if kind is Precomputed else np.inf)
    vectors = None if kind is Precomputed else read_matrix(support, "vectors", len(rows), width)
    return KernelScores(kernel, rows, vectors, support.floats("weights", n_scores, len(rows)))
