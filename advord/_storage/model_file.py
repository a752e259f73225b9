"""Save and load models as JSON and arrays, so that opening a file never runs code."""

import os
from itertools import pairwise
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from advord._estimators.auto import AutoOrdinalClassifier
from advord._estimators.constrained import ConstrainedOrdinalClassifier
from advord._estimators.gaussian import GaussianAUCClassifier, GaussianErrorClassifier
from advord._estimators.ordinal import AdversarialOrdinalClassifier
from advord._estimators.ordinal_cv import AdversarialOrdinalClassifierCV
from advord._estimators.table_encoder import TableEncoder
from advord._io.table_model import TableModel, parts_of
from advord._storage.archive import write_archive
from advord._storage.opening import open_model
from advord._storage.schema import (
    auto,
    constrained,
    gaussian,
    ordinal,
    ordinal_search,
    pipeline,
    table,
)
from advord._storage.schema.record import Record

_ESTIMATORS: dict[str, tuple[type, Any]] = {
    "ordinal": (AdversarialOrdinalClassifier, ordinal),
    "ordinal_search": (AdversarialOrdinalClassifierCV, ordinal_search),
    "auto": (AutoOrdinalClassifier, auto),
    "constrained": (ConstrainedOrdinalClassifier, constrained),
    "gaussian_error": (GaussianErrorClassifier, gaussian),
    "gaussian_auc": (GaussianAUCClassifier, gaussian),
}
_STEPS: dict[str, type] = {pipeline.ENCODER: TableEncoder, pipeline.SCALER: StandardScaler}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, which every later version of advord opens.

    The write is atomic: after a crash or a full disk, a file that was at ``path`` is still whole.

    Parameters
    ----------
    model : estimator
        A fitted adversarial, automatic or Gaussian estimator, or a model of ``advord fit``; or
        a ``Pipeline`` of a ``TableEncoder``, a ``StandardScaler`` or both before such an estimator.
    path : str or path

    Raises
    ------
    TypeError
        For any other object, subclasses and other pipelines included.
    ValueError
        If the model is not fitted, has a callable kernel, or exceeds the format's 2 GiB.
    """
    if isinstance(model, TableModel):
        estimator = _write_estimator(model.estimator)
        fields = {"kind": table.KIND, **table.write(*parts_of(model)), "estimator": estimator}
    elif type(model) is Pipeline:
        fields = _write_pipeline(model)
    else:
        fields = _write_estimator(model)
    write_archive(fields, path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a file that ``save`` or ``advord fit --out`` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    model
        The estimator or the pipeline as it was saved. A model of ``advord fit`` has ``estimator``
        and ``feature_names``; and ``transform``, ``predict`` and the estimator's methods for
        probabilities and ranges, which take a data frame or a table's path.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, foreign, too large, or from a newer version of advord.
    """
    return open_model(path, _read_model)


def _write_estimator(model: Any) -> dict[str, Any]:
    for kind, (estimator_type, schema) in _ESTIMATORS.items():
        if type(model) is estimator_type:
            return {"kind": kind, **schema.write(_fitted(model))}
    names = ", ".join(estimator_type.__name__ for estimator_type, _ in _ESTIMATORS.values())
    raise TypeError(
        f"Cannot save a {type(model).__name__}. A model file holds data and never code, so it "
        f"takes only {names}, pipelines that end in one, and the models of 'advord fit'."
    )


def _write_pipeline(model: Pipeline) -> dict[str, Any]:
    *steps, (last_name, last) = model.steps
    kind_of = {step_type: kind for kind, step_type in _STEPS.items()}
    kinds = [kind_of.get(type(step), "") for _, step in steps]
    if not kinds or not all(kinds) or pipeline.ENCODER in kinds[1:]:
        names = ", ".join(type(step).__name__ for _, step in model.steps)
        raise TypeError(
            f"Cannot save a Pipeline of {names}. A model file holds data and never code, so the "
            "estimator must follow a TableEncoder, a StandardScaler, or the two in that order."
        )
    return {
        "kind": pipeline.KIND,
        "estimator": _write_estimator(last),
        "estimator_name": last_name,
        "steps": [
            pipeline.write_step(name, kind, _fitted(step))
            for (name, step), kind in zip(steps, kinds, strict=True)
        ],
    }


def _fitted(model: Any) -> Any:
    if not hasattr(model, "n_features_in_"):
        raise ValueError(f"This {type(model).__name__} is not fitted. Call fit first.")
    return model


def _read_pipeline(record: Record) -> Pipeline:
    pipeline.read_frozen(record)  # for its checks
    steps = [
        (one.get("name", str), pipeline.read_step(one, _STEPS)) for one in record.records("steps")
    ]
    steps.append((record.get("estimator_name", str), _read_estimator(record.record("estimator"))))
    for (_, step), (_, following) in pairwise(steps):
        if hasattr(following, "feature_names_in_"):
            step.set_output(transform="pandas")
    return Pipeline(steps)


def _read_model(record: Record) -> Any:
    kind = record.choice("kind", [*_ESTIMATORS, table.KIND, pipeline.KIND])
    if kind == pipeline.KIND:
        return _read_pipeline(record)
    if kind != table.KIND:
        return _read_estimator(record)
    estimator = _read_estimator(record.record("estimator"))
    return TableModel(estimator, *table.read(record, estimator.__advord_model__()))


def _read_estimator(record: Record) -> Any:
    estimator_type, schema = _ESTIMATORS[record.choice("kind", _ESTIMATORS)]
    return schema.read(record, estimator_type)
