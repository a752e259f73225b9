"""The column to predict: its levels, and each row's rank among them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from advord._io.block import Block
from advord._io.column import Column
from advord._io.numbers import parse_number
from advord._utils.labels import Scale
from advord._utils.options import option
from advord._utils.typing import Floats, Ints, Labels
from advord._utils.words import MISSING_NUMBER, count, listing, normalise, quote, spell

MAX_LEVELS = 1000
# Unless they are listed, more distinct numbers than this are a measurement and not a scale.
MAX_FOUND_LEVELS = 128

_SURELY_A_SCALE = 20  # this many different whole numbers, however few the rows
# Surveys code a refusal as 7, 8 or 9, as 88, 97 or 999 and the like, or as a negative number.
_LIKE_A_CODE = re.compile(r"-\d|[789]|-?(9+\d|([5-8])\2+)")
# Such a code lies at least this many of the scale's steps above its top.
_STEPS_TO_A_CODE = 3
_NO_ANSWER = re.compile(
    r"(do ?n.?t|do not) know.*|dk|refus(ed|al).*|no (answer|response)|n/?a|missing"
    r"|not (applicable|asked|answered|stated)|inapplicable|prefer not to .*"
)
_PADDED_OR_SIGNED = re.compile(r"\+|-?0\d")


@dataclass(frozen=True, eq=False)
class Target:
    """The column's name and its levels, lowest first.

    With ``edges``, the column holds measurements, and level ``k + 1`` is for those above ``k``
    of the edges. ``declared`` says that no other label can exist. ``spellings`` has each level as
    it was typed, if some are numbers such as 01.
    """

    name: str
    levels: Labels
    declared: bool
    edges: Floats | None = None
    spellings: tuple[str, ...] = ()

    @property
    def scale(self) -> Scale:
        return Scale(self.levels, self.declared)

    @property
    def is_numeric(self) -> bool:
        return self.levels.dtype.kind in "iuf"

    def as_typed(self, labels: Labels) -> Labels:
        """Predicted labels, for writing to a file."""
        if not self.spellings:
            return labels
        typed = dict(zip(self.levels.tolist(), self.spellings, strict=False))
        return np.array([typed.get(label, label) for label in labels.tolist()], dtype=object)

    def ranks(self, table: Block) -> Ints:
        """Each row's rank, or -1 where it has no label."""
        (name,) = table.require([self.name], " to take the labels from")
        column = table.column(name)
        if self.edges is not None:
            values = column.numbers()
            return np.where(np.isnan(values), -1, np.searchsorted(self.edges, values))
        levels = self.levels.tolist()
        if self.is_numeric:
            distinct, codes = np.unique(column.numbers(), return_inverse=True)
            labels = distinct.tolist()
        else:
            labels, codes = column.words(never_missing=levels, merge=False)
        # A label matches as it is spelled, or else whatever its case if only one level does.
        exact = {spell(level): rank for rank, level in enumerate(levels)}
        n_alike = Counter(map(normalise, levels))
        loose = dict.fromkeys(MISSING_NUMBER, -1) | {
            normalise(level): rank
            for rank, level in enumerate(levels)
            if n_alike[normalise(level)] == 1
        }
        unknown = -2
        by_code = [
            exact.get(spell(label), loose.get(normalise(label), unknown)) for label in labels
        ]
        ranks = np.array([*by_code, -1])[codes]
        if (is_unknown := ranks == unknown).any():
            label = labels[codes[is_unknown.argmax()]]
            raise ValueError(
                f"{column.locate(is_unknown.argmax())}: the label {quote(label)} is not one of the "
                f"levels {listing(levels, 12)}. If it means no answer, pass "
                f"{option('na', [spell(label)])}."
            )
        return ranks

    def widened(self, table: Block) -> "Target":
        """With the table's numbers among the levels, unless the scale is closed."""
        if self.declared or not self.is_numeric or (name := table.find(self.name)) is None:
            return self
        values = table.column(name).numbers()
        levels = _tidy(np.union1d(self.levels, values[~np.isnan(values)]))
        _require_few_enough(len(levels), f"The column {quote(name)} has")
        if new_codes := set(_survey_codes(levels.tolist())) - set(self.levels.tolist()):
            raise ValueError(_no_answer(name, sorted(new_codes)))
        return replace(self, levels=levels, spellings=())


def find_target(
    table: Block,
    name: str,
    order: list[str] | None,
    n_bins: int | None,
    weights: Floats,
    *,
    binary: bool,
) -> Target:
    """The scale from ``order``, from ``n_bins``, from the file's types or from the labels.

    ``binary`` says that the model needs no order.
    """
    column = table.column(name)
    if n_bins is not None:
        return _binned(column, n_bins, weights)
    if order:
        return _listed(name, order)
    declared = table.provenance.declared.get(name)
    if declared and declared.order:
        if declared.codes is None or binary:
            return _listed(name, declared.order)
        return _listed(name, _answers(column, declared.order, declared.codes))
    has_two_amounts = name in table.provenance.units and len(column.words().values) == 2
    # Two labels need no order, so they can stay as they are.
    if column.is_categorical or has_two_amounts or not column.holds_numbers():
        target = Target(name, np.array(column.words().values, dtype=object), declared=False)
    else:
        target = _from_numbers(column, weights)
    levels = target.levels.tolist()
    _require_few_enough(len(levels), f"The target {quote(name)} has")
    if binary or len(levels) <= 2:
        return target
    finding = ""
    if declared and declared.ordered:
        finding = "was saved as ordered categories, but the file does not hold their order"
    elif not target.is_numeric:
        finding = f"has {len(levels):,} text labels, and nothing says which is lowest"
    if finding:
        raise ValueError(
            f"The target {quote(name)} {finding}. Put them in order, lowest first: "
            f"{option('order', levels)} (a label that means no answer goes to {option('na')} "
            "instead)."
        )
    if codes := _survey_codes(levels):
        raise ValueError(_no_answer(name, codes, levels))
    return target


def _from_numbers(column: Column, weights: Floats) -> Target:
    values = column.numbers(f"{option('order')} with its levels from lowest to highest")
    is_known = ~np.isnan(values)
    distinct, first_rows = np.unique(values[is_known], return_index=True)
    levels = _tidy(distinct)
    n_rows = max(is_known.sum(), np.nansum(weights[is_known]))
    too_many = min(MAX_FOUND_LEVELS, max(_SURELY_A_SCALE, n_rows / 2))
    if len(levels) > too_many or (levels.dtype.kind == "f" and len(levels) > 2):
        raise ValueError(
            f"The target {quote(column.name)} looks continuous: it has {len(levels):,} distinct "
            f"values, such as {listing(levels[:3].tolist())}. Cut it into K levels with "
            f"{option('bins')} K or, if these are the levels, list them with {option('order')} "
            f"(the limit is {MAX_LEVELS:,})."
        )
    typed = column.cells[is_known][first_rows].tolist()
    return Target(column.name, levels, declared=False, spellings=_spellings(typed))


def _listed(name: str, order: list[Any]) -> Target:
    _require_few_enough(len(order), f"{option('order')} lists")
    numbers = np.array([parse_number(str(level)) for level in order], dtype=np.float64)
    is_numeric = np.isfinite(numbers).all()
    levels = _tidy(numbers) if is_numeric else np.array(order, dtype=object)
    keys = [spell(level) for level in levels.tolist()]
    if len(keys) < 2 or len(set(keys)) < len(keys) or "" in keys:
        raise ValueError(
            f"{option('order')} must list two or more different levels with commas between them; "
            f"got {listing(order)}."
        )
    return Target(name, levels, declared=True, spellings=_spellings(order) if is_numeric else ())


def _spellings(typed: Sequence[Any]) -> tuple[str, ...]:
    texts = tuple(map(spell, typed))
    return texts if any(map(_PADDED_OR_SIGNED.match, texts)) else ()


def _answers(column: Column, labels: list[str], codes: list[float]) -> list[str]:
    """A file's labels without those that mean no answer. If a row has one, the user must say."""
    special = set(_survey_codes(codes))
    is_answer = [
        code not in special and not _NO_ANSWER.fullmatch(normalise(label))
        for label, code in zip(labels, codes, strict=True)
    ]
    # Between answers, "don't know" is the middle of the scale.
    kept = np.flatnonzero(is_answer)
    answers = labels[kept[0] : kept[-1] + 1] if len(kept) > 1 else labels
    present = set(column.cells.tolist())
    if odd := [label for label in labels if label in present and label not in answers]:
        scale = [label for label in labels if label in answers or label in odd]
        raise ValueError(_no_answer(column.name, odd, scale))
    return answers


def _survey_codes(levels: list[float]) -> list[float]:
    """Those of these rising numbers that look like codes for no answer, apart from the rest."""
    is_like = [bool(_LIKE_A_CODE.fullmatch(spell(level))) for level in levels]
    n_low = next((i for i, level in enumerate(levels) if level >= 0 or not is_like[i]), len(levels))
    first_high = len(levels) - next((i for i, like in enumerate(is_like[::-1]) if not like), 0)

    def stand_apart(start: int, end: int) -> bool:
        scale = levels[start:end]
        if len(scale) < 2:
            return False
        step = np.diff(scale).max()
        # One step will do below a scale that has no negative side, and for 9 above 1 to 7.
        is_one_sided = scale[0] >= 0 and levels[0] != -scale[-1]
        below = scale[0] - levels[start - 1] if start else np.inf
        above = levels[end] - scale[-1] if end < len(levels) else np.inf
        return bool(
            (below >= _STEPS_TO_A_CODE * step or (below > step and is_one_sided))
            and (above >= _STEPS_TO_A_CODE * step or (above > step and scale == [*range(1, 8)]))
        )

    for end in range(first_high, len(levels) + 1):
        for start in range(n_low, -1, -1):
            if stand_apart(start, end):
                return levels[:start] + levels[end:]
    return []


def _no_answer(name: str, odd: list[Any], scale: list[Any] | None = None) -> str:
    advice = f" To keep {'them' if len(odd) > 1 else 'it'}, pass {option('order', scale)}."
    return (
        f"The target {quote(name)} has {listing(odd)}, which may mean no answer and not a level of "
        f"its scale. If so, pass {option('na', odd)}.{advice if scale else ''}"
    )


def _binned(column: Column, n_bins: int, weights: Floats) -> Target:
    """Bins of equal weight. Ties can leave fewer than were asked for."""
    if n_bins < 2:
        raise ValueError(f"{option('bins')} must be at least 2; got {n_bins}.")
    _require_few_enough(n_bins, f"{option('bins')} asks for")
    values = column.numbers()
    known = np.flatnonzero(~np.isnan(values + weights))
    edges = np.empty(0)
    if len(known):
        known = known[np.argsort(values[known])]
        values = values[known]
        ends = weights[known].cumsum()
        # With whole weights, these are the lower quantiles of the repeated rows.
        quantiles = np.arange(1, n_bins) / n_bins * (ends[-1] - min(1, weights[known].min()))
        edges = np.unique(values[np.searchsorted(ends, quantiles, side="right")])
        edges = edges[edges < values.max()]
    return Target(column.name, np.arange(1, len(edges) + 2), declared=True, edges=edges)


def _tidy(numbers: Floats) -> Labels:
    whole = (numbers == np.round(numbers)).all() and (np.abs(numbers) < 2**53).all()
    return numbers.astype(np.int64) if whole else numbers


def _require_few_enough(n_levels: int, subject: str) -> None:
    if n_levels > MAX_LEVELS:
        raise ValueError(
            f"{subject} {count(n_levels, 'class', 'classes')}, and the limit is {MAX_LEVELS:,}."
        )
