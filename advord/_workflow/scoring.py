"""Measure a model's predictions by the loss that it was trained on."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.metrics import roc_auc_score

from advord._estimators.gaussian import GaussianAUCClassifier
from advord._labels import Scale
from advord._ordinal.losses import resolve_loss
from advord._typing import Floats, Ints, Labels, Matrix

Report: TypeAlias = dict[str, Any]

_ONE_MINUS_AUC = "1 - AUC"


class Outcome(NamedTuple):
    """How one model did on some rows. Tables have a row a level, and a column an action."""

    confusion: Ints
    baseline_confusion: Ints
    ranking_error: float | None  # 1 - AUC, if that is the metric and both classes occur


@dataclass(frozen=True, eq=False)
class Metric:
    """``costs[action, rank]``. The actions are the levels, and then any others."""

    name: str
    levels: list[Any]
    actions: list[Any]
    costs: Floats

    @classmethod
    def of(cls, estimator: Any, levels: Labels) -> "Metric":
        """The metric of an estimator, fitted or not, on this scale."""
        scale = Scale(levels, declared=True)
        loss = resolve_loss(getattr(estimator, "loss", "zero_one"), len(levels))
        loss = loss.with_actions(getattr(estimator, "actions", None), scale)
        costs = [loss.costs(scale, np.full(len(levels), a), levels) for a in range(loss.n_actions)]
        name = (
            _ONE_MINUS_AUC if isinstance(estimator, GaussianAUCClassifier) else loss.metric(scale)
        )
        return cls(name, levels.tolist(), [*levels.tolist(), *loss.extra_actions], np.array(costs))

    def answers(self, estimator: Any, X: Matrix) -> dict[str, Any]:
        """What ``outcome`` needs of the model, as arrays with an entry for each row."""
        answers = {"predicted": estimator.predict(X)}
        if self.name == _ONE_MINUS_AUC:
            toward_upper_level = 1 if estimator.classes_[1] == self.levels[1] else -1
            answers["scores"] = toward_upper_level * estimator.decision_function(X)
        return answers

    def outcome(
        self, ranks: Ints, known_ranks: Ints, predicted: Labels, scores: Floats | None = None
    ) -> Outcome:
        """Score the answers, and the constant that is best for ``known_ranks``."""
        places = {action: place for place, action in enumerate(self.actions)}
        confusion = self._confusion(ranks, [places[label] for label in predicted.tolist()])
        baseline = self._confusion(ranks, self._best_constant(known_ranks))
        if scores is None or ranks.min() == ranks.max():
            return Outcome(confusion, baseline, None)
        return Outcome(confusion, baseline, 1 - float(roc_auc_score(ranks, scores)))

    def summary(self, outcomes: list[Outcome], ranks: Ints, key: str, if_no_auc: str) -> Report:
        """The outcomes together, with their error under ``key``."""
        confusions, baselines, rankings = zip(*outcomes, strict=True)
        confusion = np.sum(confusions, axis=0)
        report: Report = {
            key: self._mean_cost(confusion),
            "baseline_error": self._mean_cost(np.sum(baselines, axis=0)),
            "baseline_prediction": self.actions[self._best_constant(ranks)],
            "accuracy": float(confusion.trace() / confusion.sum()),
            "levels": self.levels,
            "predictions": self.actions,
            "confusion": confusion.tolist(),
        }
        if self.name != _ONE_MINUS_AUC:
            return report
        # Scores of different models are on different scales, so AUC is averaged and not pooled.
        if not (errors := [error for error in rankings if error is not None]):
            raise ValueError(if_no_auc)
        error = float(np.mean(errors))
        return report | {key: error, "baseline_error": 0.5, "auc": 1 - error}

    def _confusion(self, ranks: Ints, actions: list[int] | int) -> Ints:
        counts = np.zeros((len(self.levels), len(self.actions)), dtype=np.intp)
        np.add.at(counts, (ranks, np.asarray(actions)), 1)
        return counts

    def _mean_cost(self, confusion: Ints) -> float:
        return float((confusion * self.costs.T).sum() / confusion.sum())

    def _best_constant(self, ranks: Ints) -> int:
        """The one action that costs least on these rows: for the absolute error, the median."""
        return int((self.costs @ np.bincount(ranks, minlength=len(self.levels))).argmin())
