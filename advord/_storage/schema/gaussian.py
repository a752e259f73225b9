"""The kinds "gaussian_error" and "gaussian_auc"."""

from typing import Any

import numpy as np

from advord._estimators.fitted import with_model
from advord._gaussian.model import Fit, GaussianModel, Scores
from advord._gaussian.summary import Groups, Rows, Summary
from advord._storage.schema.record import Record
from advord._storage.schema.values import (
    read_feature_names,
    read_inputs,
    read_levels,
    read_matrix,
    read_parameters,
    write_inputs,
    write_labels,
    write_matrix,
    write_parameters,
)
from advord._utils.labels import Scale

PARAMETERS = (
    "shrinkage",
    "n_components",
    "fit_intercept",
    "class_weight",
    "solver",
    "tol",
    "max_iter",
    "random_state",
)


def write(estimator: Any) -> dict[str, Any]:
    model = estimator.__advord_model__()
    return {
        "parameters": write_parameters(estimator, PARAMETERS),
        **write_inputs(estimator),
        "classes": None if model.scale is None else write_labels(model.scale.levels),
        "seen": _write_summary(model.seen),
        "solution": None if model.fit is None else _write_solution(model, model.fit),
    }


def read(record: Record, kind: Any) -> Any:
    estimator = kind(**read_parameters(record, PARAMETERS))
    read_inputs(record, estimator)
    return with_model(estimator, read_model(record))


def read_model(record: Record) -> GaussianModel:
    """The frozen model, without an estimator around it."""
    width, names, scale = record.size("n_features"), read_feature_names(record), None
    feature_names = None if names is None else np.array(names, dtype=object)
    seen = _read_summary(record.record("seen"), width, feature_names)
    if record.has("classes") or record.has("solution"):
        scale = Scale(read_levels(record, "classes", most=2), declared=True)
    if not record.has("solution"):
        return GaussianModel(seen, scale)
    solution = record.record("solution")
    return GaussianModel(
        seen,
        scale,
        _read_fit(solution, width),
        solution.floats("shrinkage", None),
        solution.get("converged", bool),
        solution.size("iterations"),
    )


def _write_solution(model: GaussianModel, fit: Fit) -> dict[str, Any]:
    return {
        "weights": fit.coef[0],
        "intercept": float(fit.intercept[0]),
        "objective_history": fit.history,
        "gradient_norm": float(fit.gradient_norm),
        "converged": model.converged,
        "iterations": model.n_iter,
        "shrinkage": np.asarray(model.shrinkage, dtype=np.float64),
        "score_classes": fit.scores.positive.astype(np.int64),
        "score_shares": fit.scores.shares,
        "score_means": fit.scores.means,
        "score_spreads": fit.scores.spreads,
    }


def _read_fit(record: Record, width: int) -> Fit:
    history = record.floats("objective_history", None)
    record.require(len(history), "objective_history", "is empty")
    positive = record.indices("score_classes", None, 2).astype(bool)
    parts = (record.floats(f"score_{key}", len(positive)) for key in ("shares", "means", "spreads"))
    coef, intercept = record.floats("weights", width)[None], np.array([record.number("intercept")])
    record.require(not np.isnan(intercept[0]), "intercept", "is not a number")
    return Fit(coef, intercept, Scores(positive, *parts), history, record.number("gradient_norm"))


def _write_summary(summary: Summary) -> dict[str, Any]:
    content, moments, rows = summary.content, None, None
    if isinstance(content, Groups):
        moments = {"weights": content.weights, "means": content.means, "scatters": content.scatters}
    else:
        rows = {"X": write_matrix(content.X), "classes": content.ranks, "weights": content.weights}
    return {
        "classes": write_labels(summary.classes),
        "moments": moments,
        "rows": rows,
        "exact": summary.exact,
        "cross_covariance": summary.cross_covariance,
    }


def _read_summary(record: Record, width: int, feature_names: Any) -> Summary:
    classes = read_levels(record, "classes", fewest=1, most=2)
    content: Groups | Rows
    if record.has("rows"):
        rows = record.record("rows")
        ranks = rows.indices("classes", None, len(classes))
        X = read_matrix(rows, "X", len(ranks), width)
        content = Rows(X, ranks, rows.floats("weights", len(ranks)))
    else:
        moments = record.record("moments")
        content = Groups(
            moments.floats("weights", len(classes)),
            moments.floats("means", len(classes), width),
            moments.floats("scatters", len(classes), width, width),
        )
    has_cross = record.has("cross_covariance")
    cross = record.floats("cross_covariance", width, width) if has_cross else None
    return Summary(classes, content, feature_names, record.get("exact", bool), cross)
