"""What each column of a table is, decided once for every model, and its rows once parsed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
import scipy
from msgspec.structs import replace

from advord._columns.cells import Cells, Frame
from advord._columns.drift import Drift, Profile, warn_caller
from advord._columns.kinds import (
    A_COUNTER,
    AN_ID,
    BLANK,
    CONSTANT,
    Categorical,
    Categories,
    Column,
    LeftOut,
    Ordinal,
)
from advord._columns.quantities import Numeric
from advord._columns.text import Documents, Text
from advord._utils.memory import row_blocks
from advord._utils.options import option
from advord._utils.stored import AnyOf, Stored, require, require_shape, subclasses
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import dense, issparse
from advord._utils.words import listing, nearest, normalise, quote

_MAX_NAMED = 8  # columns in one message


@dataclass(frozen=True, eq=False)
class Values:
    """``numbers`` has a column for each of the schema's, as its kind reads it, with NaN for blanks.

    It is CSR if the table was sparse. ``words`` and ``documents`` are by a column's index, as in
    ``Parsed``. What ``numbers`` holds for a column that is left out means nothing.
    """

    schema: "Schema"
    numbers: Matrix
    words: dict[int, Ints] = field(default_factory=dict)
    documents: dict[int, Documents] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.numbers.shape[0]

    @property
    def shape(self) -> tuple[int, int]:
        return self.numbers.shape

    def column(self, index: int) -> Floats:
        if isinstance(self.numbers, np.ndarray):
            return self.numbers[:, index]
        return self._by_column[:, [index]].toarray()[:, 0]

    def take(self, rows: Any) -> "Values":
        """Some of the rows, by indices, a mask or a slice."""
        words = {index: codes[rows] for index, codes in self.words.items()}
        return Values(self.schema, self.numbers[rows], words, self.documents)

    def with_column(self, index: int, source: "Values | Floats | float") -> "Values":
        """With one column from ``source``, which has as many rows or one, or set to numbers."""
        numbers = self._dense().copy()
        words = {other: codes for other, codes in self.words.items() if other != index}
        documents = dict(self.documents)
        numbers[:, index] = source.column(index) if isinstance(source, Values) else source
        if isinstance(source, Values) and index in source.words:
            words[index] = np.broadcast_to(source.words[index], len(self))
        if isinstance(source, Values) and index in source.documents:
            documents[index] = source.documents[index]
        return Values(self.schema, numbers, words, documents)

    def gather(self, rows: Ints) -> "Values":
        """New rows, whose cell ``[i, j]`` comes from row ``rows[i, j]``."""
        words = {index: codes[rows[:, index]] for index, codes in self.words.items()}
        numbers = np.take_along_axis(self._dense(), rows, axis=0)
        return Values(self.schema, numbers, words, self.documents)

    @classmethod
    def concatenate(cls, parts: Sequence["Values"]) -> "Values":
        """The rows of several tables that one schema read."""
        first = parts[0]
        if all(issparse(part.numbers) for part in parts):
            return cls(first.schema, scipy.sparse.vstack([p.numbers for p in parts], format="csr"))
        numbers = np.vstack([part._dense() for part in parts])
        words = {
            index: np.concatenate([part.words.get(index, np.full(len(part), -1)) for part in parts])
            for index in set().union(*(part.words for part in parts))
        }
        documents = dict(first.documents)
        for index, own in first.documents.items():
            if any(part.documents[index] is not own for part in parts):
                texts = [part.documents[index].texts for part in parts]
                starts = np.cumsum([0, *map(len, texts[:-1])])
                numbers[:, index] += starts.repeat([len(part) for part in parts])
                documents[index] = Documents([text for one in texts for text in one], own.column)
        return cls(first.schema, numbers, words, documents)

    def _dense(self) -> Floats:
        return dense(self.numbers)

    @cached_property
    def _by_column(self) -> Matrix:
        return self.numbers.tocsc()


class Schema(Stored, tag="schema"):
    """A later frame's columns are found by name if ``by_name``, and any others by position."""

    columns: tuple[AnyOf[Column], ...]
    by_name: bool = True
    profile: Profile | None = None

    def __post_init__(self) -> None:
        require(all(hasattr(column, "kind") for column in self.columns), "a column has no kind")
        require(len(set(self.names)) == len(self.columns), "two columns have one name")
        if self.profile is not None:
            require_shape("typical", self.profile.typical, len(self.columns))

    @classmethod
    def infer(cls, X: Any, *, counts: Ints | None = None, **options: Any) -> "Schema":
        """The schema of ``infer_and_read``."""
        return cls._infer(Frame(X, counts).rows_that_count(), **options).schema

    @classmethod
    def infer_and_read(cls, X: Any, *, counts: Ints | None = None, **options: Any) -> Values:
        """Training rows, with the schema that they show.

        ``counts`` is how many rows each stands for. The options ``categorical``, ``numeric`` and
        ``text`` list columns of that kind, by name or position. ``names`` are a matrix's columns'.
        """
        frame = Frame(X, counts)
        values = cls._infer(frame.rows_that_count(), **options)
        return values if len(values) == frame.n_rows else values.schema.read(X, Drift())

    @classmethod
    def _infer(
        cls,
        frame: Frame,
        categorical: Any = None,
        numeric: Any = None,
        text: Any = None,
        names: Sequence[str] | None = None,
    ) -> Values:
        labels = _names(frame, names)
        by_name = frame.has_names or names is not None
        asked = _asked_kinds(frame, labels, categorical=categorical, numeric=numeric, text=text)
        if issparse(frame.native):
            schema = cls(_sparse_columns(frame, labels, asked), by_name)
            return schema._require_used(frame).read(frame.native)
        values = Values(cls(()), np.zeros((frame.n_rows, frame.n_columns), order="F"))
        columns = []
        for index, name in enumerate(labels):
            cells = frame.cells(index, name)
            columns.append(_detect(cells, asked.get(index)))
            if not isinstance(columns[-1], LeftOut):
                _read_into(values, index, columns[-1], cells)
        schema = cls(tuple(columns), by_name, Profile.learn(columns, values.numbers, frame.counts))
        return Values(schema._require_used(frame), values.numbers, values.words, values.documents)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def used(self) -> Ints:
        """The indices of the columns that are not left out."""
        return np.flatnonzero([not isinstance(column, LeftOut) for column in self.columns])

    @property
    def used_by_name(self) -> list[int]:
        """The same, in an order that moving a table's columns does not change, for random draws."""
        return sorted(self.used.tolist(), key=self.names.__getitem__)

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each of the others, by name."""
        return {one.name: one.reason for one in self.columns if isinstance(one, LeftOut)}

    def of_kind(self, *kinds: str) -> list[int]:
        return [index for index, column in enumerate(self.columns) if column.kind in kinds]

    def renamed(self, names: Sequence[str]) -> Self:
        columns = zip(self.columns, names, strict=True)
        return replace(self, columns=tuple(replace(one, name=name) for one, name in columns))

    def typical_row(self) -> Values:
        """Medians, commonest categories and no text. Without a profile it is blank."""
        blank = np.full(len(self.columns), np.nan)
        numbers = blank if self.profile is None else self.profile.typical.copy()
        texts = {
            i: Documents([], one) for i, one in enumerate(self.columns) if isinstance(one, Text)
        }
        return Values(self, numbers[None], documents=texts)

    def warn_of_left_out(self, even_constants: bool = True) -> None:
        reasons = {
            name: reason
            for name, reason in self.left_out.items()
            if even_constants or reason not in (BLANK, CONSTANT)
        }
        if reasons:
            warn_caller(f"Left out of the model: {_summary(reasons)}")

    def read(self, X: Any, drift: Drift | None = None, owner: str = "the model") -> Values:
        """Any rows. Warns of how they differ from the training rows, or else tells ``drift``."""
        if isinstance(X, Values):
            return X
        frame = Frame(X)
        sources = self._sources(frame, owner)
        if issparse(frame.native):
            return Values(self, self._read_sparse(frame))
        findings = drift or Drift()
        values = Values(self, np.zeros((frame.n_rows, len(self.columns)), order="F"))
        unread = self.used
        if frame.copy_floats(sources[self._plain], values.numbers, self._plain):
            unread = self._others
        for index in unread.tolist():
            column = self.columns[index]
            cells = frame.cells(sources[index], column.name, as_declared=False)
            if unseen := _read_into(values, index, column, cells):
                findings.add_unseen(column.name, unseen)
        for rows in row_blocks(len(values), 4 * len(self.columns)) if self.profile else ():
            findings.add_rows(self, values.numbers[rows])
        if drift is None:
            findings.warn()
        return values

    @cached_property
    def _plain(self) -> Ints:
        """The columns that are nothing but numbers."""
        return np.flatnonzero([type(one) is Numeric and one.is_plain for one in self.columns])

    @cached_property
    def _others(self) -> Ints:
        return np.setdiff1d(self.used, self._plain)

    def _require_used(self, frame: Frame) -> Self:
        if not len(self.used):
            only_one = " It has only 1 sample." * (frame.n_rows == 1)
            raise ValueError(
                f"{frame.source} has no column to learn from: {_summary(self.left_out)}{only_one}"
            )
        return self

    def _sources(self, frame: Frame, owner: str) -> Ints:
        """Where in the frame each used column is."""
        labels = frame.labels
        is_named = labels is not None and any(isinstance(label, str) for label in labels)
        if not (self.by_name and is_named) or labels == self.names:
            if frame.n_columns != len(self.columns):
                raise ValueError(
                    f"X has {frame.n_columns} features, but {owner} is expecting "
                    f"{len(self.columns)} features as input."
                )
            return np.arange(len(self.columns))
        given = [str(label) for label in labels or ()]
        wanted = [self.names[index] for index in self.used]
        _refuse_repeats(frame, [name for name in given if name in self._name_set])
        found = _match(wanted, given, self._name_set)
        if missing := [name for name, index in zip(wanted, found, strict=True) if index < 0]:
            guess = nearest(missing[0], set(given) - self._name_set)
            hint = f"Did you mean {quote(guess)}?" if guess else f"It has {listing(given, 20)}."
            raise ValueError(
                f"{frame.source} has no column{'s' * (len(missing) > 1)} {listing(missing)}, "
                f"which the model needs. {hint}"
            )
        sources = np.zeros(len(self.columns), dtype=np.intp)
        sources[self.used] = found
        return sources

    @cached_property
    def _name_set(self) -> set[str]:
        return set(self.names)

    def _read_sparse(self, frame: Frame) -> Matrix:
        if others := [self.names[i] for i in self._others if self.columns[i].kind != Numeric.kind]:
            raise ValueError(f"A sparse matrix cannot hold the model's columns {listing(others)}.")
        matrix = scipy.sparse.csr_array(frame.native, dtype=np.float64)
        if (is_infinite := np.isinf(matrix.data)).any():
            entry = is_infinite.argmax()
            cells = Cells(frame, self.names[matrix.indices[entry]])
            row = np.searchsorted(matrix.indptr, entry, side="right") - 1
            raise ValueError(f"{cells.where(row)}: infinity is not a finite number.")
        return matrix


def _read_into(values: Values, index: int, column: Column, cells: Cells) -> Counter[Any] | None:
    """Fill in one column, and return its unseen values."""
    parsed = column.read(cells)
    values.numbers[:, index] = parsed.numbers
    if parsed.words is not None:
        values.words[index] = parsed.words
    if parsed.documents is not None:
        values.documents[index] = parsed.documents
    return parsed.unseen


def _detect(cells: Cells, asked: str | None) -> Column:
    if reason := _why_useless(cells):
        return LeftOut(cells.name, reason=reason)
    if asked == "numeric":
        return Numeric.declared(cells)
    if asked == "text":
        return Text.declared(cells)
    if asked is None and cells.declared == "ordinal":
        return Ordinal(cells.name, categories=Categories.learn(cells.distinct, cells.counts))
    if asked or cells.declared:
        return Categorical.detect(cells)
    kinds = sorted(subclasses(Column), key=lambda kind: kind.priority)
    return next(column for kind in kinds if (column := kind.detect(cells)) is not None)


def _why_useless(cells: Cells) -> str:
    is_blank = cells.codes < 0 if cells.array is None else np.isnan(cells.array)
    if is_blank.all():
        return BLANK
    cells_as_numbers = cells.codes if cells.array is None else cells.array
    is_constant = (cells_as_numbers == cells_as_numbers[0]).all()
    is_infinite = cells_as_numbers.dtype.kind == "f" and np.isinf(cells_as_numbers[0])
    return CONSTANT if is_constant and not is_infinite else ""


def _sparse_columns(frame: Frame, names: list[str], asked: dict[int, str]) -> tuple[Column, ...]:
    if set(asked.values()) - {"numeric"}:
        raise ValueError("A sparse matrix holds only numbers, and no categories or text.")
    lowest = frame.native.min(axis=0).toarray().ravel()
    highest = frame.native.max(axis=0).toarray().ravel()
    return tuple(
        LeftOut(name, reason=CONSTANT) if is_constant else Numeric(name)
        for name, is_constant in zip(names, (lowest == highest).tolist(), strict=True)
    )


def _names(frame: Frame, given: Sequence[str] | None) -> list[str]:
    if given is None and not frame.has_names:
        return [f"x{index}" for index in range(frame.n_columns)]
    names = [str(name) for name in (frame.labels or () if given is None else given)]
    _refuse_repeats(frame, names)
    return names


def _refuse_repeats(frame: Frame, names: list[str]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, n_columns in Counter(names).items() if n_columns > 1]
        raise ValueError(f"{frame.source} has more than one column named {listing(repeated)}.")


def _match(wanted: Sequence[str], given: list[str], taken: Any = ()) -> list[int]:
    """Each name's index in ``given``, or -1: exactly, or else if only one differs in case."""
    exact = {name: index for index, name in enumerate(given)}
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    loose: dict[str, int] = {}
    for name in exact.keys() - taken:
        loose[normalise(name)] = -1 if normalise(name) in loose else exact[name]
    return [exact.get(name, loose.get(normalise(name), -1)) for name in wanted]


def _asked_kinds(frame: Frame, names: list[str], **lists: Any) -> dict[int, str]:
    """The kind that the user gave each column, by its index."""
    asked: dict[int, str] = {}
    for kind, keys in lists.items():
        for key in () if keys is None else np.atleast_1d(np.array(keys, dtype=object)):
            index = _index_of(key, frame, names)
            if index < 0:
                raise ValueError(
                    f"{option(kind)} lists {key!r}, which is neither the name nor the position of "
                    f"a column of {frame.source}."
                )
            if asked.setdefault(index, kind) != kind:
                raise ValueError(f"{option(asked[index])} and {option(kind)} both list {key!r}.")
    return asked


def _index_of(key: Any, frame: Frame, names: list[str]) -> int:
    if isinstance(key, bool | np.bool_):
        return -1
    if key in (frame.labels or ()):
        return (frame.labels or []).index(key)
    if isinstance(key, Integral):
        return int(key) if int(key) < len(names) else -1
    return _match([str(key)], names)[0]


def _summary(reasons: dict[str, str]) -> str:
    named = [f"{quote(name)} {reason}" for name, reason in list(reasons.items())[:_MAX_NAMED]]
    more = f"; and {len(reasons) - _MAX_NAMED:,} more" * (len(reasons) > _MAX_NAMED)
    numbers = [name for name, reason in reasons.items() if reason in (AN_ID, A_COUNTER)]
    advice = f" To use such numbers, pass {option('numeric', numbers[:1])}." if numbers else ""
    return f"{'; '.join(named)}{more}.{advice}"
