"""Save and load models as JSON and arrays, so that opening a file never runs code."""

import os
from typing import Any

from advord._storage.archive import with_arrays, write_archive
from advord._storage.frozen import contents_of, read_contents, refusing_damage
from advord._storage.kinds import Contents, Encoding, Pipeline, stored
from advord._storage.values import to_plain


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
    contents = stored(model)
    try:
        plain = to_plain(contents, arrays)
        # No file is written that would not open.
        reopened = contents_of(with_arrays(plain, arrays.__getitem__))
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
        probabilities and ranges, which take a data frame or a table's path.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, foreign, too large, or from a newer version of advord.
    """
    contents, _ = read_contents(path)
    with refusing_damage(path):
        return contents.restore()


def _rare_names(contents: Contents, reopened: Any) -> dict[str, str]:
    """The encoder's names that spell a rare category, and what a file calls them.

    A pipeline that passes frames hands those names on to its later steps, which keep them.
    """
    if not (isinstance(contents, Pipeline) and isinstance(contents.steps[0], Encoding)):
        return {}
    names = zip(
        contents.steps[0].model.feature_names, reopened.steps[0].model.feature_names, strict=True
    )
    return {before: after for before, after in names if before != after}


def _renamed(plain: Any, names: dict[str, str]) -> Any:
    if not names:
        return plain
    if isinstance(plain, dict):
        return {names.get(key, key): _renamed(item, names) for key, item in plain.items()}
    if isinstance(plain, list | tuple):
        return [_renamed(item, names) for item in plain]
    return names.get(plain, plain)
