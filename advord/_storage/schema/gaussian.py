"""The kinds "gaussian_error" and "gaussian_auc"."""

from typing import Any

import numpy as np

from advord._gaussian.blocks import Groups
from advord._gaussian.objectives import Scores
from advord._gaussian.summary import Rows, Summary
from advord._storage.schema.record import Record
from advord._storage.schema.values import (
    read_inputs,
    read_levels,
    read_matrix,
    read_parameters,
    write_inputs,
    write_labels,
    write_matrix,
    write_parameters,
)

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


def write(model: Any) -> dict[str, Any]:
    # After a first batch of one class there are moments, perhaps classes, and no solution yet.
    return {
        "parameters": write_parameters(model, PARAMETERS),
        **write_inputs(model),
        "classes": write_labels(model.classes_) if hasattr(model, "classes_") else None,
        "seen": _write_summary(model._summary),
        "solution": _write_solution(model) if hasattr(model, "coef_") else None,
    }


def read(record: Record, kind: Any) -> Any:
    model = kind(**read_parameters(record, PARAMETERS))
    width = read_inputs(record, model)
    names = getattr(model, "feature_names_in_", None)
    model._summary = _read_summary(record.record("seen"), width, names)
    if record.has("classes") or record.has("solution"):
        model.classes_ = read_levels(record, "classes", most=2)
    if record.has("solution"):
        _read_solution(record.record("solution"), model, width)
    return model


def _write_solution(model: Any) -> dict[str, Any]:
    scores = model._scores
    return {
        "weights": model.coef_[0],
        "intercept": float(model.intercept_[0]),
        "objective_history": model.objective_history_,
        "gradient_norm": float(model.gradient_norm_),
        "converged": model.converged_,
        "iterations": model.n_iter_,
        "shrinkage": np.asarray(model.shrinkage_, dtype=np.float64),
        "score_classes": scores.positive.astype(np.int64),
        "score_shares": scores.shares,
        "score_means": scores.means,
        "score_spreads": scores.spreads,
    }


def _read_solution(record: Record, model: Any, width: int) -> None:
    model.coef_ = record.floats("weights", width)[None, :]
    model.intercept_ = np.array([record.number("intercept")])
    model.objective_history_ = record.floats("objective_history", None)
    record.require(len(model.objective_history_), "objective_history", "is empty")
    model.objective_ = float(model.objective_history_[-1])
    model.gradient_norm_ = record.number("gradient_norm")
    model.converged_ = record.get("converged", bool)
    model.n_iter_ = record.size("iterations")
    model.shrinkage_ = record.floats("shrinkage", None)
    positive = record.indices("score_classes", None, 2).astype(bool)
    model._scores = Scores(
        positive,
        shares=record.floats("score_shares", len(positive)),
        means=record.floats("score_means", len(positive)),
        spreads=record.floats("score_spreads", len(positive)),
    )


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
