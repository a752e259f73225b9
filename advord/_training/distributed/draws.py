"""Bring rows to the client: landmarks, a sample, or the few that show what a model does."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.random import sample_without_replacement

from advord._ordinal.model import Model
from advord._training.distributed.census import Census
from advord._training.distributed.rows import Reader, Rows, joined, merged_blocks, pooled_copies
from advord._utils.partitions import Partition, Partitions
from advord._utils.typing import Floats, Ints

_LONGEST_SHUFFLE = 2**22  # the draw of a fit in memory takes a number for each row
_EVEN_SHARE = 0.2  # of a sample, split evenly so that it holds the rare classes too
_PROBES = 32


def draw_landmarks(
    partitions: Partitions, reader: Reader, census: Census, count: int, random_state: Any
) -> tuple[Floats, Ints]:
    """Random rows among those with weight, and their places among all rows."""
    sizes = [
        counts[reader.class_weights[reader.scale.ranks(labels)] > 0].sum()
        for _, labels, counts in census.counts
    ]
    n_rows, random = int(sum(sizes)), check_random_state(random_state)
    if n_rows <= _LONGEST_SHUFFLE:
        chosen = np.sort(random.choice(n_rows, min(count, n_rows), False))
    else:
        chosen = np.sort(sample_without_replacement(n_rows, count, random_state=random))
    starts, firsts = np.cumsum([0, *sizes]), np.cumsum([0, *census.lengths])
    wanted = {
        census.counts[number][0]: (own - starts[number], firsts[number])
        for number, own in enumerate(np.split(chosen, np.searchsorted(chosen, starts[1:-1])))
        if len(own)
    }
    found = partitions.reduce(partial(_landmarks, reader, wanted), joined, wanted)
    return found.X, found.keys


def draw_sample(partitions: Partitions, reader: Reader, totals: Floats, size: int) -> Rows:
    """At most ``size`` rows, drawn by weight, that weigh ``totals`` in each class as all do."""
    is_present = totals > 0
    shares = (1 - _EVEN_SHARE) * totals / totals.sum() + _EVEN_SHARE / is_present.sum()
    rates = (size - 3 * np.sqrt(size)) * shares / np.where(is_present, totals, 1.0)
    sample = partitions.reduce(partial(_sample, reader, rates), partial(_at_most, size))
    drawn = np.bincount(sample.ranks, sample.weights, len(totals))
    return sample._replace(weights=sample.weights * totals[sample.ranks] / drawn[sample.ranks])


def draw_distinct(partitions: Partitions, reader: Reader, size: int) -> Rows:
    """Every distinct row, with the total weight of its copies. There are at most ``size``."""
    return partitions.reduce(partial(_distinct, reader), partial(_at_most, size))


def draw_witnesses(partitions: Partitions, reader: Reader, census: Census, model: Model) -> Rows:
    """A few rows, on which the model's decisions differ if they differ on any.

    If they do not, the scores range as widely on these as on all rows.
    """
    find, merge = partial(_witnesses, reader, model), partial(_extremes, model)
    # Nearly every model already differs on the first partition and the last.
    ends = {place for place, _, _ in (census.counts[0], census.counts[-1])}
    rows = partitions.reduce(find, merge, sorted(ends))
    actions = model.decide(rows.X) if rows.size else np.zeros(1)
    return rows if np.ptp(actions) else partitions.reduce(find, merge)


def _landmarks(reader: Reader, wanted: dict[int, tuple[Ints, int]], part: Partition) -> Rows:
    (chosen, first), found = wanted[part.place], []
    for block in _blocks(reader, part):
        own = chosen[(chosen >= 0) & (chosen < len(block.ranks))]
        found.append(block.rows(own)._replace(keys=first + block.places[own]))
        chosen = chosen - len(block.ranks)
    return joined(found)


def _sample(reader: Reader, rates: Floats, part: Partition) -> Rows:
    random, drawn = np.random.default_rng(part.place), [_no_rows(part)]
    for block in _blocks(reader, part):
        chances = np.minimum(block.weights * rates[block.ranks], 1.0)
        chosen = np.flatnonzero(random.random(len(chances)) < chances)
        rows = block.rows(chosen)
        drawn.append(rows._replace(weights=rows.weights / chances[chosen]))
    return pooled_copies(joined(drawn))


def _distinct(reader: Reader, part: Partition) -> Rows:
    blocks = (pooled_copies(block.rows(slice(None))) for block in _blocks(reader, part))
    return merged_blocks(blocks, lambda parts: pooled_copies(joined(parts))) or _no_rows(part)


def _at_most(size: int, parts: list[Rows]) -> Rows:
    # They are in the order of their hashes, so the first are a random part.
    return pooled_copies(joined(parts)).take(slice(size))


def _witnesses(reader: Reader, model: Model, part: Partition) -> Rows:
    blocks = (_extremes(model, [Rows(*block)]) for block in _blocks(reader, part))
    return merged_blocks(blocks, partial(_extremes, model)) or _no_rows(part)


def _extremes(model: Model, parts: list[Rows]) -> Rows:
    if not (rows := joined(parts)).size:
        return rows
    values = np.column_stack([model.decide(rows.X), model.scores(rows.X)])
    spread = np.arange(0, rows.size, -(-rows.size // _PROBES))
    return rows.take(np.unique(np.r_[values.argmin(axis=0), values.argmax(axis=0), spread]))


def _blocks(reader: Reader, part: Partition) -> Any:
    return reader.blocks(part, part.X.shape[1])


def _no_rows(part: Partition) -> Rows:
    none = np.empty(0, np.intp)
    return Rows(np.empty((0, part.X.shape[1])), none, np.empty(0), none)
