"""The way from a file or a frame to a model's input, and the model that ``advord fit`` saves."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy
from msgspec import structs

from advord._columns.drift import Drift
from advord._columns.encoder import Encoder
from advord._columns.kinds import Categorical, Column
from advord._columns.quantities import Numeric
from advord._columns.schema import Schema, Values
from advord._estimators.fitted import with_model
from advord._io.block import Block
from advord._io.libsvm import libsvm_columns
from advord._io.options import Dialect, ReadOptions
from advord._io.tables import read_blocks
from advord._io.target import Target
from advord._utils.memory import row_blocks
from advord._utils.typing import Floats, Labels, Matrix
from advord._utils.validation import issparse
from advord._utils.words import MISSING, normalise, quote


@dataclass(frozen=True, eq=False)
class TableInputs:
    """Rows go through ``schema``, any ``encoder``, and then each of ``steps``.

    ``by_position`` names the column that each LIBSVM index stands for, and is None if the columns
    are named by those indices. Without an encoder or steps, the model's input is ``Values``.
    """

    schema: Schema
    encoder: Encoder | None
    dialect: Dialect = field(default_factory=Dialect)  # of the training file
    by_position: list[str] | None = None
    steps: tuple[Callable[[Matrix], Any], ...] = ()

    @property
    def names(self) -> list[str]:
        """A name for each column of the model's input."""
        if self.encoder is None:
            return self.schema.names
        return self.encoder.feature_names(self.schema)

    def read_options(self, options: ReadOptions) -> ReadOptions:
        """The options, with what the model knows of its training table."""
        used = self._used
        return options.for_model(
            self.dialect,
            [column.name for column in used],
            [column.name for column in used if isinstance(column, Numeric)],
            {column.name: known for column in used if (known := _known_values(column))},
            [column.name for column in used if column.kind == "text"],
        )

    def renamed(self, names: Mapping[str, str]) -> Self:
        """For a table that has another name for each of ``by_position``."""
        schema = self.schema.renamed([names[name] for name in self.schema.names])
        units = tuple((names[name], unit) for name, unit in self.dialect.units if name in names)
        dialect = replace(self.dialect, units=units)
        return replace(self, schema=schema, dialect=dialect, by_position=list(names.values()))

    def tables(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Any]]:
        """Runs of rows, each with a frame, or for LIBSVM text a matrix of the schema's columns."""
        names = [column.name for column in self._used]
        has_text = not all(isinstance(column, Numeric) for column in self._used)
        width = len(self.schema.columns)
        for block, matrix in libsvm_columns(blocks, names, self.by_position, has_text):
            if matrix is None:
                yield block, block.frame(names)
                continue
            entries = (matrix.data, self.schema.used[matrix.indices], matrix.indptr)
            matrix = scipy.sparse.csr_array(entries, shape=(len(block), width))
            if self.encoder is not None and self.encoder.is_sparse:
                yield block, matrix
                continue
            for rows in row_blocks(len(block), width):
                yield block.take(rows), matrix[rows].toarray()

    def values(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Values]]:
        """Runs of rows, parsed. After the last it warns of how they differ from training."""
        schema = structs.replace(self.schema, by_name=True)
        drift = Drift()
        for block, table in self.tables(blocks):
            yield block, schema.read(table, drift)
        drift.warn()

    def encode(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Any]]:
        """Runs of rows, each with the frozen model's input."""
        for block, values in self.values(blocks):
            for rows, X in self.inputs_of(values, block):
                yield block.take(rows), X

    def inputs_of(self, values: Values, block: Block | None = None) -> Iterator[tuple[slice, Any]]:
        """The model's input, in runs that fit in memory. A message names the rows of ``block``."""
        encoder = self.encoder
        if encoder is None:
            yield slice(None), values
            return
        for rows in row_blocks(len(values), 1 if encoder.is_sparse else encoder.width):
            part = values.take(rows)
            with np.errstate(over="ignore", invalid="ignore"):
                X = encoder.transform(part)
                is_bad = np.isnan(X @ np.zeros(encoder.width))
            if is_bad.any():
                raise ValueError(self._why_not_finite(values, rows.start + is_bad.argmax(), block))
            yield rows, reduce(lambda matrix, step: step(matrix), self.steps, X)

    @property
    def _used(self) -> list[Column]:
        return [self.schema.columns[index] for index in self.schema.used]

    def _why_not_finite(self, values: Values, index: int, block: Block | None) -> str:
        row = f"Row {index + 1}"
        if block is not None:
            row = f"{block.provenance.name}, row {block.rows[index]}"
        scaling = self.encoder and self.encoder.scaling
        if scaling and not issparse(values.numbers):
            is_empty = np.isnan(values.numbers[index, scaling.columns]) & np.isnan(scaling.fill)
            if is_empty.any():
                name = self.schema.names[scaling.columns[is_empty.argmax()]]
                return (
                    f"{row}, column {quote(name)} is empty, and a model that was saved from Python "
                    "has no value to fill it with."
                )
        return f"{row} has a number that is too large to scale."


class TableModel:
    """What ``advord fit`` saves: an estimator, and the preprocessing of the table's columns.

    Its methods take a data frame, or any file that ``read_table`` reads.

    Attributes
    ----------
    estimator : estimator
        Fitted on the output of ``transform``.
    feature_names : list of str
        The name of each column of the estimator's input.
    """

    def __init__(self, estimator: Any, inputs: TableInputs, target: Target) -> None:
        columns = inputs.schema.columns
        if inputs.by_position is not None:  # LIBSVM text has plain numbers, in many columns
            columns = tuple(
                structs.replace(column, **spellings(column.kind, column.name, inputs.dialect))
                for column in columns
            )
        schema = structs.replace(inputs.schema, columns=columns)
        if inputs.encoder is None:
            model = structs.replace(estimator.__advord_model__(), schema=schema)
            estimator = with_model(copy.copy(estimator), model)
        self.estimator = estimator
        self._inputs = replace(inputs, schema=schema)
        self._target = target

    @property
    def feature_names(self) -> list[str]:
        return self._inputs.names

    def transform(self, table: Any) -> Any:
        """The estimator's input: a matrix, or for the automatic model a data frame."""
        if self._inputs.encoder is not None:
            return _stacked(list(self._parts(table)))
        if _is_in_memory(table):
            return table
        tables = self._inputs.tables(self._blocks(table))
        frames = [pd.DataFrame(part, columns=self._column_names(part)) for _, part in tables]
        return pd.concat(frames, ignore_index=True)

    def predict(self, table: Any) -> Labels:
        """A label for each row."""
        return self._on_table("predict")(table)

    @property
    def predict_distribution(self) -> Callable[[Any], pd.DataFrame]:
        """The estimator's method, if it has one: a column for each level, lowest first."""
        method = self.estimator.predict_distribution

        def distribution(table: Any) -> pd.DataFrame:
            frame = pd.concat(map(method, self._parts(table)), ignore_index=True)
            return frame.set_axis(table.index) if isinstance(table, pd.DataFrame) else frame

        return distribution

    @property
    def predict_proba(self) -> Callable[..., Floats]:
        """The estimator's method, if it has one. It follows ``estimator.classes_``."""
        return self._on_table("predict_proba")

    @property
    def predict_cumulative(self) -> Callable[..., Floats]:
        """The estimator's method, if it has one. It follows ``estimator.levels_``."""
        return self._on_table("predict_cumulative")

    @property
    def predict_interval(self) -> Callable[..., Labels]:
        """The estimator's method, if it has one."""
        return self._on_table("predict_interval")

    def __advord_values__(self, table: Any) -> Values:
        """All the rows, parsed."""
        if _is_in_memory(table):
            return self._inputs.schema.read(table)
        return Values.concatenate([part for _, part in self._inputs.values(self._blocks(table))])

    def __repr__(self) -> str:
        return f"<advord model of {self._target.name!r}: {self.estimator!r}>"

    def _on_table(self, name: str) -> Callable[..., Any]:
        method = getattr(self.estimator, name)
        return lambda table, *args, **kwargs: np.concatenate(
            [method(X, *args, **kwargs) for X in self._parts(table)]
        )

    def _parts(self, table: Any) -> Iterator[Any]:
        inputs = self._inputs
        if _is_in_memory(table):
            yield from (X for _, X in inputs.inputs_of(inputs.schema.read(table)))
            return
        try:
            yield from (X for _, X in inputs.encode(self._blocks(table)))
        except ValueError as error:
            error.add_note("Reading options go to advord.read_table, whose frame this model takes.")
            raise

    def _blocks(self, source: Any) -> Iterator[Block]:
        return read_blocks(source, self._inputs.read_options(ReadOptions()))

    def _column_names(self, part: Any) -> Any:
        return getattr(part, "columns", self._inputs.schema.names)


def parts_of(model: TableModel) -> tuple[TableInputs, Target]:
    """What the model holds beside its estimator. As members they would be public."""
    return model._inputs, model._target


def spellings(kind: str, name: str, dialect: Dialect) -> dict[str, Any]:
    """The fields with which a column reads a frame's text as it would a file's in that dialect."""
    missing = set(map(normalise, dialect.na))
    if kind == Numeric.kind:
        unit = next((unit for column, unit in dialect.units if column == name), "")
        return {"missing": tuple(sorted(missing)), "decimal": dialect.decimal or ".", "unit": unit}
    return {} if kind == "text" else {"missing": tuple(sorted(missing | MISSING))}


def _known_values(column: Column) -> list[Any]:
    """A column's categories, or the words among its numbers, that the model can spell."""
    known = column.categories if isinstance(column, Categorical) else getattr(column, "words", None)
    return [value for value in known.stored if value is not None] if known else []


def _is_in_memory(table: Any) -> bool:
    if isinstance(table, np.ndarray) or issparse(table):
        raise TypeError("This model finds its columns by name: pass a data frame or a path.")
    return hasattr(type(table), "columns") or isinstance(table, list | tuple | Mapping | Values)


def _stacked(runs: list[Matrix]) -> Matrix:
    if len(runs) == 1:
        return runs[0]
    return scipy.sparse.vstack(runs, format="csr") if issparse(runs[0]) else np.vstack(runs)
