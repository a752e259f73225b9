"""What a model file holds, as a report."""

import math
from collections.abc import Sequence

from advord._ensemble.model import AutoModel
from advord._io.encoder import EMPTY, Encoder
from advord._io.preprocessing import Preprocessing
from advord._utils.words import count, listing
from advord._workflow.predictors import Report
from advord._workflow.saved_model import SavedModel


def describe_model(model: SavedModel) -> Report:
    """The keys that ``fit_table`` also reports have the same meaning here."""
    file, predictor, target = model.file, model.predictor, model.target
    levels, inputs = _plain(target.levels.tolist()), file.inputs
    if isinstance(inputs, Preprocessing):
        notes = _encoder_notes(inputs.encoder)
    else:
        notes = raw_column_notes(file.model)
    return {
        "format_version": file.format_version,
        "kind": file.kind,
        "steps": list(file.step_kinds),
        "target": None if file.target is None else target.name,
        "levels": levels,
        "predictions": [*levels, *predictor.loss.extra_actions],
        "bin_edges": None if target.edges is None else target.edges.tolist(),
        "columns": notes,
        "by_name": file.by_name,
        "parameters": file.parameters,
        "has_probabilities": predictor.has_probabilities,
        "has_intervals": predictor.has_intervals,
        **predictor.solution(inputs.names),
    }


def one_hot_note(values: Sequence[str]) -> str:
    """What is done to a text column with these categories."""
    return f"text, one-hot encoded: {_categories_note(values)}"


def raw_column_notes(model: AutoModel) -> dict[str, str]:
    """What the automatic model takes each column for."""
    notes = {}
    for column in model.columns:
        detail = f": {_categories_note(column.categories)}" if column.categories else ""
        notes[column.name] = (
            f"left out: {column.left_out}" if column.left_out else column.kind + detail
        )
    return notes


def _encoder_notes(encoder: Encoder) -> dict[str, str]:
    numbers = zip(encoder.number_names, encoder.centre, encoder.scale, encoder.fill, strict=True)
    notes = {
        name: "number"
        if math.isnan(fill)
        else f"number, with centre {centre:g} and scale {scale:g}; {fill:g} if empty"
        for name, centre, scale, fill in numbers
    }
    for name, values in encoder.categories.items():
        notes[name] = one_hot_note([value for value in values if value != EMPTY])
    return notes


def _categories_note(values: Sequence[str]) -> str:
    return f"{count(len(values), 'category', 'categories')} ({listing(values, 4)})"


def _plain(labels: list[object]) -> list[object]:
    """Python also allows dates and bytes as labels, and JSON does not."""
    return [label if isinstance(label, str | int | float) else str(label) for label in labels]
