"""Encode a whole table. Models differ only in the encoders that they give each kind of column."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from advord._columns.cells import Frame
from advord._columns.curves import Blank, Curve, Cycle, Hats, Standardised, standardisation
from advord._columns.drift import Drift
from advord._columns.encoders import (
    ColumnEncoder,
    CommonOneHot,
    CommonTicks,
    Entries,
    OneHot,
    TfIdf,
    TrainingRows,
    WordIndicators,
    nonzero_entries,
)
from advord._columns.quantities import Numeric
from advord._columns.schema import Schema, Values
from advord._utils.memory import row_blocks
from advord._utils.stored import AnyOf, FloatsOrNaN, Stored, require, require_shape
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import dense, issparse

# Beyond this many cells, a matrix that is mostly zeros stays sparse.
DENSE_CELLS = 2**25
# Up to about this many products for X'X, a dense fit is the faster one however many are zeros.
_DENSE_PRODUCTS = 10**8
_ENTRIES_A_PART = 2  # in a row of a sparse matrix, typically


class EncoderTable(NamedTuple):
    """The encoders of each kind of column, and whether the matrix is sparse (None: as suits it)."""

    encoders: dict[str, tuple[type[ColumnEncoder], ...]]
    is_sparse: bool | None


LINEAR = EncoderTable(
    {
        "numeric": (Standardised, WordIndicators),
        "datetime": (Standardised, Cycle, WordIndicators),
        "duration": (Standardised, Cycle, WordIndicators),
        "ordinal": (OneHot,),
        "categorical": (OneHot,),
        "id": (OneHot,),
        "text": (TfIdf,),
    },
    is_sparse=None,
)
KERNEL = EncoderTable(
    {
        "numeric": (Curve, WordIndicators),
        "datetime": (Curve, WordIndicators),
        "duration": (Curve, WordIndicators),
        "ordinal": (Curve,),
        "categorical": (CommonOneHot,),
        "id": (CommonOneHot,),
        "text": (CommonTicks,),
    },
    is_sparse=False,
)
SPARSE = EncoderTable(
    {
        "numeric": (Hats, Blank, WordIndicators),
        "datetime": (Hats, Blank, Cycle, WordIndicators),
        "duration": (Hats, Blank, WordIndicators),
        "ordinal": (Hats, Blank),
        "categorical": (OneHot,),
        "id": (OneHot,),
        "text": (TfIdf,),
    },
    is_sparse=True,
)


class Scaling(Stored, tag="scaling"):
    """``Standardised`` for many ``columns`` at once, of which a table may have 100,000s."""

    columns: Ints
    fill: FloatsOrNaN
    centre: Floats
    scale: Floats

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            require_shape(name, getattr(self, name), self.columns.size)
        require((self.scale > 0).all(), "scale must be positive")

    @classmethod
    def learn(cls, sample: TrainingRows, columns: Ints) -> Self:
        numbers = sample.values.numbers
        if _stays_sparse(numbers, columns):  # centring would fill in the zeros
            peaks = abs(numbers).max(axis=0).toarray().ravel()[columns]
            zeros = np.zeros(len(columns))
            return cls(columns, zeros, zeros, np.where(peaks > 0, peaks, 1.0))
        found = [standardisation(sample.values.column(index), sample.weights) for index in columns]
        return cls(columns, *np.array(found).T.copy())

    def transform(self, values: Values) -> Floats:
        numbers = values.numbers[:, self.columns]
        numbers = dense(numbers)
        np.copyto(numbers, self.fill, where=np.isnan(numbers))
        numbers -= self.centre
        numbers /= self.scale
        return numbers

    @property
    def width(self) -> int:
        return len(self.columns)

    def entries(self, values: Values) -> Entries:
        if not issparse(values.numbers) or self.centre.any():
            return nonzero_entries(self.transform(values))
        numbers = values.numbers[:, self.columns].tocoo()
        filled = np.where(np.isnan(numbers.data), self.fill[numbers.col], numbers.data)
        return Entries(numbers.row, numbers.col, filled / self.scale[numbers.col])


class Encoder(Stored, tag="table_encoder"):
    """The coordinates of ``scaling`` come first, and then those of ``parts``, column by column."""

    parts: tuple[AnyOf[ColumnEncoder], ...]
    scaling: Scaling | None = None
    is_sparse: bool = False

    @classmethod
    def learn(
        cls,
        schema: Schema,
        values: Values,
        weights: Floats | None = None,
        table: EncoderTable = LINEAR,
        *,
        columns: Sequence[int] | None = None,
        counts: Ints | None = None,
    ) -> Self:
        """From the rows of positive weight. Only the ratios of ``weights`` matter.

        ``counts`` is how many rows each stands for, and its weight is then that of them all. It
        encodes ``columns``, by default all, except those of a kind that ``table`` lacks.
        """
        counts = np.ones(len(values), dtype=np.intp) if counts is None else counts
        weights = np.asarray(counts if weights is None else weights, dtype=np.float64)
        if not (is_kept := weights > 0).all():
            values = values.take(is_kept)
        sample = TrainingRows(values, weights[is_kept] / weights.max(), counts[is_kept])
        parts: list[ColumnEncoder] = []
        plain = []
        for index in schema.used.tolist() if columns is None else columns:
            column = schema.columns[index]
            encoders = table.encoders.get(column.kind, ())
            is_plain = type(column) is Numeric and not column.words
            if is_plain and encoders == LINEAR.encoders[Numeric.kind]:
                plain.append(index)
                continue
            parts += [part for kind in encoders for part in kind.learn(sample, index) if part.width]
        scaling = Scaling.learn(sample, np.array(plain)) if plain else None
        is_sparse = table.is_sparse
        if is_sparse is None:
            is_sparse = _suits_sparse(values, plain, parts)
        return cls(tuple(parts), scaling, is_sparse)

    @cached_property
    def column_of_coordinate(self) -> Ints:
        """The index in the schema of the column that each coordinate comes from."""
        columns = np.array([part.column for part in self.parts], dtype=np.intp)
        repeated = columns.repeat([part.width for part in self.parts])
        return repeated if self.scaling is None else np.append(self.scaling.columns, repeated)

    @property
    def width(self) -> int:
        return len(self.column_of_coordinate)

    @cached_property
    def slices(self) -> dict[int, slice]:
        """The coordinates of each column that has any, by its index in the schema."""
        columns = self.column_of_coordinate
        starts = np.flatnonzero(np.diff(columns, prepend=-1)).tolist()
        spans = map(slice, starts, [*starts[1:], len(columns)])
        return dict(zip(columns[starts].tolist(), spans, strict=True))

    def feature_names(self, schema: Schema) -> list[str]:
        names = [] if self.scaling is None else [schema.names[i] for i in self.scaling.columns]
        for part in self.parts:
            names += part.feature_names(schema.columns[part.column])
        return names

    def transform(self, values: Values) -> Matrix:
        """(n, width), as a CSR array if ``is_sparse``."""
        parts: list[Any] = [*self.parts] if self.scaling is None else [self.scaling, *self.parts]
        if not parts:
            X = np.empty((len(values), 0))
            return scipy.sparse.csr_array(X) if self.is_sparse else X
        # Runs of rows bound the memory that the parts need on the way.
        row_width = _ENTRIES_A_PART * len(parts) if self.is_sparse else self.width
        slices = list(row_blocks(len(values), row_width)) or [slice(0)]
        runs = [values] if len(slices) == 1 else map(values.take, slices)
        if self.is_sparse:
            blocks = [_side_by_side(parts, run) for run in runs]
            return blocks[0] if len(blocks) == 1 else scipy.sparse.vstack(blocks, format="csr")
        X = np.empty((len(values), self.width))
        for rows, run in zip(slices, runs, strict=True):
            np.concatenate([part.transform(run) for part in parts], axis=1, out=X[rows])
        return X

    def require_fit(self, schema: Schema) -> None:
        """Refuse a damaged file's encoder. Whatever stores one beside its schema calls this."""
        numeric: Any = [] if self.scaling is None else self.scaling.columns
        require(
            np.isin(numeric, schema.of_kind(Numeric.kind)).all(), "a scaled column is no number"
        )
        for part in self.parts:
            is_whole = type(part).transform is not ColumnEncoder.transform
            require(is_whole and 0 <= part.column < len(schema.columns), "an encoder has no column")
            require(part.fits(schema.columns[part.column]), "an encoder does not fit its column")


class Preprocessing(Stored, tag="preprocessing"):
    """From a table to the matrix of a model that takes one."""

    schema: Schema
    encoder: Encoder

    def __post_init__(self) -> None:
        self.encoder.require_fit(self.schema)

    @property
    def feature_names(self) -> list[str]:
        return self.encoder.feature_names(self.schema)

    def transform(self, X: Any, drift: Drift | None = None, owner: str = "the model") -> Matrix:
        """Takes what ``Schema.read`` takes, and refuses a number that overflows."""
        values = self.schema.read(X, drift, owner)
        with np.errstate(over="ignore", invalid="ignore"):
            matrix = self.encoder.transform(values)
            overflows = np.isnan(matrix @ np.zeros(matrix.shape[1]))
        if overflows.any():
            frame = Frame(values.numbers if X is values else X)
            raise ValueError(
                f"{frame.source}, row {frame.row_number(overflows.argmax())} has a number that is "
                "too large to scale."
            )
        return matrix


def _side_by_side(parts: list[Any], values: Values) -> Matrix:
    entries = [part.entries(values) for part in parts]
    starts = list(accumulate((part.width for part in parts), initial=0))
    shifted = [one.coordinates + start for one, start in zip(entries, starts, strict=False)]
    rows = np.concatenate([one.rows for one in entries], dtype=np.int32)
    coordinates = np.concatenate(shifted, dtype=np.int32)
    data = np.concatenate([one.data for one in entries])
    return scipy.sparse.csr_array((data, (rows, coordinates)), shape=(len(values), starts[-1]))


def _stays_sparse(numbers: Matrix, columns: Any) -> bool:
    if not issparse(numbers) or np.isnan(numbers.data).any():
        return False
    return numbers.shape[0] * len(columns) > max(DENSE_CELLS, 3 * numbers.nnz)


def _suits_sparse(values: Values, plain: list[int], parts: list[ColumnEncoder]) -> bool:
    has_prose = any(not one.column.separator for one in values.documents.values())
    if has_prose or _stays_sparse(values.numbers, plain):
        return True
    width = len(plain) + sum(part.width for part in parts)
    n_filled = len(plain) + len(parts)
    is_smaller = len(values) * width > DENSE_CELLS and width > 3 * n_filled
    is_faster = len(values) * width**2 > _DENSE_PRODUCTS and width > 6 * n_filled
    return is_smaller or is_faster
