"""The column to predict: its levels, and each row's rank among them."""

import csv
import io
import shlex
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from advord._io.block import Block, Words
from advord._io.numbers import parse_number
from advord._utils.labels import Scale
from advord._utils.typing import Floats, Ints, Labels
from advord._utils.words import MISSING_NUMBER, count, fold, listing, quote, spell

MAX_LEVELS = 1000
# Without --order, more distinct numbers than this are a measurement and not a scale.
MAX_FOUND_LEVELS = 128
_SURELY_A_SCALE = 20


@dataclass(frozen=True, eq=False)
class Target:
    """The column's name and its levels, lowest first.

    With ``edges``, the column holds measurements, and level ``k + 1`` is for those above ``k``
    of the edges. ``declared`` says that no other label can exist.
    """

    name: str
    levels: Labels
    declared: bool
    edges: Floats | None = None

    @property
    def scale(self) -> Scale:
        return Scale(self.levels, self.declared)

    @property
    def is_numeric(self) -> bool:
        return self.levels.dtype.kind in "iuf"

    def ranks(self, table: Block) -> Ints:
        """Each row's rank, or -1 where it has no label."""
        (name,) = table.require([self.name], " to take the labels from")
        if self.edges is not None:
            values = table.numbers(name)
            return np.where(np.isnan(values), -1, np.searchsorted(self.edges, values))
        places = {fold(level): rank for rank, level in enumerate(self.levels.tolist())}
        if self.is_numeric:
            distinct, codes = np.unique(table.numbers(name), return_inverse=True)
            labels = distinct.tolist()
        else:
            labels, codes = table.words(name, never_missing=places)
        stranger = -2
        by_code = [
            places.get(key, -1 if key in MISSING_NUMBER else stranger) for key in map(fold, labels)
        ]
        ranks = np.array([*by_code, -1])[codes]
        for position in np.flatnonzero(ranks == stranger):
            label = labels[codes[position]]
            raise ValueError(
                f"{table.place(name, position)}: the label {quote(label)} is not one of the levels "
                f"{listing(self.levels.tolist(), 12)}. If "
                f"it means no answer, pass {table.provenance.options.flag('na', spell(label))}."
            )
        return ranks

    def widened(self, table: Block) -> "Target":
        """With the table's numbers among the levels, unless the scale is closed."""
        if self.declared or not self.is_numeric or (name := table.find(self.name)) is None:
            return self
        values = table.numbers(name)
        levels = _tidy(np.union1d(self.levels, values[~np.isnan(values)]))
        _require_few_enough(len(levels), f"The column {quote(name)} has")
        return replace(self, levels=levels)


def find_target(
    table: Block,
    name: str,
    order: list[str] | None,
    n_bins: int | None,
    weights: Floats,
    *,
    binary: bool,
) -> Target:
    """The scale from ``--order``, from ``--bins``, from the file's types or from the labels."""
    if n_bins is not None:
        return _binned(table, name, n_bins, weights)
    if declared := order or table.provenance.orders.get(name):
        return Target(name, _declared_levels(declared), declared=True)
    column = table.infer(name, as_text="--order with its levels from lowest to highest")
    if name in table.provenance.units and len(table.words(name).values) == 2:
        column = table.words(name)  # two labels need no order, so they can stay as they are
    levels: Labels
    if isinstance(column, Words):
        levels = np.array(column.values, dtype=object)
        _require_few_enough(len(levels), f"The target {quote(name)} has")
        if len(levels) > 2 and not binary:
            raise ValueError(
                f"The target {quote(name)} has {len(levels):,} text labels, and nothing says which "
                f"is lowest. Put them in order, lowest first: --order {_as_argument(column.values)}"
                f" (a label that means no answer goes to --na instead)."
            )
    else:
        values = column[~np.isnan(column)]
        levels = _tidy(np.unique(values))
        n_rows = max(len(values), np.nansum(weights[~np.isnan(column)]))
        too_many = min(MAX_FOUND_LEVELS, max(_SURELY_A_SCALE, n_rows / 2))
        if len(levels) > too_many or (levels.dtype.kind == "f" and len(levels) > 2):
            raise ValueError(
                f"The target {quote(name)} looks continuous: it has {len(levels):,} distinct "
                f"values, such as {listing(levels[:3].tolist())}. Cut it into K levels with "
                f"--bins K or, if these are the levels, list them with --order (the limit is "
                f"{MAX_LEVELS:,})."
            )
    return Target(name, levels, declared=False)


def _as_argument(labels: list[str]) -> str:
    """The labels as one word of a shell's command, which ``--order`` cuts into them again."""
    csv.writer(text := io.StringIO(), lineterminator="").writerow(labels)
    return shlex.quote(text.getvalue())


def _declared_levels(order: list[Any]) -> Labels:
    _require_few_enough(len(order), "--order lists")
    numbers = np.array([parse_number(level) for level in order], dtype=np.float64)
    is_numeric = np.isfinite(numbers).all()
    levels = _tidy(numbers) if is_numeric else np.array(order, dtype=object)
    keys = [fold(level) for level in levels.tolist()]
    if len(keys) < 2 or len(set(keys)) < len(keys) or "" in keys:
        raise ValueError(
            f"--order must list two or more different levels with commas between them; got "
            f"{listing(order)}."
        )
    return levels


def _binned(table: Block, name: str, n_bins: int, weights: Floats) -> Target:
    """Bins of equal weight. Ties can leave fewer than were asked for."""
    if n_bins < 2:
        raise ValueError(f"--bins must be at least 2; got {n_bins}.")
    _require_few_enough(n_bins, "--bins asks for")
    values = table.numbers(name)
    known = np.flatnonzero(~np.isnan(values + weights))
    edges = np.empty(0)
    if len(known):
        known = known[np.argsort(values[known])]
        values, ends = values[known], weights[known].cumsum()
        # With whole weights, these are the lower quantiles of the repeated rows.
        places = np.arange(1, n_bins) / n_bins * (ends[-1] - min(1, weights[known].min()))
        edges = np.unique(values[np.searchsorted(ends, places, side="right")])
        edges = edges[edges < values.max()]
    return Target(name, np.arange(1, len(edges) + 2), declared=True, edges=edges)


def _tidy(numbers: Floats) -> Labels:
    whole = (numbers == np.round(numbers)).all() and (np.abs(numbers) < 2**53).all()
    return numbers.astype(np.int64) if whole else numbers


def _require_few_enough(n_levels: int, subject: str) -> None:
    if n_levels > MAX_LEVELS:
        raise ValueError(
            f"{subject} {count(n_levels, 'class', 'classes')}, and the limit is {MAX_LEVELS:,}."
        )
