"""Any feature map, the game with matched moments, and label distributions."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog

import advord
from advord import modeling
from tests.data import paper_model, ratings

each_map = pytest.mark.parametrize("features", ["threshold", "multiclass"])
LOSSES = ["absolute", "squared", advord.Abstain(0.4), advord.WeightedAbsolute(3, 1, [0, 1, 4])]


def any_features(seed, n=25, K=3, m=4):
    rng = np.random.default_rng(seed)
    phi = rng.normal(size=(n, K, m))
    return phi, (phi.sum(axis=2) + 2 * rng.normal(size=(n, K))).argmax(axis=1), rng.random(n)


def test_joint_features_are_eq_4():
    threshold = [[2, 5, 1, 1], [4, 10, 0, 1], [6, 15, 0, 0]]
    multiclass = [[2, 5, 0, 0, 0, 0], [0, 0, 2, 5, 0, 0], [0, 0, 0, 0, 2, 5]]
    for X in [[2, 5]], sparse.csr_matrix([[2, 5]]):
        assert_array_equal(modeling.joint_features(X, 3), [threshold])
        assert_array_equal(modeling.joint_features(X, 3, features="multiclass"), [multiclass])


@each_map
@pytest.mark.parametrize("seed", range(2))
def test_joint_features_give_the_built_in_optima(features, seed):
    X, y = ratings(n=25, d=3, seed=seed)
    options = {"C": 4.0**seed}
    built_in = paper_model(
        features=features, fit_intercept=False, intercept_penalty=1, tol=1e-10, **options
    ).fit(X, y)
    phi = modeling.joint_features(X, 4, features=features)
    primal = modeling.primal_problem(phi, y, features="joint", **options)
    dual = modeling.dual_qp(np.tensordot(phi, phi, (2, 2)), y, features="joint", **options)
    assert primal.problem.solve() == pytest.approx(built_in.objective_, rel=1e-6)
    assert dual.problem.solve() == pytest.approx(built_in.objective_, rel=1e-6)
    assert_allclose(phi @ primal.coef.value, built_in.potentials(X), atol=5e-3)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_any_features_have_one_certified_optimum(loss, fit_intercept):
    phi, y, weights = any_features(0)
    options = {"features": "joint", "loss": loss, "sample_weight": weights, "C": 3.0}
    options["fit_intercept"] = fit_intercept
    primal = modeling.primal_problem(phi, y, **options)
    dual = modeling.dual_qp(np.tensordot(phi, phi, (2, 2)), y, **options)
    value = primal.problem.solve()
    assert dual.problem.solve() == pytest.approx(value, rel=1e-6)
    w, theta = primal.coef.value, primal.theta.value if fit_intercept else np.zeros(3)
    losses = advord.surrogate_loss(phi @ w + theta, y, loss=loss)
    assert primal.certify().primal == pytest.approx(
        (w @ w + theta @ theta) / 2 + 3 * weights @ losses
    )
    assert max(primal.certify().gap, dual.certify().gap) < 1e-6


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize(
    ("norm", "dual_norm", "slack"), [(1, np.inf, 0.1), (2, 2, 0.05), (np.inf, 1, 0.02), (2, 2, 0)]
)
def test_eq_2_equals_its_primal_and_its_multipliers_are_the_weights(loss, norm, dual_norm, slack):
    phi, y, weights = any_features(1)
    shares, w = weights / weights.sum(), cp.Variable(4)
    F = cp.reshape(phi.reshape(-1, 4) @ w, (25, 3), order="C")
    risk = shares @ modeling.surrogate(F, y, loss=loss) + slack * cp.norm(w, dual_norm)
    least = cp.Problem(cp.Minimize(risk)).solve(solver="CLARABEL")

    game = modeling.moment_game(phi, y, loss=loss, slack=slack, norm=norm, sample_weight=weights)
    assert game.problem.solve() == pytest.approx(least, abs=1e-6)
    w.value = game.weights()
    assert np.abs(w.value).max() > 0.01
    assert risk.value == pytest.approx(least, abs=1e-6)
    mismatch = np.einsum("i,ij,ijm->m", shares, game.adversary.value - np.eye(3)[y], phi)
    assert np.linalg.norm(mismatch, norm) <= slack + 1e-7


def test_eq_2_bounds_the_loss_under_every_distribution_that_matches():
    phi, y, _ = any_features(2)
    game = modeling.moment_game(phi, y)
    value = game.problem.solve()
    predictor = advord.solve_game(phi @ game.weights(), y).predictor
    costs = predictor @ np.abs(np.subtract.outer(range(3), range(3))) / 25
    matches = np.vstack([phi.reshape(-1, 4).T, np.kron(np.eye(25), np.ones(3))])
    worst = linprog(-costs.ravel(), A_eq=matches, b_eq=matches @ np.eye(3)[y].ravel())
    assert -worst.fun == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(("norm", "dual_norm"), [(None, 1), (2, 2), (1, np.inf)])
def test_a_slack_for_each_feature_weighs_its_penalty(norm, dual_norm):
    phi, y, _ = any_features(0)
    slack = np.array([0, 0.02, 0.1, 50])
    game = modeling.moment_game(phi, y, slack=slack.tolist(), norm=norm)
    value = game.problem.solve()
    w = game.weights()
    penalty = np.linalg.norm(slack * w, dual_norm)
    assert value == pytest.approx(advord.surrogate_loss(phi @ w, y).mean() + penalty, abs=1e-6)
    mismatch = np.einsum("ij,ijk->k", game.adversary.value - np.eye(3)[y], phi) / len(y)
    assert (abs(mismatch) <= slack + 1e-7).all()
    parameter = cp.Parameter(4, nonneg=True, value=slack)
    again = modeling.moment_game(phi, y, slack=parameter, norm=norm)
    assert again.problem.solve() == pytest.approx(value, abs=1e-6)
    with pytest.raises(ValueError, match="each of the 4 features"):
        modeling.moment_game(phi, y, slack=slack[:3])


@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.parametrize("features", ["threshold", "multiclass", "joint"])
def test_eq_10_predicts_as_the_primal_does(features, temperature):
    phi, y, weights = any_features(1)
    new = any_features(2, n=7)[0]
    if features != "joint":
        phi, new = phi[:, 0], new[:, 0]
    options = {"features": features, "temperature": temperature, "sample_weight": weights, "C": 3}
    primal = modeling.primal_problem(phi, y, **options)
    dual = modeling.dual_qp(np.inner(phi, phi), y, **options)
    with pytest.raises(ValueError, match="has not been solved"):
        dual.potentials(np.inner(new, phi))
    primal.problem.solve()
    dual.problem.solve()
    w = np.r_[primal.coef.value.ravel(), [] if primal.theta is None else primal.theta.value]
    joint = new if features == "joint" else modeling.joint_features(new, 3, features=features)
    assert_allclose(dual.potentials(np.inner(new, phi)), joint @ w, atol=2e-3)
    with pytest.raises(ValueError, match="new rows"):
        dual.potentials(np.inner(phi, new))


def test_slack_may_be_a_parameter():
    phi, y, _ = any_features(3)
    game = modeling.moment_game(phi, y, slack=(slack := cp.Parameter(nonneg=True)))
    with pytest.raises(ValueError, match="not been solved"):
        game.weights()
    for slack.value in 0.05, 0.2:
        expected = modeling.moment_game(phi, y, slack=float(slack.value)).problem.solve()
        assert game.problem.solve(enforce_dpp=True) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_a_label_distribution_gives_the_expected_loss(loss):
    rng = np.random.default_rng(0)
    F, P = rng.normal(size=(3, 3)), rng.dirichlet(np.ones(3), size=3)
    by_label = np.transpose([advord.surrogate_loss(F, label, loss=loss) for label in range(3)])
    assert_allclose(modeling.surrogate(F, P, loss=loss).value, (P * by_label).sum(axis=1))


def test_theorems_2_and_3_from_label_distributions():
    P, F = np.random.default_rng(0).dirichlet(np.ones(6), size=20), cp.Variable((20, 6))
    cp.Problem(cp.Minimize(cp.sum(modeling.surrogate(F, P)))).solve(solver="CLARABEL")
    medians = (P.cumsum(axis=1) < 0.5).sum(axis=1)
    relative = F.value - F.value.max(axis=1, keepdims=True)
    assert_allclose(relative, -np.abs(np.arange(6) - medians[:, None]), atol=1e-5)


@pytest.mark.parametrize("loss", ["zero_one", np.sqrt(np.abs(np.c_[:30] - np.r_[:30]))], ids=type)
def test_constants_have_a_value_at_any_K(loss):
    F, y = np.random.default_rng(0).normal(size=(4, 30)), np.arange(4)
    lp = modeling.game_lp(F, y, loss=loss)
    lp.problem.solve()
    assert_allclose(modeling.surrogate(F, y, loss=loss).value, lp.value.value, atol=1e-6)
    expression = modeling.surrogate(parameter := cp.Parameter(F.shape), y, loss=loss)
    parameter.value = F
    assert_allclose(expression.value, lp.value.value, atol=1e-6)


PHI, Y = np.ones((3, 2, 4)), [0, 1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: modeling.joint_features([[np.nan]], 3), "NaN"),
        (lambda: modeling.joint_features([[1]], 1), "n_classes"),
        (lambda: modeling.joint_features([[1]], 2, features="joint"), "features must be"),
        (lambda: modeling.primal_problem(PHI, Y), "features='joint'"),
        (lambda: modeling.primal_problem(PHI[0], Y, features="joint"), r"\(n, K, m\)"),
        (lambda: modeling.primal_problem(PHI, Y, features="joint", n_classes=3), "have 2 labels"),
        (lambda: modeling.dual_qp(np.eye(3), Y, features="joint"), r"\(n, K, n, K\)"),
        (lambda: modeling.dual_qp(-np.ones((3, 2, 3, 2)), Y, features="joint"), "semidefinite"),
        (lambda: modeling.moment_game(PHI * np.inf, Y), "infinity"),
        (lambda: modeling.moment_game(PHI, [0, 1, 2]), "from 0 to 1"),
        (lambda: modeling.moment_game(PHI, Y, norm=3), "norm must be"),
        (lambda: modeling.moment_game(PHI, Y, slack=-1), "slack must be"),
        (lambda: modeling.surrogate(np.eye(2), np.ones((2, 2))), "sum of 1"),
        (lambda: modeling.surrogate(np.eye(2), [[2, -1], [0, 1]]), "not negative"),
        (lambda: modeling.surrogate(np.eye(2), [[0], [1]]), r"shape \(2, 2\)"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
