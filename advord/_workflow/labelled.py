"""The rows of a table that a model can learn from, with their labels, weights and groups."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from advord._io.block import Block
from advord._io.header import UNNAMED
from advord._io.libsvm import LABEL
from advord._io.tables import read_whole
from advord._io.target import Target, find_target
from advord._io.weights import read_weights, require_weights
from advord._training.frequencies import are_counts
from advord._utils.typing import Ints
from advord._utils.words import listing, quote
from advord._workflow.folds import Sample
from advord._workflow.options import FitOptions


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The rows that have a label and some weight.

    ``set_aside`` gives the reason for each column, other than the target, that is no feature.
    """

    target: Target
    sample: Sample
    set_aside: dict[str, str]
    n_unlabelled: int


def read_labelled(
    source: Any, options: FitOptions, *, is_binary: bool
) -> tuple[LabelledRows, Block]:
    """Read the file and settle the scale. The block holds the sample's rows."""
    named = tuple(filter(None, (options.target, options.weights, options.groups)))
    table = read_whole(
        source, replace(options.reading, expected=named, ignore=tuple(options.ignore))
    )
    name, flag = _target_column(table, options.target), options.reading.flag
    set_aside = _set_aside(table, name, options)
    weights = read_weights(table, options.weights)
    if not weights.any():
        raise ValueError(f"Every weight in the column {quote(options.weights)} is zero.")
    if not weights.all():  # such a row is not there at all, so its label is no level
        table, weights = table.take(weights != 0), weights[weights != 0]
    target = find_target(table, name, options.order, options.bins, weights, binary=is_binary)
    ranks = target.ranks(table)
    labelled = np.flatnonzero(ranks >= 0)
    present = target.levels[np.unique(ranks[labelled])].tolist()
    if len(present) < 2:
        found = f"only one class, {quote(present[0])}" if present else "no labels"
        raise ValueError(f"The target {quote(name)} has {found}. Training needs at least two.")
    if is_binary and len(target.levels) > 2:
        raise ValueError(
            f"{flag('model')} {options.model} needs two classes, but {quote(name)} has "
            f"{len(target.levels)}: {listing(target.levels.tolist())}. Use {flag('model')} ordinal."
        )
    if n_unlabelled := len(table) - len(labelled):
        table, ranks, weights = table.take(labelled), ranks[labelled], weights[labelled]
    require_weights(table, options.weights, weights)
    counted = options.weights is not None and are_counts(
        weights, _patterns(table, {name, *set_aside}), ranks
    )
    sample = Sample(np.arange(len(table)), ranks, weights, _groups(table, options.groups), counted)
    return LabelledRows(target, sample, set_aside, n_unlabelled), table


def _target_column(table: Block, name: str | None) -> str:
    flag = table.provenance.options.flag("target")
    if table.sparse is not None:  # the labels have no name in the file, so any name will do
        if name is not None and name.isdecimal():
            raise ValueError("A LIBSVM file's target is the label that starts each row.")
        return LABEL
    if name is None:
        raise ValueError(
            f"Name the column to predict with {flag}. {table.provenance.name} has "
            f"{listing(list(table.columns), 20)}."
        )
    return table.require([name], f" for {flag}")[0]


def _set_aside(table: Block, target: str, options: FitOptions) -> dict[str, str]:
    flag, ignored = options.reading.flag, options.ignore
    if table.sparse is None:  # whose columns have indices in place of names
        ignored = table.require(ignored, f" for {flag('ignore')}")
        if target in ignored:
            raise ValueError(f"{flag('ignore')} names the target, {quote(target)}.")
    reasons, roles = dict.fromkeys(ignored, "ignored"), {target: "target"}
    for role, typed in ("weights", options.weights), ("groups", options.groups):
        if typed is not None:
            (name,) = table.require([typed], f" for {flag(role)}")
            if (other := roles.setdefault(name, role)) != role:
                raise ValueError(f"{flag(role)} names the {other}, {quote(name)}.")
            reasons[name] = f"the rows' {role}"
    return reasons


def _groups(table: Block, typed: str | None) -> Ints | None:
    if typed is None:
        return None
    (name,) = table.require([typed], "")
    names, codes = table.words(name)
    for position in np.flatnonzero(codes < 0):
        raise ValueError(f"{table.place(name, position)} is empty, and every row needs a group.")
    if len(names) < 2:
        raise ValueError(f"Column {quote(name)} has only one group, so none can be held out.")
    return codes


def _patterns(table: Block, others: set[str]) -> Ints:
    """A number for each distinct row of the features."""
    pattern = np.zeros(len(table), dtype=np.intp)
    for name, cells in table.columns.items():
        if name not in others and not name.startswith(UNNAMED):
            codes = pd.factorize(cells.astype(object), use_na_sentinel=False)[0]
            pattern = pd.factorize(pattern * len(table) + codes)[0]
    return pattern
