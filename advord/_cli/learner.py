"""The estimator that the options of ``advord fit`` describe, and its search."""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from tqdm import tqdm

from advord._cli.climbing_search import ClimbingSearch
from advord._cli.loss_option import loss_and_actions
from advord._cli.model_options import GAUSSIAN_OPTIONS, ORDINAL_OPTIONS, given
from advord._estimators.gaussian import GaussianAUCClassifier, GaussianErrorClassifier
from advord._estimators.ordinal import AdversarialOrdinalClassifier
from advord._ordinal.losses import Abstain
from advord._tables.words import fold
from advord._typing import Ints, Labels, Matrix
from advord.exceptions import DegenerateModelWarning

_MANY_ROWS = 500
_GAUSSIAN_GRID = {"shrinkage": ["auto", 0.001, 0.03, 0.3], "n_components": [1, 4, 16]}


def stratified_folds(ranks: Ints, n_folds: int, seed: int) -> list[tuple[Ints, Ints]]:
    """Deal the shuffled rows of each class out in turn. A class may be rarer than the folds."""
    shuffled = np.random.default_rng(seed).permutation(len(ranks))
    folds = np.empty(len(ranks), dtype=np.intp)
    folds[shuffled[np.argsort(ranks[shuffled], kind="stable")]] = np.arange(len(ranks)) % n_folds
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


class Learner:
    """Fits a new model each time, to whichever rows it is given."""

    def __init__(self, args: argparse.Namespace, levels: Labels) -> None:
        self.args, self.levels = args, levels
        shared = {"class_weight": "balanced" if args.balanced else None, "random_state": args.seed}
        self.template: Any
        self.last_search: ClimbingSearch | None = None
        if args.model == "ordinal":
            loss, actions = loss_and_actions(args, levels.tolist())
            if isinstance(loss, Abstain) and fold(loss.label) in map(fold, levels.tolist()):
                raise ValueError(f"{loss.label!r} is a level. Choose another --abstain-label.")
            self.template = AdversarialOrdinalClassifier(
                loss=loss,
                actions=actions or None,
                classes=levels.tolist(),
                **shared,
                **given(args, ORDINAL_OPTIONS),
            )
        else:
            kind = GaussianAUCClassifier if args.model == "auc" else GaussianErrorClassifier
            self.template = kind(**shared, **given(args, GAUSSIAN_OPTIONS))

    def fit(self, X: Matrix, ranks: Ints, bar: tqdm) -> Any:
        """Train, and move the bar on by one."""
        model, goal = clone(self.template), round(bar.n) + 1
        if self.args.tune and self.args.model == "ordinal":
            # Nobody knows how many steps a climb has left, so each covers half the way.
            chosen = self._search_ordinal(X, ranks, lambda: bar.update((goal - bar.n) / 2))
            model.set_params(**chosen)
        elif self.args.tune:
            model.set_params(**self._search_gaussian(X, ranks))
        model.fit(X, self.levels[ranks])
        bar.update(goal - bar.n)
        return model

    def _search_ordinal(
        self, X: Matrix, ranks: Ints, after_step: Callable[[], Any]
    ) -> dict[str, Any]:
        args, parameters = self.args, self.template.get_params()
        for name in ("C", "gamma", "warm_start"):
            del parameters[name]
        search = ClimbingSearch(
            Cs=None if args.C is None else [args.C],
            gammas=None if args.gamma is None else [args.gamma],
            cv=stratified_folds(ranks, _search_folds(ranks), args.seed),
            n_jobs=args.jobs,
            **parameters,
        )
        search.after_step = after_step
        # Threads start at once, and cannot outlive a Ctrl-C as worker processes would.
        with parallel_config(backend="threading"):
            search.fit(X, self.levels[ranks])
        self.last_search = search
        return {"C": search.C_, "gamma": search.gamma_ or self.template.gamma}

    def _search_gaussian(self, X: Matrix, ranks: Ints) -> dict[str, Any]:
        args = self.args
        n_folds = min(_search_folds(ranks), np.bincount(ranks).min())
        if n_folds < 2:
            raise ValueError("--tune needs at least three rows of each class.")
        fixed = {name: [value] for name, value in given(args, GAUSSIAN_OPTIONS).items()}
        search = GridSearchCV(
            self.template,
            _GAUSSIAN_GRID | fixed,
            scoring="balanced_accuracy" if args.balanced and args.model == "error" else None,
            cv=stratified_folds(ranks, n_folds, args.seed),
            refit=False,
            error_score="raise",
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DegenerateModelWarning)  # it matters of the winner only
            return dict(search.fit(X, ranks).best_params_)


def _search_folds(ranks: Ints) -> int:
    """With many rows, three folds rank the candidates well enough, in a fraction of the time."""
    return 3 if len(ranks) > _MANY_ROWS else 5
