"""Cross-validate the whole procedure on a table, and train the final model."""

import sys
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from advord._storage.tables import TableModel
from advord._workflow.auto_learner import AutoLearner
from advord._workflow.folds import Sample
from advord._workflow.labelled import LabelledRows, read_labelled
from advord._workflow.learner import Learner, Trained
from advord._workflow.matrix_learners import AUCLearner, ErrorLearner, OrdinalLearner
from advord._workflow.options import FitOptions
from advord._workflow.predictors import Report, never_predicted
from advord._workflow.scoring import COVERAGE, Metric, Outcome
from advord.exceptions import DegenerateModelWarning

LEARNERS: dict[str, type[Learner]] = {
    "ordinal": OrdinalLearner,
    "auto": AutoLearner,
    "error": ErrorLearner,
    "auc": AUCLearner,
}


@dataclass(frozen=True, eq=False)
class TableFit:
    """The model of all rows, and what was found out on the way to it."""

    model: TableModel
    report: Report  # JSON values
    cautions: list[Warning]  # about this model, and not yet issued
    rows: LabelledRows
    learner: Learner
    trained: Trained
    outcomes: list[Outcome]


def fit_table(source: Any, options: FitOptions) -> TableFit:
    """Train on a file, and estimate the procedure's error on unseen rows.

    Each fold learns its own preprocessing and runs its own search, so the rows that score a model
    have had no say in it.
    """
    kind = LEARNERS[options.model]
    data, table = read_labelled(source, options, is_binary=kind.is_binary)
    learner, sample = kind(options, data, table), data.sample
    del table  # its cells take more memory than the features do
    folds = _folds(sample, options, learner.enough_held_out)
    outcomes, n_unconverged, is_tuned = [], 0, options.tune or learner.tunes_itself
    with _progress_bar(len(folds) + 1, is_tuned, options.quiet) as bar:
        # The largest fit goes first, so that a refusal does not come after all the others.
        final, cautions = _fit(learner, sample, bar)
        for kept, held in folds:
            trained, passed_over = _fit(learner, kept, bar)
            answers = trained.predictor.answers(trained.encode(held.rows), COVERAGE)
            outcomes.append(Outcome(answers, held, kept))
            n_unconverged += _first(passed_over, ConvergenceWarning) is not None
    if n_unconverged and not _first(cautions, ConvergenceWarning):
        what = f"In {n_unconverged} of {len(folds)} folds a fit stopped short of its tolerance"
        cautions.append(ConvergenceWarning(f"{what}, which may affect the error's estimate."))
    predictor, edges = final.predictor, data.target.edges
    no_auc = (
        f"No fold holds both classes, which AUC needs. Use fewer {options.reading.flag('folds')}."
    )
    metric = Metric.of(predictor, data.target.levels)
    predicted = predictor.answers(final.encode(sample.rows)).predicted
    report = {
        "model": options.model,
        "target": data.target.name,
        "rows": len(sample.rows),
        "rows_without_label": data.n_unlabelled,
        "total_weight": None if options.weights is None else float(sample.weights.sum()),
        "weights_are_counts": sample.are_counts,
        "groups": None if sample.groups is None else int(sample.groups.max()) + 1,
        "bin_edges": None if edges is None else edges.tolist(),
        "columns": learner.column_notes(final),
        "tuned": is_tuned,
        "parameters": learner.parameters(final.estimator),
        "folds": len(folds),
        "held_out_rows": len(np.unique(np.concatenate([held.rows for _, held in folds]))),
        **metric.summary(outcomes, sample, "cv_error", no_auc),
        **predictor.solution(final.inputs.names),
        "never_predicted": never_predicted(predictor, predicted),
        "degenerate": _first(cautions, DegenerateModelWarning),
    }
    model = TableModel(final.estimator, final.inputs, data.target)
    return TableFit(model, report, cautions, data, learner, final, outcomes)


def _folds(sample: Sample, options: FitOptions, enough: float) -> list[tuple[Sample, Sample]]:
    folds = sample.split(options.folds, options.seed)
    if any(len(np.unique(kept.ranks)) < 2 for kept, _ in folds):
        units = "rows" if sample.groups is None else "groups"
        raise ValueError(
            f"There are too few {units} to estimate the error: holding some out leaves one class. "
            f"At least two classes need two or more {units}."
        )
    n_held = np.cumsum([len(held.rows) for _, held in folds])
    return folds[: np.searchsorted(n_held, enough) + 1]


def _fit(learner: Learner, sample: Sample, bar: tqdm) -> tuple[Trained, list[Warning]]:
    """Train, and move the bar on by one. The warnings are returned in place of being shown."""
    goal = round(bar.n) + 1
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        # Nobody knows how many steps a climb has left, so each covers half the way.
        trained = learner.fit(sample, lambda: bar.update((goal - bar.n) / 2))
    bar.update(goal - bar.n)
    return trained, [one.category(str(one.message)) for one in caught]


def _first(cautions: list[Warning], kind: type[Warning]) -> str | None:
    return next((str(caution) for caution in cautions if isinstance(caution, kind)), None)


def _progress_bar(n_models: int, is_tuned: bool, quiet: bool) -> tqdm:
    if is_tuned and not quiet and not sys.stderr.isatty():
        print(f"tuning {n_models} models", file=sys.stderr, flush=True)  # a log gets no bar
    return tqdm(
        desc="tuning" if is_tuned else "training",
        total=n_models,
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}",
        disable=quiet or None,  # None shows it on a terminal only
        delay=0 if is_tuned else 1,
        leave=False,
        smoothing=0,
    )
