"""The training rows, with repeats merged and each row's weight dealt among the folds."""

from dataclasses import dataclass

import numpy as np

from advord._training.frequencies import are_counts
from advord._typing import Floats, Ints

_N_FOLDS = 4


@dataclass(frozen=True, eq=False)
class Sample:
    """Distinct rows in random order, whatever order they came in.

    ``by_fold`` is (n, n_folds), and sums to the number of observations. Rows of one ``unit`` share
    a group, and ``n_units`` counts the observations that are independent of each other.
    """

    values: Floats
    ranks: Ints
    by_fold: Floats
    unit: Ints
    n_units: float

    @classmethod
    def deal(
        cls,
        values: Floats,
        ranks: Ints,
        weights: Floats,
        groups: Ints | None,
        rng: np.random.Generator,
    ) -> "Sample":
        """Every weight must be positive, and ``groups`` numbered from 0 without gaps."""
        pattern = _patterns(values)
        keys = [pattern, ranks] if groups is None else [pattern, ranks, groups]
        _, first, merged = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        merged, order = merged.ravel(), rng.permutation(len(first))
        rows, totals = first[order], np.bincount(merged, weights / weights.max())[order]
        tallies = weights if are_counts(weights, pattern, ranks) else None
        counts = np.bincount(merged, tallies)[order].astype(np.int64)
        if groups is None:
            unit, n_units = np.arange(len(rows)), counts.sum()
            shares = _deal_observations(ranks[rows], counts, rng)
        else:
            unit, n_units = groups[rows], groups.max() + 1
            shares = _deal_groups(unit, totals.astype(np.float64), rng)
        by_fold = shares * (totals * counts.sum() / totals.sum())[:, None]
        return cls(values[rows], ranks[rows], by_fold, unit, float(n_units))


def _patterns(values: Floats) -> Ints:
    """A number for each distinct row. Infinity stands in for NaN, which equals nothing."""
    filled = np.ascontiguousarray(np.where(np.isnan(values), np.inf, values + 0.0))
    return np.unique(filled.view(f"V{filled[0].nbytes}").ravel(), return_inverse=True)[1]


def _deal_observations(ranks: Ints, counts: Ints, rng: np.random.Generator) -> Floats:
    """One observation of each row goes round by label, and its repeats fall at random."""
    n_folds = min(_N_FOLDS, len(ranks))
    dealt = rng.multinomial(counts - 1, np.full(n_folds, 1 / n_folds))
    dealt[np.argsort(ranks, kind="stable"), np.arange(len(ranks)) % n_folds] += 1
    return dealt / counts[:, None]


def _deal_groups(groups: Ints, weights: Floats, rng: np.random.Generator) -> Floats:
    """Whole groups go round, heaviest first, so that the folds weigh about the same."""
    sizes = np.bincount(groups, weights)
    n_folds, fold = min(_N_FOLDS, len(sizes)), np.empty(len(sizes), dtype=np.intp)
    fold[np.lexsort([rng.random(len(sizes)), -sizes])] = np.arange(len(sizes)) % n_folds
    return np.eye(n_folds)[fold[groups]]
