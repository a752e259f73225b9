"""Apply a model file to a table, or describe it. None of this loads scikit-learn."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from advord._columns.kinds import Categorical, Column, LeftOut
from advord._columns.schema import Schema, Values
from advord._inspection.shapley import main_reasons
from advord._io.block import Block
from advord._io.column import UNNAMED
from advord._io.libsvm import LABEL
from advord._io.notation import with_notation
from advord._io.options import ReadOptions
from advord._io.tables import raw_blocks, read_blocks
from advord._io.target import Target
from advord._ordinal.losses import ZeroOne
from advord._ordinal.losses.absolute import MAE_IN_UNITS
from advord._storage.model_file import FrozenFile, load_frozen
from advord._storage.tables import TableInputs
from advord._training.folds import Sample
from advord._training.validation import COVERAGE, HeldOut, Metric
from advord._utils.answers import Answers, Predictor, Report
from advord._utils.labels import Scale
from advord._utils.options import option
from advord._utils.typing import Floats, Labels
from advord._utils.words import count, listing, quote, spell
from advord._workflow.labelled import row_totals

_KIND_NAMES = {"numeric": "number", "datetime": "date", "ordinal": "ordered", "text": "free text"}


@dataclass(frozen=True, eq=False)
class ScaledModel:
    """A frozen model on the user's ``levels``, whose order a binary model does not keep."""

    model: Predictor
    levels: Labels
    by_auc: bool = False

    def metric(self) -> Metric:
        return Metric(Scale(self.levels, declared=True), self.model.loss or ZeroOne(2), self.by_auc)

    def answers(self, X: Any, coverage: float | None = None) -> Answers:
        answers = self.model.answers(X, coverage)
        if self._is_reversed and answers.scores is not None:
            return answers._replace(scores=-answers.scores)
        return answers

    def solution(self, names: Sequence[str]) -> Report:
        solution = self.model.solution(names)
        if self._is_reversed and solution.weights is not None:
            solution = solution._replace(weights={k: -w for k, w in solution.weights.items()})
        return solution._asdict() | {"unclear": list(solution.unclear)}

    @property
    def _is_reversed(self) -> bool:
        return len(self.levels) == 2 and self.model.scale.levels[1] != self.levels[1]


@dataclass(frozen=True, eq=False)
class SavedModel:
    """A model file, with what a model from Python leaves unsaid filled in."""

    file: FrozenFile
    target: Target

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "SavedModel":
        file = load_frozen(path)
        if file.model.converged is None:
            raise ValueError("This model has seen only one class so far, so it cannot predict.")
        target = file.target or Target(LABEL, file.model.scale.levels, file.model.scale.declared)
        return cls(file, target)

    @property
    def predictor(self) -> Predictor:
        return self.file.model

    @property
    def scaled(self) -> ScaledModel:
        return ScaledModel(self.predictor, self.target.levels, self.file.kind == "gaussian_auc")

    def read(
        self,
        source: Any,
        reading: ReadOptions,
        target: Target | None = None,
        weights: Sequence[str] = (),
        keep: Sequence[str] = (),
    ) -> Iterator[tuple[Block, Values, Any]]:
        """Runs of rows, each parsed and as the model's input.

        ``target`` and ``weights`` are columns to read as well. They and ``keep`` are no features.
        """
        inputs = self.file.inputs
        labels = [target.name] if target and target.is_numeric else []

        def options_for(inputs: TableInputs) -> ReadOptions:
            options = inputs.read_options(reading)
            numbers = (*(options.numbers or ()), *labels, *weights)
            return replace(options, numbers=numbers, labelled=target is not None)

        if self.file.by_name:
            blocks = read_blocks(source, options_for(inputs))
        else:  # the header must first show which of the file's columns is which of the model's
            options = replace(
                options_for(inputs), expected=(), numbers=None, categories={}, text=()
            )
            raw = raw_blocks(source, options)
            first = next(raw)
            if first.sparse is None:
                own = inputs.by_position or []
                skipped = [(target or self.target).name, *weights, *keep]
                found = _columns_in_order(len(own), first, skipped)
                inputs = inputs.renamed(dict(zip(own, found, strict=True)))
                options = options_for(inputs)
            blocks = with_notation(
                replace(block, provenance=replace(block.provenance, options=options))
                for block in chain([first], raw)
            )
        for block, values in inputs.values(blocks):
            for rows, X in inputs.inputs_of(values, block):
                yield block.take(rows), values.take(rows), X

    def expected_ranks(self, values: Values) -> Floats:
        runs: list[Any] = [
            self.predictor.answers(X).probabilities for _, X in self.file.inputs.inputs_of(values)
        ]
        return np.vstack(runs) @ np.arange(len(self.target.levels))


def predict_table(
    model: SavedModel,
    source: Any,
    reading: ReadOptions,
    keep: Sequence[str] = (),
    *,
    proba: bool = False,
    coverage: float | None = None,
    n_reasons: int = 0,
) -> Iterator[tuple[Block, dict[str, Any]]]:
    """Runs of rows, each with the model's output by column. ``keep`` names no features."""
    as_typed = model.target.as_typed
    names = [f"p_{spell(level)}" for level in as_typed(model.target.levels).tolist()]
    scaling = getattr(model.file.inputs.encoder, "scaling", None)
    if n_reasons and scaling is not None and np.isnan(scaling.fill).any():
        raise ValueError(
            f"This model was saved without a typical row for {option('reasons')} to compare with. "
            "Fit it after an advord.TableEncoder, or call advord.explain in Python."
        )
    for block, values, X in model.read(source, reading, keep=keep):
        answers = model.predictor.answers(X, coverage)
        output = {"prediction": as_typed(answers.predicted)}
        if proba and answers.probabilities is not None:
            output |= zip(names, answers.probabilities.T, strict=True)
        if answers.intervals is not None:
            output |= zip(("lowest", "highest"), map(as_typed, answers.intervals.T), strict=True)
        if n_reasons:
            reasons = main_reasons(model.expected_ranks, values, n_reasons)
            output |= {f"reason_{place}": cells for place, cells in enumerate(reasons, 1)}
        yield block, output


def evaluate_table(
    model: SavedModel,
    source: Any,
    reading: ReadOptions,
    target_name: str | None = None,
    weights_name: str | None = None,
    counts_name: str | None = None,
) -> Report:
    """The model's error on a labelled table, beside that of the best constant."""
    metric = model.scaled.metric()
    target = replace(model.target, name=target_name or model.target.name)
    extras = list(filter(None, (weights_name, counts_name)))
    parts = []
    n_unlabelled = 0
    for block, _, X in model.read(source, reading, target, extras):
        if block.sparse is not None:
            target = replace(target, name=LABEL)
        if metric.name == MAE_IN_UNITS:  # a number that training never saw still has a distance
            target = target.widened(block)
        ranks = target.ranks(block)
        n_unlabelled += int((ranks < 0).sum())
        rows = np.flatnonzero((ranks >= 0) & (row_totals(block, weights_name, counts_name) != 0))
        if len(rows):
            totals = row_totals(block.take(rows), weights_name, counts_name, needs_all=True)
            answers = model.scaled.answers(
                X.take(rows) if isinstance(X, Values) else X[rows], COVERAGE
            )
            parts.append((target.levels[ranks[rows]], totals, *answers))
    if not parts:
        raise ValueError(f"No row has a label in the column {quote(target.name)}.")
    labels, weights, *joined = map(_joined, zip(*parts, strict=True))
    rows = np.arange(len(labels))
    sample = Sample(rows, target.scale.ranks(labels), weights, np.ones_like(rows), rows)
    metric = replace(metric, wider=Scale(target.levels, declared=True))
    return {
        "target": target.name,
        "rows": len(labels),
        "rows_without_label": n_unlabelled,
        "observations": int(weights.sum()) if counts_name and not weights_name else None,
        "total_weight": float(weights.sum()) if weights_name else None,
        **metric.summary([HeldOut(Answers(*joined), sample, sample)], sample),
    }


def describe_model(model: SavedModel) -> Report:
    """The keys that ``fit_table`` also reports have the same meaning here."""
    file = model.file
    target = model.target
    # Python also allows dates and bytes as labels, and JSON does not.
    levels = [x if isinstance(x, str | int | float) else str(x) for x in target.levels.tolist()]
    loss = model.scaled.metric().loss
    return {
        "format_version": file.format_version,
        "kind": file.kind,
        "steps": list(file.step_kinds),
        "target": None if file.target is None else target.name,
        "levels": levels,
        "predictions": [*levels[: loss.n_level_actions], *loss.extra_actions],
        "bin_edges": None if target.edges is None else target.edges.tolist(),
        "columns": column_notes(file.inputs.schema),
        "by_name": file.by_name,
        "parameters": file.parameters,
        "has_probabilities": model.predictor.has_probabilities,
        "has_intervals": model.predictor.has_intervals,
        "validation": getattr(file.model, "validation", None),
        **model.scaled.solution(file.inputs.names),
    }


def column_notes(schema: Schema, values: Values | None = None) -> dict[str, str]:
    """What each column is taken for, and with ``values``, how many of its cells are empty."""
    notes = {column.name: _column_note(column) for column in schema.columns}
    if values is not None and isinstance(values.numbers, np.ndarray):
        for index in schema.used.tolist():
            is_empty = np.isnan(values.column(index)) & (values.words.get(index, -1) < 0)
            if is_empty.any():
                notes[schema.names[index]] += f"; {count(int(is_empty.sum()), 'empty cell')}"
    return notes


def _column_note(column: Column) -> str:
    if isinstance(column, LeftOut):
        return f"left out: {column.reason.removeprefix('is ')}"
    if getattr(column, "separator", ""):
        return "a list of options"
    note = _KIND_NAMES.get(column.kind, column.kind)
    if isinstance(column, Categorical):
        shown = [value for value in column.categories.stored if value is not None]
        note += f": {count(len(column.categories), 'category', 'categories')}"
        note += f" ({listing(shown, 4)})" if shown else ""
    elif words := getattr(column, "words", None):
        note += f", or one of {count(len(words), 'word')}"
    return note


def _joined(arrays: Sequence[Any]) -> Any:
    return None if arrays[0] is None else np.concatenate(arrays)


def _columns_in_order(width: int, block: Block, extras: Sequence[str]) -> list[str]:
    skipped = set(map(block.find, extras))
    names = [name for name in block.columns if name not in skipped and not name.startswith(UNNAMED)]
    if len(names) != width:
        raise ValueError(
            f"This model was fitted without column names, so it takes {count(width, 'column')} in "
            f"order, but {block.provenance.name} has {len(names)}. A data frame gives it names."
        )
    return names
