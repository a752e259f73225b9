"""``advord effects``: how much each column moves the rating, and how sure that is."""

import argparse
from typing import Any

from advord._cli.arguments import (
    FILE_HELP,
    add_reading_arguments,
    add_table_arguments,
    table_options,
)
from advord._cli.output import add_force_argument, check_output, plot
from advord._cli.report import aligned, print_report
from advord._utils.answers import Report
from advord._utils.words import count, listing, quote, spell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument("--target", metavar="COLUMN", help="the column of ratings")
    parser.add_argument(
        "--by-level", action="store_true", help="give the effects on each level's probability"
    )
    parser.add_argument("--plot", metavar="FILE.png", help="draw the effects as a forest plot")
    add_force_argument(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_table_arguments(parser)
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.plot is not None:
        check_output("--plot", args.plot, plot("effects"), args.file, force=args.force)
    from advord._workflow.effects import table_effects, write_forest
    from advord._workflow.labelled import FitOptions

    named = {name: getattr(args, name) for name in ("target", "order", "bins", "weights", "groups")}
    options = FitOptions(reading=table_options(args), ignore=args.ignore or (), **named)
    report, effects = table_effects(args.file, options, args.by_level)
    print_report(report, _paragraphs, args.json)
    if args.plot is not None:  # last, so that a failure to draw loses nothing else
        write_forest(args.plot, effects, report["target"])
    return 0


def _paragraphs(report: Report) -> list[str]:
    by_level = "level" in report["effects"][0]
    outcome = "each level's probability" if by_level else "the expected level"
    rows = count(report["rows"], "weighted row" if report["weights"] else "row")
    if report["groups"]:
        rows += f" in {count(report['groups'], 'group')}"
    if report["subject"]:
        rows += f", one for each {quote(report['subject'])}"
    names = ["column", "contrast", *["level"] * by_level]
    header = [*names, "estimate", "std. error", f"{report['coverage']:.0%} interval", "p"]
    lines = [[*(spell(row[name]) for name in names), *_figures(row)] for row in report["effects"]]
    left_out = [f"{quote(name)} ({reason})" for name, reason in report["left_out"].items()]
    return [
        f"Effects on {outcome} of {quote(report['target'])}, from {rows}.\n"
        f"Levels, lowest first: {listing(report['levels'], 12)}.",
        aligned("", [header, *lines], n_left=len(names)),
        "A slope is for one unit of its column, or one day. Each effect holds the other columns\n"
        "fixed, and need not be a cause.",
        *([f"Left out: {', '.join(left_out)}."] if left_out else []),
    ]


def _figures(row: dict[str, Any]) -> list[str]:
    if row["estimate"] != row["estimate"]:
        return ["not estimable", "", "", ""]
    p_value = "<0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}"
    interval = f"{row['low']:.3g} to {row['high']:.3g}"
    return [f"{row['estimate']:+.3g}", f"{row['std_error']:.2g}", interval, p_value]
