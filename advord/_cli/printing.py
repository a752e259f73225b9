"""Print the reports of ``fit`` and ``evaluate``, as text or as JSON."""

import json
from collections.abc import Callable, Iterable, Sequence
from textwrap import indent
from typing import Any, TypeAlias

from advord._utils.words import count, printable, spell

Report: TypeAlias = dict[str, Any]

_WIDEST_CONFUSION = 21


def print_report(report: Report, as_text: Callable[[Report], list[str]], as_json: bool) -> None:
    """One JSON object, or the paragraphs that ``as_text`` makes of it."""
    if as_json:  # JSON has no infinity or NaN, so a number that overflowed becomes null
        print(json.dumps(json.loads(json.dumps(report), parse_constant=lambda _: None)))
    else:
        print(printable("\n\n".join(as_text(report))))


def aligned(title: str, rows: Iterable[Sequence[str]], *, n_left: int = 1) -> str:
    """An indented table under a title, if there is one."""
    from tabulate import tabulate  # slow to import, and a prediction prints no table

    rows = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    sides = ["left"] * min(n_left, max(map(len, rows), default=0))
    table = tabulate(rows, (), "plain", stralign="right", colalign=sides, disable_numparse=True)
    return f"{title}\n{indent(table, '  ')}".lstrip("\n")


def rows_line(report: Report) -> str:
    """How many rows were used, and how many were not."""
    used, total = f"{count(report['rows'], 'row')} used", report["total_weight"]
    weighing = "" if total is None else f", with a total weight of {_amount(total)}"
    return f"{used}{weighing}; {report['rows_without_label']:,} left out for having no label."


def error_table(title: str, error: float, report: Report) -> str:
    """The model's error beside that of the baseline."""
    constant = report["baseline_prediction"]
    baseline = "a constant score" if "auc" in report else f"always {spell(constant)}"
    rows = [
        ["this model", f"{error:.4f}"],
        [f"baseline: {baseline}", f"{report['baseline_error']:.4f}"],
    ]
    lines = [aligned(title, rows)]
    if "auc" in report:
        lines.append(f"AUC: {report['auc']:.4f}")
    if "ranked_probability_score" in report:
        rows = [
            ["this model", f"{report['ranked_probability_score']:.4f}"],
            [
                "baseline: the levels' frequencies",
                f"{report['baseline_ranked_probability_score']:.4f}",
            ],
        ]
        lines.append(aligned("Ranked probability score (lower is better)", rows))
    if interval := report.get("interval"):
        lines.append(
            f"Coverage of the {interval['nominal']:.0%} intervals: {interval['coverage']:.1%}, "
            f"with {interval['mean_levels']:.2f} levels in each on average"
        )
    return "\n".join(lines)


def confusion_table(title: str, report: Report) -> str:
    """Rows are labels and columns are predictions."""
    if len(report["predictions"]) > _WIDEST_CONFUSION:
        return f"{title}: too wide to print. --json gives it."
    rows = [["label \\ predicted", *map(spell, report["predictions"])]]
    for level, counts in zip(report["levels"], report["confusion"], strict=True):
        rows.append([spell(level), *map(_amount, counts)])
    return aligned(f"{title}, {report['accuracy']:.1%} exactly right", rows)


def _amount(weight: float) -> str:
    return f"{weight:.0f}" if weight >= 1000 else f"{weight:.4g}"
