"""Save and load models as JSON and arrays, so that opening a file never runs code."""

import os
from typing import Any

from advord._estimators.auto import AutoOrdinalClassifier
from advord._estimators.constrained import ConstrainedOrdinalClassifier
from advord._estimators.gaussian import GaussianAUCClassifier, GaussianErrorClassifier
from advord._estimators.ordinal import AdversarialOrdinalClassifier
from advord._estimators.ordinal_cv import AdversarialOrdinalClassifierCV
from advord._storage.archive import DamagedError, read_archive, write_archive
from advord._storage.schema import auto, constrained, gaussian, ordinal, ordinal_search, table
from advord._storage.schema.record import Record
from advord._tables.table_model import TableModel, preprocessing_of

_ESTIMATORS: dict[str, tuple[type, Any]] = {
    "ordinal": (AdversarialOrdinalClassifier, ordinal),
    "ordinal_search": (AdversarialOrdinalClassifierCV, ordinal_search),
    "auto": (AutoOrdinalClassifier, auto),
    "constrained": (ConstrainedOrdinalClassifier, constrained),
    "gaussian_error": (GaussianErrorClassifier, gaussian),
    "gaussian_auc": (GaussianAUCClassifier, gaussian),
}
_TABLE = "table"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, which every later version of advord opens.

    The write is atomic: after a crash or a full disk, a file that was at ``path`` is still whole.

    Parameters
    ----------
    model : estimator
        A fitted adversarial, automatic or Gaussian estimator, or a model of ``advord fit``.
    path : str or path

    Raises
    ------
    TypeError
        For any other object, pipelines and subclasses included.
    ValueError
        If the model is not fitted, has a callable kernel, or exceeds the format's 2 GiB.
    """
    if isinstance(model, TableModel):
        preprocessing = table.write(preprocessing_of(model))
        fields = {"kind": _TABLE, **preprocessing, "estimator": _write_estimator(model.estimator)}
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
        The estimator as it was saved. A model of ``advord fit`` has ``predict`` and ``transform``,
        which take a data frame or a table's path, ``feature_names`` and ``estimator``.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, foreign, too large, or from a newer version of advord.
    """
    try:
        fields, version = read_archive(path)
        return _read_model(Record(fields, "model", version))
    except DamagedError as error:
        raise ValueError(
            f"{os.fspath(path)} is a truncated or damaged model file: {error}."
        ) from error


def _write_estimator(model: Any) -> dict[str, Any]:
    for kind, (estimator_type, schema) in _ESTIMATORS.items():
        if type(model) is estimator_type:
            if not hasattr(model, "n_features_in_"):
                raise ValueError(f"This {type(model).__name__} is not fitted. Call fit first.")
            return {"kind": kind, **schema.write(model)}
    names = ", ".join(estimator_type.__name__ for estimator_type, _ in _ESTIMATORS.values())
    raise TypeError(
        f"Cannot save a {type(model).__name__}. A model file holds data and never code, so it "
        f"takes only {names} and the models of 'advord fit'."
    )


def _read_model(record: Record) -> Any:
    try:
        if record.choice("kind", [*_ESTIMATORS, _TABLE]) != _TABLE:
            return _read_estimator(record)
        estimator = _read_estimator(record.record("estimator"))
        return TableModel(estimator, table.read(record, estimator))
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        # A field can have the right type and still be refused by the class that it builds.
        raise DamagedError(str(error).rstrip(".")) from error


def _read_estimator(record: Record) -> Any:
    estimator_type, schema = _ESTIMATORS[record.choice("kind", _ESTIMATORS)]
    return schema.read(record, estimator_type)
