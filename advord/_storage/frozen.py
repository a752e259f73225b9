"""The one loader. It opens a file as frozen values, which predict without scikit-learn."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from advord._io.encoder import Encoder
from advord._io.preprocessing import Preprocessing, TableInputs
from advord._io.target import Target
from advord._storage import kinds
from advord._storage.archive import DamagedError, read_archive
from advord._storage.migrations import migrated
from advord._storage.values import from_plain, readable, require_known_fields, require_levels
from advord._utils.memory import require_memory
from advord._utils.stored import AnyOf
from advord._utils.typing import Matrix

# What a migration or a value's own check raises for a field of the wrong type or shape.
_MISFITS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True, eq=False)
class FrozenFile:
    """A table goes through ``inputs``, and then each of ``steps``, to the frozen ``model``."""

    format_version: int
    kind: str  # of the estimator
    model: Any
    parameters: dict[str, Any]  # JSON values, for a person to read
    inputs: TableInputs
    by_name: bool  # or else the columns are taken in order
    steps: tuple[Callable[[Matrix], Matrix], ...] = ()
    step_kinds: tuple[str, ...] = ()  # of a pipeline
    target: Target | None = None


def read_contents(path: str | os.PathLike[str]) -> tuple[kinds.Contents, int]:
    """The checked contents of a file, and its format's version."""
    with refusing_damage(path, DamagedError):
        plain, version = read_archive(path)
    with refusing_damage(path):
        return contents_of(migrated(plain, version)), version


def contents_of(plain: Any) -> kinds.Contents:
    """The struct for JSON values and arrays in today's format."""
    require_levels(plain)
    holders = {"table": kinds.Table, "pipeline": kinds.Pipeline}
    with np.errstate(all="ignore"):  # the checks refuse what overflows
        contents = from_plain(plain, holders.get(plain["type"], AnyOf[kinds.Estimator]))
    require_known_fields(plain, contents)
    return contents


@contextmanager
def refusing_damage(path: str | os.PathLike[str], errors: Any = _MISFITS) -> Iterator[None]:
    """Turn whatever is wrong with a file's contents into one ``ValueError``."""
    try:
        yield
    except errors as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise ValueError(
            f"{os.fspath(path)} is a truncated or damaged model file: "
            f"{DamagedError(reason.rstrip('.'))}."
        ) from error


def load_frozen(path: str | os.PathLike[str]) -> FrozenFile:
    """What a prediction needs of a file. It raises what ``load`` does."""
    contents, version = read_contents(path)
    if isinstance(contents, kinds.Estimator):
        return _frozen(contents, version)
    inner = _frozen(contents.estimator, version)
    if isinstance(contents, kinds.Table):
        return replace(inner, inputs=contents.inputs, by_name=True, target=contents.target)
    first = contents.steps[0]
    return replace(
        inner,
        inputs=first.model if isinstance(first, kinds.Encoding) else _as_they_are(first),
        by_name=first.feature_names is not None,
        steps=tuple(step for step in contents.steps if isinstance(step, kinds.Scaler)),
        step_kinds=tuple(step.tag for step in contents.steps),
    )


def _frozen(estimator: kinds.Estimator, version: int) -> FrozenFile:
    parameters = {name: readable(plain) for name, plain in estimator.parameters.items()}
    if isinstance(estimator, kinds.Search):
        parameters = {"C": estimator.best_C, "gamma": estimator.best_gamma} | parameters
    by_name = estimator.feature_names is not None
    inputs = _as_they_are(estimator)
    return FrozenFile(version, estimator.tag, estimator.model, parameters, inputs, by_name)


def _as_they_are(fitted: kinds.Fitted) -> Preprocessing:
    """For columns that were given as numbers: no scaling, and nothing to fill cells with."""
    require_memory(128 * fitted.n_features, "This model", "It has too many columns.")
    names = fitted.feature_names or [f"x{j}" for j in range(fitted.n_features)]
    zeros = np.zeros(fitted.n_features)
    return Preprocessing(Encoder(names, zeros + np.nan, zeros, zeros + 1, {}, False), names)
