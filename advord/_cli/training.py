"""Read a training table, cross-validate the whole procedure on it, and train the final model."""

import argparse
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tqdm import tqdm

from advord._cli.learner import Learner, stratified_folds
from advord._cli.printing import Report
from advord._cli.reading import read_options
from advord._cli.scoring import ONE_MINUS_AUC, Scorer, ranking_error
from advord._tables.block import Block
from advord._tables.encoder import Encoder
from advord._tables.features import Selection, select_features
from advord._tables.libsvm import LABEL
from advord._tables.table_model import Preprocessing, TableModel
from advord._tables.tables import read_whole
from advord._tables.target import Target, find_target
from advord._tables.words import listing, quote
from advord._typing import Ints


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows that have a label."""

    target: Target
    ranks: Ints
    selection: Selection
    n_unlabelled: int


def load_training_set(args: argparse.Namespace) -> TrainingSet:
    """Read the file, and settle the scale and the type of each column."""
    options = replace(
        read_options(args),
        categorical=tuple(args.categorical),
        expected=() if args.target is None else (args.target,),
    )
    table = read_whole(args.file, options)
    is_binary = args.model != "ordinal"
    name = _target_column(table, args.target)
    target = find_target(table, name, args.order, args.bins, binary=is_binary)
    ranks = target.ranks(table)
    labelled = np.flatnonzero(ranks >= 0)
    present = target.levels[np.unique(ranks[labelled])].tolist()
    if len(present) < 2:
        found = f"only one class, {quote(present[0])}" if present else "no labels"
        raise ValueError(f"The target {quote(name)} has {found}. Training needs at least two.")
    if is_binary and len(target.levels) > 2:
        raise ValueError(
            f"--model {args.model} needs two classes, but {quote(name)} has "
            f"{len(target.levels)}: {listing(target.levels.tolist())}. Use --model ordinal."
        )
    n_unlabelled = len(table) - len(labelled)
    selection = select_features(table.take(labelled) if n_unlabelled else table, name, args.ignore)
    return TrainingSet(target, ranks[labelled], selection, n_unlabelled)


def train(data: TrainingSet, args: argparse.Namespace) -> tuple[TableModel, Report, Any]:
    """The model of all rows, the procedure's error on unseen rows, and any search for C and gamma.

    Each fold learns its own preprocessing and runs its own search, so the rows that score a model
    have had no say in it.
    """
    learner, features = Learner(args, data.target.levels), data.selection.features
    scorer = Scorer.of(learner.template, data.target.levels)
    folds = stratified_folds(data.ranks, args.folds, args.seed)
    for kept, _ in folds:
        if len(np.unique(data.ranks[kept])) < 2:
            raise ValueError(
                "There are too few rows to estimate the error: holding some out leaves one class. "
                "At least two classes need two or more rows."
            )

    def fit(rows: Any) -> tuple[Encoder, Any]:
        encoder = Encoder.learn(part := features.take(rows))
        return encoder, learner.fit(encoder.transform(part), data.ranks[rows], bar)

    held_out = []
    with _progress_bar(args, len(folds) + 1) as bar:
        # The largest fit goes first, so that a refusal does not come after all the others.
        encoder, estimator = fit(slice(None))
        search = learner.last_search
        for kept, held in folds:
            fold_encoder, fold_estimator = fit(kept)
            X = fold_encoder.transform(features.take(held))
            held_out.append(_score_fold(scorer, fold_estimator, X, data.ranks, kept, held))
    preprocessing = Preprocessing(encoder, data.target, data.selection.by_position, tuple(args.na))
    return TableModel(estimator, preprocessing), _summary(scorer, held_out, data.ranks), search


def _target_column(table: Block, name: str | None) -> str:
    if table.sparse is not None:  # the labels have no name in the file, so any name will do
        if name is not None and name.isdecimal():
            raise ValueError("A LIBSVM file's target is the label that starts each row.")
        return LABEL
    if name is None:
        raise ValueError(
            f"Name the column to predict with --target. {table.origin.name} has "
            f"{listing(list(table.columns), 20)}."
        )
    return table.require([name], " for --target")[0]


def _progress_bar(args: argparse.Namespace, n_models: int) -> tqdm:
    return tqdm(
        desc="tuning" if args.tune else "training",
        total=n_models,
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}",
        # None shows it on a terminal only. A search is slow enough to deserve one in a log too.
        disable=True if args.quiet else False if args.tune else None,
        delay=0 if args.tune else 1,
        leave=False,
        smoothing=0,
    )


def _score_fold(
    scorer: Scorer, estimator: Any, X: Any, ranks: Ints, kept: Ints, held: Ints
) -> tuple[Ints, Ints, float]:
    """The confusion tables of the model and of the baseline, and 1 - AUC where it is wanted."""
    truth, ranking = ranks[held], np.nan
    if scorer.metric == ONE_MINUS_AUC and truth.min() < truth.max():
        ranking = ranking_error(truth, scorer.ranking_scores(estimator, X))
    baseline = scorer.constant_confusion(truth, scorer.best_constant(ranks[kept]))
    return scorer.confusion(truth, estimator.predict(X)), baseline, ranking


def _summary(scorer: Scorer, held_out: list[tuple[Ints, Ints, float]], ranks: Ints) -> Report:
    confusions, baselines, rankings = zip(*held_out, strict=True)
    confusion = np.sum(confusions, axis=0)
    report = {
        "metric": scorer.metric,
        "folds": len(held_out),
        "cv_error": scorer.mean_cost(confusion),
        "baseline_error": scorer.mean_cost(np.sum(baselines, axis=0)),
        "baseline_prediction": scorer.best_constant(ranks),
        **scorer.describe(confusion),
    }
    if scorer.metric == ONE_MINUS_AUC:
        # Scores of different models are on different scales, so AUC is averaged and not pooled.
        if np.isnan(rankings).all():
            raise ValueError("No fold holds both classes, which AUC needs. Use fewer --folds.")
        error = float(np.nanmean(rankings))
        report |= {"cv_error": error, "baseline_error": 0.5, "auc": 1 - error}
    return report
