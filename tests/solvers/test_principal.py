"""Conjugate gradients on landmark columns reach the optimum that a factored Newton step does."""

import pytest

from advord import AdversarialOrdinalClassifier
from advord._ordinal import bases
from advord._ordinal.design import DesignMatrix
from tests.data import ratings


@pytest.mark.parametrize("features", ["threshold", "multiclass"])
@pytest.mark.parametrize(
    ("kernel", "scale", "C"),
    [("rbf", 1, 0.01), ("rbf", 1, 1e5), ("laplacian", 1, 100), ("poly", 30, 1e-6)],
)
def test_both_ways_find_one_optimum(features, kernel, scale, C, monkeypatch):
    X, y = ratings(n=150, d=3, K=4)
    settings = {"features": features, "kernel": kernel, "gamma": 0.3, "classes": range(5)}
    model = AdversarialOrdinalClassifier(C, temperature=1, n_landmarks=100, random_state=0)
    iterated = model.set_params(**settings).fit(scale * X, y).objective_
    monkeypatch.setattr(bases, "PrincipalColumns", DesignMatrix)
    assert iterated == pytest.approx(model.fit(scale * X, y).objective_, rel=2e-6)
