"""The four tables of Ghanbari and Scheinberg's slides, by five-fold cross-validation."""

import time
import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import StandardScaler

from advord._estimators.gaussian import GaussianAUCClassifier, GaussianErrorClassifier
from advord._experiments import slides_published as published
from advord._experiments.protocol import Experiment, Outcome, Table
from advord._experiments.slides_data import N_FOLDS, RealSet, Recipe, draw, load
from advord._utils.typing import Ints, Matrix
from advord.baselines import LogisticRegression, PairwiseHingeClassifier

# Each model's own ``score`` is its table's measure: accuracy or AUC.
_ON_MOMENTS = {
    "F_error": GaussianErrorClassifier(refit_intercept=False),
    "F_AUC": GaussianAUCClassifier(),
}
_BASELINES = {
    "F_log": LogisticRegression(max_iter=5000),
    "F_hinge": PairwiseHingeClassifier(tol=1e-3),
}
_EXACT = "-exact"
_CS = np.logspace(-5, 2, 8)
_INNER_FOLDS = 3
_SEARCH_ITERATIONS = 500
_CLEARLY_WORSE = 0.002
_SPARSE_BELOW = 0.2  # the share of non-zero entries


def evaluate(
    data: Recipe | RealSet, model: str, split: int, seed: int, settings: dict[str, Any]
) -> Outcome:
    """Train on four folds, with any flipped labels, and score on the fifth, with true labels."""
    if isinstance(data, Recipe):
        X, y, y_clean, moments = draw(data)
    else:
        X, y, y_clean, moments = data.X, data.y, data.y, None
        if X.nnz >= _SPARSE_BELOW * X.shape[0] * X.shape[1]:
            X = X.toarray()
    folds = StratifiedKFold(N_FOLDS, shuffle=True, random_state=seed)
    train, test = list(folds.split(X, y_clean))[split]
    X_train, X_test = X[train], X[test]
    if model in _BASELINES:
        scaler = StandardScaler(with_mean=not sparse.issparse(X)).fit(X_train)
        X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)
        estimator = _tuned(_BASELINES[model], X_train, y[train], seed)
    else:
        estimator = clone(_ON_MOMENTS[model.removesuffix(_EXACT)])
    if model.endswith(_EXACT):
        fit = partial(estimator.fit_moments, moments)
    else:
        fit = partial(estimator.fit, X_train, y[train])
    start = time.process_time()
    fit()
    seconds = time.process_time() - start
    return Outcome(estimator.score(X_test, y_clean[test]), seconds)


def _tuned(baseline: Any, X: Matrix, y: Ints, seed: int) -> Any:
    """Choose C within these training rows: any other fold's training rows hold our test rows.

    Large values of C are by far the slowest, so the search climbs, and ends once two values
    running score clearly below the best.
    """
    folds = StratifiedKFold(_INNER_FOLDS, shuffle=True, random_state=seed)
    scores: list[float] = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # only the fit that is scored counts
        for C in _CS:
            trial = clone(baseline).set_params(C=C, max_iter=_SEARCH_ITERATIONS)
            scores.append(cross_val_score(trial, X, y, cv=folds, error_score="raise").mean())
            if max(scores[-2:]) < max(scores) - _CLEARLY_WORSE:
                break
    return clone(baseline).set_params(C=_CS[np.argmax(scores)])


def _experiment(
    name: str, measure: str, models: tuple[str, str], artificial: Any, real: Any
) -> Experiment:
    with_exact = (models[0] + _EXACT, *models)
    return Experiment(
        name=name,
        tables=(
            Table(f"{measure} on artificial data", tuple(artificial), with_exact),
            Table(f"{measure} on real data", tuple(real), models),
        ),
        published=published.by_cell(artificial, with_exact) | published.by_cell(real, models),
        n_splits=N_FOLDS,
        higher_is_better=True,
        load=load,
        evaluate=evaluate,
    )


ERROR = _experiment(
    "error", "Accuracy", ("F_error", "F_log"), published.ERROR_ARTIFICIAL, published.ERROR_REAL
)
AUC = _experiment("auc", "AUC", ("F_AUC", "F_hinge"), published.AUC_ARTIFICIAL, published.AUC_REAL)
