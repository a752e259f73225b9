"""The preprocessing of the kind "table"."""

from typing import Any

import numpy as np

from advord._ensemble.raw_columns import RawColumns
from advord._io.dialect import Dialect
from advord._io.encoder import Encoder
from advord._io.options import are_rows, is_delimiter
from advord._io.preprocessing import Preprocessing, TableInputs
from advord._io.target import Target
from advord._storage.schema.record import Record
from advord._storage.schema.values import read_levels, write_labels
from advord._utils.typing import Labels

KIND = "table"


def write(inputs: TableInputs, target: Target) -> dict[str, Any]:
    columns = write_preprocessing(inputs) if isinstance(inputs, Preprocessing) else {}
    return {
        "target": {
            "name": target.name,
            "levels": write_labels(target.levels),
            "declared": target.declared,
            "bin_edges": target.edges,
        },
        "column_order": inputs.by_position,
        **columns,
    }


def read(record: Record, model: Any) -> tuple[TableInputs, Target]:
    """``model`` is the frozen model of the field "estimator"."""
    estimator = record.record("estimator")
    inputs: TableInputs
    if estimator.get("kind") == "auto":
        inputs = RawColumns(model, _read_order(record, model.names))
    else:
        inputs = read_preprocessing(record)
    fits = len(inputs.names) == estimator.size("n_features") and model.converged is not None
    record.require(fits, "estimator", "does not fit the columns")
    return inputs, _read_target(record.record("target"), model.scale.levels)


def write_preprocessing(preprocessing: Preprocessing) -> dict[str, Any]:
    encoder = preprocessing.encoder
    return {
        "number_columns": {
            "names": encoder.number_names,
            "fill": encoder.fill,
            "centre": encoder.centre,
            "scale": encoder.scale,
        },
        "text_columns": [
            {"name": name, "categories": values} for name, values in encoder.categories.items()
        ],
        "sparse": encoder.is_sparse,
        "column_order": preprocessing.by_position,
        **write_dialect(preprocessing.dialect),
    }


def read_preprocessing(record: Record) -> Preprocessing:
    numbers = record.record("number_columns")
    names = numbers.texts("names")
    fill, centre, scale = (numbers.floats(key, len(names)) for key in ("fill", "centre", "scale"))
    numbers.require((scale > 0).all(), "scale", "must be positive")
    categories = {
        column.get("name", str): column.texts("categories")
        for column in record.records("text_columns")
    }
    encoder = Encoder(names, fill, centre, scale, categories, record.get("sparse", bool))
    return Preprocessing(encoder, _read_order(record, names), read_dialect(record))


def _read_order(record: Record, names: list[str]) -> list[str] | None:
    order = record.texts("column_order") if record.has("column_order") else None
    has_places = all(map(str.isdecimal, names)) if order is None else set(names) <= set(order)
    record.require(has_places, "column_order", "lacks a number column")
    return order


def write_dialect(dialect: Dialect) -> dict[str, Any]:
    return {
        "missing_spellings": list(dialect.na),
        "dialect": {
            "sheet": dialect.sheet,
            "encoding": dialect.encoding,
            "delimiter": dialect.delimiter,
            "header_rows": None if dialect.header_rows is None else list(dialect.header_rows),
            "skip_rows": int(dialect.skip_rows),
            "decimal": dialect.decimal,
            "units": [{"name": name, "unit": unit} for name, unit in dialect.units],
        },
    }


def read_dialect(table: Record) -> Dialect:
    na = tuple(table.texts("missing_spellings"))
    if table.version == 1:
        return Dialect(na=na)
    record = table.record("dialect")
    sheet, encoding, delimiter = (
        record.get(key, str | None) for key in ("sheet", "encoding", "delimiter")
    )
    record.require(delimiter is None or is_delimiter(delimiter), "delimiter", "is not one")
    rows = tuple(record.get("header_rows", list)) if record.has("header_rows") else None
    record.require(are_rows(rows or ()), "header_rows", "must count rows, and rise")
    decimal = record.choice("decimal", [".", ","]) if record.has("decimal") else None
    units = tuple(
        (item.get("name", str), item.get("unit", str)) for item in record.records("units")
    )
    return Dialect(sheet, encoding, delimiter, rows, record.size("skip_rows"), decimal, na, units)


def _read_target(record: Record, classes: Labels) -> Target:
    levels, edges = read_levels(record, "levels"), None
    agree = set(levels.tolist()) == set(classes.tolist())
    record.require(agree, "levels", "differs from the estimator's")
    if record.has("bin_edges"):
        edges = record.floats("bin_edges", len(levels) - 1)
        record.require((np.diff(edges) > 0).all(), "bin_edges", "must rise")
    return Target(record.get("name", str), levels, record.get("declared", bool), edges)
