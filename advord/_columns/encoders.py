"""Column encoders: small frozen values that each turn one column into coordinates.

Those of numbers are in ``curves``. None of them sees the labels.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from advord._columns.kinds import MAX_CATEGORIES, MIN_ROWS_TO_STORE, Categorical, Column
from advord._columns.quantities import Quantity
from advord._columns.schema import Values
from advord._columns.text import Text
from advord._utils.stored import Stored, require, require_shape
from advord._utils.typing import Floats, Ints

# The terms of one text column. This many take about 3 MB in a model file, with their weights.
MAX_TERMS = 100_000

# In a kernel, two categories are then about as far apart as two values of a number.
_KERNEL_HEIGHT = 0.8


class TrainingRows(NamedTuple):
    """Training rows, with the total weight of each and the number of rows that it stands for."""

    values: Values
    weights: Floats
    counts: Ints


class Entries(NamedTuple):
    """The nonzeros of a matrix. Making a SciPy matrix of each column would slow a single row."""

    rows: Ints
    coordinates: Ints
    data: Floats


def nonzero_entries(matrix: Floats) -> Entries:
    rows, coordinates = matrix.nonzero()
    return Entries(rows, coordinates, matrix[rows, coordinates])


class ColumnEncoder(Stored, tag="encoder"):
    """Encodes the schema's column of index ``column``, which must be of the class ``reads``."""

    reads: ClassVar[Any] = Column

    column: int

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Iterator[Self]:
        """As many encoders as these rows call for, which may be none."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        return 1

    def transform(self, values: Values) -> Floats:
        """(n, width)."""
        raise NotImplementedError

    def entries(self, values: Values) -> Entries:
        """The same, for a sparse matrix."""
        return nonzero_entries(self.transform(values))

    def feature_names(self, column: Any) -> list[str]:
        return [column.name]

    def fits(self, column: Any) -> bool:
        """Whether it can encode this column, which only a damaged file's cannot."""
        return isinstance(column, self.reads)


class OneHot(ColumnEncoder, tag="one_hot"):
    """A coordinate for each of ``codes``, where the code after the last category's is a blank."""

    reads: ClassVar[Any] = Categorical

    codes: Ints
    height: float = 1.0

    def __post_init__(self) -> None:
        require_shape("codes", self.codes, None)

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Iterator[Self]:
        totals = _category_totals(sample, column)
        present = np.flatnonzero(totals)
        yield cls(column, np.roll(present, 1) if totals[-1] else present)  # the blank goes first

    @property
    def width(self) -> int:
        return len(self.codes)

    def transform(self, values: Values) -> Floats:
        return (self._codes_of(values)[:, None] == self.codes) * self.height

    def entries(self, values: Values) -> Entries:
        codes = np.minimum(self._codes_of(values), len(self._coordinates) - 1)
        coordinates = self._coordinates[codes]
        (rows,) = (coordinates >= 0).nonzero()
        return Entries(rows, coordinates[rows], np.full(len(rows), self.height))

    def feature_names(self, column: Any) -> list[str]:
        names = self._names(column)
        return [f"{column.name}={names[code]}" for code in self.codes.tolist()]

    def fits(self, column: Any) -> bool:
        if not isinstance(column, self.reads):
            return False
        return bool(((self.codes >= 0) & (self.codes < len(self._names(column)))).all())

    def _names(self, column: Any) -> list[str]:
        return [*column.categories.names, "(empty)"]

    def _codes_of(self, values: Values) -> Ints:
        return category_codes(values, self.column)

    @cached_property
    def _coordinates(self) -> Ints:
        """By code. The last is for every code that has no coordinate."""
        coordinates = np.full(self.codes.max(initial=0) + 2, -1, dtype=np.int32)
        coordinates[self.codes] = np.arange(self.width)
        return coordinates


class CommonOneHot(OneHot, tag="common_one_hot"):
    """For a kernel: only the commonest categories."""

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Iterator[Self]:
        totals = _category_totals(sample, column)
        commonest = np.argsort(-totals, kind="stable")[:MAX_CATEGORIES]
        yield cls(column, commonest[totals[commonest] > 0], _KERNEL_HEIGHT)


class WordIndicators(OneHot, tag="word_indicators"):
    """A coordinate for each word, such as "unknown", that stands among a column's quantities."""

    reads = Quantity

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Iterator[Self]:
        if column in sample.values.words:
            codes = np.unique(sample.values.words[column])
            yield cls(column, codes[codes >= 0])

    def _names(self, column: Any) -> list[str]:
        return column.words.names

    def _codes_of(self, values: Values) -> Ints:
        return values.words.get(self.column, np.full(len(values), -1))


class Lookup(ColumnEncoder, tag="lookup"):
    """A row of ``table`` for each category, then one for a blank and one for an unseen value."""

    reads: ClassVar[Any] = Categorical

    table: Floats

    def __post_init__(self) -> None:
        require_shape("table", self.table, None, None)

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def transform(self, values: Values) -> Floats:
        return self.table[category_codes(values, self.column)]

    def feature_names(self, column: Any) -> list[str]:
        return [f"{column.name} ({index + 1})" for index in range(self.width)]

    def fits(self, column: Any) -> bool:
        return isinstance(column, Categorical) and len(self.table) == len(column.categories) + 2


class TfIdf(ColumnEncoder, tag="tf_idf"):
    """A coordinate for each term that two rows have: ``(1 + log count) idf``, in rows of length 1.

    A ticked option is simply ``idf``, which is then constant. Terms are found by ``hashes``. The
    commonest come first, and ``terms`` spells those that are common enough to store.
    """

    reads = Text
    max_terms: ClassVar[int] = MAX_TERMS
    tick_height: ClassVar[float] = 1.0

    hashes: Ints
    idf: Floats
    terms: tuple[str, ...]

    def __post_init__(self) -> None:
        require_shape("hashes", self.hashes, None)
        require_shape("idf", self.idf, len(self.hashes))
        require(len(self.terms) <= len(self.hashes), "there are more terms than hashes")
        require(((self.idf > 0.1) & (self.idf < 100)).all(), "idf is out of range")

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Iterator[Self]:
        documents = sample.values.documents[column]
        terms = documents.terms
        rows = document_rows(sample.values, column)

        def totals(by_row: Any) -> Any:
            by_document = np.bincount(rows, by_row, len(documents.texts) + 1)[:-1]
            by_entry = by_document.repeat(np.diff(terms.starts))
            return np.bincount(terms.indices, by_entry, len(terms.hashes))

        n_rows = totals(sample.counts)
        kept = np.flatnonzero(n_rows > 1)
        # Ties go by hash, since the order of appearance would spell out the training texts.
        kept = kept[np.lexsort([terms.hashes[kept], -n_rows[kept]])][: cls.max_terms]
        total = sample.counts.sum()
        shares = totals(sample.weights)[kept] / sample.weights.sum()
        idf = 1 + np.log((1 + total) / (1 + total * shares))
        if documents.column.separator:
            idf[:] = cls.tick_height
        spelled = terms.spell(kept[n_rows[kept] >= MIN_ROWS_TO_STORE])
        yield cls(column, terms.hashes[kept], idf, tuple(spelled))

    @property
    def width(self) -> int:
        return len(self.hashes)

    def transform(self, values: Values) -> Floats:
        matrix = np.zeros((len(values), self.width))
        rows, coordinates, data = self.entries(values)
        matrix[rows, coordinates] = data
        return matrix

    def entries(self, values: Values) -> Entries:
        documents = values.documents[self.column]
        encoder, encoded = documents.encoded
        if encoder is not self:
            encoded = self._encode(documents)
            documents.encoded = self, encoded
        starts, coordinates, data = encoded
        chosen = document_rows(values, self.column)
        lengths = starts[chosen + 1] - starts[chosen]
        rows = np.arange(len(values)).repeat(lengths)
        positions = np.arange(len(rows)) + (starts[chosen + 1] - lengths.cumsum())[rows]
        return Entries(rows, coordinates[positions], data[positions])

    def feature_names(self, column: Any) -> list[str]:
        rare = (f"(rare {index + 1})" for index in range(len(self.terms), self.width))
        return [f"{column.name}={term}" for term in (*self.terms, *rare)]

    def _encode(self, documents: Any) -> tuple[Ints, Ints, Floats]:
        """The arrays of a CSR matrix with a row for each document, and an empty one after them."""
        terms = documents.terms
        order, hashes = self._sorted
        positions = np.searchsorted(hashes[:-1], terms.hashes)
        by_term = np.where(hashes[positions] == terms.hashes, order[positions], -1)
        coordinates = by_term[terms.indices]
        is_known = coordinates >= 0
        coordinates = coordinates[is_known]
        starts = np.concatenate([[0], is_known.cumsum()])[np.append(terms.starts, len(is_known))]
        entries = self.idf[coordinates]
        if not documents.column.separator:
            entries *= 1 + np.log(terms.counts[is_known])
            rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
            entries /= np.sqrt(np.bincount(rows, entries**2))[rows]
        return starts, coordinates, entries

    @cached_property
    def _sorted(self) -> tuple[Ints, Ints]:
        """The coordinates by hash, and those hashes. Both end in an entry that matches nothing."""
        order = np.argsort(self.hashes)
        return np.append(order, -1).astype(np.int32), np.append(self.hashes[order], 0)


class CommonTicks(TfIdf, tag="common_ticks"):
    """For a kernel: the commonest options of a tick-all answer, and nothing of other text."""

    max_terms = MAX_CATEGORIES
    tick_height = 2**0.5 * _KERNEL_HEIGHT

    @classmethod
    def learn(cls, sample: TrainingRows, column: int) -> Iterator[Self]:
        if sample.values.documents[column].column.separator:
            yield from super().learn(sample, column)


def category_codes(values: Values, column: int) -> Ints:
    """Each row's category. A blank has the code after the last, and an unseen value -1."""
    numbers = values.column(column)
    n_categories = len(values.schema.columns[column].categories)  # type: ignore[attr-defined]
    return np.fmin(np.maximum(numbers, -1), n_categories).astype(np.intp)


def _category_totals(sample: TrainingRows, column: int) -> Any:
    """The weight of each category, and then of the blanks."""
    described: Any = sample.values.schema.columns[column]
    codes = category_codes(sample.values, column)
    return np.bincount(codes + 1, sample.weights, len(described.categories) + 2)[1:]


def document_rows(values: Values, column: int) -> Ints:
    """Each row's document. A blank has the index after the last."""
    return np.fmin(values.column(column), len(values.documents[column].texts)).astype(np.intp)
