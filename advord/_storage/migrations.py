"""Rewrite the contents of an older file in today's format, for the one loader to check.

These functions are the only record of formats 1 and 2. They may assume that a field is there and
of the right type: the loader turns any failure into the refusal of a damaged file.
"""

import re
from typing import Any, TypeAlias

import numpy as np

from advord._io.options import Dialect
from advord._ordinal.features import feature_map
from advord._storage.tables import spellings
from advord._storage.values import from_plain, require_room_for_levels
from advord._utils.stored import require
from advord._utils.typing import Floats, Ints

Fields: TypeAlias = dict[str, Any]

_LINEAR = "features loss actions fit_intercept intercept_penalty classes class_weight solver tol"
_KERNEL = f"{_LINEAR} max_iter verbose kernel degree coef0 n_landmarks random_state"
_GAUSSIAN = "shrinkage n_components fit_intercept class_weight solver tol max_iter random_state"
_PARAMETERS = {
    "ordinal": f"{_KERNEL} temperature C gamma warm_start row_budget",
    "ordinal_search": f"{_KERNEL} temperature Cs gammas cv scoring n_jobs",
    "constrained": f"{_LINEAR} max_iter verbose temperature C",
    "auto": "classes loss actions class_weight categorical n_jobs random_state verbose",
    "gaussian_error": _GAUSSIAN,
    "gaussian_auc": _GAUSSIAN,
    "table_encoder": "categorical",
    "standard_scaler": "copy with_mean with_std",
}
_LOSS_FIELDS = {
    "matrix": ("matrix",),
    "abstain": ("cost",),
    "weighted_absolute": ("under", "over", "values"),
}


def migrated(model: Fields, version: int) -> Fields:
    """The contents of a file of that version, in today's format."""
    if version < 2:
        model = _from_1(model)
    if version < 3:
        model = _from_2(model)
    return model


def _from_1(old: Fields) -> Fields:
    """Format 2 added the soft game, the origin, scorers and the dialect."""
    if old["kind"] == "table":
        dialect = dict.fromkeys(["sheet", "encoding", "delimiter", "header_rows", "decimal"])
        dialect |= {"skip_rows": 0, "units": []}
        return old | {"estimator": _from_1(old["estimator"]), "dialect": dialect}
    if old["kind"] not in ("ordinal", "ordinal_search"):
        return old
    parameters = old["parameters"] | {"temperature": 0.0, "scoring": None, "row_budget": None}
    loss = old["loss"] | {"temperature": 0.0}
    return old | {"parameters": parameters, "loss": loss, "origin": None}


def _from_2(old: Fields) -> Fields:
    """Format 3 is the fields of the fitted values themselves."""
    kind = old["kind"]
    if kind == "table":
        return _table(old)
    if kind == "pipeline":
        return {
            "type": kind,
            "names": [*(step["name"] for step in old["steps"]), old["estimator_name"]],
            "steps": [_fitted(step) for step in old["steps"]],
            "estimator": _fitted(old["estimator"]),
        }
    return _fitted(old)


def _fitted(old: Fields) -> Fields:
    kind = old["kind"]
    require(kind in _PARAMETERS, f"kind is not one of {', '.join(_PARAMETERS)}")
    parameters = {name: _parameter(old["parameters"][name]) for name in _PARAMETERS[kind].split()}
    new = {"type": kind, "parameters": parameters, **_kept(old, "n_features", "feature_names")}
    match kind:
        case "ordinal":
            start = _kept(old["warm_start"], coef="weights", theta="offsets")
            return new | {"model": _ordinal(old), "warm_start": start}
        case "ordinal_search":
            return new | {"model": _ordinal(old), **_search(old["search"])}
        case "constrained":
            for name in ("constraints", "penalty"):
                if old[f"had_{name}"]:
                    parameters[name] = {"is": "not_saved", "description": "a function"}
            return new | {"model": _ordinal(old)}
        case "auto":
            return new | {"model": _auto(old)}
        case "table_encoder":
            return new | {"model": _preprocessing(old, by_name=old["feature_names"] is not None)}
        case "standard_scaler":
            return new | _kept(old, "means", "variances", "scales", "counts")
        case "gaussian_error":
            parameters["refit_intercept"] = False
    return new | {"model": _gaussian(old)}


def _kept(old: Fields, *names: str, **renamed: str) -> Fields:
    """Fields that keep their value, under the same name or as ``new_name="old_name"``."""
    return {name: old[name] for name in names} | {new: old[name] for new, name in renamed.items()}


def _parameter(old: Any) -> Any:
    match old:
        case np.ndarray():
            return {"is": "array", "values": old}
        case list():
            return [_parameter(item) for item in old]
        case {"is": "tuple" | "mapping"}:
            return old | {"items": _parameter(old["items"])}
        case {"is": "labels"}:
            return {"is": "array", "values": _kept(old, "type", "values")}
        case {"is": "abstain"}:
            return {"is": "loss", "name": "Abstain", "parameters": _kept(old, "cost", "label")}
        case {"is": "weighted_absolute"}:
            slopes = {key: _parameter(item) for key, item in old["parameters"].items()}
            return {"is": "loss", "name": "WeightedAbsolute", "parameters": slopes}
        case {"is": "mersenne_twister"}:
            return int(old["words"][-1])
        case {"is": "splitter"}:
            settings = old["parameters"].items()
            shown = [f"{key}={item}" for key, item in settings if isinstance(item, int | float)]
            return {"is": "not_saved", "description": f"{old['name']}({', '.join(shown)})"}
    return old


def _scale(old: Fields) -> Fields:
    return _kept(old, "levels", declared="levels_declared")


def _n_levels(old: Fields) -> int:
    n_levels = len(old["levels"]["values"])
    require_room_for_levels(n_levels)
    return n_levels


def _loss(old: Fields) -> Fields:
    """The loss of a model's fields."""
    loss = old["loss"]
    fields = _kept(loss, *_LOSS_FIELDS.get(loss["name"], ()))
    kept = _kept(loss, "name", "temperature", "extra_actions")
    return kept | {"n_levels": _n_levels(old), "fields": fields}


def _certificate(old: Fields) -> Fields:
    return _kept(old, "objective", "duality_gap", "converged", "gap_history", n_iter="iterations")


def _matrix(old: Any, width: int) -> Any:
    return old | {"n_columns": width} if isinstance(old, dict) else old


def _ordinal(old: Fields) -> Fields:
    kernel = _kept(old["kernel"], "gamma", "degree", "coef0", type="name")
    if kernel["type"] == "linear":
        scores = {"type": "linear", "coef": old["weights"]}
    else:
        scores = {
            "type": "kernel",
            "kernel": kernel,
            "vectors": _matrix(old["support"]["vectors"], old["n_features"]),
            **_kept(old["support"], support="rows", dual_coef="weights"),
        }
    features = feature_map(old["feature_map"], _n_levels(old), old["has_offsets"])
    return {
        "scale": _scale(old),
        "loss": _loss(old),
        "scores": scores,
        "certificate": _certificate(old["certificate"]),
        "warm_start": None,
        "features": {"name": features.name, "A": features.A, "B": features.B},
        **_kept(old, "offsets", "origin"),
    }


def _search(old: Fields) -> Fields:
    results = _kept(old, param_C="Cs")
    if old["gammas"] is not None:
        results["param_gamma"] = old["gammas"]
    for fold, scores in enumerate(from_plain(old["fold_scores"], Floats)):
        require(len(scores), "fold_scores is empty")
        results[f"split{fold}_test_score"] = scores
    results |= _kept(old, mean_test_score="mean_scores", std_test_score="score_spreads")
    results["rank_test_score"] = {"type": "int32", "values": old["ranks"]}
    results["max_duality_gap"] = old["largest_gaps"]
    return _kept(old, "best_C", "best_gamma", "best_score") | {"results": results}


def _gaussian(old: Fields) -> Fields:
    seen = old["seen"]
    if seen["rows"] is None:
        content = {"type": "moments", **seen["moments"]}
    else:
        X = _matrix(seen["rows"]["X"], old["n_features"])
        content = {"type": "rows", "X": X, **_kept(seen["rows"], "weights", ranks="classes")}
    names = old["feature_names"] and {"type": "object", "values": old["feature_names"]}
    summary = _kept(seen, "classes", "exact", "cross_covariance")
    new = {
        "seen": summary | {"content": content, "feature_names": names},
        "scale": old["classes"] and {"levels": old["classes"], "declared": True},
    }
    solution = old["solution"]
    if solution is None:
        return new
    scores = {key: solution[f"score_{key}"] for key in ("shares", "means", "spreads")}
    fit = {
        "coef": solution["weights"][None],
        "intercept": np.array([from_plain(solution["intercept"], float)]),
        "scores": scores | {"positive": from_plain(solution["score_classes"], Ints) > 0},
        **_kept(solution, "gradient_norm", history="objective_history"),
    }
    return new | {"fit": fit, **_kept(solution, "shrinkage", "converged", n_iter="iterations")}


def _auto(old: Fields) -> Fields:
    schema, encoder = _auto_columns(old)
    mixture = {
        "members": [_member(view, old) for view in old["views"]],
        "calibration": _kept(old["calibration"], "depths", "coverages"),
    }
    return {
        "scale": _scale(old),
        "loss": _loss(old),
        "schema": schema,
        "dense_encoder": encoder,
        "mixture": mixture,
        "importances": {"shares": old["importances"]},
    }


def _member(view: Fields, old: Fields) -> Fields:
    fits = [
        _kept(fit, "share", "C", "offsets", coef="weights")
        | _kept(fit["certificate"], "objective", "duality_gap", "converged")
        | _kept(old, "contrasts", "temperature")
        for fit in view["members"]
    ]
    kind = {"laplacian": "axes", "matern": "directions"}[view["kernel"]]
    return {"type": kind, "fits": fits, **_kept(view, "projection", "landmarks")}


def _table(old: Fields) -> Fields:
    is_auto = old["estimator"]["kind"] == "auto"
    return {
        "type": "table",
        "estimator": _fitted(old["estimator"]),
        "preprocessing": None if is_auto else _preprocessing(old, by_name=True),
        "dialect": _dialect(old["estimator"] if is_auto else old),
        "by_position": old["column_order"],
        "target": _kept(old["target"], "name", "levels", "declared", edges="bin_edges"),
    }


def _preprocessing(old: Fields, by_name: bool) -> Fields:
    """The numbers, scaled, and then a 0/1 column for each category, where "" was the blank."""
    numbers = old["number_columns"]
    columns = {name: {"type": "numeric", "name": name} for name in numbers["names"]}
    codes = {}
    for column in old["text_columns"]:
        known = [text for text in column["categories"] if text]
        by_text = {text: code for code, text in enumerate([*known, ""])}
        codes[column["name"]] = [by_text[text] for text in column["categories"]]
        columns[column["name"]] = _categorical("categorical", column["name"], known)
    order = old["column_order"] or []
    columns = {name: _left_out(name, "is blank or constant") for name in order} | columns
    index = {name: position for position, name in enumerate(columns)}
    scaled = np.array([index[name] for name in numbers["names"]], dtype=np.int64)
    encoder = {
        "parts": [
            {"type": "one_hot", "column": index[name], "codes": np.array(own, dtype=np.int64)}
            for name, own in codes.items()
        ],
        "scaling": {"columns": scaled, **_kept(numbers, "fill", "centre", "scale")},
        "is_sparse": old["sparse"],
    }
    return {"schema": _schema(list(columns.values()), by_name, old), "encoder": encoder}


def _schema(columns: list[Fields], by_name: bool, old: Fields) -> Fields:
    """A frame's text was cleaned as a file's is, so each column gets the dialect's spellings."""
    dialect = from_plain(_dialect(old), Dialect)
    is_libsvm = "column_order" in old and old["column_order"] is None
    if not is_libsvm:
        columns = [one | spellings(one["type"], one["name"], dialect) for one in columns]
    return {"columns": columns, "by_name": by_name}


def _categorical(kind: str, name: str, categories: list[str]) -> Fields:
    return {"type": kind, "name": name, "categories": {"stored": categories}}


def _left_out(name: str, reason: str) -> Fields:
    return {"type": "left_out", "name": name, "reason": reason}


def _auto_columns(old: Fields) -> tuple[Fields, Fields]:
    """The schema and the encoder of an automatic model."""
    columns = [_auto_column(column) for column in old["columns"]]
    curve = ("column", "signal", "knots", "ranks", "fill", "centre", "spread")
    parts = [
        {"type": "lookup", **_kept(feature, "column", "table")}
        if "table" in feature
        else {"type": "curve", **_kept(feature, *curve)}
        for feature in old["features"]
    ]
    return _schema(columns, old["by_name"], old), {"parts": parts}


def _auto_column(old: Fields) -> Fields:
    name = old["name"]
    if old["left_out"]:
        return _left_out(name, old["left_out"])
    if old["kind"] == "date":
        order = "".join(re.findall("%([dmY])", old["date_format"]))
        day_first = {"dmY": True, "mdY": False}.get(order)
        return {"type": "datetime", "name": name, "day_first": day_first, "zones": "any"}
    if old["kind"] in ("text", "ordered"):
        kind = "categorical" if old["kind"] == "text" else "ordinal"
        return _categorical(kind, name, old["categories"])
    return {"type": {"number": "numeric", "duration": "duration"}[old["kind"]], "name": name}


def _dialect(old: Fields) -> Fields:
    names = ("sheet", "encoding", "delimiter", "header_rows", "skip_rows", "decimal")
    units = [(item["name"], item["unit"]) for item in old["dialect"]["units"]]
    return _kept(old["dialect"], *names) | {"na": old["missing_spellings"], "units": units}
