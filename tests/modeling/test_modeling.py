"""The cvxpy models, against each other and against the equations written out in full."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import advord
from advord import modeling
from advord.exceptions import ProblemTooLargeError
from tests.data import paper_model, ratings

FEATURES = ["threshold", "multiclass"]


def phi(x, label, K, features):
    """Eq. (4), with labels from 1."""
    if features == "threshold":
        return np.r_[label * x, label <= np.arange(1, K)]
    return np.kron(np.eye(K)[label - 1], x)


def feature_differences(X, y, K, features):
    return np.array(
        [
            phi(x, j, K, features) - phi(x, rank + 1, K, features)
            for x, rank in zip(X, y, strict=True)
            for j in range(1, K + 1)
        ]
    )


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("seed", range(3))
def test_eq_10_with_explicit_features_equals_the_factored_form(features, seed):
    (X, y), K, C = ratings(n=20, d=3, K=4, seed=seed), 4, 3.0**seed
    differences = feature_differences(X, y, K, features)

    def objective(alpha, beta):
        spread = cp.vec(alpha + beta, order="C") @ differences
        return cp.sum((alpha - beta) @ np.arange(1, K + 1)) - cp.sum_squares(spread) / 2

    alpha, beta = cp.Variable((20, K), nonneg=True), cp.Variable((20, K), nonneg=True)
    sums = [cp.sum(alpha, axis=1) == C / 2, cp.sum(beta, axis=1) == C / 2]
    expected = cp.Problem(cp.Maximize(objective(alpha, beta)), sums).solve(solver="CLARABEL")
    qp = modeling.dual_qp(X @ X.T, y, C=C, features=features)
    assert qp.problem.solve() == pytest.approx(expected, rel=1e-7)
    assert objective(qp.alpha, qp.beta).value == pytest.approx(expected, rel=1e-7)
    assert qp.problem.solver_stats.solver_name == "CLARABEL"


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("loss", ["absolute", "squared", advord.Abstain(0.4)], ids=str)
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_primal_equals_dual(features, loss, fit_intercept):
    X, y = ratings(n=30, seed=1)
    weights = np.random.default_rng(0).integers(4, size=30)
    options = {"n_classes": 5, "C": 2.0, "features": features, "sample_weight": weights}
    options |= {"fit_intercept": fit_intercept, "intercept_penalty": 0.1, "loss": loss}
    primal = modeling.primal_problem(sparse.csr_matrix(X) if fit_intercept else X, y, **options)
    dual = modeling.dual_qp(X @ X.T, y, **options)
    assert primal.problem.solve() == pytest.approx(dual.problem.solve(), rel=1e-6)
    assert_allclose(dual.adversary.value.sum(axis=1), 1, atol=1e-7)
    if loss == "absolute":
        assert_allclose(dual.alpha.value.sum(axis=1), weights, atol=1e-7)
        assert_allclose(dual.beta.value.sum(axis=1), weights, atol=1e-7)


@pytest.mark.parametrize("features", FEATURES)
def test_the_parameters_are_the_moment_mismatch_of_eq_2(features):
    X, y = ratings(n=40, seed=2)
    model = paper_model(
        2.0, features=features, fit_intercept=False, intercept_penalty=1, tol=1e-10
    ).fit(X, y)
    qp = modeling.dual_qp(X @ X.T, y, C=2.0, features=features)
    qp.problem.solve()
    mismatch = qp.adversary.value.ravel() @ feature_differences(X, y, 4, features)
    parameters = np.r_[model.coef_.ravel(), getattr(model, "thresholds_", [])]
    assert_allclose(parameters, -2.0 * mismatch, atol=1e-4)


def test_game_lp_single_and_batch():
    lp = modeling.game_lp([0, -1.5, 0.3], 1)
    assert lp.adversary is None
    assert lp.problem.solve() == pytest.approx(2.65)
    assert_allclose(lp.adversary, [0.5, 0, 0.5], atol=1e-7)
    assert lp.predictor.value @ np.arange(3) == pytest.approx(1.15)
    batch = modeling.game_lp([[0, -1.5, 0.3], [0, 0, 0]], [1, 0])
    batch.problem.solve()
    assert_allclose(batch.value.value, [2.65, 1], atol=1e-7)


@pytest.mark.parametrize(
    "loss", ["absolute", "squared", "zero_one", advord.Abstain(0.6), np.tri(4) * 2], ids=str
)
def test_surrogate_is_convex_and_equals_the_loss(loss):
    F, y = cp.Variable((25, 4)), np.arange(25) % 4
    F.value = np.random.default_rng(0).normal(size=F.shape)
    expression = modeling.surrogate(F, y, loss=loss)
    assert expression.shape == (25,)
    assert expression.is_convex()
    assert_allclose(expression.value, advord.surrogate_loss(F.value, y, loss=loss), atol=1e-10)


def test_surrogate_holds_the_lp_where_the_pieces_are_too_many():
    F, y = np.random.default_rng(0).normal(size=(5, 15)), np.arange(5)
    total = cp.sum(modeling.surrogate(F, y, loss="zero_one"))
    least = cp.Problem(cp.Minimize(total)).solve(solver="CLARABEL")
    assert least == pytest.approx(advord.surrogate_loss(F, y, loss="zero_one").sum(), abs=1e-6)


def test_a_users_constraint_binds():
    X, y = ratings(n=60, seed=3)
    free = modeling.primal_problem(X, y)
    unconstrained = free.problem.solve()
    assert free.coef.value.min() < -0.05
    constrained = cp.Problem(free.problem.objective, [free.coef >= 0]).solve(solver="CLARABEL")
    assert constrained > unconstrained
    assert free.coef.value.min() > -1e-7


@pytest.mark.parametrize(
    ("gram", "options", "message"),
    [
        (np.ones((3, 2)), {}, "square"),
        (np.tri(3), {}, "symmetric"),
        (1 - np.eye(3), {}, "PSD"),
        (np.eye(3) * np.nan, {}, "NaN"),
        (np.eye(4), {}, "4 rows"),
        (np.eye(3), {"C": 0}, "C must be"),
        (np.eye(3), {"n_classes": 2}, "from 0 to 1"),
        (np.eye(3), {"features": "ordinal"}, "features must be"),
        (np.eye(3), {"intercept_penalty": 0}, "intercept_penalty"),
    ],
)
def test_bad_input(gram, options, message):
    with pytest.raises(ValueError, match=message):
        modeling.dual_qp(gram, [0, 1, 2], **options)


def test_a_problem_too_large_for_cvxpy_is_refused():
    y = np.arange(50_000) % 5
    with pytest.raises(ProblemTooLargeError, match=r"GB.*newton"):
        modeling.dual_qp(np.broadcast_to(1.0, (50_000, 50_000)), y)
    with pytest.raises(ProblemTooLargeError, match="too large for cvxpy"):
        modeling.primal_problem(np.broadcast_to(1.0, (50_000, 100)), y)
