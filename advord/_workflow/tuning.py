"""Search for the parameters that the user left open, on folds of the training rows."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from advord._estimators.diagnostics import check_search
from advord._training.folds import Sample
from advord._training.search import Search
from advord._utils.kernels import resolve_kernel
from advord._utils.options import option
from advord._utils.typing import Floats, Ints, Labels, Matrix
from advord._utils.validation import row_weights
from advord._workflow.labelled import FitOptions
from advord.exceptions import DegenerateModelWarning

_GAUSSIAN_GRID = {"shrinkage": ["auto", 0.001, 0.03, 0.3], "n_components": [1, 4, 16]}
_GAMMAS = 4.0 ** np.array([0, -1, 1, 2])  # times "scale", which comes first to win a tie
# With more rows, three folds rank the candidates well enough, in a fraction of the time.
_MOST_ROWS_FOR_FIVE_FOLDS = 500


class Tuned(NamedTuple):
    parameters: Mapping[str, Any]
    search: Search | None = None  # if it is of a kind that can be drawn


class _Folds(NamedTuple):
    """A counted row appears once for each fold that holds some of its observations."""

    X: Matrix
    ranks: Ints
    weights: Floats
    splits: list[tuple[Ints, Ints]]


def tune_ordinal(
    estimator: Any, X: Matrix, sample: Sample, levels: Labels, options: FitOptions
) -> Tuned:
    """C and gamma, by the same search as ``AdversarialOrdinalClassifierCV``."""
    folds = _folds(X, sample, sample.n_units, options.seed)
    if len(folds.splits) < 2:
        raise ValueError(
            f"{option('tune')} needs two groups in each fold's training rows: three groups with "
            f"{option('folds', 3)}, or else four."
        )
    data, spec = clone(estimator).__advord_task__(folds.X, levels[folds.ranks], folds.weights)
    search = Search(data, spec, folds.splits, options.jobs)
    Cs = [options.parameters["C"]] if "C" in options.parameters else None
    gammas = [spec.basis.kernel.gamma] if "gamma" in options.parameters else None
    # Threads start at once, and cannot outlive a Ctrl-C as worker processes would.
    with parallel_config(backend="threading"):
        search.run(Cs, gammas)
    check_search(search)
    gamma = search.best.gamma if search.has_gamma else estimator.gamma
    return Tuned({"C": search.best.C, "gamma": gamma}, search)


def tune_gaussian(
    estimator: Any, X: Matrix, sample: Sample, levels: Labels, options: FitOptions
) -> Tuned:
    """The shrinkage and the number of components, or a kernel's gamma, by the model's score."""
    choices: dict[str, Any] = _GAUSSIAN_GRID
    if estimator.kernel != "linear":
        kernel = estimator.kernel, "scale", estimator.degree, estimator.coef0
        choices = {"gamma": (resolve_kernel(*kernel, X, sample.weights).gamma * _GAMMAS).tolist()}
    n_rarest = int(np.bincount(sample.ranks, sample.counts).min())
    X, ranks, weights, splits = _folds(X, sample, n_rarest, options.seed)
    splits = [pair for pair in splits if all(len(set(ranks[part])) == 2 for part in pair)]
    if not splits:
        raise ValueError(f"{option('tune')} needs at least three rows or groups with each class.")

    def score(parameters: dict[str, Any], train: Ints, test: Ints) -> float:
        model = clone(estimator).set_params(**parameters)
        model.fit(X[train], ranks[train], weights[train])
        balanced = row_weights(weights[test], model.class_weight, np.arange(2), ranks[test])
        return float(model.score(X[test], ranks[test], balanced))

    fixed = {name: [value] for name, value in options.parameters.items()}
    grid = list(ParameterGrid(choices | fixed))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DegenerateModelWarning)  # it matters of the winner only
        means = [np.mean([score(parameters, *pair) for pair in splits]) for parameters in grid]
    return Tuned(grid[np.round(means, 12).argmax()])


def _folds(X: Matrix, sample: Sample, most_folds: int, seed: int) -> _Folds:
    n_folds = min(3 if sample.n_units > _MOST_ROWS_FOR_FIVE_FOLDS else 5, most_folds)
    counts = sample.assign(n_folds, seed)
    rows, fold = counts.nonzero()
    weights = sample.weights[rows] * (counts[rows, fold] / sample.counts[rows])
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
    return _Folds(X if len(rows) == len(sample) else X[rows], sample.ranks[rows], weights, splits)
