"""The numerical parts, each against an answer found another way."""

import numpy as np
import pytest
from advord._ensemble.sample import DealtRows
from advord._ensemble.views import Axes, Directions, Matern
from scipy.optimize import minimize
from sklearn.gaussian_process.kernels import Matern as ReferenceMatern

from advord._ensemble import mixture
from advord._ensemble.intervals import Calibration
from advord._ensemble.members import Effort, EncodedRows, Trainer
from advord._utils.labels import Scale


def test_the_matern_kernel():
    X, Z = np.random.default_rng(0).normal(size=(2, 9, 3))
    np.testing.assert_allclose(Matern().matrix(X, Z), ReferenceMatern(np.sqrt(3), nu=1.5)(X, Z))


@pytest.mark.parametrize(("kind", "shape"), [(Axes, (4,)), (Directions, (4, 2))])
def test_an_exchange_equals_the_kernel_of_the_changed_rows(kind, shape):
    rng = np.random.default_rng(0)
    geometry, (X, donors, others) = kind(rng.random(shape)), rng.normal(size=(3, 6, 4))
    (found,) = geometry.exchanged(X, donors, geometry(others), [np.array([1, 3])])
    changed = np.where([0, 1, 0, 1], donors, X)
    np.testing.assert_allclose(found, geometry.kernel.matrix(geometry(changed), geometry(others)))


def test_a_member_is_the_minimum_of_its_objective():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(80, 2)), rng.uniform(0.5, 2, 80)
    y = np.digitize(np.abs(X[:, 0]) + 0.3 * rng.normal(size=80), [0.3, 0.7, 1.2])
    trainer = Trainer(Scale(np.arange(4), True), 1.2, 0)
    (view,) = trainer.path(
        EncodedRows(X, y, weights), Axes(np.ones(2)), [3.0], Effort(1e-9, 80, 80)
    )
    (member,) = view.members
    features, tau = member.model.features, member.model.loss.temperature
    Z = np.linalg.cholesky(np.exp(-np.abs(X[:, None] - X).sum(axis=2)))

    def objective(x):
        W, theta = x[3:].reshape(80, 3), x[:3]
        f = Z @ W @ features.A.T + features.B @ theta
        up, down = (np.exp((f + sign * np.arange(4)) / tau) for sign in (1, -1))
        loss = tau / 2 * np.log(up.sum(axis=1) * down.sum(axis=1)) - f[np.arange(80), y]
        q = (up / up.sum(axis=1)[:, None] + down / down.sum(axis=1)[:, None]) / 2
        slope = member.C * weights[:, None] * (q - np.eye(4)[y])
        value = (np.sum(W**2) + 0.01 * theta @ theta) / 2 + member.C * weights @ loss
        by_theta = 0.01 * theta + slope.sum(axis=0) @ features.B
        return value, np.r_[by_theta, (W + Z.T @ slope @ features.A).ravel()], q

    best = minimize(lambda x: objective(x)[:2], np.zeros(243), jac=True, method="L-BFGS-B", tol=0)
    assert member.model.certificate.objective == pytest.approx(best.fun, rel=1e-8)
    found = view.contribution(view.similarities(X))
    np.testing.assert_allclose(found, objective(best.x)[2], atol=1e-4)


def test_the_shares_minimise_the_score_on_the_simplex():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(3, 50)) * [[1], [1.3], [0]]
    errors[2] = 2 * errors[0]
    first, second = errors[:2]
    share = second @ (second - first) / np.sum((second - first) ** 2)
    np.testing.assert_allclose(mixture.best_shares(errors, 1e12), [share, 1 - share, 0], atol=1e-6)


def test_ranges_cover_as_asked_however_wrong_the_probabilities_are():
    rng, hits = np.random.default_rng(0), []
    for _ in range(300):
        probabilities, y = rng.dirichlet(np.ones(6), 69), rng.integers(6, size=69)
        calibration = Calibration.learn(probabilities[:19], y[:19], np.ones(19))
        lowest, highest = calibration.ranges(probabilities[19:], 0.8).T
        hits.append(np.mean((lowest <= y[19:]) & (y[19:] <= highest)))
    assert np.mean(hits) == pytest.approx(0.8, abs=0.015)


@pytest.mark.parametrize("groups", [None, np.arange(60) % 7])
def test_neither_a_heavy_row_nor_a_group_is_split_between_folds(groups):
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 9, 60).astype(float)
    sample = DealtRows.deal(
        rng.normal(size=(60, 2)), rng.integers(3, size=60), weights, groups, rng
    )
    units, folds = np.nonzero(sample.by_fold)
    assert len(set(zip(sample.unit[units], folds, strict=True))) == sample.n_units
    totals = np.sort(sample.by_fold.sum(axis=1))
    np.testing.assert_allclose(totals / totals.sum(), np.sort(weights) / weights.sum())
