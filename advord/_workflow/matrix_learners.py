"""The ordinal and the Gaussian models, each with its search."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from joblib import parallel_config
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from advord._estimators.diagnostics import check_range_of_C, check_search
from advord._estimators.gaussian import GaussianAUCClassifier, GaussianErrorClassifier
from advord._estimators.ordinal import AdversarialOrdinalClassifier
from advord._training.search import Search
from advord._utils.kernels import KERNELS
from advord._utils.typing import Ints, Matrix
from advord._utils.validation import row_weights
from advord._workflow.folds import Sample
from advord._workflow.learner import MatrixLearner, search_folds, settings
from advord._workflow.predictors import AUCPredictor, ErrorPredictor, Predictor
from advord.exceptions import DegenerateModelWarning

_GAUSSIAN_GRID = {"shrinkage": ["auto", 0.001, 0.03, 0.3], "n_components": [1, 4, 16]}


class OrdinalLearner(MatrixLearner):
    estimator_class = AdversarialOrdinalClassifier
    predictor_class = Predictor

    def parameters(self, estimator: Any) -> dict[str, Any]:
        names = "kernel", "C", *KERNELS[estimator.kernel].parameters, "n_landmarks", "loss"
        played = {"features": estimator.features_, "temperature": estimator.temperature_}
        return played | settings(estimator, *names)

    def _search(
        self, X: Matrix, sample: Sample, after_step: Callable[[], Any]
    ) -> tuple[dict[str, Any], Any]:
        fixed, deal = self.options.parameters, sample.deal(search_folds(sample), self.options.seed)
        if not np.ptp(deal.folds):
            tune = self.options.reading.flag("tune")
            raise ValueError(
                f"{tune} needs at least three groups, and two in each fold's training."
            )
        rows = X if len(deal.places) == X.shape[0] else X[deal.places]
        labels = self.levels[sample.ranks[deal.places]]
        data, spec = clone(self.template).__advord_task__(rows, labels, deal.weights)
        search = Search(data, spec, deal.splits, self.options.jobs)
        gamma = spec.basis.kernel.gamma if "gamma" in fixed else None
        # Threads start at once, and cannot outlive a Ctrl-C as worker processes would.
        with parallel_config(backend="threading"):
            search.in_two_stages([fixed["C"]] if "C" in fixed else None, gamma and [gamma])
        check_search(search)
        check_range_of_C(search)
        best = search.best
        gamma = best.gamma if search.has_gamma else self.template.gamma
        return {"C": best.C, "gamma": gamma}, search


class ErrorLearner(MatrixLearner):
    estimator_class: ClassVar[type] = GaussianErrorClassifier
    predictor_class: ClassVar[type[Predictor]] = ErrorPredictor
    is_binary = True

    def parameters(self, estimator: Any) -> dict[str, Any]:
        return settings(estimator, "shrinkage", "n_components")

    def _search(
        self, X: Matrix, sample: Sample, after_step: Callable[[], Any]
    ) -> tuple[dict[str, Any], Any]:
        rarest = np.bincount(sample.ranks, sample.weights if sample.are_counts else None).min()
        deal = sample.deal(int(min(search_folds(sample), rarest)), self.options.seed)
        ranks = sample.ranks[deal.places]
        splits = [pair for pair in deal.splits if all(len(set(ranks[part])) == 2 for part in pair)]
        if not splits:
            units = "rows of" if sample.groups is None else "groups with"
            tune = self.options.reading.flag("tune")
            raise ValueError(f"{tune} needs at least three {units} each class.")

        def score(values: dict[str, Any], kept: Ints, held: Ints) -> float:
            model = clone(self.template).set_params(**values)
            model.fit(X[deal.places[kept]], ranks[kept], deal.weights[kept])
            weights = row_weights(deal.weights[held], model.class_weight, np.arange(2), ranks[held])
            return float(model.score(X[deal.places[held]], ranks[held], weights))

        fixed = {name: [value] for name, value in self.options.parameters.items()}
        grid = list(ParameterGrid(_GAUSSIAN_GRID | fixed))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DegenerateModelWarning)  # it matters of the winner only
            means = [np.mean([score(values, *pair) for pair in splits]) for values in grid]
        return grid[np.round(means, 12).argmax()], None


class AUCLearner(ErrorLearner):
    estimator_class = GaussianAUCClassifier
    predictor_class = AUCPredictor
