"""Rows that repeat train as one weighted row, and give the same model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from advord import AdversarialOrdinalClassifier, AdversarialOrdinalClassifierCV
from advord._ordinal import repeats
from advord._ordinal.repeats import distinct_rows
from advord._training import path
from advord.baselines import AllThresholdClassifier


def survey(n):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(n, 2)).astype(float)
    return X, np.digitize(X @ [1, 0.6] + 0.5 * rng.normal(size=n), [0.8, 1.6, 2.4])


@pytest.mark.parametrize("n", [200, 20_000])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_kinds_are_those_of_numpy(form, n):
    X, y = survey(n)
    rows = np.arange(3, n, 2)
    firsts, kinds = distinct_rows(form(X), rows, y[rows])
    table = np.column_stack([X, y])[rows]
    assert_array_equal(firsts, np.sort(np.unique(table, axis=0, return_index=True)[1]))
    assert_array_equal(table[firsts][kinds], table)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_that_only_share_a_key_stay_apart(form):
    X, y = survey(100)
    X = np.column_stack([X, np.full(100, 1e30)])
    firsts, kinds = distinct_rows(form(X), np.arange(100), y)
    assert_array_equal(X[firsts][kinds], X)
    assert_array_equal(y[firsts][kinds], y)


@pytest.mark.parametrize(
    "model",
    [
        AdversarialOrdinalClassifier(kernel="rbf", temperature=0, class_weight="balanced"),
        AdversarialOrdinalClassifier(temperature=1.0, features="multiclass"),
        AllThresholdClassifier(kernel="rbf"),
    ],
    ids=["kernel", "soft", "baseline"],
)
def test_merging_changes_no_model(model, monkeypatch):
    X, y = survey(150)
    weights = np.random.default_rng(1).integers(3, size=150)
    objective = model.fit(X, y, weights).objective_
    decisions = model.decision_function(X)
    if model.kernel == "rbf":
        assert len(model.support_) <= 36
        assert weights[model.support_].all()
        assert_array_equal(model.support_vectors_, X[model.support_])
    monkeypatch.setattr(repeats, "_MOST_DISTINCT", 0)
    assert model.fit(X, y, weights).objective_ == pytest.approx(objective, rel=2e-6)
    assert_allclose(model.decision_function(X), decisions, atol=0.02)


def test_a_search_merges_in_every_fold(monkeypatch):
    sizes, solve = [], path.solve

    def spy(problem, *rest):
        sizes.append(len(problem.ranks))
        return solve(problem, *rest)

    monkeypatch.setattr(path, "solve", spy)
    AdversarialOrdinalClassifierCV(kernel="rbf", Cs=[1.0], gammas=[0.5], cv=2).fit(*survey(400))
    assert len(sizes) == 3
    assert max(sizes) <= 36
