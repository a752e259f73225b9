import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel

import advord
from advord import AdversarialOrdinalClassifier as Model
from advord._utils.kernels import Laplacian
from tests.data import ratings

X, y = ratings(d=6)
THIN = X * (np.abs(X) > [0, 0.5, 1.3, 1.3, 2, 9])


@pytest.mark.parametrize("left", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("right", [np.asarray, sparse.csr_array])
def test_the_laplacian_kernel_is_scikit_learns(left, right):
    expected = laplacian_kernel(THIN[:50], THIN, gamma=0.3)
    assert_allclose(Laplacian(0.3).matrix(left(THIN[:50]), right(THIN)), expected, rtol=1e-12)


def test_its_default_gamma_follows_the_columns_unit():
    small, large = (Model(kernel="laplacian").fit(X * unit, y) for unit in (1, 64))
    assert small.objective_ == pytest.approx(large.objective_, rel=2e-6)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("shift", [3e6, 1.7e9])
@pytest.mark.parametrize("column", [0, 2], ids=["a full column", "a thin column"])
def test_sparse_rows_with_a_huge_offset_give_the_dense_answer(kernel, shift, column):
    rows = THIN.copy()
    rows[rows[:, column] != 0, column] += shift
    dense, thin = (
        Model(kernel=kernel, gamma=0.25).fit(form(rows), y)
        for form in (np.asarray, sparse.csr_array)
    )
    assert thin.objective_ == pytest.approx(dense.objective_, rel=2e-6)
    assert_array_equal(thin.predict(sparse.csr_array(rows)), dense.predict(rows))


@pytest.mark.parametrize("decimals", [6, 3])
def test_a_rounded_gram_matrix_is_told_what_to_add_to_its_diagonal(decimals):
    X, y = ratings(n=100, d=2)
    gram = np.exp(-0.1 * ((X[:, None] - X) ** 2).sum(axis=2)).round(decimals)
    model, lowest = (
        advord.AdversarialOrdinalClassifier(kernel="precomputed"),
        np.linalg.eigvalsh(gram)[0],
    )
    with pytest.raises(ValueError, match=f"eigenvalue is {lowest:.3g}.*Rounded") as refusal:
        model.fit(gram, y)
    jitter = float(re.search(r"add (\S+) to the diagonal", str(refusal.value))[1])
    assert jitter < -3 * lowest and model.fit(gram + jitter * np.eye(100), y).converged_
