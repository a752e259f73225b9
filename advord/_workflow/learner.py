"""Each kind of model: its estimator, its search, and what a report says of it."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from joblib import parallel_config
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from tqdm import tqdm

from advord._estimators.diagnostics import check_search
from advord._estimators.gaussian import GaussianAUCClassifier, GaussianErrorClassifier
from advord._estimators.ordinal import AdversarialOrdinalClassifier
from advord._kernels import KERNELS
from advord._ordinal.losses import Abstain
from advord._tables.loss_matrix import LossMatrix
from advord._tables.words import fold
from advord._training.search import Search
from advord._typing import Ints, Labels, Matrix
from advord._workflow.options import FitOptions
from advord.exceptions import DegenerateModelWarning

_MANY_ROWS = 500
_GAUSSIAN_GRID = {"shrinkage": ["auto", 0.001, 0.03, 0.3], "n_components": [1, 4, 16]}


def stratified_folds(ranks: Ints, n_folds: int, seed: int) -> list[tuple[Ints, Ints]]:
    """Deal the shuffled rows of each class out in turn. A class may be rarer than the folds."""
    shuffled = np.random.default_rng(seed).permutation(len(ranks))
    folds = np.empty(len(ranks), dtype=np.intp)
    folds[shuffled[np.argsort(ranks[shuffled], kind="stable")]] = np.arange(len(ranks)) % n_folds
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


class Learner(ABC):
    """Fits a new model each time, to whichever rows it is given."""

    estimator_class: ClassVar[type]
    is_binary: ClassVar[bool] = False

    def __init__(self, options: FitOptions, levels: Labels) -> None:
        self.options, self.levels = options, levels
        self.last_search: Any = None  # if the search is of a kind that can be drawn
        self.template = self.estimator_class(
            class_weight="balanced" if options.balanced else None,
            random_state=options.seed,
            **options.parameters,
        )

    def fit(self, X: Matrix, ranks: Ints, bar: tqdm) -> Any:
        """Train, and move the bar on by one."""
        model, goal = clone(self.template), round(bar.n) + 1
        if self.options.tune:
            # Nobody knows how many steps a climb has left, so each covers half the way.
            model.set_params(**self._search(X, ranks, lambda: bar.update((goal - bar.n) / 2)))
        model.fit(X, self.levels[ranks])
        bar.update(goal - bar.n)
        return model

    @abstractmethod
    def _search(self, X: Matrix, ranks: Ints, after_step: Callable[[], Any]) -> dict[str, Any]:
        """The best values, on these rows, of the parameters that the options leave open."""

    @staticmethod
    @abstractmethod
    def parameters(estimator: Any) -> dict[str, Any]:
        """The settings that are worth reporting."""

    @classmethod
    def solution(cls, estimator: Any, levels: Labels, columns: list[str]) -> dict[str, Any]:
        """The objective, whichever certificate the estimator has, and any weights by column.

        A column has one weight, which pushes toward the upper levels, or one for each level.
        """
        weights = None
        if (coef := getattr(estimator, "coef_", None)) is not None:
            if cls.is_binary and estimator.classes_[1] != levels[1]:
                coef = -coef
            by_column = coef[0] if len(coef) == 1 else coef.T
            weights = dict(zip(columns, by_column.tolist(), strict=True))
        return {
            "objective": estimator.objective_,
            "duality_gap": getattr(estimator, "duality_gap_", None),
            "gradient_norm": getattr(estimator, "gradient_norm_", None),
            "converged": bool(estimator.converged_),
            "weights": weights,
        }


class OrdinalLearner(Learner):
    estimator_class = AdversarialOrdinalClassifier

    def __init__(self, options: FitOptions, levels: Labels) -> None:
        super().__init__(options, levels)
        loss, actions, classes = options.loss, None, levels.tolist()
        if isinstance(loss, LossMatrix):
            loss, actions = loss.on_scale(classes)
        if isinstance(loss, Abstain) and fold(loss.label) in map(fold, classes):
            raise ValueError(f"{loss.label!r} is a level. Choose another --abstain-label.")
        self.template.set_params(loss=loss, actions=actions or None, classes=classes)

    def _search(self, X: Matrix, ranks: Ints, after_step: Callable[[], Any]) -> dict[str, Any]:
        fixed, folds = self.options.parameters, _search_folds(ranks)
        data, spec = clone(self.template).__advord_task__(X, self.levels[ranks], None)
        search = Search(
            data, spec, stratified_folds(ranks, folds, self.options.seed), self.options.jobs
        )
        gamma = spec.basis.kernel.gamma if "gamma" in fixed else None
        # Threads start at once, and cannot outlive a Ctrl-C as worker processes would.
        with parallel_config(backend="threading"):
            search.climb(fixed.get("C"), gamma, after_step)
        check_search(search)
        self.last_search, best = search, search.best
        return {"C": best.C, "gamma": best.gamma if search.has_gamma else self.template.gamma}

    @staticmethod
    def parameters(estimator: Any) -> dict[str, Any]:
        of_kernel, loss = KERNELS[estimator.kernel].parameters, estimator.loss
        settings = _settings(estimator, "features", "kernel", "C", *of_kernel, "n_landmarks")
        return settings | {"loss": "matrix" if isinstance(loss, np.ndarray) else str(loss)}


class GaussianLearner(Learner):
    is_binary = True
    balanced_scoring: ClassVar[str | None] = None

    def _search(self, X: Matrix, ranks: Ints, after_step: Callable[[], Any]) -> dict[str, Any]:
        n_folds = min(_search_folds(ranks), np.bincount(ranks).min())
        if n_folds < 2:
            raise ValueError("--tune needs at least three rows of each class.")
        search = GridSearchCV(
            self.template,
            _GAUSSIAN_GRID | {name: [value] for name, value in self.options.parameters.items()},
            scoring=self.balanced_scoring if self.options.balanced else None,
            cv=stratified_folds(ranks, n_folds, self.options.seed),
            refit=False,
            error_score="raise",
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DegenerateModelWarning)  # it matters of the winner only
            return dict(search.fit(X, ranks).best_params_)

    @staticmethod
    def parameters(estimator: Any) -> dict[str, Any]:
        return _settings(estimator, "shrinkage", "n_components")


class ErrorLearner(GaussianLearner):
    estimator_class = GaussianErrorClassifier
    balanced_scoring = "balanced_accuracy"


class AUCLearner(GaussianLearner):
    estimator_class = GaussianAUCClassifier


LEARNERS: dict[str, type[Learner]] = {
    "ordinal": OrdinalLearner,
    "error": ErrorLearner,
    "auc": AUCLearner,
}


def _settings(estimator: Any, *names: str) -> dict[str, Any]:
    values = {name: getattr(estimator, name) for name in (*names, "class_weight")}
    return {name: value for name, value in values.items() if value is not None}


def _search_folds(ranks: Ints) -> int:
    """With many rows, three folds rank the candidates well enough, in a fraction of the time."""
    return 3 if len(ranks) > _MANY_ROWS else 5
