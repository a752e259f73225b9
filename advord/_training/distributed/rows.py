"""Read a partition as weighted rows, and pool rows into their means."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from advord._utils.labels import Scale
from advord._utils.memory import row_blocks
from advord._utils.partitions import Partition
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import check_sample_weight

BLOCK_BYTES = 2**21  # larger blocks fall out of the cache
_ARRAYS_A_LEVEL = 4  # a row's potentials and strategies, beside its columns
_MOST_HELD = 7  # results that wait for a merge, each as large as a Hessian or a digest


class Rows(NamedTuple):
    """Rows with positive weights. ``pooled`` merges those that share a key and a rank."""

    X: Floats
    ranks: Ints
    weights: Floats
    keys: Ints

    @property
    def size(self) -> int:
        return len(self.ranks)

    def take(self, rows: Any) -> "Rows":
        return Rows(*(field[rows] for field in self))


def joined(parts: Sequence[Rows]) -> Rows:
    return parts[0] if len(parts) == 1 else Rows(*map(np.concatenate, zip(*parts, strict=True)))


def pooled(rows: Rows) -> Rows:
    """One row for each key and rank: their weighted mean, with their total weight."""
    return pooled_shares(rows, np.arange(rows.size), rows.weights, rows.keys)


def pooled_copies(rows: Rows) -> Rows:
    """``pooled``, where copies of a row give exactly that row, however far from zero it lies."""
    keys, firsts, kinds = np.unique(rows.keys, return_index=True, return_inverse=True)
    pools = pooled(rows._replace(X=rows.X - rows.X[firsts[kinds]]))
    return pools._replace(X=pools.X + rows.X[firsts[np.searchsorted(keys, pools.keys)]])


def pooled_shares(rows: Rows, owners: Ints, weights: Floats, keys: Ints) -> Rows:
    """``pooled``, where row ``owners[t]`` gives ``weights[t]`` to the pool ``keys[t]``."""
    ranks = rows.ranks[owners]
    order = np.lexsort((ranks, keys))
    owners, weights, keys, ranks = owners[order], weights[order], keys[order], ranks[order]
    is_first = np.ones(len(order), dtype=bool)
    is_first[1:] = (keys[1:] != keys[:-1]) | (ranks[1:] != ranks[:-1])
    pools, starts = is_first.cumsum() - 1, np.flatnonzero(is_first)
    totals = np.bincount(pools, weights).astype(np.float64)
    shares = weights / totals[pools], owners, np.r_[starts, len(order)]
    means = sparse.csr_array(shares, shape=(len(starts), rows.size)) @ rows.X
    return Rows(means, ranks[starts], totals, keys[starts])


def fingerprints(X: Floats) -> Ints:
    """A 64-bit hash of each row. A collision would loosen a lower bound, and never falsify it."""
    bits = np.ascontiguousarray(X).view(np.uint64)
    factors = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64) | 1
    # A round number has all its ones in the high half, where a product would push them out.
    mixed = bits >> 32
    mixed ^= bits
    return np.einsum("ij,j->i", mixed, factors).view(np.intp)


def row_width(n_columns: int, n_classes: int) -> int:
    """About how many numbers it takes to work on one row."""
    return n_columns + _ARRAYS_A_LEVEL * n_classes


def as_matrix(X: Any, *, finite: bool = True) -> Matrix:
    """A partition's rows as floats. Single precision is widened later, a block at a time."""
    floats = [np.float64, np.float32]
    return check_array(X, "csr", dtype=floats, ensure_all_finite=finite, input_name="X")


def dense(X: Matrix) -> Floats:
    return np.ascontiguousarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)


class Block(NamedTuple):
    """Some of a partition's rows that have weight, and their places in it."""

    X: Floats
    ranks: Ints
    weights: Floats
    places: Ints

    def rows(self, chosen: Any) -> Rows:
        X = self.X[chosen]
        return Rows(X, self.ranks[chosen], self.weights[chosen], fingerprints(X))


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads partitions that the census has checked."""

    scale: Scale
    class_weights: Floats

    def blocks(self, part: Partition, width: int, n_bytes: int = BLOCK_BYTES) -> Iterator[Block]:
        X, ranks = as_matrix(part.X, finite=False), self.scale.ranks(part.y)
        weights = check_sample_weight(part.sample_weight, len(ranks), allow_all_zero=True)
        weights *= self.class_weights[ranks]
        for rows in row_blocks(len(ranks), row_width(width, len(self.scale.levels)), n_bytes):
            places = rows.start + np.flatnonzero(weights[rows])
            if len(places):
                chosen: Any = rows if len(places) == rows.stop - rows.start else places
                yield Block(dense(X[chosen]), ranks[chosen], weights[chosen], places)


def merged_blocks(results: Iterator[Any], merge: Callable[[list[Any]], Any]) -> Any:
    """The blocks' results as one, merged a few at a time to bound the memory. None if none."""
    held: list[Any] = []
    for result in results:
        held = [merge([*held, result])] if len(held) == _MOST_HELD else [*held, result]
    return merge(held) if held else None
