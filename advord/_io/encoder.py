"""Turn parsed columns into a matrix: fill and standardise numbers, and one-hot encode text."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from advord._io.block import Words
from advord._io.features import DENSE_CELLS, Features
from advord._utils.typing import Floats, Ints, Matrix
from advord._utils.validation import issparse
from advord._utils.words import fold

EMPTY = ""  # the category of an empty cell

# Up to about this many products for X'X, a dense fit is the faster one however many are zeros.
_DENSE_PRODUCTS = 10**8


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
    def learn(cls, features: Features, weights: Floats | None = None) -> "Encoder":
        """Take every statistic from these rows, each as often as its positive weight says."""
        from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder  # `transform` needs neither

        numbers, categories = features.numbers, {}
        for name, (values, codes) in features.words.items():
            (present,) = OneHotEncoder().fit(codes[:, None]).categories_
            categories[name] = [values[code] if code >= 0 else EMPTY for code in present]
        if issparse(numbers):  # centring would fill in the zeros
            peaks, zeros = MaxAbsScaler().fit(numbers).max_abs_, np.zeros(numbers.shape[1])
            scale = np.where(peaks > 0, peaks, 1.0)
            return cls(features.number_names, zeros, zeros, scale, categories, is_sparse=True)
        fill, centre, scale = _statistics(numbers, weights) if numbers.size else np.empty((3, 0))
        width = numbers.shape[1] + sum(map(len, categories.values()))
        filled_width = numbers.shape[1] + len(categories)
        is_smaller = len(numbers) * width > DENSE_CELLS and width > 3 * filled_width
        is_faster = len(numbers) * width**2 > _DENSE_PRODUCTS and width > 6 * filled_width
        is_sparse = is_smaller or is_faster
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
        if issparse(numbers) and self.is_sparse and not self.centre.any():
            numbers = scipy.sparse.csr_array(numbers, copy=True)
            empty = np.isnan(numbers.data)
            numbers.data[empty] = self.fill[numbers.indices[empty]]
            numbers.data /= self.scale[numbers.indices]
        else:
            numbers = numbers.toarray() if issparse(numbers) else numbers
            numbers = (np.where(np.isnan(numbers), self.fill, numbers) - self.centre) / self.scale
        one_hots = [self._one_hot(name, features.words[name]) for name in self.categories]
        if self.is_sparse:
            return scipy.sparse.hstack([scipy.sparse.csr_array(numbers), *one_hots], format="csr")
        return np.hstack([numbers, *one_hots])

    def unseen(self, name: str, words: Words) -> Counter[str]:
        """The number of rows in each category of a text column that was not learnt."""
        strangers = words.codes[self._places(name, words) < 0]
        return Counter(np.array([*words.values, EMPTY], dtype=object)[strangers])

    @cached_property
    def places(self) -> dict[str, dict[str, int]]:
        """For each text column, the place of each category by its folded spelling."""
        return {
            name: {fold(value): place for place, value in enumerate(values)}
            for name, values in self.categories.items()
        }

    def _places(self, name: str, words: Words) -> Ints:
        known = self.places[name]
        return np.array([known.get(fold(v), -1) for v in [*words.values, EMPTY]])[words.codes]

    def _one_hot(self, name: str, words: Words) -> Matrix:
        places = self._places(name, words)
        rows = np.flatnonzero(places >= 0).astype(np.int32)
        ones = rows, places[rows].astype(np.int32)
        shape = len(places), len(self.categories[name])
        if self.is_sparse:
            return scipy.sparse.csr_array((np.ones(len(rows)), ones), shape=shape)
        one_hot = np.zeros(shape)
        one_hot[ones] = 1.0
        return one_hot


def _statistics(numbers: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    """The medians, and the means and standard deviations once the medians fill the empty cells."""
    from sklearn.preprocessing import StandardScaler

    if weights is not None and not np.ptp(weights):
        weights = None
    medians = np.array([_median(column, weights) for column in numbers.T])
    filled = np.where(np.isnan(numbers), medians, numbers)
    # Scaling by a power of two is exact, and keeps the squares from overflowing.
    exponent = np.frexp(np.abs(filled).max(axis=0))[1]
    scaler = StandardScaler().fit(np.ldexp(filled, -exponent), sample_weight=weights)
    mean, deviation = np.ldexp([scaler.mean_, np.sqrt(scaler.var_)], exponent)
    varies = (filled != filled[0]).any(axis=0)
    return medians, np.where(varies, mean, filled[0]), np.where(varies, deviation, 1.0)


def _median(column: Floats, weights: Floats | None) -> float:
    """Midway between the lower and the upper median, and 0 for an empty column."""
    if not (known := ~np.isnan(column)).any():
        return 0.0
    values, shares = column[known], None if weights is None else weights[known]
    lower, upper = (
        sign * np.quantile(sign * values, 0.5, method="inverted_cdf", weights=shares)
        for sign in (1, -1)
    )
    return float(lower / 2 + upper / 2)
