"""Permutation importances on held-out rows, with their standard errors."""

from collections.abc import Iterator, Sequence

import numpy as np

from advord._ensemble.encoding import EncodedTable
from advord._ensemble.members.base import Inputs
from advord._ensemble.mixture import Additive, Encoded, joined_inputs, member_inputs
from advord._ensemble.model import Importances
from advord._ensemble.search import Candidate, Trial
from advord._ensemble.stacking import row_scores
from advord._training.folds import Sample
from advord._utils.typing import Floats, Ints

_PROBE_ROWS = 1000  # in all the folds together
_MOST_PROBE_CELLS = 50_000  # a wide table gets fewer rows, since each column costs a prediction


def measure_importances(
    table: EncodedTable, trials: Sequence[Trial], shares: dict[Candidate, float], seed: int
) -> Importances:
    """Its ``shares`` are not yet scaled to sum to 1."""
    used = table.schema.used
    n_rows = min(_PROBE_ROWS, max(_MOST_PROBE_CELLS // len(used), _PROBE_ROWS // 5))
    rng = np.random.default_rng(seed)
    probes = [_probe(trial.fold.test, -(-n_rows // len(trials)), rng) for trial in trials]
    changes = [
        _changes(table, trial, shares, probe) for trial, probe in zip(trials, probes, strict=True)
    ]
    moves, gains = np.concatenate(changes, axis=2)
    weights = np.concatenate([probe.weights for probe in probes])
    weights /= weights.sum()
    mean_gains = gains @ weights
    units = np.unique(np.concatenate([probe.units for probe in probes]), return_inverse=True)[1]
    by_unit = [np.bincount(units, row) for row in (gains - mean_gains[:, None]) * weights]
    # Where folds train on each other's test rows, a chance pattern is counted from both sides.
    variances = np.sum(np.square(by_unit), axis=1) * min(len(trials), 2)
    found = np.zeros((3, len(table.schema.columns)))
    found[:, used] = moves @ weights, mean_gains, np.sqrt(variances)
    return Importances(*found)


def _probe(test: Sample, n_rows: int, rng: np.random.Generator) -> Sample:
    """Single observations in random order. Those of one counted row are independent."""
    ends = test.counts.cumsum()
    drawn = rng.choice(ends[-1], min(n_rows, ends[-1]), replace=False)
    probe = test.take(np.searchsorted(ends, drawn, side="right"))
    units = np.where(probe.counts > 1, -1 - rng.integers(2**62, size=len(probe)), probe.units)
    return Sample(probe.rows, probe.ranks, probe.weights / probe.counts, probe.counts**0, units)


def _changes(
    table: EncodedTable, trial: Trial, shares: dict[Candidate, float], probe: Sample
) -> Floats:
    """(2, n_used, n): each row's squared move, and the rise in its score, by shuffled column."""
    rows = table.rows.take(probe.rows)
    inputs = member_inputs(rows, trial.additive)
    before = 0.0
    after = 0.0
    for member in trial.mixed_members(shares):
        before = before + member.weighted_probabilities(member.features(inputs))
        varied = member.varied_features(inputs, _shuffled(table, rows, trial.additive))
        after = after + np.array([member.weighted_probabilities(features) for features in varied])
    moves = (np.cumsum(after - before, axis=2) ** 2).sum(axis=2)
    return np.array([moves, row_scores(after, probe.ranks) - row_scores(before, probe.ranks)])


def _shuffled(table: EncodedTable, rows: Encoded, additive: Additive | None) -> Iterator[Inputs]:
    """The rows with each used column in turn taken from the row before."""
    donors: Ints = np.roll(np.arange(len(rows.dense)), 1)
    dense_donors = rows.dense[donors]
    summaries = np.zeros((len(donors), 1))
    if additive is not None:
        summaries = (rows.sparse @ additive.matrix).toarray()
        differences = (rows.sparse[donors] - rows.sparse).tocsc()
    for column in table.schema.used.tolist():
        is_own = table.dense_encoder.column_of_coordinate == column
        change = 0.0
        if additive is not None and (span := table.sparse_encoder.slices.get(column)):
            change = (differences[:, span] @ additive.matrix[span]).toarray()
        yield joined_inputs(np.where(is_own, dense_donors, rows.dense), summaries + change)
