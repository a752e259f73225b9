"""The rows of a file that a model can learn from, with their labels, weights and groups."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from advord._columns.schema import Schema, Values
from advord._io.block import Block
from advord._io.libsvm import LABEL, pick_indices
from advord._io.options import Dialect, ReadOptions
from advord._io.tables import read_whole
from advord._io.target import Target, find_target
from advord._training.subjects import Column, find_subject
from advord._utils.options import option
from advord._utils.typing import Floats, Ints
from advord._utils.words import listing, quote

_MOST_COUNTED = 2**53  # beyond this, a float cannot count


@dataclass(frozen=True, eq=False, kw_only=True)
class FitOptions:
    """The choices of ``fit_table``."""

    reading: ReadOptions = field(default_factory=ReadOptions)
    target: str | None = None  # a LIBSVM file needs none
    order: list[str] | None = None
    bins: int | None = None
    weights: str | None = None  # the names of these three columns
    counts: str | None = None
    groups: str | None = None
    ignore: Sequence[str] = ()
    model: str | None = None  # by default the automatic one, wherever it suits the table
    loss: Any = "absolute"  # a value for loss=, or a LossMatrix that is yet to meet the levels
    monotone: Mapping[str, int] = field(default_factory=dict)
    parameters: Mapping[str, Any] = field(default_factory=dict)  # a search leaves these fixed
    tune: bool = False
    folds: int | None = None  # by default five, and the automatic model's own number
    balanced: bool = False
    seed: int = 0
    jobs: int = -1
    quiet: bool = False


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The rows that have a label and some weight. ``weights`` and ``counts`` are 1 if not given.

    ``set_aside`` has the reason for each column, other than the target, that is not in ``values``.
    ``by_position`` names the column for each index of a later LIBSVM file, and is None if this file
    is one.
    """

    target: Target
    values: Values
    ranks: Ints
    weights: Floats
    counts: Ints
    groups: Ints | None
    subject: str | None  # an ignored column that gave the groups
    set_aside: dict[str, str]
    n_unlabelled: int
    dialect: Dialect
    by_position: list[str] | None


def read_labelled(source: Any, options: FitOptions, *, needs_order: bool = True) -> LabelledRows:
    """Read the file, settle the scale, and infer the schema from all the rows."""
    named = tuple(filter(None, (options.target, options.weights, options.counts, options.groups)))
    reading = replace(options.reading, expected=named, ignore=tuple(options.ignore))
    table = read_whole(source, reading)
    name = _target_column(table, options.target)
    set_aside = _set_aside(table, name, options)
    totals = row_totals(table, options.weights, options.counts)
    if not totals.any():
        columns = " or ".join(map(quote, filter(None, (options.weights, options.counts))))
        raise ValueError(f"Every row's value in the column {columns} is zero.")
    if not totals.all():  # such a row is not there at all, so its label is no level
        table = table.take(totals != 0)
        totals = totals[totals != 0]
    target = find_target(table, name, options.order, options.bins, totals, binary=not needs_order)
    ranks = target.ranks(table)
    present = target.levels[np.unique(ranks[ranks >= 0])].tolist()
    if len(present) < 2:
        found = f"only one class, {quote(present[0])}" if present else "no labels"
        raise ValueError(f"The target {quote(name)} has {found}. Training needs at least two.")
    n_unlabelled = int(np.count_nonzero(ranks < 0))
    if n_unlabelled:
        table = table.take(ranks >= 0)
        ranks = ranks[ranks >= 0]
    weights = _amounts(table, options.weights, "weight", needs_all=True)
    counts = _amounts(table, options.counts, "count", needs_all=True).astype(np.int64)
    groups = _groups(table, options.groups)
    subject = None
    if table.sparse is None:
        by_position, set_aside = table.feature_names(name, set_aside)
        values = _named_columns(table, by_position, counts if options.counts else None)
        ignored = list(_columns(table, options.ignore)) if groups is None else []
        best = find_subject(values, ranks, counts, ignored) if ignored else None
        if best and best.name not in by_position:
            subject, groups = best
    else:
        by_position = None
        values = _indexed_columns(table, set_aside)
    values.schema.warn_of_left_out(even_constants=False)
    dialect = table.provenance.dialect
    return LabelledRows(
        target,
        values,
        ranks,
        weights,
        counts,
        groups,
        subject,
        set_aside,
        n_unlabelled,
        dialect,
        by_position,
    )


def row_totals(
    table: Block, weights: str | None, counts: str | None, needs_all: bool = False
) -> Floats:
    """Each row's weight times its count, from the columns of these names. NaN is an empty cell."""
    each = _amounts(table, weights, "weight", needs_all)
    times = _amounts(table, counts, "count", needs_all)
    return np.where((each == 0) | (times == 0), 0.0, each * times)


def _amounts(table: Block, typed: str | None, noun: str, needs_all: bool) -> Floats:
    if typed is None:
        return np.ones(len(table))
    (name,) = table.require([typed], f" for {option(noun + 's')}")
    amounts = table.column(name).numbers()
    faults = {f": a {noun} cannot be negative.": amounts < 0}
    if noun == "count":
        advice = f"Survey weights go in {option('weights')}."
        faults[f": a count must be a whole number. {advice}"] = amounts % 1 > 0
        faults[": the counts sum to over 2**53."] = np.nancumsum(amounts) > _MOST_COUNTED
    if needs_all:
        faults[f" is empty. Give the row a {noun}, or 0 to leave it out."] = np.isnan(amounts)
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise ValueError(table.column(name).locate(is_faulty.argmax()) + fault)
    return amounts


def _target_column(table: Block, name: str | None) -> str:
    if table.sparse is not None:  # the labels have no name in the file, so any name will do
        if name is not None and name.isdecimal():
            raise ValueError("A LIBSVM file's target is the label that starts each row.")
        return LABEL
    if name is None:
        raise ValueError(
            f"Name the column to predict with {option('target')}. {table.provenance.name} has "
            f"{listing(list(table.columns), 20)}."
        )
    return table.require([name], f" for {option('target')}")[0]


def _set_aside(table: Block, target: str, options: FitOptions) -> dict[str, str]:
    ignored = options.ignore
    if table.sparse is None:  # whose columns have indices in place of names
        ignored = table.require(ignored, f" for {option('ignore')}")
        if target in ignored:
            raise ValueError(f"{option('ignore')} names the target, {quote(target)}.")
    reasons = dict.fromkeys(ignored, "ignored")
    roles = {target: "target"}
    for role in "weights", "counts", "groups":
        if (typed := getattr(options, role)) is not None:
            (name,) = table.require([typed], f" for {option(role)}")
            if roles.setdefault(name, role) != role:
                raise ValueError(f"{option(role)} names the {roles[name]}, {quote(name)}.")
            reasons[name] = f"the rows' {role}"
    return reasons


def _groups(table: Block, typed: str | None) -> Ints | None:
    if typed is None:
        return None
    (name,) = table.require([typed], "")
    names, codes = table.column(name).words()
    if (codes < 0).any():
        place = table.column(name).locate(codes.argmin())
        raise ValueError(f"{place} is empty, and every row needs a group.")
    if len(names) < 2:
        raise ValueError(f"Column {quote(name)} has only one group, so none can be held out.")
    return codes


def _columns(table: Block, typed: Sequence[str]) -> Iterator[Column]:
    for name in table.require(typed, ""):
        with suppress(ValueError):  # it may have been ignored because it cannot be read
            cells = table.column(name)
            if cells.holds_numbers():
                yield Column(name, cells.numbers(), is_categorical=False)
            else:
                words, codes = cells.words()
                yield Column(name, np.where(codes < 0, np.nan, codes), True, categories=words)


def _named_columns(table: Block, names: list[str], counts: Ints | None) -> Values:
    _require_columns(table, len(names))
    kinds = {}
    for kind in "categorical", "numeric", "text":
        asked = table.require(getattr(table.provenance.options, kind), f" for {option(kind)}")
        kinds[kind] = [name for name in asked if name in names]
    return Schema.infer_and_read(table.frame(names), counts=counts, **kinds)


def _indexed_columns(table: Block, ignored: dict[str, str]) -> Values:
    """A LIBSVM file's columns, but for those of zeros, of which there may be billions."""
    reading = table.provenance.options
    if reading.categorical or reading.text or not all(name.isdecimal() for name in ignored):
        raise ValueError("A LIBSVM file holds numbers only, in columns named by their indices.")
    filled = table.sparse.indices[table.sparse.data != 0]
    indices = np.setdiff1d(filled, list(map(int, ignored))).astype(np.intp)
    _require_columns(table, len(indices))
    return Schema.infer_and_read(pick_indices(table.sparse, indices), names=list(map(str, indices)))


def _require_columns(table: Block, n_columns: int) -> None:
    if not n_columns:
        raise ValueError(
            f"{table.provenance.name} has no column to learn from: apart from the target, each is "
            "ignored, unnamed or empty."
        )
