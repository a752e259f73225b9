"""Apply a saved model to a table: its predictions, or its error."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from advord._ordinal.losses.absolute import MAE_IN_UNITS
from advord._tables.block import Block
from advord._tables.encoder import Encoder
from advord._tables.header import UNNAMED
from advord._tables.libsvm import LABEL
from advord._tables.options import ReadOptions
from advord._tables.table_model import Preprocessing, TableModel, encode_blocks, preprocessing_of
from advord._tables.tables import read_blocks
from advord._tables.target import Target
from advord._tables.words import count, quote
from advord._typing import Matrix
from advord._workflow.scoring import Metric, Report

_NO_AUC = "AUC needs rows of both classes, and these rows have only one."


def predict_table(
    model: Any, source: Any, reading: ReadOptions, keep: Sequence[str] = ()
) -> Iterator[tuple[Block, dict[str, Any]]]:
    """Runs of rows, each with the model's output by column. ``keep`` names no features."""
    estimator, _, encoded = _encode(model, source, reading, extras=keep)
    return ((block, {"prediction": estimator.predict(X)}) for block, X in encoded)


def evaluate_table(
    model: Any, source: Any, reading: ReadOptions, target_name: str | None = None
) -> Report:
    """The model's error on a labelled table, beside that of the best constant."""
    estimator, target, encoded = _encode(model, source, reading, target_name, labelled=True)
    metric = Metric.of(estimator, target.levels)
    labels, parts, n_rows = [], [], 0
    for block, X in encoded:
        if metric.name == MAE_IN_UNITS:  # a number that training never saw still has a distance
            target = target.widened(block)
        ranks = target.ranks(block)
        labels.append(target.levels[ranks[ranks >= 0]])
        parts.append({key: part[ranks >= 0] for key, part in metric.answers(estimator, X).items()})
        n_rows += len(ranks)
    if not sum(map(len, labels)):
        raise ValueError(f"No row has a label in the column {quote(target.name)}.")
    metric, ranks = Metric.of(estimator, target.levels), target.scale.ranks(np.concatenate(labels))
    answers = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    return {
        "target": target.name,
        "rows": len(ranks),
        "rows_without_label": n_rows - len(ranks),
        "metric": metric.name,
        **metric.summary([metric.outcome(ranks, ranks, **answers)], ranks, "error", _NO_AUC),
    }


def _encode(
    model: Any,
    source: Any,
    reading: ReadOptions,
    target: str | None = None,
    extras: Sequence[str] = (),
    labelled: bool = False,
) -> tuple[Any, Target, Iterator[tuple[Block, Matrix]]]:
    """The estimator, its target, and the table's rows with the estimator's input for them.

    ``target`` replaces the name of the labels' column, and ``extras`` are known not to be features.
    """
    if isinstance(model, TableModel):
        estimator, preprocessing = model.estimator, preprocessing_of(model)
    else:
        estimator, preprocessing = model, _as_it_is(model, getattr(model, "feature_names_in_", []))
    labels = target or preprocessing.target.name
    blocks = read_blocks(source, preprocessing.read_options(reading, labels if labelled else None))
    first = next(blocks)
    if not preprocessing.encoder.names:
        names = _columns_in_order(estimator, first, [target or LABEL, *extras])
        preprocessing = _as_it_is(estimator, names)
    name = LABEL if first.sparse is not None else labels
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
    scale = estimator.__advord_model__().scale
    return Preprocessing(encoder, Target(LABEL, scale.levels, scale.declared), by_position=names)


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
