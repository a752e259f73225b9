"""The first pass: check every row, and count what the fit must know before it starts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from zlib import crc32

import numpy as np
from scipy import sparse

from advord._training.distributed.rows import (
    BLOCK_BYTES,
    as_matrix,
    dense,
    fingerprints,
    merged_blocks,
)
from advord._utils.labels import as_labels
from advord._utils.memory import row_blocks
from advord._utils.partitions import Partition, Partitions
from advord._utils.typing import Floats, Ints, Labels
from advord._utils.validation import check_sample_weight


@dataclass(frozen=True, eq=False)
class Census:
    """``totals`` and ``sums`` are by label, of the sample weights and of the weighted rows."""

    labels: Labels
    totals: Floats
    sums: Floats
    squares: float  # of all entries about their mean, if asked for
    distinct: Ints | None  # the hashes of the distinct rows, unless they are too many
    counts: list[tuple[int, Labels, Ints]]  # a partition's place, labels, and rows with weight
    lengths: list[int]

    @property
    def n_entries(self) -> float:
        return float(self.totals.sum() * self.sums.shape[1])

    @property
    def mean(self) -> float:
        return float(self.sums.sum() / (self.n_entries or 1.0))

    def class_means(self) -> Floats:
        return self.sums / np.where(self.totals > 0, self.totals, 1.0)[:, None]

    def rows_of_equal_variance(self) -> Floats:
        """Two rows whose entries have the variance of all entries, as ``gamma="scale"`` needs."""
        deviation = np.sqrt(self.squares / self.n_entries)
        return self.mean + np.outer([-deviation, deviation], np.ones(self.sums.shape[1]))


def take_census(
    partitions: Partitions,
    check_labels: Callable[[Labels], Any],
    most_distinct: int,
    with_squares: bool,
) -> Census:
    count = partial(_count, check_labels, most_distinct, with_squares)
    return partitions.reduce(count, partial(_merge, most_distinct))


def _count(
    check_labels: Callable[[Labels], Any], most: int, with_squares: bool, part: Partition
) -> Census:
    X, y = as_matrix(part.X), as_labels(part.y)
    weights = check_sample_weight(part.sample_weight, len(y), allow_all_zero=True)
    labels, codes = np.unique(y, return_inverse=True)
    # Bad labels stop here, before a continuous target sends the client a level for each row.
    check_labels(labels)
    salts = np.array([crc32(ascii(label).encode()) for label in labels.tolist()], dtype=np.intp)

    def of_block(rows: slice) -> Census:
        block, own, held = dense(X[rows]), codes[rows], weights[rows]
        shape = len(labels), len(own)
        sums = sparse.csc_array((held, own, np.arange(len(own) + 1)), shape=shape) @ block
        squares = 0.0
        if with_squares and held.any():
            mean = sums.sum() / (held.sum() * block.shape[1])
            squares = float((held @ (block - mean) ** 2).sum())
        hashes = (fingerprints(block) + salts[own])[held > 0]
        totals = np.bincount(own, held, len(labels)).astype(np.float64)
        return Census(labels, totals, sums, squares, hashes, [], [])

    blocks = map(of_block, row_blocks(len(y), X.shape[1], BLOCK_BYTES))
    census = merged_blocks(blocks, partial(_merge, most))
    census.counts.append((part.place, labels, np.bincount(codes[weights > 0], None, len(labels))))
    census.lengths.append(len(y))
    return census


def _merge(most_distinct: int, parts: list[Census]) -> Census:
    listed = [part.labels for part in parts]
    if len({labels.dtype.kind in "OUST" for labels in listed}) > 1:
        as_labels([label for labels in listed for label in labels.tolist()])  # refuses the mixture
    labels, codes = np.unique(np.concatenate(listed), return_inverse=True)
    totals = np.bincount(codes, np.concatenate([part.totals for part in parts])).astype(np.float64)
    sums = np.zeros((len(labels), parts[0].sums.shape[1]))
    np.add.at(sums, codes, np.concatenate([part.sums for part in parts]))
    mean = sums.sum() / (totals.sum() * sums.shape[1] or 1.0)
    squares = sum(part.squares + part.n_entries * np.square(part.mean - mean) for part in parts)
    counts = [count for part in parts for count in part.counts]
    lengths = [length for part in parts for length in part.lengths]
    distinct = _union([part.distinct for part in parts], most_distinct)
    return Census(labels, totals, sums, squares, distinct, counts, lengths)


def _union(sets: list[Any], most: int) -> Ints | None:
    if any(one is None for one in sets):
        return None
    hashes = np.sort(np.concatenate(sets))
    hashes = np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))
    return hashes if len(hashes) <= most else None
