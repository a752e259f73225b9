"""Try members on folds, measure the columns' importances there, and fit the best on all rows.

Whatever is learnt from labels is learnt again inside each fold, so no held-out label has touched
the fit that predicts it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from advord._ensemble.additive import ROUGH_TOL, AdditiveTrainer
from advord._ensemble.choices import row_scores
from advord._ensemble.encoding import EncodedTable
from advord._ensemble.members import Fit, Inputs, Member, member_kinds
from advord._ensemble.mixture import (
    Additive,
    Encoded,
    additive_outputs,
    joined_inputs,
    member_inputs,
)
from advord._ensemble.model import Importances
from advord._ensemble.training import FINAL, MOST_SEARCH_ROWS, SEARCH, Effort, Game, Training
from advord._training.folds import Fold, Sample
from advord._utils.typing import Bools, Floats, Ints

_STRENGTHS = 0.2 * 5.0 ** np.arange(7)
_LEAST_GAIN = 0.002  # of the held-out score, for a path to go on
_N_FOLDS = 3
_MOST_HELD_OUT = 10_000
_MOST_ROWS_A_UNIT = 10  # that count as independent, however little a subject's rows share
_ENOUGH_HELD_OUT = 1000  # independent rows; more would hardly change the choice
_PROBE_ROWS = 1000  # in all the folds together
_MOST_PROBE_CELLS = 50_000  # a wide table gets fewer rows, since each column costs a prediction


class Candidate(NamedTuple):
    """A kind of member, and the step of its path."""

    kind: type[Member]
    step: int


@dataclass(eq=False)
class Trial:
    """One fold, and what each candidate learnt in it and predicted for its held-out rows."""

    fold: Fold
    priors: Floats | None
    additive: Additive | None
    members: dict[type[Member], Member] = field(default_factory=dict)
    fits: dict[Candidate, Fit] = field(default_factory=dict)
    probabilities: dict[Candidate, Floats] = field(default_factory=dict)

    def mixed_members(self, shares: dict[Candidate, float]) -> tuple[Member, ...]:
        return tuple(
            _with_fits(self.members[kind], [self.fits[one] for one in own], own.values())
            for kind, own in _by_kind(shares).items()
        )


@dataclass(frozen=True, eq=False)
class Search:
    """``class_weights`` has an entry for each level, ``is_used`` for each column of the table, and
    ``subjects`` for each row of it.
    """

    table: EncodedTable
    sample: Sample
    class_weights: Floats
    is_used: Bools
    subjects: Ints
    seed: int
    n_jobs: int | None
    verbose: bool

    def trials(self, n_folds: int | None) -> list[Trial]:
        """Each kind of member goes up its path of strengths for as long as it gains."""
        folds = self._folds(n_folds)
        prepared = self._map(self._start_trial, folds)
        paths = {
            kind: [self._try(kind, trial, training) for trial, training in prepared]
            for kind in self._kinds
        }
        last_scores = dict.fromkeys(paths, np.inf)
        with self._progress("searching", None) as bar:
            for step in range(len(_STRENGTHS)):
                steps = [path for by_fold in paths.values() for path in by_fold]
                scores = self._map(lambda path: next(path, np.inf), steps)
                bar.update(len(steps))
                by_kind = np.reshape(scores, (len(paths), len(folds))).sum(axis=1)
                # The weakest fits can all be alike, so at first only a loss ends a path.
                margin = _LEAST_GAIN if step < 2 else -_LEAST_GAIN
                for kind, score in zip(list(paths), by_kind, strict=True):
                    if score > (1 + margin) * last_scores[kind]:
                        del paths[kind]
                    last_scores[kind] = score
        return [trial for trial, _ in prepared]

    def final_fit(
        self, trials: list[Trial], shares: dict[Candidate, float]
    ) -> tuple[tuple[Member, ...], Additive | None]:
        """Each kind that has a share, fitted on all the rows at its candidates' mean strength."""
        by_kind = _by_kind(shares)
        priors = None
        if self._needs_additive(by_kind):
            priors = np.mean(np.array([trial.priors for trial in trials]), axis=0)
        additive, training = self._prepare(self._weighted(self.sample), priors, FINAL)

        def fitted(kind: type[Member]) -> Member:
            own = by_kind[kind]
            logs = np.log(_STRENGTHS[[candidate.step for candidate in own]])
            strength = float(np.exp(np.average(logs, weights=list(own.values()))))
            rows = training.for_strength(strength)
            member = kind.learn(rows)
            fits = list(member.path(rows, [strength]))
            bar.update()
            return _with_fits(member, fits, [sum(own.values())])

        with self._progress("fitting", len(by_kind)) as bar:
            return tuple(self._map(fitted, by_kind)), additive

    @cached_property
    def _game(self) -> Game:
        totals = np.bincount(self.sample.ranks, self.sample.weights, len(self.class_weights))
        return Game.for_labels(totals * self.class_weights)

    @property
    def _kinds(self) -> list[type[Member]]:
        kinds = member_kinds(bool(self.table.signs.any()))
        # If a subject's id is the only column, a new subject has no coordinates at all.
        has_coordinates = self.table.dense_encoder.width or self._has_summaries
        return [kind for kind in kinds if has_coordinates or kind.needs_scores]

    @property
    def _has_summaries(self) -> bool:
        return bool((self.table.is_summarised & self.is_used).any())

    @property
    def _additive_trainer(self) -> AdditiveTrainer:
        return AdditiveTrainer(self.table, self.is_used, self._game, self.seed)

    def _needs_additive(self, kinds: Iterable[type[Member]]) -> bool:
        return self._has_summaries or any(kind.needs_scores for kind in kinds)

    def _folds(self, n_folds: int | None) -> list[Fold]:
        folds = self.sample.split(n_folds or _N_FOLDS, self.seed)
        if n_folds is None:
            n_rows = max(self.sample.n_units, self.sample.n_effective)
            n_rows = min(n_rows, _MOST_ROWS_A_UNIT * self.sample.n_units)
            folds = folds[: int(np.ceil(len(folds) * _ENOUGH_HELD_OUT / n_rows))]
        return [Fold(train, test.take(slice(_MOST_HELD_OUT))) for train, test in folds]

    def _weighted(self, sample: Sample) -> Sample:
        """Each row weighs as it does in the whole sample, so one C suits a fold and the end."""
        unit = self.sample.n_effective / self.sample.weights.sum()
        return replace(sample, weights=unit * sample.weights * self.class_weights[sample.ranks])

    def _start_trial(self, fold: Fold) -> tuple[Trial, Training]:
        sample = self._weighted(fold.train)
        priors = None
        if self._needs_additive(self._kinds):
            priors = self._additive_trainer.learn_priors(sample)
        additive, training = self._prepare(sample, priors, SEARCH)
        return Trial(fold, priors, additive), training.head(MOST_SEARCH_ROWS)

    def _prepare(
        self, sample: Sample, priors: Floats | None, effort: Effort
    ) -> tuple[Additive | None, Training]:
        """The additive fit on these rows, if it has priors, and the members' rows."""
        table = self.table
        additive = None
        outputs = np.empty((len(sample), 0))
        if priors is not None:
            tol = min(effort.tol, ROUGH_TOL)
            additive, outputs = self._additive_trainer.fit(sample, priors, tol)
        n_summaries = 0 if additive is None else len(additive.summaries)
        first_summary = table.feature_of_coordinate.max(initial=-1) + 1
        return additive, Training(
            joined_inputs(table.rows.dense[sample.rows], outputs, additive),
            sample.ranks,
            sample.weights,
            self.subjects[sample.rows],
            np.r_[table.feature_of_coordinate, first_summary + np.arange(n_summaries)],
            np.pad(table.signs, (0, n_summaries)),
            None if additive is None else additive.fit,
            self._game,
            effort,
            self.seed,
        )

    def _try(self, kind: type[Member], trial: Trial, training: Training) -> Iterator[float]:
        """Record each step of the member's path in the trial, and give its held-out score."""
        test = trial.fold.test
        member = trial.members[kind] = kind.learn(training)
        features = member.features(
            member_inputs(self.table.rows_as_new.take(test.rows), trial.additive)
        )
        weights = test.weights * self.class_weights[test.ranks]
        for step, fit in enumerate(member.path(training, _STRENGTHS.tolist())):
            candidate = Candidate(kind, step)
            trial.fits[candidate] = fit
            trial.probabilities[candidate] = fit.probabilities(features)
            yield float(weights @ row_scores(trial.probabilities[candidate], test.ranks))

    def _map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        # Threads: the work is in BLAS, and a path keeps its design from one step to the next.
        parallel = Parallel(self.n_jobs, require="sharedmem")
        return parallel(delayed(function)(item) for item in items)

    def _progress(self, name: str, total: int | None) -> tqdm:
        return tqdm(desc=name, total=total, unit="fit", disable=not self.verbose)


def _by_kind(shares: dict[Candidate, float]) -> dict[type[Member], dict[Candidate, float]]:
    grouped: dict[type[Member], dict[Candidate, float]] = {}
    for candidate, share in shares.items():
        grouped.setdefault(candidate.kind, {})[candidate] = share
    return grouped


def _with_fits(member: Member, fits: list[Fit], shares: Iterable[float]) -> Member:
    shared = [
        msgspec.structs.replace(fit, share=share) for fit, share in zip(fits, shares, strict=True)
    ]
    return msgspec.structs.replace(member, fits=tuple(shared))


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
    rows = table.rows_as_new.take(probe.rows)
    inputs = member_inputs(rows, trial.additive)
    before: Any = 0.0
    after: Any = 0.0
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
    outputs = additive_outputs(rows, additive)
    if additive is not None:
        differences = (rows.sparse[donors] - rows.sparse).tocsc()
    for column in table.schema.used.tolist():
        is_own = table.dense_encoder.column_of_coordinate == column
        change = 0.0
        if additive is not None and (span := table.sparse_encoder.slices.get(column)):
            change = (differences[:, span] @ additive.matrix[span]).toarray()
        yield joined_inputs(np.where(is_own, dense_donors, rows.dense), outputs + change, additive)
