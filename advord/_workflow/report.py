"""The parts of a fit's report that describe its table and its solution, as JSON values."""

from typing import Any

import numpy as np
from scipy import sparse

from advord._tables.encoder import Encoder
from advord._tables.words import count, listing
from advord._typing import Floats
from advord._workflow.labelled import LabelledRows
from advord._workflow.scoring import Report


def describe_rows(data: LabelledRows, encoder: Encoder) -> Report:
    """What was read, and what was done to each column."""
    edges = data.target.edges
    return {
        "target": data.target.name,
        "rows": len(data.ranks),
        "rows_without_label": data.n_unlabelled,
        "bin_edges": None if edges is None else edges.tolist(),
        "columns": _column_notes(data, encoder),
    }


def describe_solution(estimator: Any, coef: Floats | None, columns: list[str]) -> Report:
    """The objective, whichever certificate the estimator has, and any weights by column."""
    weights = None
    if coef is not None:
        weights = dict(zip(columns, (coef[0] if len(coef) == 1 else coef.T).tolist(), strict=True))
    return {
        "objective": estimator.objective_,
        "duality_gap": getattr(estimator, "duality_gap_", None),
        "gradient_norm": getattr(estimator, "gradient_norm_", None),
        "converged": bool(estimator.converged_),
        "weights": weights,
    }


def _column_notes(data: LabelledRows, encoder: Encoder) -> dict[str, str]:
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
