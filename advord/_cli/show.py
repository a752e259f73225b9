"""``advord show``: what a model file holds."""

import argparse
import json
from textwrap import shorten
from typing import Any

from advord._cli.printing import Report, aligned, print_report
from advord._cli.report import certificate_line, columns_table, learnt_tables, target_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from advord fit or advord.save")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from advord._workflow.saved_model import SavedModel, describe_model

    print_report(describe_model(SavedModel.open(args.model)), _paragraphs, args.json)
    return 0


def _paragraphs(report: Report) -> list[str]:
    outputs = ["labels"]
    outputs += ["probabilities (--proba)"] * report["has_probabilities"]
    outputs += ["intervals (--interval)"] * report["has_intervals"]
    kinds = ", then ".join([*report["steps"], report["kind"]])
    settings = [(k, _value(v)) for k, v in report["parameters"].items() if v is not None]
    return [
        f"Model: {kinds}, in format version {report['format_version']}\n"
        f"{target_line(report)}\nPredicts {', '.join(outputs)}\n{certificate_line(report)}",
        columns_table(report["columns"], "Columns" if report["by_name"] else "Columns, in order"),
        aligned("Parameters", settings, n_left=2),
        *learnt_tables(report),
    ]


def _value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else shorten(json.dumps(value, ensure_ascii=False), 90)
