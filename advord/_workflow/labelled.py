"""The rows of a table that a model can learn from, and what a report says of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from advord._tables.block import Block
from advord._tables.dialect import Dialect
from advord._tables.encoder import Encoder
from advord._tables.features import Selection, select_features
from advord._tables.libsvm import LABEL
from advord._tables.tables import read_whole
from advord._tables.target import Target, find_target
from advord._tables.words import count, listing, quote
from advord._typing import Ints
from advord._workflow.options import FitOptions


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The rows that have a label."""

    target: Target
    ranks: Ints
    selection: Selection
    n_unlabelled: int
    dialect: Dialect


def read_labelled(source: Any, options: FitOptions, *, is_binary: bool) -> LabelledRows:
    """Read the file, and settle the scale and the type of each column."""
    expected = () if options.target is None else (options.target,)
    table = read_whole(
        source, replace(options.reading, expected=expected, ignore=tuple(options.ignore))
    )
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
    return LabelledRows(target, ranks[labelled], selection, n_unlabelled, table.origin.dialect)


def describe_rows(data: LabelledRows, encoder: Encoder) -> dict[str, Any]:
    """What was read, and what was done to each column."""
    edges = data.target.edges
    return {
        "target": data.target.name,
        "rows": len(data.ranks),
        "rows_without_label": data.n_unlabelled,
        "bin_edges": None if edges is None else edges.tolist(),
        "columns": _column_notes(data, encoder),
    }


def _column_notes(data: LabelledRows, encoder: Encoder) -> dict[str, str]:
    features = data.selection.features
    notes = {}
    if sparse.issparse(features.numbers):
        notes = dict.fromkeys(features.number_names, "number, divided by its largest magnitude")
    else:
        n_empties = np.isnan(features.numbers).sum(axis=0)
        for name, n_empty, fill in zip(encoder.number_names, n_empties, encoder.fill, strict=True):
            filled = f"; {count(n_empty, 'empty cell')} filled with the median, {fill:g}"
            notes[name] = "number, standardised" + (filled if n_empty else "")
    for name, (values, codes) in features.words.items():
        n_empty = int((codes < 0).sum())
        categories = f"{count(len(values), 'category', 'categories')} ({listing(values, 4)})"
        filled = f"; {count(n_empty, 'empty cell')} filled with a category of their own"
        notes[name] = f"text, one-hot encoded: {categories}" + (filled if n_empty else "")
    return notes | {name: f"left out: {why}" for name, why in data.selection.left_out.items()}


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
