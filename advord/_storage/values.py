"""The hooks through which msgspec writes and reads what JSON lacks: arrays, losses, parameters."""

import copy
import re
from collections.abc import Iterator, Mapping
from functools import cache
from numbers import Integral, Real
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import msgspec
import numpy as np
import scipy

from advord._ordinal import losses
from advord._storage.archive import array_reference
from advord._utils.labels import is_interval
from advord._utils.memory import require_memory
from advord._utils.stored import AnyOf, FloatsOrNaN, NotSaved, require, require_shape, subclasses
from advord._utils.typing import Floats, Ints, Labels, Matrix
from advord._utils.validation import issparse

_ARRAY_TYPES = re.compile(
    r"text|bytes|object|bool|u?int(8|16|32|64)|float(16|32|64)|(datetime|timedelta)64\[\w+\]"
)
_LONGEST_DESCRIPTION = 200  # a splitter's repr can list every row


class TypedArray(msgspec.Struct):
    """An array of another type than float64 and int64."""

    type: str
    values: Any


class SparseRows(msgspec.Struct):
    """A matrix in compressed sparse rows."""

    values: Floats
    columns: Ints
    row_starts: Ints
    n_columns: Annotated[int, msgspec.Meta(ge=1, lt=2**62)]


class Interval(msgspec.Struct):
    """A label from ``pd.cut``. An array can hold the infinite end that JSON cannot."""

    closed: Literal["left", "right", "both", "neither"]
    ends: Labels


class StoredLoss(msgspec.Struct):
    """A loss by its name, with what its ``fields()`` gave."""

    name: str
    n_levels: Annotated[int, msgspec.Meta(ge=2)]
    fields: dict[str, Any]
    temperature: float
    extra_actions: Labels


def to_plain(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON values. Each array of numbers goes into ``arrays``, and leaves its name behind."""

    def write(item: Any) -> Any:
        if isinstance(item, np.ndarray) and item.dtype in (np.float64, np.int64):
            if item.shape == (0,):  # common among the columns, and not worth a member each
                return TypedArray(item.dtype.name, [])
            return array_reference(item, arrays)
        return _write(item)

    return msgspec.to_builtins(value, enc_hook=write)


def from_plain(plain: Any, annotation: Any) -> Any:
    """The value of that type, from JSON values and arrays. Raises ``ValueError`` for a misfit."""
    try:
        return msgspec.convert(plain, annotation, dec_hook=_read)
    except msgspec.ValidationError as error:
        # Each nested conversion adds its part of the path, the innermost first.
        reason, *paths = re.split(r" - at `\$([^`]*)`", str(error))
        path = "".join(reversed(paths))
        raise ValueError(f"{reason.rstrip('.')} - at `${path}`" if path else reason) from error


def require_known_fields(plain: Any, value: Any) -> None:
    """Refuse a field that ``value`` had no place for: without it, the answers could be wrong."""
    if isinstance(plain, list) and isinstance(value, list | tuple):
        for pair in zip(plain, value, strict=False):
            require_known_fields(*pair)
    elif isinstance(plain, dict) and (names := _field_names(value)):
        for name in plain.keys() - {"type"}:
            require(name in names, f"it has a field {name!r}, which may need a newer advord")
            require_known_fields(plain[name], getattr(value, name))


def require_levels(plain: Any) -> None:
    """Refuse a loss of more levels than the file lists, before it takes K x K of memory."""
    objects = list(_objects(plain))
    labels = [fields["levels"] for fields in objects if "declared" in fields and "levels" in fields]
    most = max((len(v["values"] if isinstance(v, dict) else v) for v in labels), default=0)
    for fields in objects:
        require(fields.get("n_levels", 0) <= most, "a loss has too many levels")


def _objects(plain: Any) -> Iterator[dict[str, Any]]:
    if isinstance(plain, dict):
        yield plain
    for item in plain.values() if isinstance(plain, dict) else plain:
        if type(item) in (dict, list):
            yield from _objects(item)


def _field_names(value: Any) -> Any:
    return getattr(value, "__struct_fields__", None) or getattr(value, "__dataclass_fields__", ())


def _write(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _write_array(value)
    if isinstance(value, np.generic):
        return value.item()
    if issparse(value):
        rows = value.tocsr()
        indices = (rows.indices.astype(np.int64), rows.indptr.astype(np.int64))
        return SparseRows(rows.data.astype(np.float64), *indices, rows.shape[1])
    if isinstance(value, losses.Loss):
        actions = np.array(value.extra_actions, dtype=object)
        return StoredLoss(value.name, value.n_classes, value.fields(), value.temperature, actions)
    raise ValueError(f"it has a {type(value).__name__}, and a model file holds data and never code")


def _read(annotation: Any, plain: Any) -> Any:
    if get_origin(annotation) is AnyOf:
        tag = plain.get("type") if isinstance(plain, dict) else None
        return from_plain(plain, _subclass_by_tag(annotation, str(tag)))
    if annotation is Matrix:
        return _read_matrix(plain)
    if get_origin(annotation) is not np.ndarray:
        return _read_loss(from_plain(plain, StoredLoss))
    array = plain if isinstance(plain, np.ndarray) else _read_array(from_plain(plain, TypedArray))
    if annotation != Labels:
        kinds_of_type = {Floats: "f", FloatsOrNaN: "f", Ints: "i"}
        require(
            array.dtype.kind == kinds_of_type.get(annotation, "b"), "an array has the wrong type"
        )
    require(annotation != Floats or np.isfinite(array).all(), "an array holds NaN or infinity")
    return array


@cache  # a model may have a million columns
def _subclass_by_tag(annotation: Any, tag: str) -> Any:
    kinds = {kind.__struct_config__.tag: kind for kind in subclasses(*get_args(annotation))}
    require(tag in kinds, f"type is not one of {', '.join(kinds)}")
    return kinds[tag]


def _write_array(array: Labels) -> TypedArray:
    kind = array.dtype.kind
    name = {"U": "text", "S": "bytes", "T": "object"}.get(kind, array.dtype.name)
    require(_ARRAY_TYPES.fullmatch(name), f"it has labels of type {name}. Use numbers or text")
    if kind in "fbimM":
        return TypedArray(name, array.astype(np.float64 if kind == "f" else np.int64))
    labels = np.strings.decode(array, "latin-1") if kind == "S" else array
    return TypedArray(name, [_write_label(label) for label in labels.tolist()])


def _read_array(stored: TypedArray) -> Labels:
    name = stored.type
    require(_ARRAY_TYPES.fullmatch(name), "type is not a type of label")
    if name in ("text", "bytes"):
        texts = from_plain(stored.values, list[str])
        # Every item takes the room of the longest.
        n_bytes = 4 * len(texts) * max(map(len, texts), default=0)
        require_memory(n_bytes, "A list of labels", "It cannot be opened here.")
        labels = np.array(texts, dtype=str)
        return np.strings.encode(labels, "latin-1") if name == "bytes" else labels
    if name == "object":
        items = from_plain(stored.values, list[str | bool | int | float | dict | None])
        return np.array([_read_interval(v) if isinstance(v, dict) else v for v in items], object)
    if isinstance(stored.values, np.ndarray):
        return stored.values.astype(name)
    return np.array(from_plain(stored.values, list[bool | int | float]), dtype=name)


def _write_label(label: Any) -> Any:
    if label is None or isinstance(label, str):
        return label
    if isinstance(label, bool | np.bool_):
        return bool(label)
    if isinstance(label, Real):
        return int(label) if isinstance(label, Integral) else float(label)
    require(is_interval(label), f"a label is a {type(label).__name__}. Use numbers or text")
    has_zone = getattr(label.left, "tz", None) is not None
    require(not has_zone, "a label has a time zone. Give pd.cut some labels")
    ends = np.array([getattr(end, "asm8", end) for end in (label.left, label.right)])
    return {"is": "interval", "closed": label.closed, "ends": ends}


def _read_interval(plain: Any) -> Any:
    import pandas as pd  # slow to import, and few models need it

    interval = from_plain(plain, Interval)
    ends = interval.ends
    is_range = ends.shape == (2,) and ends.dtype.kind in "iufmM" and ends[0] <= ends[1]
    require(is_range, "ends must be two numbers or times, in order")
    return pd.Interval(*pd.Index(ends).tolist(), interval.closed)


def _read_matrix(plain: Any) -> Matrix:
    if not (isinstance(plain, dict) and "row_starts" in plain):
        matrix = from_plain(plain, Floats)
        require_shape("a matrix", matrix, None, None)
        return matrix
    values, columns, starts, width = msgspec.structs.astuple(from_plain(plain, SparseRows))
    # SciPy trusts these indices, and would read outside the arrays.
    require_shape("values", values, None)
    require_shape("columns", columns, len(values))
    require_shape("row_starts", starts, None)
    require(((columns >= 0) & (columns < width)).all(), "columns is out of range")
    in_order = starts[0] == 0 and starts[-1] == len(values) and (starts[1:] >= starts[:-1]).all()
    require(in_order, "row_starts must rise from 0 to the number of values")
    index_type = np.int32 if max(len(values), width) < 2**31 else np.int64
    parts = (values, columns.astype(index_type), starts.astype(index_type))
    return scipy.sparse.csr_array(parts, shape=(len(starts) - 1, width))


def require_room_for_levels(n_levels: int) -> None:
    """A loss and a feature map each hold K x K numbers, which a small file can ask for."""
    require_memory(32 * n_levels**2, f"A model of {n_levels:,} levels", "It cannot be opened here.")


def _read_loss(stored: StoredLoss) -> losses.Loss:
    known = losses.STORED_LOSSES
    require(stored.name in known, f"name is not one of {', '.join(known)}")
    require_room_for_levels(stored.n_levels)
    build = known[stored.name].from_fields
    types = get_type_hints(build)
    fields = {name: from_plain(item, types.get(name, Any)) for name, item in stored.fields.items()}
    loss = build(stored.n_levels, **fields)
    loss.extra_actions = tuple(stored.extra_actions.tolist())
    fits = loss.n_level_actions + len(loss.extra_actions) == loss.n_actions
    require(fits, "extra_actions must name each extra row of the loss")
    return losses.resolve_loss(loss, stored.n_levels, stored.temperature)


def write_parameter(value: Any) -> Any:
    """An estimator's parameter, as JSON values and arrays that say their own type."""
    if value is None or isinstance(value, str | Real | np.bool_) or is_interval(value):
        return _write_label(value)
    if isinstance(value, list):
        return [write_parameter(item) for item in value]
    if isinstance(value, tuple | range):
        return {"is": "tuple", "items": write_parameter(list(value))}
    if isinstance(value, Mapping):
        return {"is": "mapping", "items": write_parameter([*map(list, value.items())])}
    if hasattr(value, "__array__"):
        return {"is": "array", "values": np.asarray(value)}
    if isinstance(value, np.random.RandomState):
        return int(copy.deepcopy(value).randint(2**31))
    name = type(value).__name__
    if type(value) is losses.STATED_LOSSES.get(name):
        fields = {key: write_parameter(item) for key, item in vars(value).items()}
        return {"is": "loss", "name": name, "parameters": fields}
    for scorer_name, scorer in _scorers().items():
        if value == scorer:
            return {"is": "scorer", "name": scorer_name}
    if isinstance(value, NotSaved):
        name = value.description
    elif hasattr(value, "get_n_splits"):
        name = repr(value)[:_LONGEST_DESCRIPTION]
    else:
        name = f"a {name}"
    return {"is": "not_saved", "description": name}


def read_parameter(plain: Any) -> Any:
    """What ``write_parameter`` was given. No class but a loss is looked up by a file's word."""
    match plain:
        case list(items):
            return [read_parameter(item) for item in items]
        case {"is": "tuple", "items": list(items)}:
            return tuple(read_parameter(items))
        case {"is": "mapping", "items": list(items)}:
            return dict(read_parameter(items))
        case {"is": "interval"}:
            return _read_interval(plain)
        case {"is": "array", "values": values}:
            return from_plain(values, Labels)
        case {"is": "loss", "name": name, "parameters": dict(fields)}:
            return losses.STATED_LOSSES[name](**{k: read_parameter(v) for k, v in fields.items()})
        case {"is": "scorer", "name": name}:
            return _scorers()[name]
        case {"is": "not_saved", "description": str(description)}:
            return NotSaved(description)
        case dict():
            raise ValueError("a parameter is of no known kind")
    return plain


def readable(plain: Any) -> Any:
    """A stored parameter as JSON values for a person, without building what it describes."""
    match plain:
        case np.ndarray():
            return plain.tolist()
        case list(items) | {"is": "tuple" | "mapping", "items": list(items)}:
            return [readable(item) for item in items]
        case {"is": "array", "values": inner} | {"type": _, "values": inner}:
            return readable(inner)
        case {"is": "not_saved", "description": inner}:
            return readable(inner)
        case dict():
            return {key: readable(item) for key, item in plain.items()}
    return plain


def _scorers() -> dict[str, Any]:
    from advord import metrics  # a prediction needs none of it

    return {name: getattr(metrics, name) for name in metrics.__all__ if name.endswith("_scorer")}
