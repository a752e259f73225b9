"""The report of ``advord fit``, as text."""

import numpy as np

from advord._cli.printing import Report, aligned, confusion_table, error_table, rows_line
from advord._tables.words import spell

_MOST_LINES = 40
_MOST_WEIGHT_COLUMNS = 12


def paragraphs(report: Report) -> list[str]:
    """The report as text."""
    nested = ", each with its own search" if report["tuned"] else ""
    title = f"Cross-validated error ({report['metric']}; {report['folds']} folds{nested})"
    parts = [
        f"{rows_line(report)}\n{_target_line(report)}",
        _columns_table(report["columns"]),
        _model_lines(report),
        error_table(title, report["cv_error"], report),
        confusion_table("Confusion table of the held-out rows", report),
    ]
    if report["weights"] is not None:
        parts.append(_weights_table(report))
    saved = f"Saved the model to {report['out']}." if report["out"] else None
    return [*parts, saved or "The model was not saved. Pass --out MODEL to keep it."]


def _target_line(report: Report) -> str:
    levels = [spell(level) for level in report["levels"]]
    shown = levels if len(levels) <= _MOST_LINES else [*levels[:3], "...", *levels[-3:]]
    line = f"Target {report['target']!r}: {' < '.join(shown)}"
    if report["bin_edges"] is not None:
        edges = ", ".join(f"{edge:g}" for edge in report["bin_edges"])
        line += f", cut at {edges} (a value on a cut goes to the lower level)"
    return line


def _columns_table(notes: dict[str, str]) -> str:
    # Where not all fit, show the columns that had more done to them than scaling.
    names = list(notes)
    if len(names) > _MOST_LINES:
        names.sort(key=lambda name: notes[name].startswith("number") and ";" not in notes[name])
    rows = [(name, notes[name]) for name in names[:_MOST_LINES]]
    return aligned("Columns", rows, n_left=2) + _more(len(names))


def _model_lines(report: Report) -> str:
    settings = ", ".join(
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in report["parameters"].items()
    )
    if report["duality_gap"] is None:
        proof = f"Gradient norm: {report['gradient_norm']:.1e}"
    else:
        proof = f"Duality gap: {report['duality_gap']:.1e}"
    return (
        f"Model: {report['model']}{', tuned' * report['tuned']} ({settings})\n"
        f"{proof} ({'converged' if report['converged'] else 'NOT converged'})"
    )


def _weights_table(report: Report) -> str:
    weights = {name: np.atleast_1d(weight) for name, weight in report["weights"].items()}
    names = sorted(weights, key=lambda name: -np.abs(weights[name]).max())
    rows = [[name, *(f"{w:+.4f}" for w in weights[name])] for name in names[:_MOST_LINES]]
    title = "Weights of the encoded columns, largest first"
    if len(rows[0]) - 1 > _MOST_WEIGHT_COLUMNS:
        return "Weights: too wide to print. --json gives them."
    if len(rows[0]) == 2:
        title += f"; a positive one points toward {spell(report['levels'][-1])}"
    else:
        rows.insert(0, ["for level", *map(spell, report["levels"])])
    return aligned(title, rows) + _more(len(names))


def _more(n_lines: int) -> str:
    n_more = n_lines - _MOST_LINES
    return f"\n  and {n_more:,} more, which --json lists" if n_more > 0 else ""
