"""The values that every kind of model uses: labels, matrices and constructor parameters."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy

from advord import metrics
from advord._ordinal.losses import Abstain, WeightedAbsolute
from advord._storage.schema.record import Record
from advord._utils.labels import is_interval
from advord._utils.typing import Labels, Matrix
from advord._utils.validation import issparse

_LABEL_TYPES = re.compile(
    r"text|bytes|object|bool|u?int(8|16|32|64)|float(16|32|64)|(datetime|timedelta)64\[\w+\]"
)
_FOLDS, _DRAWS = ("n_splits", "shuffle", "random_state"), ("test_size", "train_size")
# Only these classes are ever looked up by a name that a file gives.
_SPLITTERS = {
    "KFold": _FOLDS,
    "StratifiedKFold": _FOLDS,
    "GroupKFold": _FOLDS,
    "StratifiedGroupKFold": _FOLDS,
    "RepeatedKFold": ("n_splits", "n_repeats", "random_state"),
    "RepeatedStratifiedKFold": ("n_splits", "n_repeats", "random_state"),
    "ShuffleSplit": ("n_splits", *_DRAWS, "random_state"),
    "StratifiedShuffleSplit": ("n_splits", *_DRAWS, "random_state"),
    "TimeSeriesSplit": ("n_splits", "max_train_size", "test_size", "gap"),
    "PredefinedSplit": ("test_fold",),
    "LeaveOneOut": (),
}
_SLOPES = ("under", "over", "values")
_TWISTER_WORDS = 624
_NEW_IN_VERSION_2 = ("temperature", "scoring", "row_budget")
_SCORERS = [name for name in metrics.__all__ if name.endswith("_scorer")]


def write_labels(labels: Labels) -> dict[str, Any]:
    kind = labels.dtype.kind
    name = {"U": "text", "S": "bytes", "T": "object"}.get(kind, labels.dtype.name)
    if not _LABEL_TYPES.fullmatch(name):
        raise ValueError(f"Labels of type {labels.dtype} cannot be saved. Use numbers or text.")
    if kind == "S":
        labels = np.strings.decode(labels, "latin-1")
    values = (labels.astype(np.int64) if kind in "mM" else labels).tolist()
    return {"type": name, "values": [_write_value(value, "A label") for value in values]}


def read_labels(record: Record) -> Labels:
    name, values = record.get("type", str), record.get("values", list)
    record.require(_LABEL_TYPES.fullmatch(name), "type", "is not a type of label")
    is_text = name in ("text", "bytes")
    if name == "object" and record.version > 1:
        values = [
            _read_interval(Record(v, f"{record.place}.values", record.version))
            if isinstance(v, dict)
            else v
            for v in values
        ]
    allowed = str if is_text else str | int | float | None if name == "object" else int | float
    fits = all(isinstance(v, allowed) or is_interval(v) for v in values)
    record.require(fits, "values", "has the wrong type")
    labels = np.array(values, dtype=str if is_text else name)
    return np.strings.encode(labels, "latin-1") if name == "bytes" else labels


def read_levels(record: Record, key: str, fewest: int = 2, most: float = np.inf) -> Labels:
    """Labels that are all different."""
    levels = read_labels(record.record(key))
    distinct = len(set(levels.tolist())) == len(levels)
    record.require(distinct and fewest <= len(levels) <= most, key, "is not a set of levels")
    try:
        np.sort(levels)
    except TypeError:
        record.require(False, key, "mixes kinds of label")
    return levels


def write_matrix(matrix: Matrix) -> Any:
    if not issparse(matrix):
        return np.asarray(matrix, dtype=np.float64)
    rows = matrix.tocsr()
    return {"values": rows.data.astype(float), "columns": rows.indices, "row_starts": rows.indptr}


def read_matrix(record: Record, key: str, n_rows: int, width: int) -> Matrix:
    if not isinstance(record.get(key), dict):
        return record.floats(key, n_rows, width)
    parts = record.record(key)
    values = parts.floats("values", None)
    # SciPy trusts these indices, and would read outside the arrays.
    columns = parts.indices("columns", len(values), width)
    starts = parts.indices("row_starts", n_rows + 1)
    in_order = starts[0] == 0 and starts[-1] == len(values) and (np.diff(starts) >= 0).all()
    parts.require(in_order, "row_starts", "must rise from 0 to the number of values")
    index_type = np.int32 if max(len(values), width) < 2**31 else np.int64
    return scipy.sparse.csr_array(
        (values, columns.astype(index_type), starts.astype(index_type)), shape=(n_rows, width)
    )


def write_inputs(estimator: Any) -> dict[str, Any]:
    """The number and the names of the columns."""
    names = getattr(estimator, "feature_names_in_", None)
    return {
        "n_features": int(estimator.n_features_in_),
        "feature_names": None if names is None else names.tolist(),
    }


def read_inputs(record: Record, estimator: Any) -> None:
    """Set what ``write_inputs`` wrote."""
    estimator.n_features_in_ = record.size("n_features")
    if (names := read_feature_names(record)) is not None:
        estimator.feature_names_in_ = np.array(names, dtype=object)


def read_feature_names(record: Record) -> list[str] | None:
    record.require(record.size("n_features"), "n_features", "is zero")
    if not record.has("feature_names"):
        return None
    return record.texts("feature_names", record.size("n_features"))


def write_parameters(estimator: Any, names: Sequence[str]) -> dict[str, Any]:
    return {name: _write_value(getattr(estimator, name), name) for name in names}


def read_parameters(record: Record, names: Sequence[str]) -> dict[str, Any]:
    """One that is newer than the file is left out, and so takes its default."""
    parameters = record.record("parameters")
    return {
        name: _read_value(parameters.get(name), parameters, name)
        for name in names
        if record.version > 1 or name not in _NEW_IN_VERSION_2
    }


def plain_parameters(record: Record) -> dict[str, Any]:
    """The parameters as JSON values, without building the objects that they describe."""
    return _plain(record.record("parameters").fields)


def _plain(value: Any) -> Any:
    match value:
        case np.ndarray():
            return value.tolist()
        case list(items) | {"is": "tuple" | "mapping", "items": items}:
            return [_plain(item) for item in items]
        case {"is": "labels", "values": labels}:
            return _plain(labels)
        case dict():
            return {key: _plain(item) for key, item in value.items()}
    return value


def _write_value(value: Any, name: str) -> Any:
    from sklearn import model_selection  # a prediction needs no scikit-learn

    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, list):
        return [_write_value(item, name) for item in value]
    if isinstance(value, tuple | range):
        return {"is": "tuple", "items": _write_value(list(value), name)}
    if isinstance(value, Mapping):
        return {"is": "mapping", "items": _write_value([*map(list, value.items())], name)}
    if is_interval(value):
        return _write_interval(value, name)
    if isinstance(value, Abstain):
        return {"is": "abstain", **write_parameters(value, ("cost", "label"))}
    if isinstance(value, WeightedAbsolute):
        return {"is": "weighted_absolute", "parameters": write_parameters(value, _SLOPES)}
    for scorer in _SCORERS if callable(value) else ():
        if value == getattr(metrics, scorer):
            return {"is": "scorer", "name": scorer}
    if isinstance(value, np.random.RandomState):
        return _write_generator(value, name)
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind in "if":
            return array
        return {"is": "labels", **write_labels(array)}
    if type(value) is getattr(model_selection, splitter := type(value).__name__, None):
        settings = vars(value) | vars(value).get("cvargs", {})
        if splitter in _SPLITTERS:
            fields = {key: _write_value(settings[key], name) for key in _SPLITTERS[splitter]}
            return {"is": "splitter", "name": splitter, "parameters": fields}
    raise ValueError(
        f"{name} is a {type(value).__name__}, which a model file cannot hold, because it holds "
        "data and never code. Give the model a plain value for it with set_params, and save again."
    )


def _write_interval(interval: Any, name: str) -> dict[str, Any]:
    if getattr(interval.left, "tz", None) is not None:
        raise ValueError(f"{name} has a time zone, and cannot be saved. Give pd.cut some labels.")
    ends = np.array([getattr(end, "asm8", end) for end in (interval.left, interval.right)])
    # An array can hold the infinite end that JSON cannot.
    stored = ends if ends.dtype.kind == "f" else write_labels(ends)
    return {"is": "interval", "closed": interval.closed, "ends": stored}


def _read_interval(record: Record) -> Any:
    import pandas as pd  # slow to import, and few models need it

    is_listed = isinstance(record.get("ends"), dict)
    ends = (
        read_labels(record.record("ends")) if is_listed else record.floats("ends", 2, finite=False)
    )
    is_range = len(ends) == 2 and ends.dtype.kind in "iufmM" and ends[0] <= ends[1]
    record.require(is_range, "ends", "must be two numbers or times, in order")
    closed = record.choice("closed", ("left", "right", "both", "neither"))
    return pd.Interval(*pd.Index(ends).tolist(), closed)


def _write_generator(generator: np.random.RandomState, name: str) -> dict[str, Any]:
    state: Any = generator.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        raise ValueError(f"{name} cannot be saved. Give the model an integer for it.")
    return {
        "is": "mersenne_twister",
        "words": state["state"]["key"],
        "position": state["state"]["pos"],
        "spare_normal": state["gauss"] if state["has_gauss"] else None,
    }


def _read_value(value: Any, parent: Record, key: str) -> Any:
    if isinstance(value, list):
        return [_read_value(item, parent, key) for item in value]
    if not isinstance(value, dict):
        return value
    record = Record(value, f"{parent.place}.{key}", parent.version)
    kinds = (
        "tuple",
        "mapping",
        "interval",
        "abstain",
        "weighted_absolute",
        "scorer",
        "mersenne_twister",
        "labels",
        "splitter",
    )
    match record.choice("is", kinds):
        case "tuple":
            return tuple(_read_value(record.get("items", list), parent, key))
        case "mapping":
            return dict(_read_value(record.get("items", list), parent, key))
        case "interval":
            return _read_interval(record)
        case "abstain":
            return Abstain(
                record.number("cost"), label=_read_value(record.get("label"), parent, key)
            )
        case "weighted_absolute":
            return WeightedAbsolute(**read_parameters(record, _SLOPES))
        case "scorer":
            return getattr(metrics, record.choice("name", _SCORERS))
        case "mersenne_twister":
            return _read_generator(record)
        case "labels":
            return read_labels(record)
    from sklearn import model_selection

    name = record.choice("name", _SPLITTERS)
    return getattr(model_selection, name)(**read_parameters(record, _SPLITTERS[name]))


def _read_generator(record: Record) -> np.random.RandomState:
    words = record.indices("words", _TWISTER_WORDS, 2**32).astype(np.uint32)
    record.require(record.size("position") <= _TWISTER_WORDS, "position", "is out of range")
    spare = (1, record.number("spare_normal")) if record.has("spare_normal") else (0, 0.0)
    generator = np.random.RandomState()
    generator.set_state(("MT19937", words, record.size("position"), *spare))
    return generator
