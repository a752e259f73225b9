"""The Gaussian models through landmarks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.datasets import make_circles
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

import advord
from advord import GaussianAUCClassifier, GaussianErrorClassifier
from advord.exceptions import ProblemTooLargeError
from tests.gaussian.samples import MODELS, gaussian_intercept, known_moments, two_classes

both = pytest.mark.parametrize("Model", MODELS)
X, y = make_circles(400, noise=0.15, factor=0.5, random_state=0)
X_NEW, Y_NEW = make_circles(500, noise=0.15, factor=0.5, random_state=1)


def assert_same_scores(a, b, rows=X_NEW):
    assert_allclose(a.decision_function(rows), b.decision_function(rows), atol=1e-4)


def feature_map(model, rows, gamma):
    landmarks = model.support_vectors_
    return Nystroem(gamma=gamma, n_components=len(landmarks)).fit(landmarks).transform(rows)


@both
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
@pytest.mark.parametrize("n_components", [1, 2])
def test_a_kernel_separates_rings(Model, kernel, n_components):
    model = Model(kernel=kernel, gamma=0.7, n_landmarks=40, n_components=n_components).fit(X, y)
    assert np.mean(model.predict(X_NEW) == Y_NEW) > 0.92
    values = pairwise_kernels(X_NEW, model.support_vectors_, metric=kernel, gamma=0.7)
    expected = values @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X_NEW), expected, atol=1e-8)
    assert not hasattr(model, "coef_")


def test_the_auc_model_is_the_regularised_discriminant_on_nystroem_features():
    model = GaussianAUCClassifier(kernel="rbf", gamma=2.0, n_landmarks=30, shrinkage=0.2).fit(X, y)
    Z = feature_map(model, X, 2.0)
    spread = sum(np.cov(Z[y == label].T, bias=True) for label in (0, 1))
    spread = 0.8 * spread + 0.2 * np.trace(spread) / len(spread) * np.eye(len(spread))
    w = np.linalg.solve(spread, Z[y == 1].mean(axis=0) - Z[y == 0].mean(axis=0))
    assert np.corrcoef(Z @ w, model.decision_function(X))[0, 1] > 1 - 1e-10


def test_auto_shrinkage_has_the_greatest_marginal_likelihood():
    rows, labels = two_classes(80, 4)
    model = GaussianAUCClassifier(kernel="rbf", gamma=0.2, n_landmarks=30).fit(rows, labels)
    Z = feature_map(model, rows, 0.2)
    within = np.mean([Z[labels == label].var(axis=0) for label in (0, 1)])
    ridge = within * model.shrinkage_[0] / (1 - model.shrinkage_[0])
    contrasts = np.linalg.svd(np.ones((1, 80)))[2][1:]  # removes the intercept
    Z, targets = contrasts @ Z, contrasts @ labels

    def likelihood(ridge):
        shape = np.eye(79) + Z @ Z.T / (80 * ridge)
        noise = targets @ np.linalg.solve(shape, targets) / 79
        return stats.multivariate_normal(cov=noise * shape).logpdf(targets)

    assert likelihood(ridge) > max(likelihood(ridge * step) for step in (0.01, 0.7, 1.4, 100))


def test_few_noisy_rows_rank_as_well_as_with_svc():
    ours, theirs = [], []
    for seed in range(8):
        rows, labels = two_classes(700, 8, seed)
        for model, aucs in [(GaussianAUCClassifier(kernel="rbf"), ours), (SVC(), theirs)]:
            scores = model.fit(rows[:100], labels[:100]).decision_function(rows[100:])
            aucs.append(roc_auc_score(labels[100:], scores))
    assert np.mean(ours) > np.mean(theirs) - 0.005


def test_the_landmarks_are_the_ordinal_models():
    settings = {"kernel": "laplacian", "n_landmarks": 20, "random_state": 3}
    ordinal = advord.AdversarialOrdinalClassifier(**settings).fit(X, y)
    model = GaussianAUCClassifier(**settings).fit(X, y)
    assert_array_equal(model.support_vectors_, ordinal.support_vectors_)


def test_each_row_meets_the_landmarks_once():
    counts = []

    def kernel(A, B):
        counts.append(len(A))
        return rbf_kernel(A, B)

    GaussianAUCClassifier(kernel=kernel, n_landmarks=20).fit(X, y)
    assert sum(counts) == 20 + len(X)


@both
def test_every_form_of_the_kernel_and_the_rows_agrees(Model):
    rows = X.astype(np.float32)
    settings = {"gamma": 3.0, "n_landmarks": 25}
    expected = Model(kernel="rbf", **settings).fit(rows.astype(np.float64), y)
    assert_same_scores(Model(kernel="rbf", **settings).fit(rows, y), expected)
    assert_same_scores(Model(kernel="rbf", **settings).fit(sparse.coo_array(rows), y), expected)
    called = Model(kernel=lambda A, B: rbf_kernel(A, B, gamma=3.0), **settings).fit(rows, y)
    assert_same_scores(called, expected)
    given = Model(kernel="precomputed", **settings).fit(gram := rbf_kernel(X, gamma=3.0), y)
    scores = given.decision_function(rbf_kernel(X_NEW, X, gamma=3.0))
    assert_allclose(scores, expected.decision_function(X_NEW), atol=1e-4)
    assert cross_val_score(given, gram, y, cv=2).min() > 0.9


@both
def test_batches_continue_from_a_file_with_the_first_landmarks(Model, tmp_path):
    model = gaussian_intercept(Model, kernel="rbf", n_landmarks=30).partial_fit(X[:100], y[:100])
    landmarks = model.support_vectors_
    whole = gaussian_intercept(Model, kernel="rbf", n_landmarks=30).fit(X[:100], y[:100])
    whole.partial_fit(X[100:], y[100:])
    for start in range(100, 400, 100):
        advord.save(model, tmp_path / "model")
        model = advord.load(tmp_path / "model")
        model.partial_fit(X[start : start + 100], y[start : start + 100])
    assert_array_equal(model.support_vectors_, landmarks)
    assert_same_scores(model, whole)
    assert model.__advord_model__().seen.weights.sum() == len(X)


@both
@pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")
def test_small_first_batches_do_not_fix_the_landmarks(Model, tmp_path):
    model = Model(kernel="rbf", n_landmarks=30)
    for batch in np.split(np.arange(200), [1, 2, 9, 20]):
        advord.save(model.partial_fit(X[batch], y[batch]), tmp_path / "model")
        model = advord.load(tmp_path / "model")
    expected = gaussian_intercept(Model, kernel="rbf", n_landmarks=30).fit(X[:200], y[:200])
    assert_same_scores(model, expected)
    assert model.__advord_model__().first_rows is None


@both
@pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")
@pytest.mark.parametrize("rows", [np.ones((6, 2)), np.eye(6), np.eye(2)[[0, 1] * 3]])
def test_degenerate_rows_give_finite_scores(Model, rows):
    model = Model(kernel="rbf").fit(rows, [0, 1] * 3)
    assert np.isfinite(model.decision_function(rows)).all()
    assert np.ptp(rows) == 0 or model.predict(rows).tolist() == [0, 1] * 3


def test_what_a_kernel_cannot_do_is_refused():
    model = GaussianErrorClassifier(kernel="rbf", n_landmarks=10).fit(X, y)
    expected = model.decision_function(X)
    with pytest.raises(ValueError, match="infinity"):
        model.partial_fit(X + np.inf, y)
    with pytest.raises(ValueError, match="needs the rows"):
        model.fit_moments(known_moments()[0])
    for change in ({"gamma": 9.0}, {"kernel": "linear"}):
        with pytest.raises(ValueError, match="earlier batches"):
            model.set_params(**change).partial_fit(X, y)
    with pytest.raises(ValueError, match="batches"):
        model.set_params(kernel="precomputed").partial_fit(X, y)
    with pytest.raises(ValueError, match="square"):
        model.fit(X, y)
    with pytest.raises(ValueError, match="semidefinite"):
        model.set_params(kernel=lambda A, B: -A @ B.T).fit(X, y)
    with pytest.raises(ProblemTooLargeError, match="n_landmarks"):
        model.set_params(kernel="rbf", n_landmarks=10**6).fit(X.repeat(999, 0), y.repeat(999))
    assert_array_equal(model.decision_function(X), expected)
