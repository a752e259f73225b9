"""Measure a model's answers on held-out rows by its own loss, beside a constant's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from advord._ordinal.losses import Absolute, Loss
from advord._training.folds import Sample
from advord._utils.answers import Answers, Report
from advord._utils.labels import Scale, cumulative
from advord._utils.typing import Floats, Ints
from advord.metrics import quadratic_kappa, ranked_probability_score

COVERAGE = 0.9  # of the intervals that are measured
_MAIN_FIGURES = "error", "ranked_probability_score", "kappa"


class HeldOut(NamedTuple):
    """One model's answers for ``test``. The baseline may know the labels of ``train``."""

    answers: Answers
    test: Sample
    train: Sample


@dataclass(frozen=True, eq=False)
class Metric:
    """How a model with this ``scale`` and ``loss`` is judged.

    ``wider`` is the scale of the test labels, if they hold numbers that training never saw. Only
    the absolute error gives those a cost.
    """

    scale: Scale
    loss: Loss
    by_auc: bool = False
    wider: Scale | None = None

    @property
    def name(self) -> str:
        if self.by_auc:
            return "1 - AUC"
        return "1 - quadratic kappa" if self._by_kappa else self.loss.metric(self.scale)

    def summary(self, parts: Sequence[HeldOut], everyone: Sample) -> Report:
        """The figures of all the parts together. ``everyone`` names the baseline's prediction."""
        index = {action: i for i, action in enumerate(self._actions)}
        confusion = np.zeros(self._costs.T.shape)
        baseline = np.zeros_like(confusion)
        for answers, test, train in parts:
            actions = np.array([index[label] for label in answers.predicted.tolist()])
            np.add.at(confusion, (test.ranks, actions), test.weights)
            baseline[:, self._best_constant(train)] += self._totals(test)
        are_whole = np.allclose(confusion, confusion.round(), 1e-12, 0) and confusion.max() < 2**53
        levels = self._test_scale.levels.tolist()
        is_right = np.array([[level == action for action in index] for level in levels])
        report: Report = {
            "metric": self.name,
            "error": self._mean_cost(confusion),
            "baseline_error": self._mean_cost(baseline),
            "baseline_prediction": self._actions[self._best_constant(everyone)],
            "accuracy": float(confusion[is_right].sum() / confusion.sum())
            if is_right.any()
            else None,
            "levels": levels,
            "predictions": self._actions,
            "confusion": (confusion.round().astype(np.int64) if are_whole else confusion).tolist(),
        }
        if self.by_auc:
            auc = _mean_auc(parts)
            report |= {"error": 1 - auc, "baseline_error": 0.5, "auc": auc}
        if self._by_kappa:
            labels, predicted = np.indices(confusion.shape).reshape(2, -1)
            kappa = quadratic_kappa(labels, predicted, sample_weight=confusion.ravel())
            report |= {"error": 1 - kappa, "baseline_error": 1.0, "kappa": kappa}
        if parts[0].answers.probabilities is not None:
            report |= _pooled(parts, self._probability_scores)
        if parts[0].answers.intervals is not None:
            report["interval"] = {"nominal": COVERAGE, **_pooled(parts, self._interval_scores)}
        return report

    @property
    def _by_kappa(self) -> bool:
        return self.loss.name == "kappa"

    @property
    def _test_scale(self) -> Scale:
        return self.wider or self.scale

    @cached_property
    def _actions(self) -> list[Any]:
        return self.loss.action_names(self._test_scale)

    @cached_property
    def _costs(self) -> Floats:
        """``[action, rank]``."""
        scale = self._test_scale
        n_levels = len(scale.levels)
        if self._by_kappa:
            return np.subtract.outer(np.arange(float(n_levels)), np.arange(n_levels)) ** 2
        loss = self.loss if n_levels == len(self.scale.levels) else Absolute(n_levels)
        actions = np.indices((loss.n_actions, n_levels))[0]
        return np.array([loss.costs(scale, action, scale.levels) for action in actions])

    @cached_property
    def _own_ranks(self) -> Ints:
        """Each test level's rank for the model. A new number counts as its neighbour."""
        own = Scale(self.scale.levels, declared=False)
        ranks = np.ceil(own.fractional_ranks(self._test_scale.levels))
        return ranks.clip(0, len(own.levels) - 1).astype(np.intp)

    def _probability_scores(self, part: HeldOut) -> Report:
        """The baseline gives every row the levels' frequencies."""
        answers, test, train = part
        assert answers.probabilities is not None
        n_levels = len(self.scale.levels)
        totals = np.bincount(self._own_ranks[train.ranks], train.weights, n_levels)
        forecasts = {"": answers.probabilities, "baseline_": np.tile(1.0 * totals, (len(test), 1))}
        return {
            f"{whose}ranked_probability_score": ranked_probability_score(
                self._own_ranks[test.ranks],
                cumulative(forecast),
                classes=np.arange(n_levels),
                sample_weight=test.weights,
            )
            for whose, forecast in forecasts.items()
        }

    def _interval_scores(self, part: HeldOut) -> Report:
        answers, test, _ = part
        assert answers.intervals is not None
        lowest, highest = map(self._test_scale.ranks, answers.intervals.T)
        holds = (lowest <= test.ranks) & (test.ranks <= highest)
        widths = self._own_ranks[highest] - self._own_ranks[lowest] + 1
        return {
            "coverage": np.average(holds, weights=test.weights),
            "mean_levels": np.average(widths, weights=test.weights),
        }

    def _totals(self, sample: Sample) -> Floats:
        n_levels = len(self._test_scale.levels)
        return np.bincount(sample.ranks, sample.weights, n_levels).astype(np.float64)

    def _mean_cost(self, confusion: Floats) -> float:
        return float((confusion * self._costs.T).sum() / confusion.sum())

    def _best_constant(self, sample: Sample) -> int:
        """The one action that costs least on these rows: for the absolute error, the median."""
        return int((self._costs @ self._totals(sample)).argmin())


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the folds of ``sample`` showed.

    If the column ``subject`` names a repeating subject, ``held_out`` is for new subjects, and
    ``known`` for new rows of known ones.
    """

    sample: Sample
    held_out: Sequence[HeldOut]
    subject: str | None = None
    known: Sequence[HeldOut] = ()

    def figures(self, metric: Metric) -> dict[str, float]:
        """The main numbers of the command line's report, which are also ``validation_``."""
        figures = self._figures(metric, self.held_out)
        if self.known:
            figures |= {f"known_{key}": x for key, x in self._figures(metric, self.known).items()}
        return figures

    def _figures(self, metric: Metric, parts: Sequence[HeldOut]) -> dict[str, float]:
        summary = metric.summary(parts, self.sample)
        figures = {key: value for key, value in summary.items() if key.endswith(_MAIN_FIGURES)}
        if "interval" in summary:
            figures["coverage"] = summary["interval"]["coverage"]
        return figures


def _pooled(parts: Sequence[HeldOut], measure: Callable[[HeldOut], Report]) -> Report:
    """The mean over all rows, from each part's own means."""
    means = [measure(part) for part in parts]
    totals = [part.test.weights.sum() for part in parts]
    return {key: float(np.average([one[key] for one in means], weights=totals)) for key in means[0]}


def _mean_auc(parts: Sequence[HeldOut]) -> float:
    """Scores of different models are on different scales, so AUC is averaged and not pooled."""
    from sklearn.metrics import roc_auc_score  # slow to import, and no other metric needs it

    aucs = [
        roc_auc_score(test.ranks, answers.scores, sample_weight=test.weights)
        for answers, test, _ in parts
        if np.ptp(test.ranks)
    ]
    if not aucs and len(parts) > 1:
        raise ValueError("No fold holds both classes, which AUC needs. Use fewer folds.")
    if not aucs:
        raise ValueError("AUC needs rows of both classes, and these rows have only one.")
    return float(np.mean(aucs))
