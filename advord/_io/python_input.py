"""Whatever a Python user passes as X, as a block."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from advord._io.block import Block
from advord._io.frames import frame_block, read_frame
from advord._io.header import column_names
from advord._io.notation import with_notation
from advord._io.options import Provenance, ReadOptions
from advord._utils.validation import issparse


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def as_frame(X: Any) -> Any:
    """A frame as it is, and an array or a list of rows with its columns named x0, x1, ..."""
    if issparse(X):
        raise TypeError(
            "Sparse input is not supported. Pass the raw columns, with categories as text, or use "
            "AdversarialOrdinalClassifier."
        )
    if not is_frame(X):
        # Without dtype=object, one word in a list of rows would turn every number into text.
        array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if array.ndim != 2:
            raise ValueError(
                f"X must be a data frame or a 2D array; got shape {array.shape}. Reshape your data "
                "to have one row for each sample."
            )
        X = pd.DataFrame(array, columns=[f"x{j}" for j in range(array.shape[1])]).infer_objects()
    if 0 in X.shape:
        what = "sample(s)" if X.shape[0] == 0 else "feature(s)"
        raise ValueError(f"X has 0 {what} (shape={X.shape}) while a minimum of 1 is required.")
    if any(getattr(dtype, "kind", "") == "c" for dtype in X.dtypes):
        raise ValueError("Complex data not supported. Give each part a column of its own.")
    return X


def training_block(frame: Any, categorical: Any) -> Block:
    """``categorical`` lists columns, by name or by position, whose values are codes."""
    labels = list(frame.columns)
    names = column_names(labels, "X")
    # The types of pandas and of polars, without importing the latter.
    codes = [name for name, kind in zip(names, frame.dtypes, strict=True) if _is_categorical(kind)]
    if categorical is not None:
        for key in np.atleast_1d(np.array(categorical, dtype=object)):
            is_position = isinstance(key, Integral) and 0 <= int(key) < len(names)
            if isinstance(key, bool | np.bool_) or not (key in labels or is_position):
                raise ValueError(
                    f"categorical lists {key!r}, which is neither the name nor the position of a "
                    "column of X."
                )
            codes.append(names[labels.index(key) if key in labels else key])
    return read_frame(frame, ReadOptions(categorical=tuple(codes)), "X")


def prediction_block(
    X: Any, options: ReadOptions, names: Sequence[str], by_name: bool, owner: str
) -> Block:
    """A frame's columns keep their names if ``by_name``. Any others take ``names`` in order."""
    frame = as_frame(X)
    if by_name and is_frame(X):
        return read_frame(frame, options, "X")
    if frame.shape[1] != len(names):
        raise ValueError(
            f"X has {frame.shape[1]} features, but {owner} is expecting {len(names)} "
            "features as input."
        )
    block = frame_block(frame, Provenance("X", options))
    columns = dict(zip(names, block.columns.values(), strict=True))
    return next(with_notation([Block(Provenance("X", options), block.rows, columns)]))


def _is_categorical(dtype: Any) -> bool:
    return type(dtype).__name__ in ("CategoricalDtype", "Categorical", "Enum")
