"""Score a grid of C and gamma on folds, sharing all the work that can be shared."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.model_selection import KFold, check_cv
from tqdm import tqdm

from advord._estimators.adversarial import AdversarialModel
from advord._estimators.basis import Basis, kernel_scores
from advord._estimators.ordered import TrainingData
from advord._kernels import Kernel
from advord._ordinal.design import Gram
from advord._typing import Floats, Ints
from advord._validation import row_weights

Fold: TypeAlias = tuple[Ints, Ints]


@dataclass(frozen=True, eq=False)
class Cell:
    """One point of the grid, with a score and a certified gap for each fold."""

    C: float
    kernel: Kernel
    scores: Floats
    gaps: Floats


def make_folds(cv: Any, data: TrainingData, groups: Any) -> list[Fold]:
    """scikit-learn's folds, drawn on the ranks, which no splitter takes for a continuous target."""
    splitter = check_cv(cv, data.ranks, classifier=True)
    if isinstance(cv, int | np.integer) and np.bincount(data.ranks).max() < cv:
        splitter = KFold(cv, shuffle=True, random_state=0)  # no class is large enough to stratify
    with warnings.catch_warnings():
        # The scale is fixed already, so a class that a fold lacks does no harm.
        warnings.filterwarnings("ignore", message="The least populated class")
        warnings.filterwarnings("ignore", message="The number of unique classes")
        splits = list(splitter.split(data.X, data.ranks, groups))
    rows = np.arange(len(data.ranks))
    folds = [(rows[train], rows[test]) for train, test in splits]
    if not folds or not all(
        data.weights[a].any() and data.sample_weight[b].any() for a, b in folds
    ):
        raise ValueError(
            "cv must give folds with some weight in both their parts; use fewer folds."
        )
    return folds


def score_grid(
    model: AdversarialModel,
    data: TrainingData,
    folds: list[Fold],
    grid: dict[Kernel, list[float]],
    n_jobs: int | None,
    bar: tqdm,
) -> list[Cell]:
    """A task is one kernel on some folds: as many as leaves every worker something to do."""
    n_workers = effective_n_jobs(n_jobs)
    n_parts = min(len(folds), -(-n_workers // max(len(grid), 1)))
    parts = [[folds[i] for i in part] for part in np.array_split(range(len(folds)), n_parts)]
    tick = bar.update if n_workers == 1 else None
    tasks = [(kernel, sorted(Cs), part) for kernel, Cs in grid.items() for part in parts]
    calls = (delayed(_score_paths)(model, data, *task, tick) for task in tasks)
    results: dict[Kernel, list[Floats]] = {kernel: [] for kernel in grid}
    for task, result in zip(tasks, Parallel(n_jobs, return_as="generator")(calls), strict=True):
        results[task[0]].append(result)
        if tick is None:
            bar.update(result[..., 0].size)
    return [
        Cell(C, kernel, *by_fold.T)
        for kernel, Cs in grid.items()
        for C, by_fold in zip(sorted(Cs), np.concatenate(results[kernel], axis=1), strict=True)
    ]


def _score_paths(
    model: AdversarialModel,
    data: TrainingData,
    kernel: Kernel,
    Cs: Sequence[float],
    folds: list[Fold],
    tick: Callable[[], Any] | None,
) -> Floats:
    """The score and the gap, as (len(Cs), len(folds), 2), each fit starting from the one before."""
    levels, results = model.levels_, np.empty((len(Cs), len(folds), 2))
    gram = None
    if kernel.kind != "linear" and model.n_landmarks is None:
        gram = model._basis(data.X, np.arange(len(data.ranks)), data.weights, kernel).design
    for f, (train, test) in enumerate(folds):
        weights = row_weights(
            data.sample_weight[train], model.class_weight, levels, data.ranks[train]
        )
        train, weights = train[weights > 0], weights[weights > 0]
        if isinstance(gram, Gram):
            basis = Basis(gram.take(train))
            held_out, shift = gram.matrix[test].take(train, axis=1), np.zeros(len(train))
        else:
            basis = model._basis(data.X, train, weights, kernel)
            held_out, shift = _held_out_columns(data, test, basis, kernel)
        problem, start = model._problem(basis, data.ranks[train], weights), None
        for c, C in enumerate(Cs):
            at_C = replace(problem, row_C=C * weights)
            solution = model._solve(at_C, start)
            # The multipliers at another C are too sharp a start; the parameters alone do better.
            start = replace(solution.point, multipliers=None)
            scores = held_out @ start.coef - shift @ start.coef
            actions = problem.loss.decide(problem.features.potentials(scores, start.theta))
            losses = model._losses(actions, levels[data.ranks[test]])
            score = -np.average(losses, weights=data.sample_weight[test])
            results[c, f] = score, at_C.certify(solution).gap
            if tick is not None:
                tick()
    return results


def _held_out_columns(
    data: TrainingData, test: Ints, basis: Basis, kernel: Kernel
) -> tuple[Any, Floats]:
    """The test rows in the design's coordinates, and the centre still to be taken off them."""
    if basis.centre is not None:
        return data.X[test], basis.centre
    assert basis.anchors is not None and basis.whitening is not None
    landmarks = basis.anchors
    columns = kernel_scores(data.X[test], kernel, landmarks, data.X[landmarks], basis.whitening)
    return columns, np.zeros(columns.shape[1])
