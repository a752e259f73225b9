"""Deal weighted and grouped rows into stratified folds."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from advord._utils.typing import Floats, Ints

_MOST_DEALT_SINGLY = 2**22


class Deal(NamedTuple):
    """Row ``places[i]`` of a sample has the weight ``weights[i]`` in the fold ``folds[i]``."""

    places: Ints
    folds: Ints
    weights: Floats

    @property
    def splits(self) -> list[tuple[Ints, Ints]]:
        """The kept and the held-out entries of each fold."""
        masks = (self.folds == fold for fold in np.unique(self.folds))
        return [(np.flatnonzero(~is_held), np.flatnonzero(is_held)) for is_held in masks]


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows of a table, each with a positive weight.

    If the weights ``are_counts``, a row's observations go to the folds that its repeats would.
    """

    rows: Ints
    ranks: Ints
    weights: Floats
    groups: Ints | None = None
    are_counts: bool = False

    @property
    def n_observations(self) -> int:
        return int(self.weights.sum()) if self.are_counts else len(self.rows)

    def deal(self, n_folds: int, seed: int) -> Deal:
        """There are fewer folds if there are fewer groups or observations."""
        places = np.arange(len(self.rows))
        if self.groups is not None:
            _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
            folds = _in_turn(np.bincount(group, self.ranks) / sizes, n_folds, seed)
            return Deal(places, folds[group], self.weights)
        if not self.are_counts:
            return Deal(places, _in_turn(self.ranks, n_folds, seed), self.weights)
        counts = self.weights.astype(np.int64)
        if self.n_observations > _MOST_DEALT_SINGLY:
            dealt = np.random.default_rng(seed).multinomial(counts, np.full(n_folds, 1 / n_folds))
            places, folds = dealt.nonzero()
            return Deal(places, folds, dealt[dealt > 0].astype(np.float64))
        folds = _in_turn(self.ranks.repeat(counts), n_folds, seed)
        cells, counts = np.unique(places.repeat(counts) * n_folds + folds, return_counts=True)
        return Deal(*np.divmod(cells, n_folds), counts.astype(np.float64))

    def split(self, n_folds: int, seed: int) -> list[tuple["Sample", "Sample"]]:
        """The kept and the held-out part of each fold."""
        deal = self.deal(n_folds, seed)
        return [(self._part(deal, kept), self._part(deal, held)) for kept, held in deal.splits]

    def _part(self, deal: Deal, entries: Ints) -> "Sample":
        weights = np.bincount(deal.places[entries], deal.weights[entries]).astype(np.float64)
        kept = np.flatnonzero(weights)
        groups = None if self.groups is None else self.groups[kept]
        return replace(
            self, rows=self.rows[kept], ranks=self.ranks[kept], weights=weights[kept], groups=groups
        )


def _in_turn(strata: Ints | Floats, n_folds: int, seed: int) -> Ints:
    """Each item's fold: the shuffled items of each stratum are dealt out in turn."""
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    folds = np.empty(len(strata), dtype=np.intp)
    folds[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(strata)) % n_folds
    return folds
