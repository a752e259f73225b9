"""The encoder's statistics, against NumPy's."""

import numpy as np
import pytest
from scipy import sparse

from advord._io.block import Words
from advord._io.encoder import Encoder
from advord._io.features import Features


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e300, 0), (1e-300, 0), (1, 1.7e12)])
def test_numbers_are_filled_and_standardised_at_any_magnitude(unit, offset):
    values = np.random.default_rng(0).integers(-9, 9, size=5001).astype(float)
    filled = np.append(values, np.median(values))
    column = np.append(values, np.nan) * unit + offset
    numbers = np.column_stack([column, np.full(5002, 0.1), np.full(5002, np.nan)])
    features = Features(["x", "constant", "empty"], numbers, {})
    X = Encoder.learn(features).transform(features)
    precision = 1e-12 + 1e-14 * offset
    np.testing.assert_allclose(X[:, 0], (filled - filled.mean()) / filled.std(), atol=precision)
    assert not X[:, 1:].any()


def test_only_the_categories_of_the_training_rows_get_a_column():
    words = Words(["a", "b", "c"], np.array([2, -1, 0, 1]))
    features = Features([], np.empty((4, 0)), {"t": words})
    encoder = Encoder.learn(features.take(slice(3)))
    assert encoder.names == ["t=(empty)", "t=a", "t=c"]
    assert encoder.transform(features).tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("n_rows", "n_categories", "is_sparse"),
    [(500, 200, False), (50_000, 5, False), (5000, 200, True), (9000, 9000, True)],
)
def test_many_categories_stay_sparse(n_rows, n_categories, is_sparse):
    codes = np.arange(n_rows) % n_categories
    words = Words([f"c{code}" for code in range(n_categories)], codes)
    features = Features([], np.empty((n_rows, 0)), {"t": words})
    X = Encoder.learn(features).transform(features)
    assert sparse.issparse(X) == is_sparse
    assert (X @ np.arange(n_categories) == codes).all()
