"""Read a partition as weighted rows, and pool rows into their weighted means.

The loss is convex in x. So rows with one label lose at least what their mean loses at their total
weight, and exactly that while they stay on one linear piece. A ``Relaxation`` keeps the rows
nearest a kink, and pools the rest by label and piece. Any adversary for it is one for all rows, in
which each row plays as its pools do, so its dual value bounds the whole problem's optimum.

A row is shared among the pieces as the soft game's adversary plays them. The bound is then at least
that adversary's, even where more rows lie on a kink than the client can hold.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from advord._ordinal.features import FeatureMap
from advord._ordinal.losses import Soft
from advord._ordinal.problem import Point
from advord._utils.labels import Scale
from advord._utils.memory import row_blocks
from advord._utils.partitions import Partition
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import check_sample_weight, dense

BLOCK_BYTES = 2**21  # larger blocks fall out of the cache
NEGLIGIBLE_SHARE = 1e-10  # a row whose other pieces have less than this plays one piece only
_ARRAYS_A_LEVEL = 4  # a row's potentials and strategies, beside its columns
_MOST_HELD = 7  # results that wait for a merge, each as large as a Hessian or a relaxation
_LEAST_SHARE = 1e-100  # the shares bottom out a little below this, and no longer rank the rows


class Rows(NamedTuple):
    """Rows with positive weights. ``keys`` are indices, hashes or pieces, as the step needs."""

    X: Floats
    ranks: Ints
    weights: Floats
    keys: Ints

    @property
    def size(self) -> int:
        return len(self.ranks)

    def take(self, rows: Any) -> "Rows":
        return Rows(*(field[rows] for field in self))

    def hashed(self) -> "Rows":
        return self._replace(keys=row_hashes(self.X))


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads partitions that the first pass has checked."""

    scale: Scale
    class_weights: Floats

    def blocks(self, part: Partition, width: int = 0, n_bytes: int = BLOCK_BYTES) -> Iterator[Rows]:
        """The rows that have weight, keyed by their index. ``width`` is what they will grow to."""
        X = as_matrix(part.X, finite=False)
        ranks = self.scale.ranks(part.y)
        weights = check_sample_weight(part.sample_weight, len(ranks), allow_all_zero=True)
        weights *= self.class_weights[ranks]
        width = row_width(max(width, X.shape[1]), len(self.scale.levels))
        for rows in row_blocks(len(ranks), width, n_bytes):
            indices = rows.start + np.flatnonzero(weights[rows])
            if len(indices):
                chosen: Any = rows if len(indices) == rows.stop - rows.start else indices
                yield Rows(as_block(X[chosen]), ranks[chosen], weights[chosen], indices)


def row_width(n_columns: int, n_classes: int) -> int:
    """About how many numbers it takes to work on one row."""
    return n_columns + _ARRAYS_A_LEVEL * n_classes


def as_matrix(X: Any, *, finite: bool = True) -> Matrix:
    """A partition's rows as floats. Single precision is widened later, a block at a time."""
    floats = [np.float64, np.float32]
    return check_array(X, "csr", dtype=floats, ensure_all_finite=finite, input_name="X")


def as_block(X: Matrix) -> Floats:
    return np.ascontiguousarray(dense(X), dtype=np.float64)


def merged_blocks(results: Iterator[Any], merge: Callable[[list[Any]], Any]) -> Any:
    """The blocks' results as one, merged a few at a time to bound the memory. None if none."""
    held: list[Any] = []
    for result in results:
        held = [merge([*held, result])] if len(held) == _MOST_HELD else [*held, result]
    return merge(held) if held else None


def row_hashes(X: Floats) -> Ints:
    """A 64-bit hash of each row. A collision would loosen a lower bound, and never falsify it."""
    bits = np.ascontiguousarray(X).view(np.uint64)
    factors = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64) | 1
    # A round number has all its ones in the high half, where a product would push them out.
    mixed = bits >> 32
    mixed ^= bits
    return np.einsum("ij,j->i", mixed, factors).view(np.intp)


def joined(parts: Sequence[Rows]) -> Rows:
    return parts[0] if len(parts) == 1 else Rows(*map(np.concatenate, zip(*parts, strict=True)))


def pooled_copies(parts: Sequence[Rows]) -> Rows:
    """Hashed rows, with copies pooled into exactly that row, however far from zero it lies."""
    rows = joined(parts)
    keys, firsts, kinds = np.unique(rows.keys, return_index=True, return_inverse=True)
    pools = _pooled(rows._replace(X=rows.X - rows.X[firsts[kinds]]))
    return pools._replace(X=pools.X + rows.X[firsts[np.searchsorted(keys, pools.keys)]])


def _pooled(rows: Rows) -> Rows:
    """One row for each key and rank: their weighted mean, with their total weight."""
    return _pooled_shares(rows, np.arange(rows.size), rows.weights, rows.keys)


def _pooled_shares(rows: Rows, owners: Ints, weights: Floats, keys: Ints) -> Rows:
    """``_pooled``, where row ``owners[t]`` gives ``weights[t]`` to the pool ``keys[t]``."""
    order = np.lexsort((rows.ranks[owners], keys))
    owners = owners[order]
    weights = weights[order]
    keys = keys[order]
    ranks = rows.ranks[owners]
    is_first = np.ones(len(order), dtype=bool)
    is_first[1:] = (keys[1:] != keys[:-1]) | (ranks[1:] != ranks[:-1])
    pools = is_first.cumsum() - 1
    starts = np.flatnonzero(is_first)
    totals = np.bincount(pools, weights).astype(np.float64)
    shares = weights / totals[pools], owners, np.r_[starts, len(order)]
    means = sparse.csr_array(shares, shape=(len(starts), rows.size)) @ rows.X
    return Rows(means, ranks[starts], totals, keys[starts])


class Relaxation(NamedTuple):
    """Rows in the design's columns: those near a kink, and pools keyed by their piece."""

    near: Rows
    pools: Rows

    @property
    def size(self) -> int:
        return self.near.size + self.pools.size


def nearness(pair: Floats) -> Floats:
    """Each row's share of play off its best pieces, which falls with its distance from a kink."""
    return np.einsum("gki,gki->i", pair, pair < 0.75)


@dataclass(frozen=True, eq=False)
class Relaxer:
    """Makes a relaxation of at most ``budget`` rows, to which each block gives ``share``."""

    features: FeatureMap
    loss: Soft
    point: Point
    share: float
    budget: int

    def of_block(self, rows: Rows, given: Floats, pair: Floats, near: Floats) -> Relaxation:
        """``given`` is the rows as the user gave them, and ``near`` is ``nearness(pair)``."""
        quota = int(np.ceil(self.share * rows.size))
        positions = _queue_positions(pair)
        # Copies of a row share a position, so they are counted once.
        taken = np.sort(positions[np.unique(near, return_index=True)[1]])[:quota]
        is_kept = positions <= min(taken[-1], rows.size - 1)
        kept = _pooled(rows.take(is_kept)._replace(keys=row_hashes(given[is_kept])))
        pools = _by_piece(rows, np.flatnonzero(~is_kept), pair, near)
        return self._trimmed(Relaxation(kept, pools), quota)

    def merge(self, parts: list[Relaxation | None]) -> Relaxation | None:
        """None if the pools alone exceed the budget."""
        present = [part for part in parts if part is not None]
        if len(present) < len(parts):
            return None
        whole = Relaxation(*(_pooled(joined(rows)) for rows in zip(*present, strict=True)))
        while whole.size > self.budget >= whole.pools.size:
            whole = self._trimmed(whole, self.budget - whole.pools.size)
        return whole if whole.size <= self.budget else None

    def _trimmed(self, whole: Relaxation, size: int) -> Relaxation:
        if (rows := whole.near).size <= size:
            return whole
        potentials = self.features.potentials(rows.X @ self.point.coef, self.point.theta)
        pair = self.loss.soft_maxima(potentials)[1]
        order = np.argsort(_queue_positions(pair), kind="stable")
        pools = joined([whole.pools, _by_piece(rows, order[size:], pair, nearness(pair))])
        return Relaxation(rows.take(order[:size]), _pooled(pools))


def _queue_positions(pair: Floats) -> Ints:
    """Each row's best position in the queues by nearness, one for each maximum and threshold.

    In a single queue, the many rows on the kink of two tied levels would crowd out all other kinks.
    A row that is far from every kink has the number of rows for its position.
    """
    n_rows = pair.shape[2]
    below = pair[:, :-1].cumsum(axis=1)
    above = pair[:, :0:-1].cumsum(axis=1)[:, ::-1]
    best = np.full(n_rows, n_rows)
    for across in np.minimum(below, above).reshape(-1, n_rows):
        rows = np.flatnonzero(across > _LEAST_SHARE)
        best[rows] = np.minimum(best[rows], np.unique(-across[rows], return_inverse=True)[1])
    return best


def _by_piece(rows: Rows, chosen: Ints, pair: Floats, near: Floats) -> Rows:
    """Pool the chosen rows. A piece is a level for each maximum, and is keyed ``up K + down``."""
    n_classes = pair.shape[1]
    pure = chosen[near[chosen] < NEGLIGIBLE_SHARE]
    mixed = chosen[near[chosen] >= NEGLIGIBLE_SHARE]
    up, down = np.rint(np.arange(n_classes) @ pair)[:, pure].astype(np.intp)
    # Pairing the two distributions' quantiles gives a row under 2K pieces, in place of K^2.
    steps = pair[:, :-1, mixed].cumsum(axis=1).reshape(2 * n_classes - 2, len(mixed)).T
    order = np.argsort(steps, axis=1, kind="stable")
    shares = np.diff(np.take_along_axis(steps, order, axis=1), axis=1, prepend=0, append=1)
    pieces = np.pad(np.where(order < n_classes - 1, n_classes, 1).cumsum(axis=1), ((0, 0), (1, 0)))
    row, step = np.nonzero(shares > NEGLIGIBLE_SHARE)
    weights = np.r_[rows.weights[pure], rows.weights[mixed[row]] * shares[row, step]]
    keys = np.r_[up * n_classes + down, pieces[row, step]]
    return _pooled_shares(rows, np.r_[pure, mixed[row]], weights, keys)
