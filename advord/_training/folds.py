"""The one splitter: stratified folds that never test a row on its own copy or its own subject.

Equal rows are merged first, so a frequency table and its repeated rows get the same folds.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from advord._columns.schema import Values
from advord._training.subjects import MOST_MATRIX_CELLS, matrix_columns, subject_among
from advord._utils.options import option
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import issparse

# A row with this many times the repeats that chance gives is a copy, whatever the other rows do.
_IMPLAUSIBLE_RATIO = 10
# Where chance gives a row this many repeats, one copy more tells a model next to nothing.
_CROWDED = 8
# With fewer distinct rows, the table as a whole is no evidence of copying.
_FEWEST_PATTERNS = 20
_SIGNIFICANT_Z = 3
_LEAST_EXCESS = 0.2  # as a share of chance's repeats; slight correlations give less
# Independent rows that should give this many equal pairs give none less than 1% of the time.
_FEWEST_MISSING_PAIRS = 5
_MOST_SHARES = 100  # into which a row of a small frequency table is cut, whatever its weight
# A few large groups that differ in their mean still teach much about the rows within them.
_MOST_DESIGN_EFFECT = 5.0
# Ratios of weights are rounded to this, so that a change of unit leaves them equal bit for bit.
_WEIGHT_BITS = 30
_MOST_OBSERVATIONS = 2**53  # beyond this, a float cannot count


class Fold(NamedTuple):
    train: "Sample"
    test: "Sample"


@dataclass(frozen=True, eq=False)
class Sample:
    """Distinct labelled rows of a table. ``rows`` are their positions in it.

    A row stands for ``counts`` independent observations, which may go to different folds, and
    ``weights`` is their total weight. Rows of one of the ``units`` (a subject, or a row and its
    copies) stay in one fold, and each has a count of 1.
    """

    rows: Ints
    ranks: Ints
    weights: Floats
    counts: Ints
    units: Ints
    n_copies: int = 0  # how many of the table's rows were taken for copies of another

    @classmethod
    def of(
        cls,
        columns: Iterable[Any],
        ranks: Ints,
        weights: Floats | None = None,
        counts: Floats | Ints | None = None,
        groups: Ints | None = None,
    ) -> "Sample":
        """From the features, as one array of numbers or codes for each column.

        Only the ratios of ``weights`` matter: the sample's sum to the number of rows, counted
        with ``counts``. A row with no weight or no count is left out.
        """
        return _merged(columns, ranks, weights, counts, groups)[0]

    @classmethod
    def of_values(
        cls,
        values: Values,
        ranks: Ints,
        weights: Floats | None = None,
        counts: Floats | Ints | None = None,
        groups: Ints | None = None,
    ) -> "Sample":
        """As ``of``, from the columns that a table's schema uses."""
        if not issparse(values.numbers) or np.prod(values.shape) <= MOST_MATRIX_CELLS:
            return cls.of(_visible_columns(values), ranks, weights, counts, groups)
        cells = (column.cells for column in matrix_columns(values.numbers))
        return _merged(cells, ranks, weights, counts, groups, _row_numbers(values.numbers))[0]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def n_units(self) -> int:
        """How many observations are independent of each other: a unit counts once."""
        return int(self.counts.sum()) - len(self) + len(np.unique(self.units))

    @cached_property
    def n_independent(self) -> float:
        """How many independent rows of equal weight tell as much about the mean label."""
        return self._n_kish / self._design_effect

    @cached_property
    def n_effective(self) -> float:
        """The same for training, to which the rows within a large group teach more."""
        return self._n_kish / min(self._design_effect, _MOST_DESIGN_EFFECT)

    @property
    def _n_kish(self) -> float:
        return float(self.weights.sum() ** 2 / np.sum(self.weights**2 / self.counts))

    @property
    def _design_effect(self) -> float:
        residuals = self.weights * (self.ranks - np.average(self.ranks, weights=self.weights))
        if not np.ptp(self.ranks):
            residuals = self.weights  # the rows of a unit are as alike as can be
        between = np.sum(np.bincount(self.units, residuals) ** 2)
        return float(max(between / np.sum(residuals**2), 1))

    def take(self, entries: Any) -> "Sample":
        """Some of the rows, or all in another order."""
        names = "rows", "ranks", "weights", "counts", "units"
        return replace(self, **{name: getattr(self, name)[entries] for name in names})

    def assign(self, n_folds: int, seed: int) -> Ints:
        """(n, n_folds): each row's observations in each fold. Few units give fewer folds."""
        rng = np.random.default_rng(seed)
        n_folds = min(n_folds, self.n_units)
        _, unit, sizes = np.unique(self.units, return_inverse=True, return_counts=True)
        mean_ranks = np.bincount(unit, self.ranks) / sizes
        # The units take the folds in turn, by size and then by label, which balances both.
        order = np.lexsort([rng.random(len(sizes)), mean_ranks, -np.floor(np.log2(sizes))])
        totals = np.ones(len(sizes), dtype=np.int64)
        totals[unit] = self.counts
        # With fewer rows than folds, a row needs more than one turn for each fold to get a share.
        in_turn = np.minimum(totals, 1 if len(sizes) >= n_folds else n_folds)
        queue = order.repeat(in_turn[order])
        # The other observations fall at random: even shares would make the folds mirror each other.
        folds = rng.multinomial(totals - in_turn, np.full(n_folds, 1 / n_folds))
        np.add.at(folds, (queue, np.arange(len(queue)) % n_folds), 1)
        return folds[unit]

    def split(self, n_folds: int, seed: int) -> list[Fold]:
        """The training part and the test part of each fold, with the rows in this order."""
        if self.n_units < 2:
            raise ValueError("No rows can be held out: all are copies of one, or of one group.")
        return [
            Fold(self._part(self.counts - held), self._part(held))
            for held in self.assign(n_folds, seed).T
        ]

    def _part(self, counts: Ints) -> "Sample":
        part = replace(self, weights=self.weights * (counts / self.counts), counts=counts)
        return part.take(counts > 0)


def group_codes(groups: Any, n_rows: int) -> Ints | None:
    """A user's ``groups``, checked and numbered from 0."""
    if groups is None:
        return None
    groups = np.asarray(groups)
    if groups.shape != (n_rows,):
        raise ValueError(f"groups has shape {groups.shape}, but there are {n_rows} rows.")
    codes, distinct = pd.factorize(groups, sort=True)
    if (codes < 0).any():
        raise ValueError(f"{option('groups')} has blanks. Give each such row a group of its own.")
    if len(distinct) < 2:
        raise ValueError(f"{option('groups')} names only one group, so none can be held out.")
    return codes


def checked_counts(counts: Any, n_rows: int) -> Ints:
    """A user's ``counts``, as integers. None counts each row once."""
    if counts is None:
        return np.ones(n_rows, dtype=np.int64)
    counts = np.asarray(counts, dtype=np.float64)
    if counts.shape != (n_rows,):
        raise ValueError(f"counts has shape {counts.shape}, but there are {n_rows} rows.")
    is_bad = ~np.isfinite(counts) | (counts < 0) | (counts != np.round(counts))
    if is_bad.any():
        raise ValueError(
            f"{option('counts')} must be whole numbers from 0 up; got {counts[is_bad][0]:g}. "
            f"Survey weights go in {option('sample_weight')}."
        )
    if not 0 < counts.sum() <= _MOST_OBSERVATIONS:
        raise ValueError(f"{option('counts')} must sum to between 1 and 2**53.")
    return counts.astype(np.int64)


def matrix_folds(
    X: Matrix, ranks: Ints, groups: Ints | None, n_folds: int, seed: int = 0
) -> list[tuple[Ints, Ints]] | None:
    """The training and test rows of each fold, or None if the rows are independent anyway."""
    columns = list(matrix_columns(X))
    if groups is None and (subject := subject_among(columns, ranks)):
        groups = subject.groups
    cells = (column.cells for column in columns)
    sample, entry = _merged(cells, ranks, None, None, groups, _row_numbers(X))
    if sample.n_units == len(ranks) or sample.n_units < 2:
        return None
    rows_in_fold = sample.assign(n_folds, seed) * (np.bincount(entry) // sample.counts)[:, None]
    fold = np.empty(len(ranks), dtype=np.intp)
    each_fold = np.indices(rows_in_fold.shape)[1]
    fold[np.argsort(entry, kind="stable")] = each_fold.ravel().repeat(rows_in_fold.ravel())
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def _visible_columns(values: Values) -> Iterable[Any]:
    """All that a model can see of the rows. It cannot tell one unseen category from another."""
    nominal = set(values.schema.of_kind("categorical", "id"))
    for index in values.schema.used_by_name:
        cells: Any = values.column(index)
        if index in values.words:
            cells = _numbered(cells, values.words[index])
        yield np.maximum(cells, -1) if index in nominal else cells


def _merged(
    columns: Iterable[Any],
    ranks: Ints,
    weights: Floats | None,
    counts: Any,
    groups: Ints | None,
    pattern: Ints | None = None,
) -> tuple[Sample, Ints]:
    """The sample, and the entry in it of each row that counts."""
    counts = checked_counts(counts, len(ranks))
    weights = np.ones(len(ranks)) if weights is None else weights
    kept = np.flatnonzero((weights > 0) & (counts > 0))
    if not len(kept):
        raise ValueError("Every row has a weight or a count of zero.")
    ranks = ranks[kept]
    counts = counts[kept]
    ratios = _rounded(weights[kept] / weights[kept].max())
    codes = (_numbered(np.asarray(column)[kept]) for column in columns)
    pattern, expected = _patterns(
        codes, counts, None if pattern is None else _numbered(pattern[kept])
    )
    subjects = np.zeros_like(ranks) if groups is None else _numbered(groups[kept])
    entry = _numbered(pattern, ranks, subjects, ratios)
    first = np.unique(entry, return_index=True)[1]
    n_rows = np.bincount(entry, counts).astype(np.int64)
    totals = ratios[first] * n_rows
    pattern = pattern[first]
    ranks = ranks[first]
    is_copied = _is_copied(pattern, ranks, n_rows, expected[first], groups is not None)
    if (
        groups is None
        and np.ptp(ratios)
        and _is_small_table(pattern, ranks, n_rows, expected[first])
    ):
        n_rows = np.ceil(totals / max(totals.min(), 1 / _MOST_SHARES)).astype(np.int64)
        is_copied[:] = False
    totals *= n_rows.sum() / totals.sum()
    if groups is None:
        units = _numbered(np.where(is_copied, pattern, len(kept) + np.arange(len(first))))
        is_whole = is_copied
    else:
        units = _linked(subjects[first], pattern, is_copied)
        is_whole = np.ones_like(is_copied)
    # A table that was pasted several times over has a multiple of every row, however crowded.
    times_pasted = np.gcd.reduce(n_rows) if len(first) >= _FEWEST_PATTERNS else 1
    counts = np.where(is_whole, 1, n_rows // times_pasted)
    n_copies = int(np.sum(n_rows - np.where(is_copied, 1, n_rows // times_pasted)))
    return Sample(kept[first], ranks, totals, counts, units, n_copies), entry


def _patterns(columns: Iterable[Ints], counts: Ints, given: Ints | None) -> tuple[Ints, Floats]:
    """A number for each distinct row, and how many repeats of it independent columns would give."""
    n_others = max(counts.sum() - 1, 1)
    pattern = np.zeros(len(counts), dtype=np.intp) if given is None else given
    expected = np.full(len(counts), float(n_others))
    for codes in columns:
        expected *= _repeats(codes, counts) / n_others
        if given is None:
            pattern = _numbered(pattern, codes)
        if pattern.max() + 1 == counts.sum():  # nothing repeats
            break
    return pattern, expected


def _is_copied(pattern: Ints, ranks: Ints, n_rows: Ints, expected: Floats, has_groups: bool) -> Any:
    """For each entry, whether its features repeat in a way that chance does not explain."""
    repeats = _repeats(pattern, n_rows)
    is_copied = repeats > _IMPLAUSIBLE_RATIO * expected
    if has_groups:  # whose rows are alike anyway, which the two tests below would take for copying
        return is_copied
    if _is_tabulated(pattern, ranks, n_rows):
        return repeats > 0
    is_rare = (expected < _CROWDED) & (pattern.max() + 1 >= _FEWEST_PATTERNS)
    by_chance = n_rows[is_rare] @ expected[is_rare]
    # Correlated columns repeat more often. Repeats with another label are no copies, and show it.
    unlike = n_rows[is_rare] @ (repeats - _repeats(_numbered(pattern, ranks), n_rows))[is_rare]
    by_chance = np.clip(
        unlike / max(1 - _agreement(ranks, n_rows), 1e-9), by_chance, _IMPLAUSIBLE_RATIO * by_chance
    )
    excess = n_rows[is_rare] @ repeats[is_rare] - by_chance
    # Each pair of equal rows is counted from both ends, which doubles the Poisson variance.
    if excess > max(_SIGNIFICANT_Z * np.sqrt(2 * by_chance), _LEAST_EXCESS * by_chance):
        is_copied |= is_rare & (repeats > 0)
    return is_copied


def _repeats(keys: Ints, n_rows: Ints) -> Floats:
    """How many other rows have each entry's key."""
    return np.bincount(keys, n_rows).astype(np.float64)[keys] - 1


def _agreement(ranks: Ints, n_rows: Ints) -> float:
    """The chance that two unrelated rows have one label."""
    return float(np.sum((np.bincount(ranks, n_rows) / n_rows.sum()) ** 2))


def _is_tabulated(pattern: Ints, ranks: Ints, n_rows: Ints) -> bool:
    """Whether equal features never share a label, as in a frequency table without its counts.

    Holding out one such row would hide its label from the rest of its cell.
    """
    if _repeats(_numbered(pattern, ranks), n_rows).any():
        return False
    n_pairs = _repeats(pattern, n_rows).sum() / 2
    is_complete = len(ranks) == (pattern.max() + 1) * len(np.unique(ranks))
    return bool(is_complete or _agreement(ranks, n_rows) * n_pairs >= _FEWEST_MISSING_PAIRS)


def _is_small_table(pattern: Ints, ranks: Ints, n_rows: Ints, expected: Floats) -> bool:
    """Whether a few cells each list their labels once, so that their weights must be frequencies.

    Whole cells are then too few to hold out, and the lightest row stands for one observation.
    """
    repeats = _repeats(pattern, n_rows)
    return bool(
        pattern.max() + 1 < _FEWEST_PATTERNS
        and not _repeats(_numbered(pattern, ranks), n_rows).any()
        and np.all((repeats > 0) & (repeats <= _IMPLAUSIBLE_RATIO * expected))
    )


def _linked(subjects: Ints, pattern: Ints, is_copied: Any) -> Ints:
    """The subjects, with those joined that share a copy, unless that joins most of the rows."""
    n_subjects = subjects.max() + 1
    n_nodes = n_subjects + pattern.max() + 1
    ends = subjects[is_copied], n_subjects + pattern[is_copied]
    graph = scipy.sparse.coo_array((np.ones(is_copied.sum()), ends), shape=(n_nodes, n_nodes))
    units = _numbered(scipy.sparse.csgraph.connected_components(graph, directed=False)[1][subjects])
    return units if 2 * np.bincount(units).max() <= len(units) else subjects


def _numbered(*keys: Any) -> Ints:
    """From 0, in sorted order, a number for each distinct combination. NaN equals NaN."""
    numbers = np.unique(keys[0], return_inverse=True)[1]
    for key in keys[1:]:
        numbers = _numbered(numbers * len(numbers) + _numbered(key))
    return numbers


def _rounded(ratios: Floats) -> Floats:
    mantissas, exponents = np.frexp(ratios)
    return np.ldexp(np.round(np.ldexp(mantissas, _WEIGHT_BITS)), exponents - _WEIGHT_BITS)


def _row_numbers(X: Matrix) -> Ints:
    """A number for each distinct row of a matrix."""
    if issparse(X):
        X = scipy.sparse.csr_array(X).sorted_indices()
        X.eliminate_zeros()
        spans = map(slice, X.indptr[:-1], X.indptr[1:])
        keys = [hash((X.indices[span].tobytes(), X.data[span].tobytes())) for span in spans]
    else:
        keys = [hash((row + 0.0).tobytes()) for row in X]  # the sum turns -0.0 into 0.0
    return pd.factorize(np.array(keys))[0]
