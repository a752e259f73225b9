"""The error model's intercept, where the classes are not Gaussian."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from advord import ClassMoments, GaussianErrorClassifier
from advord.exceptions import DegenerateModelWarning
from tests.gaussian.samples import assert_same_model, two_classes


def lognormal(n=1500, share=0.5, shift=1.0, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < share).astype(int)
    return np.exp(1.5 * (rng.normal(size=(n, 3)) + shift * y[:, None])), y


@pytest.mark.parametrize("class_weight", [None, {0: 3, 1: 2}])
def test_the_cut_has_the_least_weighted_error(class_weight):
    X, y = lognormal()
    counts = np.random.default_rng(1).integers(0, 3, len(y))
    model = GaussianErrorClassifier(class_weight=class_weight).fit(X, y, counts)
    slides = GaussianErrorClassifier(class_weight=class_weight, refit_intercept=False)
    assert_array_equal(model.coef_, slides.fit(X, y, counts).coef_)
    assert (model.intercept_source_, slides.intercept_source_) == ("rows", "gaussians")
    costs = counts * (np.where(y, 2, 3) if class_weight else 1)
    scores = model.decision_function(X)
    assert costs @ (model.predict(X) != y) == (((scores > scores[:, None]) != y) @ costs).min()
    repeated = GaussianErrorClassifier(class_weight=class_weight)
    assert_same_model(model, repeated.fit(X.repeat(counts, axis=0), y.repeat(counts)))
    assert model.score(*lognormal(seed=1)) > slides.score(*lognormal(seed=1)) + 0.05


def test_gaussian_classes_seldom_move_it():
    fits = [GaussianErrorClassifier().fit(*two_classes(500, 3, seed)) for seed in range(40)]
    assert sum(model.intercept_source_ == "rows" for model in fits) <= 4


def test_a_rare_class_does_not_lose_to_a_constant_in_silence():
    X, y = lognormal(20_000, share=0.03, shift=0.3)
    assert GaussianErrorClassifier(refit_intercept=False).fit(X, y).score(X, y) < 0.999 - y.mean()
    with pytest.warns(DegenerateModelWarning, match="collapsed"):
        assert GaussianErrorClassifier().fit(X, y).score(X, y) >= 1 - y.mean()


def test_without_rows_or_an_intercept_nothing_moves():
    X, y = lognormal()
    expected = GaussianErrorClassifier(refit_intercept=False).fit(X, y)
    moments = ClassMoments.from_data(X, y)
    for model in (
        GaussianErrorClassifier().partial_fit(X, y),
        GaussianErrorClassifier().fit(X[:900], y[:900]).partial_fit(X[900:], y[900:]),
        GaussianErrorClassifier().fit_moments(moments),
    ):
        assert_same_model(model, expected, atol=1e-5)
        assert model.intercept_source_ == "gaussians"
    assert_allclose(GaussianErrorClassifier(fit_intercept=False).fit(X - 3, y).intercept_, 0)
