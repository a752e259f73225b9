"""The regret constant, against its definition."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

import advord
from advord._games import derivation
from tests.games.rational import fractions, rational_matrix


def assert_attained(L, verdict):
    P, f = verdict.distribution, verdict.potentials
    risks = L @ P
    losses = advord.solve_game([f] * len(f), range(len(f)), loss=L, method="exact").value
    assert type(verdict.regret_constant) is Fraction
    assert f[verdict.prediction] == max(f)
    regret = risks[verdict.prediction] - min(risks)
    assert regret == verdict.regret_constant * (P @ losses - min(risks)) > 0


def assert_never_violated(L, constant):
    L = L.astype(float)
    rng = np.random.default_rng(0)
    P = rng.dirichlet(np.full(L.shape[1], 0.4), size=2000)
    F = -rng.dirichlet(np.full(len(L), 0.4), size=2000) @ L + rng.normal(size=P.shape) / 20
    risks = P @ L.T
    surrogate = advord.surrogate_loss(F, 0, loss=L) + F[:, 0] - (P * F).sum(axis=1)
    regret = risks[range(len(F)), F.argmax(axis=1)] - risks.min(axis=1)
    assert (regret <= float(constant) * (surrogate - risks.min(axis=1)) + 1e-9).all()


@pytest.mark.parametrize("K", range(2, 7))
def test_the_constants_of_the_named_losses(K):
    for loss, constant in ("absolute", 2), ("zero_one", K), (advord.WeightedAbsolute(3, 1), 4):
        verdict = advord.check_consistency(loss, K)
        assert verdict.regret_constant == constant
        assert verdict.potentials.argmax() == verdict.prediction
        assert_attained(rational_matrix(loss, K), verdict)
        assert_never_violated(rational_matrix(loss, K), constant)
    assert advord.check_consistency("squared", K).regret_constant == (2 if K == 2 else math.inf)


def ratio_by_lp(L, P, label):
    """Minimise the surrogate's regret over (f, p), with the game's value at most 0."""
    n_actions, K = L.shape
    highest = np.c_[np.eye(K) - np.eye(K)[label], np.zeros((K, n_actions))]
    least = linprog(
        np.r_[-P, np.zeros(n_actions)],
        A_ub=np.vstack([np.c_[np.eye(K), L.T], highest]),
        b_ub=np.zeros(2 * K),
        A_eq=[np.r_[np.zeros(K), np.ones(n_actions)]],
        b_eq=[1],
        bounds=[(None, None)] * K + [(0, None)] * n_actions,
    ).fun
    risks = L @ P
    regret = risks[label] - risks.min()
    return regret / (least - risks.min()) if regret > 1e-9 else 0


@pytest.mark.parametrize("seed", range(8))
def test_any_consistent_matrix_against_lps_in_floats(seed):
    K = 3 + seed % 2
    costs = np.random.default_rng(seed).integers(10, 16, size=(K, K))
    L = fractions(costs * (1 - np.eye(K, dtype=int)), 7)
    verdict = advord.check_consistency(L)
    corners = advord.derive_surrogate(L).corners.astype(float)
    ratios = [ratio_by_lp(L.astype(float), P, label) for P in corners for label in range(K)]
    assert float(verdict.regret_constant) == pytest.approx(max(ratios))
    assert_attained(L, verdict)
    assert_never_violated(L, verdict.regret_constant)


def test_a_loss_without_mistakes_has_no_regret():
    assert advord.check_consistency(np.ones((3, 3))).regret_constant == 0


def test_past_its_limit_the_verdict_stands_without_a_constant(monkeypatch):
    monkeypatch.setattr(derivation, "MAX_GAMES", 0)
    verdict = advord.check_consistency("absolute", 3)
    assert verdict.consistent
    assert verdict.regret_constant is None
