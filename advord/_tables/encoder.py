"""Turn parsed columns into a matrix: fill and standardise numbers, and one-hot encode text."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from advord._tables.block import Words
from advord._tables.features import DENSE_CELLS, Features
from advord._tables.words import fold
from advord._typing import Floats, Ints, Matrix

EMPTY = ""  # the category of an empty cell


@dataclass(frozen=True, eq=False)
class Encoder:
    """Number ``j`` becomes ``(x - centre[j]) / scale[j]``, with ``fill[j]`` for an empty ``x``.

    After the numbers comes a 0/1 column for each category of each text column.
    """

    number_names: list[str]
    fill: Floats
    centre: Floats
    scale: Floats
    categories: dict[str, list[str]]
    is_sparse: bool

    @classmethod
    def learn(cls, features: Features) -> "Encoder":
        """Take every statistic from these rows."""
        numbers = features.numbers
        categories = {
            name: [[*values, EMPTY][code] for code in np.unique(codes)]
            for name, (values, codes) in features.words.items()
        }
        if sparse.issparse(numbers):  # centring would fill in the zeros
            peaks, zeros = abs(numbers).max(axis=0).toarray().ravel(), np.zeros(numbers.shape[1])
            scale = np.where(peaks > 0, peaks, 1.0)
            return cls(features.number_names, zeros, zeros, scale, categories, is_sparse=True)
        fill, centre, scale = np.array([*map(_statistics, numbers.T)]).reshape(-1, 3).T.copy()
        width = numbers.shape[1] + sum(map(len, categories.values()))
        filled_width = numbers.shape[1] + len(categories)
        is_sparse = len(numbers) * width > DENSE_CELLS and width > 3 * filled_width
        return cls(features.number_names, fill, centre, scale, categories, is_sparse)

    @property
    def names(self) -> list[str]:
        """A name for each column of the matrix."""
        return self.number_names + [
            f"{name}={value or '(empty)'}"
            for name, values in self.categories.items()
            for value in values
        ]

    def transform(self, features: Features) -> Matrix:
        """The matrix. A category that was not learnt has zeros in all its column's places."""
        numbers = features.numbers
        if sparse.issparse(numbers) and self.is_sparse and not self.centre.any():
            numbers = sparse.csr_array(numbers, copy=True)
            empty = np.isnan(numbers.data)
            numbers.data[empty] = self.fill[numbers.indices[empty]]
            numbers.data /= self.scale[numbers.indices]
        else:
            numbers = numbers.toarray() if sparse.issparse(numbers) else numbers
            numbers = (np.where(np.isnan(numbers), self.fill, numbers) - self.centre) / self.scale
        one_hots = [self._one_hot(name, features.words[name]) for name in self.categories]
        if self.is_sparse:
            return sparse.hstack([sparse.csr_array(numbers), *one_hots], format="csr")
        return np.hstack([numbers, *(one_hot.toarray() for one_hot in one_hots)])

    def unseen(self, features: Features) -> dict[str, dict[str, int]]:
        """For each text column with categories that were not learnt, their numbers of rows."""
        found = {}
        for name in self.categories:
            values, codes = words = features.words[name]
            strangers, n_rows = np.unique(codes[self._places(name, words) < 0], return_counts=True)
            if len(strangers):
                spellings = [values[code] if code >= 0 else EMPTY for code in strangers]
                found[name] = dict(zip(spellings, n_rows.tolist(), strict=True))
        return found

    def _places(self, name: str, words: Words) -> Ints:
        known = {fold(value): place for place, value in enumerate(self.categories[name])}
        return np.array([known.get(fold(v), -1) for v in [*words.values, EMPTY]])[words.codes]

    def _one_hot(self, name: str, words: Words) -> Matrix:
        places = self._places(name, words)
        known = places >= 0
        starts = np.concatenate([[0], known.cumsum()])
        return sparse.csr_array(
            (np.ones(starts[-1]), places[known].astype(np.int32), starts.astype(np.int32)),
            shape=(len(places), len(self.categories[name])),
        )


def _statistics(column: Floats) -> tuple[float, float, float]:
    """The median, and the mean and standard deviation once the median fills the empty cells."""
    empty = np.isnan(column)
    if empty.all():
        return 0.0, 0.0, 1.0
    median = float(np.median(column[~empty]))
    filled = np.where(empty, median, column)
    if filled.min() == filled.max():
        return median, median, 1.0
    # Scaling by a power of two is exact, and keeps the squares from overflowing.
    exponent = np.frexp(np.abs(filled).max())[1]
    unit = np.ldexp(filled, -exponent)
    return median, float(np.ldexp(unit.mean(), exponent)), float(np.ldexp(unit.std(), exponent))
