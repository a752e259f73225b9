"""The kind "auto"."""

from typing import Any

import numpy as np

from advord._ensemble.columns import Column
from advord._ensemble.encoding import SIGNALS, Curve, Encoding, Feature, Lookup
from advord._ensemble.intervals import Calibration
from advord._ensemble.model import AutoModel, member_features, member_loss
from advord._ensemble.views import Axes, Directions, Member, View
from advord._estimators.fitted import with_model
from advord._ordinal.model import LinearScores, OrdinalModel
from advord._storage.schema.ordinal import (
    read_certificate,
    read_loss,
    read_scale,
    write_certificate,
    write_loss,
    write_scale,
)
from advord._storage.schema.record import Record
from advord._storage.schema.table import read_dialect, write_dialect
from advord._storage.schema.values import (
    read_inputs,
    read_parameters,
    write_inputs,
    write_parameters,
)
from advord._utils.labels import Scale

PARAMETERS = (
    "classes",
    "loss",
    "actions",
    "class_weight",
    "categorical",
    "n_jobs",
    "random_state",
    "verbose",
)
_GEOMETRIES = {"laplacian": Axes, "matern": Directions}


def write(estimator: Any) -> dict[str, Any]:
    return {
        **write_model(estimator.__advord_model__()),
        **write_inputs(estimator),
        "parameters": write_parameters(estimator, PARAMETERS),
    }


def read(record: Record, kind: Any) -> Any:
    estimator, model = kind(**read_parameters(record, PARAMETERS)), read_model(record)
    read_inputs(record, estimator)
    fits = estimator.n_features_in_ == len(model.columns)
    record.require(fits, "columns", "must describe each of the model's columns")
    return with_model(estimator, model)


def write_model(model: AutoModel) -> dict[str, Any]:
    first = model.views[0].members[0].model  # the members differ only in what they learnt
    return {
        **write_scale(model.scale),
        "loss": write_loss(model.loss),
        "columns": [_write_column(column) for column in model.columns],
        "by_name": model.by_name,
        **write_dialect(model.dialect),
        "features": [_write_feature(feature) for feature in model.encoding.features],
        "contrasts": first.features.A,
        "temperature": first.loss.temperature,
        "views": [_write_view(view) for view in model.views],
        "calibration": {
            "depths": model.calibration.depths,
            "coverages": model.calibration.coverages,
        },
        "importances": model.importances,
    }


def read_model(record: Record) -> AutoModel:
    scale = read_scale(record)
    columns = tuple(map(_read_column, record.records("columns")))
    encoding = Encoding(tuple(_read_feature(one, columns) for one in record.records("features")))
    record.require(encoding.features, "features", "is empty")
    views = _read_views(record, scale, len(encoding.feature_of_coordinate))
    shares = [member.share for view in views for member in view.members]
    is_mixture = np.isclose(sum(shares), 1) and min(shares) > 0
    record.require(is_mixture, "views", "must have positive shares that sum to 1")
    levels = record.record("calibration")
    depths = levels.floats("depths", None)
    return AutoModel(
        columns,
        record.get("by_name", bool),
        read_dialect(record),
        encoding,
        views,
        Calibration(depths, levels.floats("coverages", len(depths))),
        record.floats("importances", len(columns)),
        scale,
        read_loss(record.record("loss"), len(scale.levels)),
    )


def _write_column(column: Column) -> dict[str, Any]:
    return {
        "name": column.name,
        "kind": column.kind,
        "categories": list(column.categories),
        "date_format": column.date_format,
        "left_out": column.left_out,
    }


def _read_column(record: Record) -> Column:
    return Column(
        record.get("name", str),
        record.choice("kind", Column.KINDS),
        tuple(record.texts("categories")),
        record.get("date_format", str),
        record.get("left_out", str),
    )


def _write_feature(feature: Feature) -> dict[str, Any]:
    if isinstance(feature, Lookup):
        return {"column": feature.column, "table": feature.table}
    return {
        "column": feature.column,
        "signal": feature.signal,
        "knots": feature.knots,
        "ranks": feature.ranks,
        "fill": feature.fill,
        "centre": feature.centre,
        "spread": feature.spread,
    }


def _read_feature(record: Record, columns: tuple[Column, ...]) -> Feature:
    place = record.size("column")
    record.require(place < len(columns), "column", "is out of range")
    if columns[place].kind == "text":
        return Lookup(place, record.floats("table", len(columns[place].categories) + 2, None))
    knots = record.floats("knots", None)
    record.require(len(knots) and (knots[1:] > knots[:-1]).all(), "knots", "must rise")
    record.require(record.number("spread") > 0, "spread", "must be positive")
    numbers = map(record.number, ("fill", "centre", "spread"))
    signal, ranks = record.choice("signal", SIGNALS), record.floats("ranks", len(knots))
    return Curve(place, signal, knots, ranks, *numbers)


def _write_view(view: View) -> dict[str, Any]:
    members = [
        {
            "share": member.share,
            "C": float(member.C),
            "weights": member.coef,
            "offsets": member.model.offsets,
            "certificate": write_certificate(member.model.certificate),
        }
        for member in view.members
    ]
    return {
        "kernel": view.geometry.kernel.name,
        "projection": view.geometry.projection,
        "landmarks": view.landmarks,
        "members": members,
    }


def _read_views(record: Record, scale: Scale, width: int) -> tuple[View, ...]:
    n_levels, temperature = len(scale.levels), record.number("temperature")
    record.require(temperature > 0, "temperature", "must be positive")
    features = member_features(record.floats("contrasts", n_levels, None))
    loss = member_loss(n_levels, temperature)

    def read_member(member: Record, n_landmarks: int) -> Member:
        scores = LinearScores(member.floats("weights", features.n_scores, n_landmarks))
        offsets = member.floats("offsets", features.n_theta)
        certificate = read_certificate(member.record("certificate"))
        model = OrdinalModel(scale, loss, scores, offsets, certificate, None, features)
        return Member(model, member.number("C"), member.number("share"))

    def read_view(view: Record) -> View:
        kind = _GEOMETRIES[view.choice("kernel", _GEOMETRIES)]
        projection = view.floats("projection", *((width,) if kind is Axes else (width, None)))
        landmarks = view.floats("landmarks", None, projection.shape[-1])
        members = tuple(read_member(one, len(landmarks)) for one in view.records("members"))
        view.require(members, "members", "is empty")
        return View(kind(projection), landmarks, members)

    return tuple(map(read_view, record.records("views")))
