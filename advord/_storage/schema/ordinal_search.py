"""The kind "ordinal_search"."""

from typing import Any

import numpy as np

from advord._estimators.fitted import with_model
from advord._storage.schema.ordinal import SHARED_PARAMETERS, read_model, write_model
from advord._storage.schema.record import Record
from advord._storage.schema.values import (
    read_inputs,
    read_parameters,
    write_inputs,
    write_parameters,
)

PARAMETERS = ("Cs", "gammas", "cv", "scoring", "n_jobs", *SHARED_PARAMETERS)

# The file's name for a column of cv_results_, and the estimator's.
_COLUMNS = {
    "mean_scores": "mean_test_score",
    "score_spreads": "std_test_score",
    "largest_gaps": "max_duality_gap",
}


def write(estimator: Any) -> dict[str, Any]:
    results = estimator.cv_results_
    n_folds = sum(name.startswith("split") for name in results)
    by_fold = [results[f"split{fold}_test_score"] for fold in range(n_folds)]
    return {
        **write_model(estimator.__advord_model__()),
        **write_inputs(estimator),
        "parameters": write_parameters(estimator, PARAMETERS),
        "search": {
            "best_C": float(estimator.C_),
            "best_gamma": None if estimator.gamma_ is None else float(estimator.gamma_),
            "best_score": float(estimator.best_score_),
            "Cs": results["param_C"],
            "gammas": results.get("param_gamma"),
            "fold_scores": np.array(by_fold),
            "ranks": results["rank_test_score"],
            **{field: results[name] for field, name in _COLUMNS.items()},
        },
    }


def read(record: Record, kind: Any) -> Any:
    from advord._training.search import results_table  # a prediction needs no scikit-learn

    estimator = with_model(kind(**read_parameters(record, PARAMETERS)), read_model(record))
    read_inputs(record, estimator)
    search = record.record("search")
    estimator.C_ = search.number("best_C")
    estimator.gamma_ = search.number("best_gamma") if search.has("best_gamma") else None
    estimator.best_score_ = search.number("best_score")
    grid = {"C": search.floats("Cs", None)}
    n_points = len(grid["C"])
    if search.has("gammas"):
        grid["gamma"] = search.floats("gammas", n_points)
    search.require(n_points, "Cs", "is empty")
    means, spreads, gaps = (search.floats(field, n_points, finite=False) for field in _COLUMNS)
    by_fold = search.floats("fold_scores", None, n_points)
    places = search.indices("ranks", n_points)
    estimator.cv_results_ = results_table(grid, by_fold, means, spreads, places, gaps)
    return estimator
