"""The rows of a table that a model can learn from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from advord._tables.block import Block
from advord._tables.features import Selection, select_features
from advord._tables.libsvm import LABEL
from advord._tables.tables import read_whole
from advord._tables.target import Target, find_target
from advord._tables.words import listing, quote
from advord._typing import Ints
from advord._workflow.options import FitOptions


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The rows that have a label."""

    target: Target
    ranks: Ints
    selection: Selection
    n_unlabelled: int


def read_labelled(source: Any, options: FitOptions, *, is_binary: bool) -> LabelledRows:
    """Read the file, and settle the scale and the type of each column."""
    expected = () if options.target is None else (options.target,)
    table = read_whole(source, replace(options.reading, expected=expected))
    name = _target_column(table, options.target)
    target = find_target(table, name, options.order, options.bins, binary=is_binary)
    ranks = target.ranks(table)
    labelled = np.flatnonzero(ranks >= 0)
    present = target.levels[np.unique(ranks[labelled])].tolist()
    if len(present) < 2:
        found = f"only one class, {quote(present[0])}" if present else "no labels"
        raise ValueError(f"The target {quote(name)} has {found}. Training needs at least two.")
    if is_binary and len(target.levels) > 2:
        raise ValueError(
            f"--model {options.model} needs two classes, but {quote(name)} has "
            f"{len(target.levels)}: {listing(target.levels.tolist())}. Use --model ordinal."
        )
    n_unlabelled = len(table) - len(labelled)
    selection = select_features(
        table.take(labelled) if n_unlabelled else table, name, options.ignore
    )
    return LabelledRows(target, ranks[labelled], selection, n_unlabelled)


def _target_column(table: Block, name: str | None) -> str:
    if table.sparse is not None:  # the labels have no name in the file, so any name will do
        if name is not None and name.isdecimal():
            raise ValueError("A LIBSVM file's target is the label that starts each row.")
        return LABEL
    if name is None:
        raise ValueError(
            f"Name the column to predict with --target. {table.origin.name} has "
            f"{listing(list(table.columns), 20)}."
        )
    return table.require([name], " for --target")[0]
