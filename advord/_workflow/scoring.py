"""Measure a model's answers by the loss that it was trained on, beside a constant's."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from advord._ordinal.losses import Absolute
from advord._utils.labels import Scale, cumulative
from advord._utils.typing import Floats, Ints, Labels
from advord._workflow.folds import Sample
from advord._workflow.predictors import Answers, Predictor, Report
from advord.metrics import ranked_probability_score

COVERAGE = 0.9  # of the ranges that a report measures

_ONE_MINUS_AUC = "1 - AUC"


class Outcome(NamedTuple):
    """One model's answers for ``held``. The baseline may know the labels of ``known``."""

    answers: Answers
    held: Sample
    known: Sample


@dataclass(frozen=True, eq=False)
class Metric:
    """``costs[action, rank]``. The actions are the levels, and then any others."""

    name: str
    scale: Scale
    actions: list[Any]
    costs: Floats
    predictor: Predictor

    @classmethod
    def of(cls, predictor: Predictor, levels: Labels) -> "Metric":
        """Under the absolute error, ``levels`` may have numbers that training never saw."""
        scale, n_levels = Scale(levels, declared=True), len(levels)
        loss = predictor.loss if n_levels == len(predictor.levels) else Absolute(n_levels)
        costs = [loss.costs(scale, np.full(n_levels, a), levels) for a in range(loss.n_actions)]
        name = _ONE_MINUS_AUC if predictor.is_judged_by_auc else loss.metric(scale)
        return cls(name, scale, [*levels.tolist(), *loss.extra_actions], np.array(costs), predictor)

    def summary(self, outcomes: list[Outcome], everyone: Sample, key: str, no_auc: str) -> Report:
        """The outcomes together, with their error under ``key``."""
        places = {action: place for place, action in enumerate(self.actions)}
        confusion, baseline = np.zeros((2, *self.costs.T.shape))
        for answers, held, known in outcomes:
            actions = np.array([places[label] for label in answers.predicted.tolist()])
            np.add.at(confusion, (held.ranks, actions), held.weights)
            baseline[:, self._best_constant(known)] += self._totals(held)
        are_whole = (confusion == confusion.round()).all() and confusion.max() < 2**53
        report: Report = {
            "metric": self.name,
            key: self._mean_cost(confusion),
            "baseline_error": self._mean_cost(baseline),
            "baseline_prediction": self.actions[self._best_constant(everyone)],
            "accuracy": float(confusion.trace() / confusion.sum()),
            "levels": self.scale.levels.tolist(),
            "predictions": self.actions,
            "confusion": (confusion.astype(np.int64) if are_whole else confusion).tolist(),
        }
        if self.predictor.is_judged_by_auc:
            auc = _mean_auc(outcomes, no_auc)
            report |= {key: 1 - auc, "baseline_error": 0.5, "auc": auc}
        if self.predictor.has_probabilities:
            report |= _pooled(outcomes, self._probability_scores)
        if self.predictor.has_intervals:
            report["interval"] = {"nominal": COVERAGE, **_pooled(outcomes, self._interval_scores)}
        return report

    def _probability_scores(self, outcome: Outcome) -> Report:
        """The baseline gives every row the levels' frequencies."""
        answers, held, known = outcome
        assert answers.probabilities is not None
        own, n_own = self._own_ranks(), len(self.predictor.levels)
        totals = np.bincount(own[known.ranks], known.weights, n_own).astype(np.float64)
        forecasts = {"": answers.probabilities, "baseline_": np.tile(totals, (len(held.rows), 1))}
        return {
            f"{whose}ranked_probability_score": ranked_probability_score(
                own[held.ranks],
                cumulative(forecast),
                classes=np.arange(n_own),
                sample_weight=held.weights,
            )
            for whose, forecast in forecasts.items()
        }

    def _interval_scores(self, outcome: Outcome) -> Report:
        answers, held, _ = outcome
        assert answers.intervals is not None
        lowest, highest = map(self.scale.ranks, answers.intervals.T)
        holds, own = (lowest <= held.ranks) & (held.ranks <= highest), self._own_ranks()
        return {
            "coverage": np.average(holds, weights=held.weights),
            "mean_levels": np.average(own[highest] - own[lowest] + 1, weights=held.weights),
        }

    def _own_ranks(self) -> Ints:
        """Each level's rank for the model. A number that it never saw counts as its neighbour."""
        own = Scale(self.predictor.levels, declared=False)
        ranks = np.ceil(own.fractional_ranks(self.scale.levels))
        return ranks.clip(0, len(own.levels) - 1).astype(np.intp)

    def _totals(self, sample: Sample) -> Floats:
        return np.bincount(sample.ranks, sample.weights, len(self.scale.levels)).astype(np.float64)

    def _mean_cost(self, confusion: Floats) -> float:
        return float((confusion * self.costs.T).sum() / confusion.sum())

    def _best_constant(self, sample: Sample) -> int:
        """The one action that costs least on these rows: for the absolute error, the median."""
        return int((self.costs @ self._totals(sample)).argmin())


def _pooled(outcomes: list[Outcome], measure: Any) -> Report:
    """The mean over all rows, from each outcome's own means."""
    parts, totals = list(map(measure, outcomes)), [one.held.weights.sum() for one in outcomes]
    return {key: float(np.average([one[key] for one in parts], weights=totals)) for key in parts[0]}


def _mean_auc(outcomes: list[Outcome], if_none: str) -> float:
    """Scores of different models are on different scales, so AUC is averaged and not pooled."""
    from sklearn.metrics import roc_auc_score  # slow to import, and no other metric needs it

    aucs = [
        roc_auc_score(held.ranks, answers.scores, sample_weight=held.weights)
        for answers, held, _ in outcomes
        if np.ptp(held.ranks)
    ]
    if not aucs:
        raise ValueError(if_none)
    return float(np.mean(aucs))
