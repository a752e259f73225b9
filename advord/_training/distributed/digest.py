"""A problem small enough for the client, whose optimum is at most that of all rows.

The loss is convex in x. So rows with one label lose at least what their weighted mean loses at
their total weight, and exactly that while they stay on one linear piece. A digest keeps the rows
nearest a kink, and pools the rest by label and piece. Any adversary for it is one for all rows, in
which each row plays as its pools do, so its dual value bounds the whole problem's optimum.

A row is shared among the pieces as the soft game's adversary plays them. The bound is then at least
that adversary's, even where more rows lie on a kink than the client can hold.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from advord._ordinal.features import FeatureMap
from advord._ordinal.losses import Soft
from advord._ordinal.problem import Point
from advord._training.distributed.rows import Rows, fingerprints, joined, pooled, pooled_shares
from advord._utils.typing import Floats, Ints

FIRM = 1e-10  # a row whose other pieces have less than this share plays one piece only
_FAR = 1e-100  # the shares bottom out a little below this, and then no longer rank the rows


class Digest(NamedTuple):
    """Rows in the design's columns. The keys of ``pools`` number the pieces."""

    near: Rows
    pools: Rows

    @property
    def size(self) -> int:
        return self.near.size + self.pools.size


def nearness(pair: Floats) -> Floats:
    """Each row's share of play off its best pieces, which falls with its distance from a kink."""
    return np.einsum("gki,gki->i", pair, pair < 0.75)


@dataclass(frozen=True, eq=False)
class Digester:
    """Digests of at most ``budget`` rows, to which each block gives ``share`` of its own."""

    features: FeatureMap
    loss: Soft
    point: Point
    share: float
    budget: int

    def of_block(self, rows: Rows, given: Floats, pair: Floats, near: Floats) -> Digest:
        """``given`` is the rows as the user gave them, and ``near`` is ``nearness(pair)``."""
        quota = int(np.ceil(self.share * rows.size))
        places = _places(pair)
        # Copies of a row share a place, so they are counted once.
        taken = np.sort(places[np.unique(near, return_index=True)[1]])[:quota]
        is_kept = places <= min(taken[-1], rows.size - 1)
        chosen, others = np.flatnonzero(is_kept), np.flatnonzero(~is_kept)
        kept = pooled(rows.take(chosen)._replace(keys=fingerprints(given[chosen])))
        return self._trimmed(Digest(kept, _by_piece(rows, others, pair, near)), quota)

    def merge(self, digests: list[Digest | None]) -> Digest | None:
        """None if the pools alone exceed the budget."""
        present = [digest for digest in digests if digest is not None]
        if len(present) < len(digests):
            return None
        digest = Digest(*(pooled(joined(parts)) for parts in zip(*present, strict=True)))
        while digest.size > self.budget >= digest.pools.size:
            digest = self._trimmed(digest, self.budget - digest.pools.size)
        return digest if digest.size <= self.budget else None

    def _trimmed(self, digest: Digest, size: int) -> Digest:
        if (rows := digest.near).size <= size:
            return digest
        potentials = self.features.potentials(rows.X @ self.point.coef, self.point.theta)
        pair = self.loss.soft_maxima(potentials)[1]
        order = np.argsort(_places(pair), kind="stable")
        pools = joined([digest.pools, _by_piece(rows, order[size:], pair, nearness(pair))])
        return Digest(rows.take(order[:size]), pooled(pools))


def _places(pair: Floats) -> Ints:
    """Each row's best place in the queues by nearness, one for each maximum and cut of the scale.

    In a single queue, the many rows on the kink of two tied levels would crowd out all other kinks.
    A row that is far from every kink has the number of rows for its place.
    """
    n_rows = pair.shape[2]
    below, above = pair[:, :-1].cumsum(axis=1), pair[:, :0:-1].cumsum(axis=1)[:, ::-1]
    places = np.full(n_rows, n_rows)
    for across in np.minimum(below, above).reshape(-1, n_rows):
        rows = np.flatnonzero(across > _FAR)
        places[rows] = np.minimum(places[rows], np.unique(-across[rows], return_inverse=True)[1])
    return places


def _by_piece(rows: Rows, chosen: Ints, pair: Floats, near: Floats) -> Rows:
    """Pool the chosen rows. A piece is a level for each maximum, and is keyed ``up K + down``."""
    n_classes, is_firm = pair.shape[1], near[chosen] < FIRM
    firm, split = chosen[is_firm], chosen[~is_firm]
    up, down = np.rint(np.arange(n_classes) @ pair)[:, firm].astype(np.intp)
    # Pairing the two distributions' quantiles gives a row under 2K pieces, in place of K^2.
    steps = pair[:, :-1, split].cumsum(axis=1).reshape(2 * n_classes - 2, len(split)).T
    order = np.argsort(steps, axis=1, kind="stable")
    shares = np.diff(np.take_along_axis(steps, order, axis=1), axis=1, prepend=0, append=1)
    pieces = np.pad(np.where(order < n_classes - 1, n_classes, 1).cumsum(axis=1), ((0, 0), (1, 0)))
    which, place = np.nonzero(shares > FIRM)
    weights = np.r_[rows.weights[firm], rows.weights[split[which]] * shares[which, place]]
    keys = np.r_[up * n_classes + down, pieces[which, place]]
    return pooled_shares(rows, np.r_[firm, split[which]], weights, keys)
