"""The training rows, with repeats merged and each row's weight dealt among the folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from advord._training.frequencies import are_counts
from advord._utils.typing import Floats, Ints

_N_FOLDS = 3
# A few large groups that differ in their mean still teach much about the rows within them.
_MOST_DESIGN_EFFECT = 5.0


@dataclass(frozen=True, eq=False)
class DealtRows:
    """Distinct rows in random order, whatever order they came in.

    ``counts`` (n, n_folds) holds each row's observations, and ``weight`` the weight of one of them.
    All together weigh as much as that many independent rows. Rows of one ``unit`` share a group,
    within which repeats are one observation.
    """

    values: Floats
    ranks: Ints
    counts: Ints
    weight: Floats
    unit: Ints

    @cached_property
    def n_units(self) -> int:
        """How many observations are independent of each other: a group counts once."""
        return int(self.counts.sum()) - len(self.unit) + len(np.unique(self.unit))

    @cached_property
    def by_fold(self) -> Floats:
        return self.counts * self.weight[:, None]

    @classmethod
    def deal(
        cls,
        values: Floats,
        ranks: Ints,
        weights: Floats,
        groups: Ints | None,
        rng: np.random.Generator,
    ) -> "DealtRows":
        """Every weight must be positive, and ``groups`` numbered from 0 without gaps."""
        pattern = _patterns(values)
        keys = [pattern, ranks] if groups is None else [pattern, ranks, groups]
        _, first, merged = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        merged, order = merged.ravel(), rng.permutation(len(first))
        rows, totals = first[order], np.bincount(merged, weights / weights.max())[order]
        tallies = weights if are_counts(weights, pattern, ranks) else None
        counts = np.bincount(merged, tallies)[order].astype(np.int64)
        if groups is None:
            unit = np.arange(len(rows))
            dealt = _deal_observations(ranks[rows], counts, rng)
        else:
            unit = groups[rows]
            dealt = _deal_groups(unit, totals.astype(np.float64), rng)
        weight = totals / dealt.sum(axis=1) * (counts.sum() / totals.sum())
        if groups is not None:
            weight /= _design_effect(ranks[rows], weight, unit)
        return cls(values[rows], ranks[rows], dealt, weight, unit)

    def without(self, folds: list[int], class_weights: Floats) -> "DealtRows":
        """What is left to train on once these folds are held out, with the classes weighted."""
        counts = np.delete(self.counts, folds, axis=1)
        kept = np.flatnonzero(counts.any(axis=1))
        ranks = self.ranks[kept]
        weight = self.weight[kept] * class_weights[ranks]
        return DealtRows(self.values[kept], ranks, counts[kept], weight, self.unit[kept])


def _patterns(values: Floats) -> Ints:
    """A number for each distinct row. Infinity stands in for NaN, which equals nothing."""
    filled = np.ascontiguousarray(np.where(np.isnan(values), np.inf, values + 0.0))
    return np.unique(filled.view(f"V{filled[0].nbytes}").ravel(), return_inverse=True)[1]


def _deal_observations(ranks: Ints, counts: Ints, rng: np.random.Generator) -> Ints:
    """One observation of each row goes round by label, and its repeats fall at random."""
    n_folds = min(_N_FOLDS, len(ranks))
    dealt = rng.multinomial(counts - 1, np.full(n_folds, 1 / n_folds))
    dealt[np.argsort(ranks, kind="stable"), np.arange(len(ranks)) % n_folds] += 1
    return dealt


def _deal_groups(groups: Ints, weights: Floats, rng: np.random.Generator) -> Ints:
    """Whole groups go round, heaviest first, so that the folds weigh about the same."""
    sizes = np.bincount(groups, weights)
    n_folds, fold = min(_N_FOLDS, len(sizes)), np.empty(len(sizes), dtype=np.intp)
    fold[np.lexsort([rng.random(len(sizes)), -sizes])] = np.arange(len(sizes)) % n_folds
    return np.eye(n_folds, dtype=np.intp)[fold[groups]]


def _design_effect(ranks: Ints, weights: Floats, groups: Ints) -> float:
    """How many rows of a group tell as much about the mean label as one independent row."""
    residuals = weights * (ranks - np.average(ranks, weights=weights))
    effect = np.sum(np.bincount(groups, residuals) ** 2) / np.sum(residuals**2 / weights)
    return float(np.clip(effect, 1, _MOST_DESIGN_EFFECT))
