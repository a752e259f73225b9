"""From a table's values to the automatic model, and to the evidence of how well it does."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs

from advord._columns.schema import Values
from advord._ensemble.choices import Calibration, Kappa, best_shares, kappa_costs, row_scores
from advord._ensemble.encoding import EncodedTable
from advord._ensemble.mixture import Mixture, decide
from advord._ensemble.model import AutoModel, Importances, KnownSubjects
from advord._ensemble.search import Search, measure_importances
from advord._ordinal.losses import Loss
from advord._training.folds import Fold, Sample
from advord._training.subjects import find_subject
from advord._training.validation import COVERAGE, Evidence, HeldOut, Metric
from advord._utils.answers import Answers
from advord._utils.labels import Scale
from advord._utils.threads import one_blas_thread
from advord._utils.typing import Bools, Floats, Ints

# Counted as fewer rows, a few large groups would put every level in a 90% interval.
_FEWEST_FOR_INTERVALS = 12

_LEAST_CORRELATION = 0.02  # with less, a subject's id would not repay a second search
_FEW_REPEATS = 0.01  # of the rows, which is too few to hide such a correlation


class _Predictions(NamedTuple):
    """Every candidate's probabilities, (n_candidates, n, K), for the test rows of a fold."""

    fold: Fold
    candidates: Floats


class _Choices(NamedTuple):
    """All that is chosen on held-out rows."""

    shares: Floats
    calibration: Calibration
    costs: Floats | None


class _Trained(NamedTuple):
    mixture: Mixture
    held_out: list[HeldOut]
    importances: Importances


@dataclass(frozen=True, eq=False)
class AutoTrainer:
    """``class_weights`` has one entry for each level, and bears on all but the intervals.

    ``monotone`` has signs by column index. With ``n_folds``, every one of that many folds is run.
    """

    scale: Scale
    loss: Loss
    class_weights: Floats
    monotone: Mapping[int, int]
    n_folds: int | None
    seed: int
    n_jobs: int | None
    verbose: bool

    def fit(
        self, values: Values, ranks: Ints, weights: Floats, counts: Ints, groups: Ints | None
    ) -> tuple[AutoModel, Evidence]:
        """Rows of no weight or count must be gone already."""
        schema = values.schema
        found = find_subject(values, ranks, counts) if groups is None else None
        subject = None if found is None else schema.names.index(found.name)
        subjects = groups if found is None else found.groups
        sample = self._sample(values, ranks, weights, counts, subjects)
        if subjects is None:
            subjects = np.zeros(len(values), dtype=np.intp)
            subjects[sample.rows] = sample.units
        # Rounded, so that the weights' unit cannot change the encoders.
        ratios = (weights / weights.max()).astype(np.float32).astype(np.float64)
        table = EncodedTable.learn(values, ratios * counts, counts, subject, self.monotone)
        is_used = np.isin(np.arange(len(schema.columns)), schema.used)
        is_shown = is_used & (np.arange(len(is_used)) != subject)
        with one_blas_thread() if effective_n_jobs(self.n_jobs) > 1 else nullcontext():
            general = self._train(table, sample, is_shown, subjects)
            evidence = Evidence(sample, general.held_out, None if found is None else found.name)
            importances = general.importances
            known = None
            # A subject's equal rows are merged, which hides their likeness from the errors.
            has_repeats = len(sample) < (1 - _FEW_REPEATS) * counts.sum()
            if subject is not None and (has_repeats or _subjects_matter(general.held_out)):
                by_row = self._sample(values, ranks, weights, counts, None)
                own = self._train(table, by_row, is_used, subjects)
                known = KnownSubjects(subject, own.mixture)
                evidence = replace(evidence, known=own.held_out)
                importances = _merged(importances, own.importances, is_shown)
        model = AutoModel(
            self.scale,
            self.loss,
            schema,
            table.dense_encoder,
            general.mixture,
            _normalised(importances),
            table.sparse_encoder if known or general.mixture.additive else None,
            evidence.subject,
            known,
            {schema.names[index]: sign for index, sign in self.monotone.items()},
            evidence.figures(Metric(self.scale, self.loss)),
        )
        return model, evidence

    def beats_chance(self, held_out: Sequence[HeldOut]) -> bool:
        """Whether the score is better than the labels' frequencies', by a standard error."""
        gains = []
        for answers, test, train in held_out:
            assert answers.probabilities is not None
            counted = np.bincount(train.ranks, train.weights, len(self.class_weights))
            totals = counted * self.class_weights
            chance = row_scores(totals / totals.sum(), test.ranks)
            gains.append(chance - row_scores(answers.probabilities, test.ranks))
        ranks, weights = _pooled([part.test for part in held_out])
        tilted = weights * self.class_weights[ranks]
        gain = np.average(np.concatenate(gains), weights=tilted)
        variance = np.average((np.concatenate(gains) - gain) ** 2, weights=tilted)
        return bool(gain > np.sqrt(variance / weights.sum()))

    def _sample(
        self, values: Values, ranks: Ints, weights: Floats, counts: Ints, groups: Ints | None
    ) -> Sample:
        """The distinct rows in random order, whatever order they came in."""
        sample = Sample.of_values(values, ranks, weights, counts, groups)
        return sample.take(np.random.default_rng(self.seed).permutation(len(sample)))

    def _train(
        self, table: EncodedTable, sample: Sample, is_used: Bools, subjects: Ints
    ) -> _Trained:
        tilt = self.class_weights / np.average(
            self.class_weights[sample.ranks], weights=sample.weights
        )
        search = Search(
            table, sample, tilt, is_used, subjects, self.seed, self.n_jobs, self.verbose
        )
        trials = search.trials(self.n_folds)
        candidates = sorted(trials[0].fits, key=lambda one: (one.kind.__name__, one.step))
        parts = [
            _Predictions(trial.fold, np.array([trial.probabilities[one] for one in candidates]))
            for trial in trials
        ]
        choices = self._choose(parts)
        shares = {
            candidate: share
            for candidate, share in zip(candidates, choices.shares.tolist(), strict=True)
            if share
        }
        importances = measure_importances(table, trials, shares, self.seed)
        members, additive = search.final_fit(trials, shares)
        mixture = Mixture(members, choices.calibration, additive, choices.costs)
        return _Trained(mixture, list(self._held_out(parts)), importances)

    def _choose(self, parts: Sequence[_Predictions]) -> _Choices:
        candidates = np.concatenate([part.candidates for part in parts], axis=1)
        ranks, weights = _pooled([part.fold.test for part in parts])
        tilted = weights * self.class_weights[ranks]
        tilted *= weights.sum() / tilted.sum()
        shares = best_shares(candidates, ranks, tilted)
        probabilities = np.tensordot(shares, candidates, 1)
        costs = kappa_costs(probabilities, tilted) if isinstance(self.loss, Kappa) else None
        return _Choices(shares, Calibration.learn(probabilities, ranks, weights), costs)

    def _held_out(self, parts: list[_Predictions]) -> Iterator[HeldOut]:
        """Each part's answers under choices made on the other parts, so that none flatters."""
        if len(parts) == 1:
            parts = _halves(parts[0], self.seed)
        for part in parts:
            shares, calibration, costs = self._choose([one for one in parts if one is not part])
            probabilities = np.tensordot(shares, part.candidates, 1)
            labels = self.loss.action_labels(self.scale)[decide(probabilities, self.loss, costs)]
            intervals = self.scale.levels[calibration.intervals(probabilities, COVERAGE)]
            answers = Answers(labels, probabilities, intervals=intervals)
            yield HeldOut(answers, part.fold.test, part.fold.train)


def _pooled(samples: Sequence[Sample]) -> tuple[Ints, Floats]:
    """The ranks, and weights that sum to the number of independent rows."""
    weights = np.concatenate([sample.weights for sample in samples])
    n_independent = sum(sample.n_independent for sample in samples)
    n_least = min(sum(sample.n_effective for sample in samples), _FEWEST_FOR_INTERVALS)
    weights *= max(n_independent, n_least) / weights.sum()
    return np.concatenate([sample.ranks for sample in samples]), weights


def _halves(part: _Predictions, seed: int) -> list[_Predictions]:
    train, test = part.fold
    position = np.zeros(test.rows.max() + 1, dtype=np.intp)
    position[test.rows] = np.arange(len(test))
    return [
        _Predictions(Fold(train, half), part.candidates[:, position[half.rows]])
        for _, half in test.split(2, seed)
    ]


def _subjects_matter(held_out: Sequence[HeldOut]) -> bool:
    """Whether one row's error tells of its subject's other rows, so that knowing the id helps."""
    units = np.concatenate([part.test.units for part in held_out])
    probabilities = np.vstack([np.asarray(part.answers.probabilities) for part in held_out])
    ranks = np.concatenate([part.test.ranks for part in held_out])
    errors = probabilities.cumsum(axis=1) - (ranks[:, None] <= np.arange(probabilities.shape[1]))
    errors -= errors.mean(axis=0)
    squares = np.sum(errors**2)
    products = sum(np.sum(np.bincount(units, column) ** 2) for column in errors.T) - squares
    sizes = np.bincount(units)
    n_pairs = sizes @ (sizes - 1)
    # The correlation between two rows of a subject, against its own standard error.
    least = max(_LEAST_CORRELATION * n_pairs, np.sqrt(2 * n_pairs))
    return bool(products > least * squares / len(units))


def _merged(general: Importances, known: Importances, is_shown: Any) -> Importances:
    """Other columns can stand in for a known subject's id, so they are judged on new subjects."""
    names = Importances.__struct_fields__
    return Importances(
        *(np.where(is_shown, getattr(general, name), getattr(known, name)) for name in names)
    )


def _normalised(importances: Importances) -> Importances:
    shares = importances.shares / (importances.shares.sum() or 1)
    return Importances(shares, importances.gains, importances.errors)
