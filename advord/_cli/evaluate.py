"""``advord evaluate``: a saved model's error on a labelled table."""

import argparse

from advord._cli.printing import Report, print_report
from advord._cli.reading import FILE_HELP, add_reading_arguments, read_options
from advord._cli.report import confusion_table, error_table, rows_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from advord fit or advord.save")
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument(
        "--target", metavar="COLUMN", help="the labels' column (default: the one that fit used)"
    )
    parser.add_argument("--weights", metavar="COLUMN", help="survey weights")
    parser.add_argument("--counts", metavar="COLUMN", help="how many observations each row is")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from advord._workflow.saved_model import SavedModel, evaluate_table

    model = SavedModel.open(args.model)
    reading = read_options(args)
    report = evaluate_table(model, args.file, reading, args.target, args.weights, args.counts)
    print_report(report, _paragraphs, args.json)
    return 0


def _paragraphs(report: Report) -> list[str]:
    return [
        rows_line(report),
        error_table(f"Error on this file ({report['metric']})", report["error"], report),
        confusion_table("Confusion table", report),
    ]
