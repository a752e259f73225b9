"""Seeded data, and slow, obvious twins of the code under test."""

import numpy as np

from advord import ClassMoments, GaussianAUCClassifier, GaussianErrorClassifier

MODELS = [GaussianErrorClassifier, GaussianAUCClassifier]


def gaussian_intercept(Model, **settings):
    """The model as batches and Dask data train it."""
    extra = {"refit_intercept": False} if Model is GaussianErrorClassifier else {}
    return Model(**settings, **extra)


def two_classes(n=300, d=5, seed=0):
    """Overlapping classes with unequal sizes and unequal, correlated covariances."""
    rng = np.random.default_rng(seed)
    y = (rng.permutation(n) < 0.35 * n).astype(int)
    X = rng.normal(size=(n, d))
    for label in (0, 1):
        X[y == label] += X[y == label] @ rng.normal(size=(d, d)) / np.sqrt(2 * d)
    return X + np.outer(y, rng.normal(size=d)) * 2 / np.sqrt(d) + 0.3, y


def known_moments(d=4, seed=0, paired=False):
    """Exact moments, and the joint covariance of (x-, x+)."""
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(2 * d, 3 * d)) / np.sqrt(3 * d)
    root[d:] *= 1.7
    joint = root @ root.T
    moments = ClassMoments(
        rng.normal(size=(2, d)) * 0.7,
        [joint[:d, :d], joint[d:, d:]],
        (0.6, 0.4),
        cross_covariance=joint[d:, :d] if paired else None,
    )
    return moments, joint


def assert_moments(moments, X, y, weights=None, atol=1e-12):
    X, y = np.asarray(X, dtype=np.float64), np.asarray(y)
    weights = np.ones(len(y)) if weights is None else weights
    np.testing.assert_array_equal(moments.classes, np.unique(y))
    for index, label in enumerate(moments.classes):
        rows, w = X[y == label], weights[y == label]
        np.testing.assert_allclose(moments.counts[index], w.sum())
        np.testing.assert_allclose(moments.means[index], np.average(rows, 0, w), atol=atol)
        expected = np.cov(rows.T, aweights=w, bias=True)
        np.testing.assert_allclose(moments.covariances[index], expected, atol=atol)


def assert_same_model(a, b, atol=1e-7):
    np.testing.assert_array_equal(a.classes_, b.classes_)
    np.testing.assert_allclose(a.coef_, b.coef_, atol=atol, rtol=0)
    np.testing.assert_allclose(a.intercept_, b.intercept_, atol=atol, rtol=0)


def unit(vector):
    return np.ravel(vector) / np.linalg.norm(vector)
