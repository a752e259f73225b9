"""What ``advord fit`` reports."""

import argparse
from typing import Any

import numpy as np
from scipy import sparse

from advord._cli.printing import Report, aligned, confusion_table, error_table, rows_line
from advord._cli.training import TrainingSet
from advord._tables.encoder import Encoder
from advord._tables.table_model import TableModel
from advord._tables.words import count, listing, spell

_MOST_LINES = 40
_MOST_WEIGHT_COLUMNS = 12


def build_report(
    args: argparse.Namespace, data: TrainingSet, model: TableModel, validation: Report
) -> Report:
    """Everything that is printed, as JSON values."""
    estimator, edges = model.estimator, data.target.edges
    is_ordinal = args.model == "ordinal"
    return {
        "model": args.model,
        "target": data.target.name,
        "rows": len(data.ranks),
        "rows_without_label": data.n_unlabelled,
        "bin_edges": None if edges is None else edges.tolist(),
        "columns": _column_notes(data, model._preprocessing.encoder),
        "tuned": args.tune,
        "parameters": _parameters(estimator, is_ordinal),
        **validation,
        "objective": float(estimator.objective_),
        "duality_gap": float(estimator.duality_gap_) if is_ordinal else None,
        "gradient_norm": None if is_ordinal else float(estimator.gradient_norm_),
        "converged": bool(estimator.converged_),
        "weights": _weights(model, data.target.levels.tolist(), is_ordinal),
        "out": args.out,
    }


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


def _column_notes(data: TrainingSet, encoder: Encoder) -> dict[str, str]:
    features = data.selection.features
    notes = {}
    if sparse.issparse(features.numbers):
        notes = dict.fromkeys(features.number_names, "number, divided by its largest magnitude")
    else:
        n_empties = np.isnan(features.numbers).sum(axis=0)
        for name, n_empty, fill in zip(encoder.number_names, n_empties, encoder.fill, strict=True):
            filled = f"; {count(n_empty, 'empty cell')} filled with the median, {fill:g}"
            notes[name] = "number, standardised" + (filled if n_empty else "")
    for name, (values, codes) in features.words.items():
        n_empty = int((codes < 0).sum())
        categories = f"{count(len(values), 'category', 'categories')} ({listing(values, 4)})"
        filled = f"; {count(n_empty, 'empty cell')} filled with a category of their own"
        notes[name] = f"text, one-hot encoded: {categories}" + (filled if n_empty else "")
    return notes | {name: f"left out: {why}" for name, why in data.selection.left_out.items()}


def _parameters(estimator: Any, is_ordinal: bool) -> dict[str, Any]:
    names = ["shrinkage", "n_components"]
    if is_ordinal:
        by_kernel = {"linear": [], "rbf": ["gamma"], "poly": ["gamma", "degree", "coef0"]}
        names = ["features", "kernel", "C", *by_kernel[estimator.kernel], "n_landmarks"]
    values = {name: getattr(estimator, name) for name in [*names, "class_weight"]}
    if is_ordinal:
        loss = estimator.loss
        values["loss"] = "matrix" if isinstance(loss, np.ndarray) else str(loss)
    return {name: value for name, value in values.items() if value is not None}


def _weights(model: TableModel, levels: list[Any], is_ordinal: bool) -> dict[str, Any] | None:
    """By column: one weight, which pushes toward the upper levels, or one for each level."""
    if is_ordinal and model.estimator.kernel != "linear":
        return None
    coef = model.estimator.coef_
    if not is_ordinal and model.estimator.classes_[1] != levels[1]:
        coef = -coef
    weights = coef[0] if len(coef) == 1 else coef.T
    return dict(zip(model.feature_names, weights.tolist(), strict=True))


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
    return aligned("Columns", rows, right=False) + _more(len(names))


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
