"""The kind "ordinal_search"."""

from typing import Any

import numpy as np

from advord._storage.schema.ordinal import SHARED_PARAMETERS, read_fitted, write_fitted
from advord._storage.schema.record import Record
from advord._storage.schema.values import read_parameters, write_parameters

PARAMETERS = ("Cs", "gammas", "cv", "n_jobs", *SHARED_PARAMETERS)

# The file's name for a column of cv_results_, and the estimator's.
_COLUMNS = {
    "mean_scores": "mean_test_score",
    "score_spreads": "std_test_score",
    "largest_gaps": "max_duality_gap",
}


def write(model: Any) -> dict[str, Any]:
    results = model.cv_results_
    n_folds = sum(name.startswith("split") for name in results)
    by_fold = [results[f"split{fold}_test_score"] for fold in range(n_folds)]
    return {
        **write_fitted(model),
        "parameters": write_parameters(model, PARAMETERS),
        "search": {
            "best_C": float(model.C_),
            "best_gamma": None if model.gamma_ is None else float(model.gamma_),
            "best_score": float(model.best_score_),
            "Cs": results["param_C"],
            "gammas": results.get("param_gamma"),
            "fold_scores": np.array(by_fold),
            "ranks": results["rank_test_score"],
            **{field: results[name] for field, name in _COLUMNS.items()},
        },
    }


def read(record: Record, kind: Any) -> Any:
    model = kind(**read_parameters(record, PARAMETERS))
    read_fitted(record, model)
    search = record.record("search")
    model.C_ = search.number("best_C")
    model.gamma_ = search.number("best_gamma") if search.has("best_gamma") else None
    model.best_score_ = search.number("best_score")
    grid = {"C": search.floats("Cs", None)}
    n_points = len(grid["C"])
    if search.has("gammas"):
        grid["gamma"] = search.floats("gammas", n_points)
    points = zip(*(values.tolist() for values in grid.values()), strict=True)
    by_fold = search.floats("fold_scores", None, n_points)
    search.require(n_points, "Cs", "is empty")
    model.cv_results_ = {
        "params": [dict(zip(grid, point, strict=True)) for point in points],
        **{f"param_{name}": values for name, values in grid.items()},
        **{f"split{fold}_test_score": scores for fold, scores in enumerate(by_fold)},
        **{name: search.floats(field, n_points, finite=False) for field, name in _COLUMNS.items()},
        "rank_test_score": search.indices("ranks", n_points).astype(np.int32),
    }
    return model
