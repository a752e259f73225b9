"""Cross-validate the whole procedure on a table, and train the final model."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from advord._tables.encoder import Encoder
from advord._tables.table_model import Preprocessing, TableModel
from advord._workflow.labelled import LabelledRows, describe_rows, read_labelled
from advord._workflow.learner import LEARNERS, stratified_folds
from advord._workflow.options import FitOptions
from advord._workflow.scoring import Metric, Report

_NO_AUC = "No fold holds both classes, which AUC needs. Use fewer --folds."


@dataclass(frozen=True, eq=False)
class TableFit:
    """The model of all rows, and what was found out on the way to it."""

    model: TableModel
    report: Report  # JSON values
    rows: LabelledRows
    encoder: Encoder
    search: Any  # for C and gamma, on all rows, or None


def fit_table(source: Any, options: FitOptions) -> TableFit:
    """Train on a file, and estimate the procedure's error on unseen rows.

    Each fold learns its own preprocessing and runs its own search, so the rows that score a model
    have had no say in it.
    """
    kind = LEARNERS[options.model]
    data = read_labelled(source, options, is_binary=kind.is_binary)
    features, ranks, levels = data.selection.features, data.ranks, data.target.levels
    learner = kind(options, levels)
    metric = Metric.of(learner.template, levels)
    folds = stratified_folds(ranks, options.folds, options.seed)
    if any(len(np.unique(ranks[kept])) < 2 for kept, _ in folds):
        raise ValueError(
            "There are too few rows to estimate the error: holding some out leaves one class. "
            "At least two classes need two or more rows."
        )

    def fit(rows: Any) -> tuple[Encoder, Any]:
        encoder = Encoder.learn(part := features.take(rows))
        return encoder, learner.fit(encoder.transform(part), ranks[rows], bar)

    outcomes = []
    with _progress_bar(options, len(folds) + 1) as bar:
        # The largest fit goes first, so that a refusal does not come after all the others.
        encoder, estimator = fit(slice(None))
        search = learner.last_search
        for kept, held in folds:
            fold_encoder, fold_estimator = fit(kept)
            answers = metric.answers(fold_estimator, fold_encoder.transform(features.take(held)))
            outcomes.append(metric.outcome(ranks[held], ranks[kept], **answers))
    report = {
        "model": options.model,
        **describe_rows(data, encoder),
        "tuned": options.tune,
        "parameters": kind.parameters(estimator),
        "metric": metric.name,
        "folds": len(folds),
        **metric.summary(outcomes, ranks, "cv_error", _NO_AUC),
        **kind.solution(estimator, levels, encoder.names),
    }
    steps = Preprocessing(encoder, data.target, data.selection.by_position, data.dialect)
    return TableFit(TableModel(estimator, steps), report, data, encoder, search)


def _progress_bar(options: FitOptions, n_models: int) -> tqdm:
    if options.tune and not options.quiet and not sys.stderr.isatty():
        print(f"tuning {n_models} models", file=sys.stderr, flush=True)  # a log gets no bar
    return tqdm(
        desc="tuning" if options.tune else "training",
        total=n_models,
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}",
        disable=options.quiet or None,  # None shows it on a terminal only
        delay=0 if options.tune else 1,
        leave=False,
        smoothing=0,
    )
