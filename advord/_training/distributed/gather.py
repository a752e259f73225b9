"""What a fit brings to the client: the rows' statistics, landmarks, a sample, and extreme rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from zlib import crc32

import numpy as np
from scipy import sparse
from sklearn.utils.random import sample_without_replacement

from advord._ordinal.model import Model
from advord._training.distributed.rows import (
    BLOCK_BYTES,
    Reader,
    Rows,
    as_block,
    as_matrix,
    joined,
    merged_blocks,
    pooled_copies,
    row_hashes,
)
from advord._utils.labels import as_labels
from advord._utils.landmarks import choose_landmarks
from advord._utils.memory import row_blocks
from advord._utils.partitions import Partition, Partitions
from advord._utils.typing import Floats, Ints, Labels
from advord._utils.validation import check_sample_weight

_LONGEST_SHUFFLE = 2**22  # the draw of a fit in memory takes a number for each row
_EVEN_SHARE = 0.2  # of a sample, split evenly so that it holds the rare classes too
_ORDINARY_ROWS = 32  # kept beside the extreme ones, for the checks after a fit


@dataclass(frozen=True, eq=False)
class Statistics:
    """``totals`` and ``sums`` are by label, of the sample weights and of the weighted rows."""

    labels: Labels
    totals: Floats
    sums: Floats
    squares: float  # of all entries about their mean, if asked for
    distinct: Ints | None  # the hashes of the distinct rows, unless they are too many
    counts: dict[int, tuple[Labels, Ints]]  # by partition: its labels, and their rows with weight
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


def measure_rows(
    partitions: Partitions,
    check_labels: Callable[[Labels], Any],
    most_distinct: int,
    with_squares: bool,
) -> Statistics:
    """The first pass, which also checks every row."""
    merge = partial(_merge, most_distinct)
    statistics = partitions.reduce(partial(_measure, check_labels, merge, with_squares), merge)
    check_sample_weight(statistics.totals, len(statistics.totals))
    return statistics


def _measure(check_labels: Any, merge: Any, with_squares: bool, part: Partition) -> Statistics:
    X = as_matrix(part.X)
    labels, codes = np.unique(as_labels(part.y), return_inverse=True)
    weights = check_sample_weight(part.sample_weight, len(codes), allow_all_zero=True)
    # Bad labels stop here, before a continuous target sends the client a level for each row.
    check_labels(labels)
    salts = np.array([crc32(ascii(label).encode()) for label in labels.tolist()], dtype=np.intp)

    def of_block(rows: slice) -> Statistics:
        block = as_block(X[rows])
        members = weights[rows], codes[rows], np.arange(len(block) + 1)
        sums = sparse.csc_array(members, shape=(len(labels), len(block))) @ block
        totals = np.bincount(codes[rows], weights[rows], len(labels)).astype(np.float64)
        squares = 0.0
        if with_squares and totals.any():
            mean = sums.sum() / (totals.sum() * block.shape[1])
            squares = float((weights[rows] @ (block - mean) ** 2).sum())
        hashes = (row_hashes(block) + salts[codes[rows]])[weights[rows] > 0]
        return Statistics(labels, totals, sums, squares, hashes, {}, [])

    whole = merged_blocks(map(of_block, row_blocks(len(codes), X.shape[1], BLOCK_BYTES)), merge)
    whole.counts[part.number] = labels, np.bincount(codes[weights > 0], None, len(labels))
    whole.lengths.append(len(codes))
    return whole


def _merge(most_distinct: int, parts: list[Statistics]) -> Statistics:
    listed = [part.labels for part in parts]
    if len({labels.dtype.kind in "OUST" for labels in listed}) > 1:
        as_labels([label for labels in listed for label in labels.tolist()])  # refuses the mixture
    labels, codes = np.unique(np.concatenate(listed), return_inverse=True)
    totals = np.bincount(codes, np.concatenate([part.totals for part in parts])).astype(np.float64)
    sums = np.zeros((len(labels), parts[0].sums.shape[1]))
    np.add.at(sums, codes, np.concatenate([part.sums for part in parts]))
    mean = sums.sum() / (totals.sum() * sums.shape[1] or 1.0)
    squares = sum(part.squares + part.n_entries * np.square(part.mean - mean) for part in parts)
    counts = dict(item for part in parts for item in part.counts.items())
    lengths = [length for part in parts for length in part.lengths]
    distinct = _union([part.distinct for part in parts], most_distinct)
    return Statistics(labels, totals, sums, squares, distinct, counts, lengths)


def _union(sets: list[Any], most: int) -> Ints | None:
    if any(one is None for one in sets):
        return None
    hashes = np.sort(np.concatenate(sets))
    hashes = np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))
    return hashes if len(hashes) <= most else None


def draw_landmarks(
    partitions: Partitions, reader: Reader, statistics: Statistics, count: int, random_state: Any
) -> Rows:
    """Random rows among those with weight, keyed by their index among all rows."""
    sizes = [
        counts[reader.class_weights[reader.scale.ranks(labels)] > 0].sum()
        for labels, counts in statistics.counts.values()
    ]
    n_rows = int(sum(sizes))
    if n_rows <= _LONGEST_SHUFFLE:
        chosen = choose_landmarks(np.arange(n_rows), count, random_state)
    else:
        chosen = np.sort(sample_without_replacement(n_rows, count, random_state=random_state))
    starts = np.cumsum([0, *sizes[:-1]])
    firsts = np.cumsum([0, *statistics.lengths[:-1]])
    shares = np.split(chosen, np.searchsorted(chosen, starts[1:]))
    wanted = {
        number: (own - start, first)
        for number, own, start, first in zip(statistics.counts, shares, starts, firsts, strict=True)
        if len(own)
    }
    return partitions.reduce(partial(_landmarks, reader, wanted), joined, wanted)


def _landmarks(reader: Reader, wanted: dict[int, tuple[Ints, int]], part: Partition) -> Rows:
    chosen, first = wanted[part.number]
    found = []
    for block in reader.blocks(part):
        found.append(block.take(chosen[(chosen >= 0) & (chosen < block.size)]))
        chosen = chosen - block.size
    rows = joined(found)
    return rows._replace(keys=first + rows.keys)


def draw_sample(partitions: Partitions, reader: Reader, totals: Floats, size: int) -> Rows:
    """At most ``size`` rows, drawn by weight, that weigh ``totals`` in each class as all do."""
    is_present = totals > 0
    shares = (1 - _EVEN_SHARE) * totals / totals.sum() + _EVEN_SHARE / is_present.sum()
    rates = (size - 3 * np.sqrt(size)) * shares / np.where(is_present, totals, 1.0)
    sample = partitions.reduce(partial(_sample, reader, rates), partial(_at_most, size))
    drawn = np.bincount(sample.ranks, sample.weights, len(totals))
    return sample._replace(weights=sample.weights * totals[sample.ranks] / drawn[sample.ranks])


def _sample(reader: Reader, rates: Floats, part: Partition) -> Rows | None:
    random = np.random.default_rng(part.number)
    drawn = []
    for block in reader.blocks(part):
        chances = np.minimum(block.weights * rates[block.ranks], 1.0)
        chosen = np.flatnonzero(random.random(block.size) < chances)
        rows = block.take(chosen).hashed()
        drawn.append(rows._replace(weights=rows.weights / chances[chosen]))
    return pooled_copies(drawn) if drawn else None


def draw_distinct(partitions: Partitions, reader: Reader, size: int) -> Rows:
    """Every distinct row, with the total weight of its copies. There are at most ``size``."""
    return partitions.reduce(partial(_distinct, reader), partial(_at_most, size))


def _distinct(reader: Reader, part: Partition) -> Rows | None:
    blocks = (pooled_copies([block.hashed()]) for block in reader.blocks(part))
    return merged_blocks(blocks, pooled_copies)


def _at_most(size: int, parts: list[Rows]) -> Rows:
    # They are in the order of their hashes, so the first are a random part.
    return pooled_copies(parts).take(slice(size))


def draw_extremes(
    partitions: Partitions, reader: Reader, statistics: Statistics, model: Model
) -> Rows:
    """A few rows, on which the model's decisions differ if they differ on any.

    If they do not, the scores range as widely on these as on all rows.
    """
    find = partial(_partition_extremes, reader, model)
    merge = partial(_extremes, model)
    # Nearly every model already differs on the first partition and the last.
    ends = {min(statistics.counts), max(statistics.counts)}
    rows = partitions.reduce(find, merge, sorted(ends))
    is_settled = rows.size and np.ptp(model.decide(rows.X))
    return rows if is_settled else partitions.reduce(find, merge)


def _partition_extremes(reader: Reader, model: Model, part: Partition) -> Rows:
    blocks = (_extremes(model, [block]) for block in reader.blocks(part))
    none = np.empty(0, np.intp)
    no_rows = Rows(np.empty((0, part.X.shape[1])), none, np.empty(0), none)
    return merged_blocks(blocks, partial(_extremes, model)) or no_rows


def _extremes(model: Model, parts: list[Rows]) -> Rows:
    if not (rows := joined(parts)).size:
        return rows
    values = np.column_stack([model.decide(rows.X), model.scores(rows.X)])
    ordinary = np.arange(0, rows.size, -(-rows.size // _ORDINARY_ROWS))
    return rows.take(np.unique(np.r_[values.argmin(axis=0), values.argmax(axis=0), ordinary]))
