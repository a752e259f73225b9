"""Save and load models as JSON and arrays, so that opening a file never runs code."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from advord._columns.encoder import Encoder, Scaling
from advord._columns.quantities import Numeric
from advord._columns.schema import Schema
from advord._io.options import Dialect
from advord._io.target import Target
from advord._storage import kinds
from advord._storage.archive import DamagedError, read_archive, with_arrays, write_archive
from advord._storage.migrations import migrated
from advord._storage.tables import TableInputs
from advord._storage.values import (
    from_plain,
    readable,
    require_known_fields,
    require_levels,
    to_plain,
)
from advord._utils.memory import require_memory
from advord._utils.stored import AnyOf
from advord._utils.typing import Matrix
from advord._utils.validation import dense

# What a migration or a value's own check raises for a field of the wrong type or shape.
_MISFITS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)
_BYTES_PER_COLUMN = 400  # of a schema, with the column's name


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
    arrays: dict[str, Any] = {}
    contents = kinds.stored(model)
    try:
        plain = to_plain(contents, arrays)
        # No file is written that would not open.
        reopened = _contents_of(with_arrays(plain, arrays.__getitem__))
    except ValueError as error:
        raise ValueError(f"This model cannot be saved: {error}.") from error
    write_archive(_renamed(plain, _rare_names(contents, reopened)), arrays, path)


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
        probabilities and intervals, which take a data frame or a table's path.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, foreign, too large, or from a newer version of advord.
    """
    contents, _ = _read_contents(path)
    with _refusing_damage(path):
        return contents.restore()


def _rare_names(contents: kinds.Contents, reopened: Any) -> dict[str, str]:
    """The encoder's names that spell a rare category, and what a file calls them.

    A pipeline that passes frames hands those names on to its later steps, which keep them.
    """
    if not (isinstance(contents, kinds.Pipeline) and isinstance(contents.steps[0], kinds.Encoding)):
        return {}
    in_memory = contents.steps[0].model.feature_names
    names = zip(in_memory, reopened.steps[0].model.feature_names, strict=True)
    return {before: after for before, after in names if before != after}


def _renamed(plain: Any, names: dict[str, str]) -> Any:
    if not names:
        return plain
    if isinstance(plain, dict):
        return {names.get(key, key): _renamed(item, names) for key, item in plain.items()}
    if isinstance(plain, list | tuple):
        return [_renamed(item, names) for item in plain]
    return names.get(plain, plain)


@dataclass(frozen=True, eq=False)
class FrozenFile:
    """A table goes through ``inputs`` to the frozen ``model``."""

    format_version: int
    kind: str  # of the estimator
    model: Any
    parameters: dict[str, Any]  # JSON values, for a person to read
    inputs: TableInputs
    step_kinds: tuple[str, ...] = ()  # of a pipeline
    target: Target | None = None

    @property
    def by_name(self) -> bool:
        """Whether the model finds its columns by name, or else takes them in order."""
        return self.inputs.schema.by_name


def _read_contents(path: str | os.PathLike[str]) -> tuple[kinds.Contents, int]:
    """The checked contents of a file, and its format's version."""
    with _refusing_damage(path, DamagedError):
        plain, version = read_archive(path)
    with _refusing_damage(path):
        return _contents_of(migrated(plain, version)), version


def _contents_of(plain: Any) -> kinds.Contents:
    """The struct for JSON values and arrays in today's format."""
    require_levels(plain)
    holders = {"table": kinds.Table, "pipeline": kinds.Pipeline}
    with np.errstate(all="ignore"):  # the checks refuse what overflows
        contents = from_plain(plain, holders.get(plain["type"], AnyOf[kinds.Estimator]))
    require_known_fields(plain, contents)
    return contents


@contextmanager
def _refusing_damage(path: str | os.PathLike[str], errors: Any = _MISFITS) -> Iterator[None]:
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
    contents, version = _read_contents(path)
    estimator = contents if isinstance(contents, kinds.Estimator) else contents.estimator
    parameters = {name: readable(plain) for name, plain in estimator.parameters.items()}
    if isinstance(estimator, kinds.Search):
        parameters = {"C": estimator.best_C, "gamma": estimator.best_gamma} | parameters
    file = partial(FrozenFile, version, estimator.tag, estimator.model, parameters)
    if isinstance(contents, kinds.Table):
        return file(contents.inputs, target=contents.target)
    if isinstance(contents, kinds.Estimator):
        return file(_inputs_of(estimator))
    steps: list[Any] = [step for step in contents.steps if isinstance(step, kinds.Scaler)]
    if isinstance(estimator, kinds.Auto):
        steps.append(partial(_read_matrix, estimator.model.schema))
    inputs = replace(_inputs_of(contents.steps[0]), steps=tuple(steps))
    return file(inputs, step_kinds=tuple(step.tag for step in contents.steps))


def _inputs_of(first: kinds.Fitted) -> TableInputs:
    """The way from a file to a model that was fitted in Python, whose first step this is."""
    if isinstance(first, kinds.Encoding):
        return _python_inputs(first.model.schema, first.model.encoder)
    if isinstance(first, kinds.Auto):
        return _python_inputs(first.model.schema, None)
    # The columns were given as numbers, so there is no scaling, and nothing to fill a blank with.
    width = first.n_features
    require_memory(_BYTES_PER_COLUMN * width, "This model", "It has too many columns.")
    names = first.feature_names or [f"x{index}" for index in range(width)]
    schema = Schema(tuple(map(Numeric, names)), by_name=first.feature_names is not None)
    scaling = Scaling(np.arange(width), np.full(width, np.nan), np.zeros(width), np.ones(width))
    return _python_inputs(schema, Encoder((), scaling))


def _python_inputs(schema: Schema, encoder: Encoder | None) -> TableInputs:
    """Only a schema from format 2 knows units or a decimal mark, which its frames could have."""
    numbers = [column for column in schema.columns if isinstance(column, Numeric)]
    units = tuple((one.name, one.unit) for one in numbers if one.unit)
    decimal = "," if any(column.decimal == "," for column in numbers) else None
    return TableInputs(schema, encoder, Dialect(decimal=decimal, units=units), schema.names)


def _read_matrix(schema: Schema, X: Matrix) -> Any:
    return schema.read(dense(X))
