"""The automatic model, which takes a table's cells as they are."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from advord._ensemble.dates import SECONDS_A_DAY
from advord._ensemble.model import AutoModel
from advord._ensemble.raw_columns import RawColumns
from advord._estimators.auto import AutoOrdinalClassifier
from advord._io.block import Block, as_cells
from advord._io.features import candidate_columns, select_features
from advord._utils.memory import require_memory
from advord._workflow.description import raw_column_notes
from advord._workflow.folds import Sample
from advord._workflow.labelled import LabelledRows
from advord._workflow.learner import Learner, Trained, settings
from advord._workflow.options import FitOptions
from advord._workflow.predictors import AutoPredictor


class AutoLearner(Learner):
    estimator_class = AutoOrdinalClassifier
    predictor_class = AutoPredictor
    tunes_itself = True
    # Each fold costs a whole search, and this many rows give the error to about 2%.
    enough_held_out = 2000

    def __init__(self, options: FitOptions, data: LabelledRows, table: Block) -> None:
        super().__init__(options, data, table)
        self.everyone = data.sample
        self.by_position: list[str] | None = None
        if table.sparse is None:
            self.by_position, self.left_out = candidate_columns(
                table, data.target.name, data.set_aside
            )
            columns = {name: table.columns[name] for name in self.by_position}
        else:
            columns, self.left_out = _libsvm_columns(table, data)
        if not columns:
            raise ValueError(f"{table.provenance.name} has no column to learn from.")
        asked = [name for name in table.require(options.reading.categorical, "") if name in columns]
        self.table = _with_columns(table, columns, asked)
        self.template.set_params(n_jobs=options.jobs, categorical=asked or None)

    def fit(self, sample: Sample, after_step: Callable[[], Any]) -> Trained:
        estimator, table = clone(self.template), self.table
        labels = self.levels[sample.ranks]
        estimator.__advord_fit__(table.take(sample.rows), labels, sample.weights, sample.groups)
        estimator.feature_names_in_ = np.array(list(table.columns), dtype=object)
        model = estimator.__advord_model__()
        if sample is self.everyone:  # the first fit
            self.table = _settled(table, model)
        return Trained(
            estimator,
            self._predictor(estimator),
            RawColumns(model, self.by_position),
            lambda rows: model.read_block(table.take(rows), Counter()),
        )

    def parameters(self, estimator: Any) -> dict[str, Any]:
        return settings(estimator, "loss")

    def column_notes(self, trained: Trained) -> dict[str, str]:
        left_out = {name: f"left out: {why}" for name, why in self.left_out.items()}
        return raw_column_notes(trained.predictor.model) | left_out


def _settled(table: Block, model: AutoModel) -> Block:
    """The table with the types that all its rows show, which one fold's rows may leave in doubt."""
    used, columns = model.used_columns, {}
    for column in used:
        cells = table.columns[column.name]
        if column.kind == "date":
            seconds = np.round(column.read(table, column.name, Counter()) * SECONDS_A_DAY)
            cells = as_cells(seconds.astype("datetime64[s]"))
        columns[column.name] = table.numbers(column.name) if column.kind == "number" else cells
    return _with_columns(table, columns, [column.name for column in used if column.kind == "text"])


def _with_columns(table: Block, columns: dict[str, Any], categorical: list[str]) -> Block:
    options = replace(table.provenance.options, categorical=tuple(categorical))
    return Block(replace(table.provenance, options=options), table.rows, columns)


def _libsvm_columns(table: Block, data: LabelledRows) -> tuple[dict[str, Any], dict[str, str]]:
    selection = select_features(table, data.target.name, data.set_aside)
    names, numbers = selection.features.number_names, selection.features.numbers
    if not isinstance(numbers, np.ndarray):
        what = f"The automatic model on {len(table):,} rows and {len(names):,} columns"
        require_memory(24 * len(table) * len(names), what, "The ordinal model keeps them sparse.")
        numbers = numbers.toarray()
    return dict(zip(names, numbers.T, strict=True)), selection.left_out
