"""Open a model file and a table together, for ``predict`` and ``evaluate``."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from advord._cli.reading import read_options
from advord._storage.model_file import load
from advord._tables.block import Block
from advord._tables.encoder import Encoder
from advord._tables.grid import UNNAMED
from advord._tables.libsvm import LABEL
from advord._tables.table_model import Preprocessing, TableModel, encode_blocks
from advord._tables.tables import read_blocks
from advord._tables.target import Target
from advord._tables.words import count
from advord._typing import Matrix


def open_model_and_table(
    args: argparse.Namespace, target: str | None = None, extras: Sequence[str] = ()
) -> tuple[Any, Target, Iterator[tuple[Block, Matrix]]]:
    """The estimator, its target, and the table's rows with the estimator's input for them.

    ``target`` replaces the name of the labels' column, and ``extras`` are known not to be features.
    """
    model = load(args.model)
    if isinstance(model, TableModel):
        estimator, preprocessing = model.estimator, model._preprocessing
    else:
        estimator, preprocessing = model, _as_it_is(model, getattr(model, "feature_names_in_", []))
    blocks = read_blocks(args.file, preprocessing.read_options(read_options(args)))
    first = next(blocks)
    if not preprocessing.encoder.names:
        names = _columns_in_order(estimator, first, [target or LABEL, *extras])
        preprocessing = _as_it_is(estimator, names)
    name = LABEL if first.sparse is not None else target or preprocessing.target.name
    encoded = encode_blocks(preprocessing, chain([first], blocks))
    return (
        estimator,
        replace(preprocessing.target, name=name),
        ((block, _named(estimator, X)) for block, X in encoded),
    )


def _as_it_is(estimator: Any, columns: Sequence[str]) -> Preprocessing:
    """For an estimator that was saved from Python: no scaling, and nothing to fill cells with."""
    if not hasattr(estimator, "objective_"):
        raise ValueError("This model has seen only one class so far, so it cannot predict.")
    names, zeros = list(columns), np.zeros(len(columns))
    encoder = Encoder(names, zeros + np.nan, zeros, zeros + 1, {}, is_sparse=False)
    if hasattr(estimator, "levels_"):
        target = Target(LABEL, estimator.levels_, estimator._scale.declared)
    else:
        target = Target(LABEL, estimator.classes_, declared=True)
    return Preprocessing(encoder, target, by_position=names)


def _columns_in_order(estimator: Any, block: Block, extras: Sequence[str]) -> list[str]:
    width = estimator.n_features_in_
    if block.sparse is not None:
        return [str(place + 1) for place in range(width)]
    skipped = set(map(block.find, extras))
    names = [name for name in block.columns if name not in skipped and not name.startswith(UNNAMED)]
    if len(names) != width:
        raise ValueError(
            f"This model was fitted without column names, so it takes {count(width, 'column')} in "
            f"order, but {block.origin.name} has {len(names)}. A data frame gives it names."
        )
    return names


def _named(estimator: Any, X: Matrix) -> Any:
    """scikit-learn warns if a model that was fitted with column names is given none."""
    if sparse.issparse(X) or not hasattr(estimator, "feature_names_in_"):
        return X
    return pd.DataFrame(X, columns=estimator.feature_names_in_)
