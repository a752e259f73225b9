"""The soft game and the weighted absolute loss in cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import entr, logsumexp, softmax

import advord
from advord import modeling
from tests.data import ratings


def any_slopes(rng, K):
    return *rng.uniform(0.3, 3, size=2), rng.uniform(0.3, 2, size=K).cumsum()


@pytest.mark.parametrize("seed", range(4))
def test_the_soft_game_and_its_expression_equal_the_formula(seed):
    rng = np.random.default_rng(seed)
    (a, b, v), tau = any_slopes(rng, 5), 10 ** rng.uniform(-1, 1)
    F, y = 2 * rng.normal(size=(6, 5)), rng.integers(5, size=6)
    up, down = (F + a * v) / tau, (F - b * v) / tau
    value = tau * (b * logsumexp(up, axis=1) + a * logsumexp(down, axis=1)) / (a + b)
    value -= F[np.arange(6), y]
    options = {"loss": advord.WeightedAbsolute(a, b, v), "temperature": tau}
    assert_allclose(modeling.surrogate(F, y, **options).value, value)
    lp = modeling.game_lp(F, y, **options)
    lp.problem.solve()
    assert_allclose(lp.value.value, value, atol=1e-6)
    assert_allclose(lp.adversary, (b * softmax(up, 1) + a * softmax(down, 1)) / (a + b), atol=1e-3)


@pytest.mark.parametrize("features", ["threshold", "multiclass"])
@pytest.mark.parametrize("seed", range(8))
def test_primal_equals_dual(features, seed):
    rng = np.random.default_rng(seed)
    K = int(rng.integers(2, 6))
    X, y = ratings(n=30, d=3, K=K, seed=seed)
    options = {"C": 10 ** rng.uniform(-1, 1.5), "intercept_penalty": 10 ** rng.uniform(-2, 0)}
    options |= {"features": features, "fit_intercept": seed % 3 > 0}
    options["sample_weight"] = rng.integers(4, size=30)
    options["temperature"] = 10 ** rng.uniform(-1, 1) if seed > 1 else 0
    options["loss"] = advord.WeightedAbsolute(*any_slopes(rng, K)) if seed % 2 else "absolute"
    primal, dual = modeling.primal_problem(X, y, **options), modeling.dual_qp(X @ X.T, y, **options)
    value = primal.problem.solve()
    assert dual.problem.solve() == pytest.approx(value, rel=1e-6)
    assert primal.certify().gap < 1e-6
    assert dual.certify().dual == pytest.approx(value, rel=1e-6)


def test_eq_10_with_its_entropy_term():
    (X, y), C, tau = ratings(n=20, d=2), 3.0, 0.7
    dual = modeling.dual_qp(X @ X.T, y, C=C, temperature=tau)
    value = dual.problem.solve()
    alpha, beta, phi = dual.alpha.value, dual.beta.value, modeling.joint_features(X, 4)
    spread = np.einsum("ij,ijm->m", alpha + beta, phi - phi[np.arange(20), y, None])
    entropy = C * tau * (entr(2 * alpha / C) + entr(2 * beta / C)).sum() / 2
    by_hand = ((alpha - beta) @ np.arange(1, 5)).sum() - spread @ spread / 2 + entropy
    assert value == pytest.approx(by_hand, rel=1e-7)


def test_the_weighted_closed_form_trains_as_its_matrix_does():
    (X, y), (a, b, v) = ratings(n=25, d=2), any_slopes(np.random.default_rng(0), 4)
    L = np.maximum(a * (v - v[:, None]), b * (v[:, None] - v))
    w, p = cp.Variable(5), cp.Variable((25, 4), nonneg=True)
    F = cp.reshape(modeling.joint_features(X, 4).reshape(100, 5) @ w, (25, 4), order="C")
    losses = cp.sum(cp.max(p @ L + F, axis=1)) - cp.sum(F[np.arange(25), y])
    direct = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + losses), [cp.sum(p, axis=1) == 1])
    dual = modeling.dual_qp(X @ X.T, y, loss=advord.WeightedAbsolute(a, b, v))
    assert dual.problem.solve() == pytest.approx(direct.solve(solver="CLARABEL"), rel=1e-6)
    assert_allclose(dual.alpha.value.sum(axis=1), b / (a + b))


def test_the_expected_loss_is_least_where_the_adversary_plays_the_labels_distribution():
    P, F = np.random.default_rng(0).dirichlet(np.ones(4), size=5), cp.Variable((5, 4))
    cp.Problem(cp.Minimize(cp.sum(modeling.surrogate(F, P, temperature=1)))).solve("CLARABEL")
    q = (softmax(F.value + np.arange(4), 1) + softmax(F.value - np.arange(4), 1)) / 2
    assert_allclose(q, P, atol=1e-3)


@pytest.mark.parametrize("state", [modeling.surrogate, modeling.primal_problem, modeling.dual_qp])
@pytest.mark.parametrize("options", [{"temperature": -1}, {"temperature": 1, "loss": "squared"}])
def test_a_temperature_that_cannot_work_is_refused(state, options):
    with pytest.raises(ValueError, match="temperature"):
        state(np.eye(3), [0, 1, 2], **options)
