import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from advord.baselines import (
    AllThresholdClassifier,
    CostSensitiveClassifier,
    ImmediateThresholdClassifier,
    ReductionClassifier,
)
from tests.baselines import direct
from tests.data import ratings

MODELS = {
    "AT": (AllThresholdClassifier(), direct.all_threshold),
    "IT": (ImmediateThresholdClassifier(), direct.immediate_threshold),
    "RED-th": (ReductionClassifier(), direct.reduction_threshold),
    "RED-mc": (ReductionClassifier(features="multiclass"), direct.reduction_multiclass),
    "CSOSR": (CostSensitiveClassifier(method="osr"), direct.one_sided_regression),
    "CSOVO": (CostSensitiveClassifier(method="ovo"), direct.one_versus_one),
    "CSOVA": (CostSensitiveClassifier(method="ova"), direct.one_versus_all),
}
every_model = pytest.mark.parametrize("name", MODELS)
X, y = ratings(60, 3, 4)
WEIGHTS = np.random.default_rng(1).uniform(0.2, 2, len(y))


def make(name, **parameters):
    return clone(MODELS[name][0]).set_params(**parameters)


def assert_certified(model, optimum):
    assert model.converged_ and model.duality_gap_ <= model.tol
    # The claimed lower bound must hold too, up to Clarabel's own accuracy.
    assert model.objective_ * (1 - model.duality_gap_) <= optimum * (1 + 1e-7)
    assert model.objective_ == pytest.approx(optimum, rel=1.1e-6)


@every_model
@pytest.mark.parametrize("C", [0.01, 30])
def test_linear_optimum_is_that_of_cvxpy(name, C):
    shifted = X + np.array([20, 0, -5])
    model = make(name, C=C, tol=1e-8).fit(shifted, y, WEIGHTS)
    optimum, scores = MODELS[name][1](X, y, 4, C * WEIGHTS)
    assert_certified(model, optimum)
    np.testing.assert_allclose(X @ model.coef_.T, scores, atol=5e-3)


@every_model
def test_kernel_optimum_is_that_of_cvxpy(name):
    gram = rbf_kernel(X, gamma=0.5)
    model = make(name, C=5, kernel="rbf", gamma=0.5).fit(X, y, WEIGHTS)
    optimum, scores = MODELS[name][1](np.linalg.cholesky(gram), y, 4, 5 * WEIGHTS)
    assert_certified(model, optimum)
    np.testing.assert_allclose(gram[:, model.support_] @ model.dual_coef_.T, scores, atol=2e-2)
    given = make(name, C=5, kernel="precomputed").fit(gram, y, WEIGHTS)
    np.testing.assert_array_equal(given.predict(gram), model.predict(X))


@pytest.mark.parametrize("name", ["AT", "IT", "RED-th"])
def test_optimum_on_enough_rows_to_set_some_aside(name):
    X, y = ratings(1700, 3, 3)
    assert_certified(make(name).fit(X, y), MODELS[name][1](X, y, 3, np.ones(len(y)))[0])


@pytest.mark.parametrize("seed", range(4))
def test_thresholds_that_would_cross_are_held_in_order(seed):
    X, y = ratings(90, 2, 6, seed, noise=1.5)
    kept = np.isin(y, [0, 2, 5]) | (np.arange(90) % 5 == 0)
    X, y, costs = X[kept], y[kept], np.ones(kept.sum())
    model = ImmediateThresholdClassifier(classes=range(6)).fit(X, y)
    optimum = direct.immediate_threshold(X, y, 6, costs)[0]
    assert direct.immediate_threshold(X, y, 6, costs, ordered=False)[0] < 0.99 * optimum
    assert_certified(model, optimum)
    assert (np.diff(model.thresholds_) >= 0).all()


@every_model
def test_levels_without_rows(name):
    ranks = np.array([1, 2, 5, 6])[y]
    model = make(name, classes=range(8)).fit(X, ranks)
    assert model.objective_ == pytest.approx(MODELS[name][1](X, ranks, 8, np.ones(60))[0], rel=2e-6)
    far = np.vstack([X, 100 * X])
    assert np.isfinite(model.decision_function(far)).all()
    # RED-th alone penalises its thresholds, which keeps the outer ones finite.
    assert np.isin(model.predict(far), [0, 7]).any() == (name == "RED-th")


def test_reported_thresholds_give_the_objective_in_the_users_coordinates():
    model = AllThresholdClassifier().fit(X + 50, y)
    margins = (X + 50) @ model.coef_.T - model.thresholds_
    hinges = np.maximum(1 - np.where(y[:, None] > np.arange(3), margins, -margins), 0)
    assert hinges.sum() + (model.coef_**2).sum() / 2 == pytest.approx(model.objective_)


@every_model
def test_predictions_follow_each_methods_rule(name):
    model, new = make(name).fit(X, y), 2 * ratings(300, 3, seed=5)[0]
    scores, predicted = new @ model.coef_.T, model.predict(new)
    if name in ("AT", "IT", "RED-th"):
        np.testing.assert_array_equal(predicted, (scores > model.thresholds_).sum(axis=1))
    elif name == "RED-mc":
        np.testing.assert_array_equal(predicted, (scores + model.intercept_ > 0).sum(axis=1))
    elif name == "CSOVO":
        lower, higher = np.transpose(list(combinations(range(4), 2)))
        winners = np.where(scores + model.intercept_ > 0, higher, lower)
        votes = (winners[:, :, None] == np.arange(4)).sum(axis=1)
        np.testing.assert_array_equal(votes[np.arange(300), predicted], votes.max(axis=1))
    else:
        np.testing.assert_array_equal(predicted, (scores + model.intercept_).argmax(axis=1))


@pytest.mark.parametrize("name", ["AT", "IT", "RED-th"])
@pytest.mark.parametrize("C", [1e-3, 1])  # at the first, a whole interval of thresholds is optimal
def test_two_classes_give_libsvms_machine(name, C):
    ours = make(name, C=C, kernel="rbf", tol=1e-10).fit(X, y > 1)
    theirs = SVC(C=C, tol=1e-9).fit(X, y > 1)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


@every_model
def test_text_labels_sparse_rows_and_pickling(name):
    levels = ["poor", "fair", "good", "best"]
    labels = pd.Series(pd.Categorical.from_codes(y, levels, ordered=True))
    model = pickle.loads(pickle.dumps(make(name).fit(sparse.csr_array(X), labels)))
    predicted, ranks = model.predict(X), make(name).fit(X, y).predict(X)
    assert model.levels_.tolist() == levels
    np.testing.assert_array_equal(predicted, np.array(levels)[ranks])
    np.testing.assert_array_equal(predicted, model.classes_[model.decision_function(X).argmax(1)])
    assert model.score(X, labels) == pytest.approx(-np.abs(ranks - y).mean())
    with pytest.raises(ValueError, match="no declared order"):
        make(name).fit(X, labels.astype(str))


@every_model
def test_a_warm_start_reaches_the_same_optimum(name):
    model = make(name, warm_start=True).fit(X, y)
    for rows, labels in ((X, y), (X[:40], y[:40]), (X[:, :2], y), (X, y // 2)):
        cold = make(name, C=4).fit(rows, labels)
        model.set_params(C=4).fit(rows, labels)
        assert model.objective_ == pytest.approx(cold.objective_, rel=2e-6)
    assert model.fit(X, y // 2).n_iter_ < cold.n_iter_


@every_model
def test_a_missed_tolerance_warns_with_a_true_bound(name):
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        model = make(name, C=10, max_iter=4).fit(X, y)
    optimum = make(name, C=10).fit(X, y).objective_
    assert not model.converged_ and model.n_iter_ == 4
    assert model.objective_ * (1 - model.duality_gap_) <= optimum < model.objective_


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("AT", {"C": 0}),
        ("AT", {"tol": -1}),
        ("IT", {"max_iter": 1.5}),
        ("IT", {"kernel": "sigmoid"}),
        ("RED-th", {"features": "th"}),
        ("CSOVO", {"method": "all"}),
    ],
)
def test_a_bad_parameter_is_named_and_loses_nothing(name, bad):
    model = make(name).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} must be"):
        model.set_params(**bad).fit(X[:, :2], y // 2)
    np.testing.assert_array_equal(model.predict(X), before)


def test_a_score_that_is_not_a_number_gives_no_prediction():
    model = AllThresholdClassifier().fit([[0, 3], [1, 2], [2, 1], [3, 0]], [0, 0, 1, 2])
    model.coef_ = np.array([[1e300, -1e300]])
    with pytest.raises(ValueError, match="overflow"):
        model.predict(sparse.csr_array([[1e300, 1e300]]))
