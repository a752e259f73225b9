"""Results as records, CSV and Markdown, with the paired t-tests that decide the bold marks."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from tabulate import tabulate

from advord._experiments.runner import Results, Table
from advord._utils.typing import Floats

_ALPHA = 0.05
_MARKS = {
    "unconverged": ("!", "a fit missed its tolerance"),
    "degenerate": ("~", "a fit collapsed to one answer for all rows"),
}


def among_best(scores: dict[str, Floats], *, higher_is_better: bool) -> set[str]:
    """The best model, and those that a two-sided paired t-test cannot tell from it."""
    best = (max if higher_is_better else min)(scores.values(), key=np.mean)
    chosen = set()
    for model, values in scores.items():
        differences = values - best
        stderr = differences.std(ddof=1) / np.sqrt(len(differences))
        # Written without a division, because equal differences have no spread.
        if abs(differences.mean()) <= stats.t.isf(_ALPHA / 2, len(differences) - 1) * stderr:
            chosen.add(model)
    return chosen


def records(results: Results) -> list[dict[str, Any]]:
    """One flat record for each set and model that was run."""
    return [
        record
        for table in results.tables
        for dataset in table.datasets
        for record in _row_records(results, table, dataset)
    ]


def as_csv(results: Results) -> str:
    rows = [{**record, "settings": json.dumps(record["settings"])} for record in records(results)]
    return pd.DataFrame(rows).to_csv(index=False, lineterminator="\n")


def as_markdown(results: Results) -> str:
    """The tables, then a key to their marks and the reason for each set that was not run."""
    parts = [_markdown(results, table) for table in results.tables]
    key = [f"Each figure is the mean ± standard error of {results.experiment.n_splits} splits."]
    if any(len(table.models) > 1 for table in results.tables):
        key.append(
            f"Bold: the best of its row, or not worse by a paired t-test at the {_ALPHA} level."
        )
    if results.experiment.show_times:
        key.append("Seconds are for one fit on one thread, with the source's in brackets.")
    found = records(results)
    key += [
        f"{mark} means that {meaning}."
        for field, (mark, meaning) in _MARKS.items()
        if any(record[field] for record in found)
    ]
    return "\n\n".join([*parts, "\n".join(key), *not_run_notes(results)]) + "\n"


def not_run_notes(results: Results) -> list[str]:
    """A sentence for each reason that sets were left out."""
    names: dict[str, list[str]] = {}
    for name, reason in results.not_run.items():
        names.setdefault(reason, []).append(name)
    return [f"Not run: {', '.join(group)}. {reason}" for reason, group in names.items()]


def _row_records(results: Results, table: Table, dataset: str) -> list[dict[str, Any]]:
    if dataset in results.not_run:
        return []
    experiment = results.experiment
    cells = {model: results.cells[dataset, model] for model in table.models}
    best = among_best(
        {model: cell.scores for model, cell in cells.items()},
        higher_is_better=experiment.higher_is_better,
    )
    found = []
    for model, cell in cells.items():
        published, published_seconds = experiment.published.get((dataset, model), (None, None))
        found.append(
            {
                "dataset": dataset,
                "model": model,
                "mean": cell.mean,
                "stderr": cell.stderr,
                "published": published,
                "best": model in best,
                "seconds": float(cell.seconds.mean()),
                "published_seconds": published_seconds,
                "unconverged": cell.n_unconverged,
                "degenerate": cell.n_degenerate,
                "settings": cell.settings,
            }
        )
    return found


def _markdown(results: Results, table: Table) -> str:
    experiment = results.experiment

    def number(value: float | None) -> str:
        return "" if value is None else f"{value:.{experiment.digits}f}"

    def line(name: str, triples: Iterable[tuple[str, str, str]]) -> list[str]:
        kept = 3 if experiment.show_times else 2
        return [name, *(text for triple in triples for text in triple[:kept])]

    def texts(record: dict[str, Any]) -> tuple[str, str, str]:
        ours = number(record["mean"])
        if record["best"] and len(table.models) > 1:
            ours = f"**{ours}**"
        marks = "".join(f" {mark}" for field, (mark, _) in _MARKS.items() if record[field])
        seconds = f"{record['seconds']:.3f}"
        if record["published_seconds"] is not None:
            seconds += f" ({record['published_seconds']:.2f})"
        return f"{ours} ± {number(record['stderr'])}{marks}", number(record["published"]), seconds

    def absent(dataset: str, model: str) -> tuple[str, str, str]:
        published = experiment.published.get((dataset, model))
        return "not run", number(published.mean if published else None), ""

    def average(column: Sequence[dict[str, Any]], field: str) -> str:
        values = [record[field] for record in column]
        return "" if None in values else number(float(np.mean(values)))

    rows = {dataset: _row_records(results, table, dataset) for dataset in table.datasets}
    lines = [
        line(name, map(texts, row) if row else (absent(name, model) for model in table.models))
        for name, row in rows.items()
    ]
    if len(run := [row for row in rows.values() if row]) > 1:
        columns = list(zip(*run, strict=True))
        means = ((average(column, "mean"), average(column, "published"), "") for column in columns)
        lines.append(line(f"average of {len(run)}", means))
        if len(table.models) > 1:
            counts = (sum(record["best"] for record in column) for column in columns)
            lines.append(line("times bold", ((str(count), "", "") for count in counts)))
    header = line("Data set", ((model, "published", "seconds") for model in table.models))
    return f"### {table.title}\n\n{tabulate(lines, header, 'github', disable_numparse=True)}"
