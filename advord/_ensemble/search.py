"""Try members on folds, mix the best, fit those on all rows, and calibrate the intervals.

Whatever is learnt from labels is learnt again inside each fold, so no held-out label has touched
the fit that predicts it.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from advord._ensemble.additive import ROUGH_TOL, AdditiveTrainer
from advord._ensemble.encoding import EncodedTable
from advord._ensemble.members.base import Fit, Member, member_kinds
from advord._ensemble.mixture import Additive, joined_inputs, member_inputs
from advord._ensemble.stacking import row_scores
from advord._ensemble.training import FINAL, MOST_SEARCH_ROWS, SEARCH, Effort, Game, Training
from advord._training.folds import Fold, Sample
from advord._utils.typing import Bools, Floats, Ints

_STRENGTHS = 0.2 * 5.0 ** np.arange(7)
_LEAST_GAIN = 0.002  # of the held-out score, for a path to go on
_N_FOLDS = 3
_ENOUGH_HELD_OUT = 1000  # independent rows; more would hardly change the choice


class Candidate(NamedTuple):
    """A kind of member, and the step of its path."""

    kind: type[Member]
    step: int


@dataclass(eq=False)
class Trial:
    """One fold, and what each candidate learnt in it and predicted for its held-out rows."""

    fold: Fold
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
        prepared = self._map(lambda fold: self._prepare(fold.train, SEARCH, True), folds)
        trials = [Trial(fold, found[0]) for fold, found in zip(folds, prepared, strict=True)]
        paths = {
            kind: [
                self._try(kind, trial, training.head(MOST_SEARCH_ROWS))
                for trial, (_, training) in zip(trials, prepared, strict=True)
            ]
            for kind in member_kinds(bool(self.table.signs.any()))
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
        return trials

    def final_fit(
        self, shares: dict[Candidate, float]
    ) -> tuple[tuple[Member, ...], Additive | None]:
        """The candidates with these shares, fitted on all the rows."""
        by_kind = _by_kind(shares)
        needs_score = any(kind.needs_score for kind in by_kind)
        additive, training = self._prepare(self.sample, FINAL, needs_score)

        def fitted(kind: type[Member]) -> Member:
            member = kind.learn(training)
            fits = []
            for fit in member.path(training, [_STRENGTHS[one.step] for one in by_kind[kind]]):
                fits.append(fit)
                bar.update()
            return _with_fits(member, fits, by_kind[kind].values())

        with self._progress("fitting", len(shares)) as bar:
            return tuple(self._map(fitted, by_kind)), additive

    @cached_property
    def _game(self) -> Game:
        totals = np.bincount(self.sample.ranks, self.sample.weights, len(self.class_weights))
        return Game.for_labels(totals * self.class_weights)

    def _folds(self, n_folds: int | None) -> list[Fold]:
        folds = self.sample.split(n_folds or _N_FOLDS, self.seed)
        if n_folds is None:
            folds = folds[: int(np.ceil(len(folds) * _ENOUGH_HELD_OUT / self.sample.n_units))]
        return [Fold(train, test.take(slice(MOST_SEARCH_ROWS))) for train, test in folds]

    def _prepare(
        self, sample: Sample, effort: Effort, needs_score: bool
    ) -> tuple[Additive | None, Training]:
        """The additive fit on these rows, if anything needs it, and the rows for the members."""
        table = self.table
        weights = sample.weights * self.class_weights[sample.ranks]
        # The weight that each row has in the whole sample, so that one C suits a fold and the end.
        weights *= self.sample.n_effective / self.sample.weights.sum()
        sample = replace(sample, weights=weights)
        additive = None
        summaries = np.zeros((len(sample), 1))
        if (table.is_summarised & self.is_used).any() or (needs_score and not table.signs.any()):
            trainer = AdditiveTrainer(table, self.is_used, self._game, self.seed)
            additive, summaries = trainer.learn(sample, min(effort.tol, ROUGH_TOL))
        n_summaries = summaries.shape[1] - 1
        first_summary = table.feature_of_coordinate.max(initial=-1) + 1
        return additive, Training(
            joined_inputs(table.rows.dense[sample.rows], summaries),
            sample.ranks,
            sample.weights,
            self.subjects[sample.rows],
            np.r_[table.feature_of_coordinate, first_summary + np.arange(n_summaries)],
            np.pad(table.signs, (0, n_summaries)),
            additive and additive.fit,
            self._game,
            effort,
            self.seed,
        )

    def _try(self, kind: type[Member], trial: Trial, training: Training) -> Iterator[float]:
        """Record each step of the member's path in the trial, and give its held-out score."""
        test = trial.fold.test
        member = trial.members[kind] = kind.learn(training)
        features = member.features(member_inputs(self.table.rows.take(test.rows), trial.additive))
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
