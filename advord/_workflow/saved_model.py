"""Apply a model file to a table: its predictions, or its error. Neither loads scikit-learn."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from advord._io.block import Block
from advord._io.header import UNNAMED
from advord._io.libsvm import LABEL
from advord._io.options import ReadOptions
from advord._io.tables import read_blocks
from advord._io.target import Target
from advord._io.weights import read_weights, require_weights
from advord._ordinal.losses.absolute import MAE_IN_UNITS
from advord._storage.frozen import FrozenFile, load_frozen
from advord._utils.typing import Matrix
from advord._utils.words import count, quote, spell
from advord._workflow.folds import Sample
from advord._workflow.predictors import (
    Answers,
    AUCPredictor,
    AutoPredictor,
    ErrorPredictor,
    Predictor,
    Report,
)
from advord._workflow.scoring import COVERAGE, Metric, Outcome

_PREDICTORS = {
    "auto": AutoPredictor,
    "gaussian_error": ErrorPredictor,
    "gaussian_auc": AUCPredictor,
}
_NO_AUC = "AUC needs rows of both classes, and these rows have only one."


@dataclass(frozen=True, eq=False)
class SavedModel:
    """A model file, with what a model from Python leaves unsaid filled in."""

    file: FrozenFile
    predictor: Predictor
    target: Target

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "SavedModel":
        file = load_frozen(path)
        if file.model.converged is None:
            raise ValueError("This model has seen only one class so far, so it cannot predict.")
        target = file.target or Target(LABEL, file.model.scale.levels, file.model.scale.declared)
        return cls(file, _PREDICTORS.get(file.kind, Predictor)(file.model, target.levels), target)

    def encode(
        self,
        source: Any,
        reading: ReadOptions,
        target: Target | None = None,
        weights: Sequence[str] = (),
        keep: Sequence[str] = (),
    ) -> Iterator[tuple[Block, Matrix]]:
        """Runs of rows, each with the model's input.

        ``target`` and ``weights`` are columns to read as well. They and ``keep`` are no features.
        """
        inputs, by_name = self.file.inputs, self.file.by_name
        options = inputs.read_options(reading)
        labels = [target.name] if target and target.is_numeric else []
        numbers = (*(options.numbers or ()), *labels, *weights)
        options = replace(options, numbers=numbers, labelled=target is not None)
        if not by_name:
            options = replace(options, expected=(), numbers=None, categories={})
        blocks = read_blocks(source, options)
        first = next(blocks)
        if not by_name and first.sparse is None:
            own, skipped = inputs.by_position or [], [(target or self.target).name, *weights, *keep]
            found = _columns_in_order(len(own), first, skipped)
            inputs = inputs.renamed(dict(zip(own, found, strict=True)))
        return inputs.encode(chain([first], blocks))


def predict_table(
    model: SavedModel,
    source: Any,
    reading: ReadOptions,
    keep: Sequence[str] = (),
    *,
    proba: bool = False,
    coverage: float | None = None,
) -> Iterator[tuple[Block, dict[str, Any]]]:
    """Runs of rows, each with the model's output by column. ``keep`` names no features."""
    names = [f"p_{spell(level)}" for level in model.target.levels.tolist()]
    for block, X in model.encode(source, reading, keep=keep):
        answers = model.predictor.answers(X, coverage)
        output = {"prediction": answers.predicted}
        if proba and answers.probabilities is not None:
            output |= zip(names, answers.probabilities.T, strict=True)
        if answers.intervals is not None:
            output |= zip(("lowest", "highest"), answers.intervals.T, strict=True)
        yield block, output


def evaluate_table(
    model: SavedModel,
    source: Any,
    reading: ReadOptions,
    target_name: str | None = None,
    weights_name: str | None = None,
) -> Report:
    """The model's error on a labelled table, beside that of the best constant."""
    predictor = model.predictor
    target = replace(model.target, name=target_name or model.target.name)
    has_units = Metric.of(predictor, target.levels).name == MAE_IN_UNITS
    weights_column = [] if weights_name is None else [weights_name]
    parts, n_unlabelled = [], 0
    for block, X in model.encode(source, reading, target, weights_column):
        if block.sparse is not None:
            target = replace(target, name=LABEL)
        if has_units:  # a number that training never saw still has a distance
            target = target.widened(block)
        ranks, weights = target.ranks(block), read_weights(block, weights_name)
        n_unlabelled += int((ranks < 0).sum())
        if len(rows := np.flatnonzero((ranks >= 0) & (weights != 0))):
            require_weights(block.take(rows), weights_name, weights[rows])
            answers = predictor.answers(X[rows], COVERAGE)
            parts.append((target.levels[ranks[rows]], weights[rows], *answers))
    if not parts:
        raise ValueError(f"No row has a label in the column {quote(target.name)}.")
    labels, weights, *joined = map(_joined, zip(*parts, strict=True))
    rows_used = Sample(np.arange(len(labels)), target.scale.ranks(labels), weights)
    outcome = Outcome(Answers(*joined), rows_used, rows_used)
    return {
        "target": target.name,
        "rows": len(labels),
        "rows_without_label": n_unlabelled,
        "total_weight": None if weights_name is None else float(weights.sum()),
        **Metric.of(predictor, target.levels).summary([outcome], rows_used, "error", _NO_AUC),
    }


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
