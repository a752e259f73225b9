"""The rows of a table once they are parsed, which is all that models and folds handle."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy

from advord._columns.text import Documents
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import issparse

if TYPE_CHECKING:
    from advord._columns.schema import Schema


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

    def take(self, rows: Any) -> Self:
        """Some of the rows, by indices, a mask or a slice."""
        words = {index: codes[rows] for index, codes in self.words.items()}
        return replace(self, numbers=self.numbers[rows], words=words)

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

    def gather(self, rows: Ints) -> Self:
        """New rows, whose cell ``[i, j]`` comes from row ``rows[i, j]``."""
        words = {index: codes[rows[:, index]] for index, codes in self.words.items()}
        return replace(self, numbers=np.take_along_axis(self._dense(), rows, axis=0), words=words)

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
        return self.numbers.toarray() if issparse(self.numbers) else self.numbers

    @cached_property
    def _by_column(self) -> Matrix:
        return self.numbers.tocsc()
