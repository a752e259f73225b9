"""The numerical parts, each against an answer found another way."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.gaussian_process.kernels import Matern as ReferenceMatern

from advord._ensemble.choices import Calibration, best_shares, kappa_costs
from advord._ensemble.members import Inputs
from advord._ensemble.members.kernels import AxesMember
from advord._ensemble.members.monotone import RulesMember
from advord._ensemble.training import RHO, Effort, Game, Training
from advord._ordinal.tiles import kernel_fill
from advord._utils.kernels import Matern

N = 80


def training(signs=(0, 0)):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 2))
    y = np.digitize(np.abs(X[:, 0]) + 0.3 * X[:, 1] + 0.3 * rng.normal(size=N), [0.3, 0.7, 1.2])
    rows = Inputs(X, np.empty((N, 0))), y, rng.uniform(0.5, 2, N), np.arange(N)
    return Training(
        *rows, np.arange(2), np.array(signs), None, Game(4, 1.2), Effort(1e-9, 20, 20), 0
    )


def minimum(rows, fit, Z, n_free):
    """The soft game on the columns Z, by a general optimiser: its value and probabilities."""
    A, tau, B = fit.contrasts, fit.temperature, np.triu(np.ones((4, 3)))
    row_C = fit.C * rows.weights

    def objective(x):
        W, theta = x[3:].reshape(Z.shape[1], -1), x[:3]
        f = Z @ W @ A.T + B @ theta
        up, down = (np.exp((f + sign * np.arange(4)) / tau) for sign in (1, -1))
        loss = tau / 2 * np.log(up.sum(axis=1) * down.sum(axis=1)) - f[np.arange(N), rows.ranks]
        q = (up / up.sum(axis=1)[:, None] + down / down.sum(axis=1)[:, None]) / 2
        slope = row_C[:, None] * (q - np.eye(4)[rows.ranks])
        value = (np.sum(W**2) + RHO * theta @ theta) / 2 + row_C @ loss
        return value, np.r_[RHO * theta + slope.sum(axis=0) @ B, (W + Z.T @ slope @ A).ravel()], q

    bounds = [(None, None)] * (3 + n_free * A.shape[1]) + [(0, None)] * (Z.shape[1] - n_free)
    best = minimize(
        lambda x: objective(x)[:2], np.zeros(len(bounds)), jac=True, bounds=bounds, tol=0
    )
    return best.fun, objective(best.x)[2]


def whitened(images, landmarks):
    def kernel(X):
        return np.exp(-np.abs(X[:, None] - landmarks).sum(axis=2))

    return np.linalg.solve(np.linalg.cholesky(kernel(landmarks)), kernel(images).T).T


def test_a_kernel_member_is_the_minimum_of_its_objective():
    rows = training()
    member = AxesMember(np.ones(2), rows.landmarks(lambda X: X))
    (fit,) = member.path(rows, [3.0])
    value, probabilities = minimum(rows, fit, whitened(rows.inputs[0], member.landmarks), 20)
    assert fit.converged and fit.objective == pytest.approx(value, rel=1e-8)
    found = fit.probabilities(member.features(rows.inputs))
    np.testing.assert_allclose(found, probabilities, atol=1e-4)


def test_a_monotone_member_is_the_minimum_within_its_bounds():
    rows = training(signs=(1, 0))
    member = RulesMember.learn(rows)
    (fit,) = member.path(rows, [3.0])
    features = member.features(rows.inputs)
    Z = np.hstack(
        [whitened(member.free.images(rows.inputs), member.free.landmarks), features[:, 20:]]
    )
    value, probabilities = minimum(rows, fit, Z, 20)
    assert fit.converged and fit.objective == pytest.approx(value, rel=1e-8)
    np.testing.assert_allclose(fit.probabilities(features), probabilities, atol=1e-4)
    assert fit.coef[0, 20:].min() == 0 < fit.coef[0, 20:].max()


def test_the_matern_kernel():
    X, Z = np.random.default_rng(0).normal(size=(2, 9, 3))
    np.testing.assert_allclose(Matern().matrix(X, Z), ReferenceMatern(np.sqrt(3), nu=1.5)(X, Z))
    kernel_fill(Matern(), X, Z)(slice(0, 9), slice(0, 9), compiled := np.empty((9, 9)))
    np.testing.assert_allclose(compiled, Matern().matrix(X, Z))


def test_varied_features_equal_those_of_the_changed_rows():
    rng = np.random.default_rng(0)
    X, donors, landmarks = rng.normal(size=(3, 6, 4))
    member = AxesMember(rng.random(4), landmarks)
    changed = Inputs(np.where([0, 1, 0, 1], donors, X), X[:, :0])
    (found,) = member.varied_features(Inputs(X, X[:, :0]), [changed])
    np.testing.assert_allclose(found, member.features(changed))


def test_the_shares_minimise_the_score_on_the_simplex():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=50)
    errors = 0.5 * rng.random((3, 50)) ** 4
    errors[2] = 2 * errors[0]
    upper = np.abs(y - errors)
    first, second = errors[:2]
    share = second @ (second - first) / np.sum((second - first) ** 2)
    found = best_shares(np.stack([1 - upper, upper], axis=2), y, np.full(50, 1e12))
    np.testing.assert_allclose(found, [share, 1 - share, 0], atol=1e-6)


def test_intervals_cover_as_asked_however_wrong_the_probabilities_are():
    rng, hits = np.random.default_rng(0), []
    for _ in range(300):
        probabilities, y = rng.dirichlet(np.ones(6), 69), rng.integers(6, size=69)
        calibration = Calibration.learn(probabilities[:19], y[:19], np.ones(19))
        lowest, highest = calibration.intervals(probabilities[19:], 0.8).T
        hits.append(np.mean((lowest <= y[19:]) & (y[19:] <= highest)))
    assert np.mean(hits) == pytest.approx(0.8, abs=0.015)


@pytest.mark.parametrize("seed", range(5))
def test_the_kappa_rule_is_the_best_of_all_rules(seed):
    rng = np.random.default_rng(seed)
    probabilities, shares = rng.dirichlet(np.full(4, 2), 5), rng.dirichlet(np.ones(5))
    squares = np.subtract.outer(np.arange(4), np.arange(4)) ** 2

    def kappa(actions):
        joint = np.eye(4)[list(actions)].T @ (shares[:, None] * probabilities)
        return 1 - np.sum(joint * squares) / (joint.sum(axis=1) @ squares @ joint.sum(axis=0))

    found = (probabilities @ kappa_costs(probabilities, shares).T).argmin(axis=1)
    assert kappa(found) == pytest.approx(max(map(kappa, product(range(4), repeat=5))))
