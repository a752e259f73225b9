"""The soft game's iterative steps reach the optimum that factored Newton steps do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels
from threadpoolctl import threadpool_limits

from advord import AdversarialOrdinalClassifier as Model
from advord._ordinal import bases, tiles
from advord._solvers import smooth
from advord._solvers.smooth.kernel import KernelSystem
from advord._training.path import OrdinalSpec
from advord._utils import threads
from advord._utils.kernels import KERNELS
from tests.data import ratings

each_map = pytest.mark.parametrize("features", ["threshold", "multiclass"])
each_kernel = pytest.mark.parametrize(
    ("kernel", "scale", "C"),
    [("rbf", 1, 0.01), ("rbf", 1, 1e4), ("rbf", 30, 10), ("laplacian", 1, 100), ("poly", 30, 1e-6)],
)


@pytest.fixture
def small_tiles(monkeypatch):
    """Ragged tiles, of which only some are kept."""
    monkeypatch.setattr(bases, "_TILED_ROWS", 0)
    monkeypatch.setattr(tiles, "_GRAM_TILE_ROWS", 47)
    monkeypatch.setattr(tiles, "_GRAM_TILE_COLUMNS", 61)
    monkeypatch.setattr(tiles, "_LANDMARK_TILE_BYTES", 30_000)
    monkeypatch.setattr(tiles, "KEPT_BYTES", 50_000)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["rbf", "laplacian", "poly"])
@pytest.mark.parametrize("n_scores", [1, 2, 3, 4, 7])
def test_tiled_products_are_the_kernels(name, form, n_scores, small_tiles):
    rng = np.random.default_rng(0)
    X, coef, whitening = rng.random((150, 5)), rng.normal(size=(150, n_scores)), rng.random((70, 9))
    kernel, expected = KERNELS[name](0.3), pairwise_kernels(X, metric=name, gamma=0.3)
    gram = tiles.TiledGram(150, tiles.kernel_fill(kernel, form(X), form(X)), None)
    columns = tiles.LandmarkColumns(kernel, form(X), form(X[:70]), whitening)
    Z = expected[:, :70] @ whitening
    for _ in "filling", "reading":
        assert_allclose(gram.scores(coef), expected @ coef, atol=1e-10)
        assert_allclose(columns.combine(coef), Z.T @ coef, atol=1e-9)
        scores, back, total = columns.round_trip(coef[:9], lambda s, _: (2 * s, s.sum(axis=0)))
        assert_allclose(scores, Z @ coef[:9], atol=1e-9)
        assert_allclose(back, 2 * Z.T @ scores, rtol=1e-9)
        assert_allclose(total, scores.sum(axis=0), rtol=1e-9)
    assert_allclose(gram.diagonal, expected.diagonal())
    assert_allclose(columns.X, Z)


@each_map
@each_kernel
def test_landmarks(features, kernel, scale, C, small_tiles, monkeypatch):
    X, y = ratings(n=150, d=3, K=4)
    settings = {"features": features, "kernel": kernel, "gamma": 0.3, "classes": range(5)}
    model = Model(C, temperature=1, n_landmarks=100, random_state=0, **settings)
    iterated = model.fit(scale * X, y).objective_
    monkeypatch.setattr(OrdinalSpec, "reads_tiles", False)
    assert iterated == pytest.approx(model.fit(scale * X, y).objective_, rel=2e-6)


@each_map
@each_kernel
def test_an_exact_kernel_is_never_formed(features, kernel, scale, C, small_tiles, monkeypatch):
    X, y = ratings(n=150, d=3, K=4)
    model = Model(C, temperature=1, features=features, kernel=kernel, gamma=0.3, classes=range(5))
    with monkeypatch.context() as patch:
        patch.setattr(KernelSystem, "loses_to_factoring", lambda *_: False)
        patch.setattr(bases.KernelBasis, "_matrix", None)
        iterated = model.fit(scale * X, y).objective_
    monkeypatch.setattr(KernelSystem, "loses_to_factoring", lambda *_: True)
    monkeypatch.setattr(OrdinalSpec, "reads_tiles", False)
    assert iterated == pytest.approx(model.fit(scale * X, y).objective_, rel=2e-6)


@pytest.mark.parametrize(
    ("kernel", "gamma", "single"), [("laplacian", 1, True), ("rbf", 0.01, False)]
)
def test_float32_serves_only_where_the_whitening_allows(kernel, gamma, single, monkeypatch):
    X, y = ratings(n=300, d=3)
    model = Model(1e3, kernel=kernel, gamma=gamma, n_landmarks=100, random_state=0, tol=1e-9)
    used, trip = set(), tiles.LandmarkColumns.round_trip
    monkeypatch.setattr(
        tiles.LandmarkColumns, "round_trip", lambda *given: used.add(given[-1]) or trip(*given)
    )
    objective = model.fit(X, y).objective_
    assert used == {single}
    monkeypatch.setattr(OrdinalSpec, "reads_tiles", False)
    assert objective == pytest.approx(model.fit(X, y).objective_, rel=2e-9)


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf", "n_landmarks": 12, "random_state": 0}])
def test_a_tall_table_starts_from_a_sample(options, monkeypatch):
    X, y = ratings(n=4000, d=3)
    y[0] = y.max() + 1  # a level that the sample lacks
    cold = Model(**options).fit(X, y)
    monkeypatch.setattr(smooth, "_SAMPLED_ROWS", 1000)
    model = Model(**options).fit(X, y)
    assert model.objective_ == pytest.approx(cold.objective_, rel=1e-6)
    assert model.gap_history_[0] < cold.gap_history_[0] / 5


def test_threads_share_the_tiles_without_changing_the_fit(small_tiles, monkeypatch):
    monkeypatch.setattr(threads, "_SPAN_ENTRIES", 2000)
    fits = []
    for count in 1, 2:
        with threadpool_limits(count):
            fits.append(Model(kernel="rbf").fit(*ratings(n=600)).dual_coef_)
    assert_array_equal(*fits)


@each_map
def test_wide_sparse_rows_reach_the_optimum_of_their_gram_matrix(features):
    rng = np.random.default_rng(0)
    words = (300_000 * rng.random((700, 12)) ** 6).astype(int)
    X = sparse.csr_array(
        (rng.random(words.size), words.ravel(), 12 * np.arange(701)), (700, 300_000)
    )
    y = (words[:, :3] < 1000).sum(axis=1)
    options = {"features": features, "temperature": 1, "intercept_penalty": 0.01}
    expected = Model(kernel="precomputed", **options).fit((X @ X.T).toarray(), y).objective_
    assert Model(**options).fit(X, y).objective_ == pytest.approx(expected, rel=2e-6)
