"""Encode the training table once. No encoder sees a label, so all the folds can share the result.

Kernels get dense coordinates. Ids and text go only to the sparse fit, which sums each one up.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from advord._columns.encoder import KERNEL, SPARSE, Encoder
from advord._columns.encoders import ColumnEncoder, Entries, OneHot, TrainingRows, document_rows
from advord._columns.kinds import MAX_CATEGORIES, Categories
from advord._columns.quantities import Numeric
from advord._columns.schema import Schema, Values
from advord._columns.text import Text
from advord._ensemble.mixture import Encoded
from advord._utils.memory import require_memory
from advord._utils.stored import require
from advord._utils.typing import Bools, Floats, Ints

_FEWEST_ROWS_A_TERM = 2  # as in ``TfIdf``
_BYTES_A_COORDINATE = 32  # a fit holds about four copies of the dense coordinates


class TextLength(ColumnEncoder, tag="text_length"):
    """The logarithm of a text's number of tokens, standardised."""

    reads = Text

    centre: float
    spread: float

    def __post_init__(self) -> None:
        require(self.spread > 0, "spread must be positive")

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Iterator[Self]:
        lengths = cls(column, 0.0, 1.0).transform(sample.values)[:, 0]
        if np.ptp(lengths):
            spread = np.sqrt(np.cov(lengths, aweights=sample.weights, ddof=0))
            yield cls(column, float(np.average(lengths, weights=sample.weights)), float(spread))

    def transform(self, values: Values) -> Floats:
        lengths = np.append(values.documents[self.column].terms.lengths, 0)  # the last, for a blank
        documents = document_rows(values, self.column)
        return (np.log1p(lengths[documents])[:, None] - self.centre) / self.spread


class NumberedSubjects(ColumnEncoder, tag="numbered_subjects"):
    """A coordinate for each subject with two rows, in a column that was read as numbers."""

    reads = Numeric

    subjects: Categories

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Iterator[Self]:
        numbers, inverse = np.unique(sample.values.column(column), return_inverse=True)
        n_rows = np.bincount(inverse, sample.counts)
        is_kept = (n_rows > 1) & ~np.isnan(numbers)
        yield cls(column, Categories.learn(numbers[is_kept].tolist(), n_rows[is_kept], False))

    @property
    def width(self) -> int:
        return len(self.subjects)

    def transform(self, values: Values) -> Floats:
        rows, coordinates, data = self.entries(values)
        indicators = np.zeros((len(values), self.width))
        indicators[rows, coordinates] = data
        return indicators

    def entries(self, values: Values) -> Entries:
        numbers, inverse = np.unique(values.column(self.column), return_inverse=True)
        codes = np.array(self.subjects.find(numbers.tolist()))[inverse]
        rows = np.flatnonzero(codes >= 0)
        return Entries(rows, codes[rows], np.ones(len(rows)))


_DENSE = KERNEL._replace(
    encoders=KERNEL.encoders | {"text": (*KERNEL.encoders["text"], TextLength)}
)


@dataclass(frozen=True, eq=False)
class EncodedTable:
    """``is_summarised`` marks the schema's ids and text. ``monotone`` has signs by column index.

    ``counts`` is how many rows each stands for.
    """

    schema: Schema
    dense_encoder: Encoder
    sparse_encoder: Encoder
    rows: Encoded
    counts: Ints
    is_summarised: Bools
    monotone: Mapping[int, int]

    @classmethod
    def learn(
        cls,
        values: Values,
        weights: Floats,
        counts: Ints,
        subject: int | None,
        monotone: Mapping[int, int],
    ) -> Self:
        """``subject`` is the index of a column that the kernels must not see directly."""
        schema = values.schema
        is_summarised = np.array([_is_summarised(column) for column in schema.columns])
        if subject is not None:
            is_summarised[subject] = True
        shown = [
            index
            for index in schema.used_by_name
            if not is_summarised[index] or isinstance(schema.columns[index], Text)
        ]
        what = f"The automatic model on {len(values):,} rows and {len(shown):,} columns"
        advice = "The ordinal model needs far less, and keeps a sparse table sparse."
        require_memory(_BYTES_A_COORDINATE * len(values) * len(shown), what, advice)
        parts = Encoder.learn(schema, values, weights, _DENSE, columns=shown, counts=counts).parts
        # A weekday or a season would turn a monotone date back.
        dense = Encoder(
            tuple(one for one in parts if not (one.column in monotone and _is_cycle(one)))
        )
        sparse = Encoder.learn(schema, values, weights, SPARSE, counts=counts)
        if subject is not None and isinstance(schema.columns[subject], Numeric):
            others = [part for part in sparse.parts if part.column != subject]
            own = NumberedSubjects.learn(TrainingRows(values, weights, counts), subject)
            parts = tuple(sorted([*others, *own], key=lambda part: part.column))
            sparse = Encoder(parts, is_sparse=True)
        rows = Encoded(dense.transform(values), sparse.transform(values))
        return cls(schema, dense, sparse, rows, counts, is_summarised, monotone)

    @cached_property
    def rows_as_new(self) -> Encoded:
        """The rows as they would be encoded had each not helped to make the vocabulary.

        Otherwise a held-out text would know more of its own rare terms than a new text does.
        """
        if not self.is_text.any():
            return self.rows
        X = self.rows.sparse.copy()
        rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        n_others = np.bincount(X.indices, self.counts[rows])[X.indices] - 1
        for column in np.flatnonzero(self.is_text):
            own = np.flatnonzero(self.sparse_owners[X.indices] == column)
            data = X.data[own] * (n_others[own] >= _FEWEST_ROWS_A_TERM)
            lengths = np.sqrt(np.bincount(rows[own], data**2))
            X.data[own] = data / np.where(lengths > 0, lengths, 1)[rows[own]]
        return Encoded(self.rows.dense, X)

    @property
    def sparse_owners(self) -> Ints:
        """The schema's column behind each sparse column, in ascending order."""
        return self.sparse_encoder.column_of_coordinate

    @cached_property
    def is_text(self) -> Bools:
        return np.array([_is_prose(column) for column in self.schema.columns])

    @cached_property
    def feature_of_coordinate(self) -> Ints:
        parts = self.dense_encoder.parts
        return np.arange(len(parts)).repeat([part.width for part in parts])

    @cached_property
    def signs(self) -> Floats:
        """For each dense coordinate, the way that the label must move along it, or 0."""
        signs = [np.empty(0)]
        for part in self.dense_encoder.parts:
            column: Any = self.schema.columns[part.column]
            rises: Any = np.full(part.width, getattr(part, "signal", "") == "value")
            if isinstance(part, OneHot) and is_boolean(column):
                false, true = column.categories.find([False, True])
                rises = 1.0 * (part.codes == true) - (part.codes == false)
            signs.append(self.monotone.get(part.column, 0) * rises)
        return np.concatenate(signs)


def is_boolean(column: Any) -> bool:
    if column.kind != "categorical" or len(column.categories) != 2:
        return False
    return min(column.categories.find([False, True])) >= 0


def _is_summarised(column: Any) -> bool:
    has_many = column.kind in ("id", "categorical") and len(column.categories) > MAX_CATEGORIES
    return has_many or isinstance(column, Text)


def _is_prose(column: Any) -> bool:
    return isinstance(column, Text) and not column.separator


def _is_cycle(part: ColumnEncoder) -> bool:
    return getattr(part, "signal", "value") not in ("value", "blank")
