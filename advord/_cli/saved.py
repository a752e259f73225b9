"""``advord evaluate`` and ``advord show``: the error of a saved model, and what its file holds."""

import argparse
import json
from textwrap import shorten
from typing import Any

from advord._cli.arguments import FILE_HELP, add_reading_arguments, read_options
from advord._cli.report import (
    Report,
    aligned,
    certificate_line,
    columns_table,
    confusion_table,
    error_table,
    learnt_tables,
    print_report,
    rows_line,
    target_line,
)


def add_evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from advord fit or advord.save")
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument(
        "--target", metavar="COLUMN", help="the labels' column (default: the one that fit used)"
    )
    parser.add_argument("--weights", metavar="COLUMN", help="survey weights")
    parser.add_argument("--counts", metavar="COLUMN", help="how many observations each row is")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_reading_arguments(parser)


def run_evaluate(args: argparse.Namespace) -> int:
    from advord._workflow.saved_model import SavedModel, evaluate_table

    model = SavedModel.open(args.model)
    reading = read_options(args)
    report = evaluate_table(model, args.file, reading, args.target, args.weights, args.counts)
    print_report(report, _evaluate_paragraphs, args.json)
    return 0


def _evaluate_paragraphs(report: Report) -> list[str]:
    return [
        rows_line(report),
        error_table(f"Error on this file ({report['metric']})", report["error"], report),
        confusion_table("Confusion table", report),
    ]


def add_show_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from advord fit or advord.save")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run_show(args: argparse.Namespace) -> int:
    from advord._workflow.saved_model import SavedModel, describe_model

    print_report(describe_model(SavedModel.open(args.model)), _show_paragraphs, args.json)
    return 0


def _show_paragraphs(report: Report) -> list[str]:
    outputs = ["labels"]
    outputs += ["probabilities (--proba)"] * report["has_probabilities"]
    outputs += ["intervals (--interval)"] * report["has_intervals"]
    kinds = ", then ".join([*report["steps"], report["kind"]])
    figures = [(name, f"{value:.4f}") for name, value in (report["validation"] or {}).items()]
    settings = [(k, _value(v)) for k, v in report["parameters"].items() if v is not None]
    return [
        f"Model: {kinds}, in format version {report['format_version']}\n"
        f"{target_line(report)}\nPredicts {', '.join(outputs)}\n{certificate_line(report)}",
        columns_table(report["columns"], "Columns" if report["by_name"] else "Columns, in order"),
        aligned("Parameters", settings, n_left=2),
        *([aligned("Held-out figures", figures)] if figures else []),
        *learnt_tables(report),
    ]


def _value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else shorten(json.dumps(value, ensure_ascii=False), 90)
