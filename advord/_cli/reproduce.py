"""``advord reproduce``: regenerate a source's tables, with our figures beside its own."""

import argparse
import json
import sys
from pathlib import Path

from advord._cli.output import add_force_argument, check_output, report_file
from advord._experiments import EXPERIMENTS, find_experiment

_INTERRUPTED = 130
_MARKDOWN = report_file(".md", "Each figure is the mean ± standard error of")
_CSV = report_file(".csv", "dataset,model,mean,stderr,published,")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "experiment",
        choices=EXPERIMENTS,
        help="; ".join(f"{name}: {entry[2]}" for name, entry in EXPERIMENTS.items()),
    )
    add("--data", type=Path, metavar="DIR", help="the folder that holds the data sets")
    add("--datasets", type=_names, metavar="A,B", help="run these data sets only")
    add("--models", type=_names, metavar="A,B", help="run these models only")
    add("--json", action="store_true", help="print a list of objects in place of the tables")
    add("--markdown", type=Path, metavar="FILE", help="also write the tables here")
    add("--csv", type=Path, metavar="FILE", help="also write a row for each set and model here")
    add_force_argument(parser)
    add("--seed", type=int, default=0, help="seeds the splits and artificial data (default: 0)")
    add("--jobs", type=int, default=-1, metavar="N", help="processes to use (default: every core)")
    add("--quiet", action="store_true", help="show no progress bar")
    cache = parser.add_mutually_exclusive_group().add_argument
    cache("--cache", type=Path, metavar="DIR", help="keep finished fits here, to resume from")
    cache("--no-cache", action="store_true", help="neither read nor keep finished fits")


def run(args: argparse.Namespace) -> int:
    if args.data is not None and not args.data.is_dir():
        raise ValueError(f"--data must be a folder, and {args.data} is not one.")
    if args.markdown is not None:
        check_output("--markdown", args.markdown, _MARKDOWN, force=args.force)
    if args.csv is not None:
        check_output("--csv", args.csv, _CSV, args.markdown, force=args.force)
    import pooch

    from advord._experiments import report
    from advord._experiments.runner import run_experiment

    cache = None if args.no_cache else args.cache or Path(pooch.os_cache("advord")) / "results"
    try:
        results = run_experiment(
            find_experiment(args.experiment),
            folder=args.data,
            datasets=args.datasets,
            models=args.models,
            seed=args.seed,
            n_jobs=args.jobs,
            cache=cache,
            progress=not args.quiet,
        )
    except KeyboardInterrupt:
        advice = "" if cache is None else " Run the same command to resume."
        print(f"advord: interrupted.{advice}", file=sys.stderr)
        return _INTERRUPTED
    if args.json:
        print(json.dumps(report.records(results), indent=2))
        for note in report.not_run_notes(results):
            print(note, file=sys.stderr)
    else:
        print(report.as_markdown(results), end="")
    for path, render in ((args.markdown, report.as_markdown), (args.csv, report.as_csv)):
        if path is not None:
            path.write_text(render(results), encoding="utf-8")
    return 0


def _names(text: str) -> list[str]:
    if not (names := [name.strip() for name in text.split(",") if name.strip()]):
        raise argparse.ArgumentTypeError("give at least one name")
    return names
