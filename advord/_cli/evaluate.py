"""``advord evaluate``: a saved model's error on a labelled table."""

import argparse

from advord._cli.printing import Report, confusion_table, error_table, print_report, rows_line
from advord._cli.reading import FILE_HELP, add_reading_arguments
from advord._tables.words import quote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from advord fit or advord.save")
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument(
        "--target", metavar="COLUMN", help="the labels' column (default: the one that fit used)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    print_report(_evaluate(args), _paragraphs, args.json)
    return 0


def _evaluate(args: argparse.Namespace) -> Report:
    import numpy as np

    from advord._cli.saved_model import open_model_and_table
    from advord._cli.scoring import MAE_IN_UNITS, ONE_MINUS_AUC, Scorer, ranking_error

    estimator, target, encoded = open_model_and_table(args, args.target)
    metric = Scorer.of(estimator, target.levels).metric
    labels, predicted, scores, n_unlabelled = [], [], [], 0
    for block, X in encoded:
        if metric == MAE_IN_UNITS:  # a number that training never saw still has a distance
            target = target.widened(block)
        ranks = target.ranks(block)
        labelled = ranks >= 0
        n_unlabelled += int((~labelled).sum())
        labels.append(target.levels[ranks[labelled]])
        predicted.append(estimator.predict(X)[labelled])
        if metric == ONE_MINUS_AUC:
            scores.append(
                Scorer.of(estimator, target.levels).ranking_scores(estimator, X)[labelled]
            )
    if not sum(map(len, labels)):
        raise ValueError(f"No row has a label in the column {quote(target.name)}.")
    scorer = Scorer.of(estimator, target.levels)
    ranks = target.scale.ranks(np.concatenate(labels))
    confusion = scorer.confusion(ranks, np.concatenate(predicted))
    constant = scorer.best_constant(ranks)
    report = {
        "target": target.name,
        "rows": len(ranks),
        "rows_without_label": n_unlabelled,
        "metric": metric,
        "error": scorer.mean_cost(confusion),
        "baseline_error": scorer.mean_cost(scorer.constant_confusion(ranks, constant)),
        "baseline_prediction": constant,
        **scorer.describe(confusion),
    }
    if metric == ONE_MINUS_AUC:
        error = ranking_error(ranks, np.concatenate(scores))
        report |= {"error": error, "baseline_error": 0.5, "auc": 1 - error}
    return report


def _paragraphs(report: Report) -> list[str]:
    return [
        rows_line(report),
        error_table(f"Error on this file ({report['metric']})", report["error"], report),
        confusion_table("Confusion table", report),
    ]
