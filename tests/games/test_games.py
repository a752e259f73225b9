"""The games: closed forms against linear programs, and the paper's theorems."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning

import advord
from advord._ordinal import losses, simplex
from advord.modeling import _backend

LOSSES = ["absolute", "squared", "zero_one", advord.Abstain(0.0), advord.Abstain(0.3)]
LOSSES += [advord.Abstain(0.5), advord.Abstain(0.7), advord.Abstain(2.0)]


def loss_matrix(loss, K):
    distance = np.abs(np.subtract.outer(np.arange(K), np.arange(K))).astype(float)
    if isinstance(loss, advord.Abstain):
        return np.vstack([distance > 0, np.full(K, loss.cost)])
    return {"absolute": distance, "squared": distance**2, "zero_one": 1.0 * (distance > 0)}[loss]


def random_games(K, n=30, seed=0):
    """Potentials of several sizes; a third are whole and a third are halves, to force ties."""
    rng = np.random.default_rng([seed, K])
    F = rng.normal(size=(n, K)) * rng.choice([0.3, 2, K, K * K], size=(n, 1))
    F[::3], F[1::3] = F[::3].round(), (2 * F[1::3]).round() / 2
    F[0], F[1], F[2] = 0, np.arange(K), -np.abs(np.arange(K) - K // 2)
    return F, rng.integers(K, size=n)


def highs_value(payoff):
    n_actions, K = payoff.shape
    return linprog(
        np.r_[np.zeros(n_actions), 1],
        A_ub=np.c_[payoff.T, -np.ones(K)],
        b_ub=np.zeros(K),
        A_eq=[np.r_[np.ones(n_actions), 0]],
        b_eq=[1],
        bounds=[(0, None)] * n_actions + [(None, None)],
    ).fun


def assert_equilibrium(solution, L, F, y, atol):
    advantage = F - F[np.arange(len(F)), y, None]
    for strategy in solution.predictor, solution.adversary:
        assert strategy.min() >= 0
        assert_allclose(strategy.sum(axis=1), 1, atol=1e-9)
    conceded = (solution.predictor @ L + advantage).max(axis=1)
    secured = (solution.adversary @ L.T).min(axis=1) + (solution.adversary * advantage).sum(axis=1)
    assert_allclose(conceded, solution.value, rtol=0, atol=atol)
    assert_allclose(secured, solution.value, rtol=0, atol=atol)


@pytest.mark.parametrize("K", range(2, 31))
def test_closed_form_equals_lp(K):
    F, y = random_games(K)
    fast, lp = (advord.solve_game(F, y, method=method) for method in ("closed_form", "lp"))
    assert_allclose(fast.value, lp.value, rtol=0, atol=1e-7)
    assert_allclose(advord.surrogate_loss(F, y), lp.value, rtol=0, atol=1e-7)
    assert_equilibrium(fast, loss_matrix("absolute", K), F, y, 1e-10)
    assert_equilibrium(lp, loss_matrix("absolute", K), F, y, 1e-7)


@pytest.mark.parametrize("K", [2, 3, 4, 7, 12])
@pytest.mark.parametrize("loss", LOSSES[1:], ids=str)
def test_other_losses_equal_their_lps(loss, K):
    F, y = random_games(K, n=45)
    lp = advord.solve_game(F, y, loss=loss, method="lp")
    assert_allclose(advord.surrogate_loss(F, y, loss=loss), lp.value, rtol=0, atol=1e-7)
    assert_equilibrium(advord.solve_game(F, y, loss=loss), loss_matrix(loss, K), F, y, 1e-7)
    assert advord.verify_games(F, y, loss=loss).ok


@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (7, 4), (9, 9)])
@pytest.mark.parametrize("whole", [False, True])
def test_any_matrix_equals_highs(shape, whole):
    L = np.random.default_rng(shape).uniform(-1, 4, size=shape)
    L = L.round() if whole else L
    F, y = random_games(shape[1], n=12)
    expected = [highs_value(L + f - f[label]) for f, label in zip(F, y, strict=True)]
    assert_allclose(advord.surrogate_loss(F, y, loss=L), expected, atol=1e-8)
    assert_equilibrium(advord.solve_game(F, y, loss=L.tolist()), L, F, y, 1e-7)
    assert advord.verify_games(F, y, loss=L).ok


@pytest.mark.parametrize("K", [2, 3, 6, 9])
@pytest.mark.parametrize("loss", [*LOSSES, "random"], ids=str)
def test_pieces_give_the_value(loss, K):
    L = np.random.default_rng(K).uniform(size=(K + 1, K)) if loss == "random" else None
    F, _ = random_games(K, n=200)
    for form in [L] if loss == "random" else [loss, loss_matrix(loss, K)]:
        game = losses.resolve_loss(form, K)
        values = (F @ game.pieces.corners.T + game.pieces.offsets).reshape(
            len(F), game.pieces.n_groups, -1
        )
        assert_allclose(values.max(axis=2).mean(axis=1), game.value(F), atol=1e-9)


@pytest.mark.parametrize("K", [3, 8])
def test_a_games_strategies_do_not_depend_on_its_batch(monkeypatch, K):
    L, (F, _) = np.minimum(loss_matrix("absolute", K), 2), random_games(K, n=60)
    together = np.hstack(simplex.equilibria(L, F))
    monkeypatch.setattr(simplex, "_BLOCK_BYTES", 1)
    assert np.array_equal(np.hstack(simplex.equilibria(L, F)), together)


def test_a_single_game_by_hand():
    game = advord.solve_game([0, -1.5, 0.3], 1)
    assert isinstance(game.value, float)
    assert game.value == pytest.approx((2.3 + 0) / 2 + 1.5)
    assert_allclose(game.predictor, [0, 0.85, 0.15])
    assert_allclose(game.adversary, [0.5, 0, 0.5])
    assert advord.solve_game([0, -1.5, 0.3], 1, method="lp").predictor.shape == (3,)


def test_a_batch_is_a_few_lps(monkeypatch):
    calls, solve = [], cp.Problem.solve
    monkeypatch.setattr(cp.Problem, "solve", lambda *a, **k: calls.append(1) or solve(*a, **k))
    assert advord.verify_games(*random_games(10, n=1500)).ok
    assert 1 < len(calls) <= 3


def test_huge_potentials_lose_no_accuracy():
    F, y = random_games(5)
    assert advord.verify_games(F * 1e6, y).ok
    assert_allclose(advord.surrogate_loss(F[::3] + 1e15, y[::3]), advord.surrogate_loss(F, y)[::3])


@pytest.mark.parametrize("solver", ["OSQP", "scipy"])
def test_other_lp_solvers(solver):
    assert advord.verify_games(*random_games(4), solver=solver).ok


def test_an_inexact_lp_warns(monkeypatch):
    monkeypatch.setitem(_backend._TIGHT, "OSQP", {"max_iter": 5})
    with pytest.warns(ConvergenceWarning, match="from an equilibrium"):
        advord.solve_game(*random_games(6), method="lp", solver="OSQP")


@pytest.mark.parametrize("broken", ["value", "predictor", "adversary"])
def test_verify_catches_a_wrong_closed_form(monkeypatch, broken):
    value, strategies = losses.Absolute.value, losses.Absolute.strategies

    def wrong_strategies(self, F):
        pair = dict(zip(["predictor", "adversary"], strategies(self, F), strict=True))
        pair[broken] = np.full_like(F, 1 / F.shape[1])
        return pair["predictor"], pair["adversary"]

    monkeypatch.setattr(losses.Absolute, "strategies", wrong_strategies)
    if broken == "value":
        monkeypatch.setattr(losses.Absolute, "value", lambda self, F: value(self, F) + 1e-4)
    report = advord.verify_games(*random_games(4))
    assert not report.ok
    assert "FAILED: 30 games" in str(report)
    assert len(str(report).splitlines()) == 10


@pytest.mark.parametrize("seed", range(12))
def test_theorems_2_and_3_the_expected_loss_is_least_at_a_median(seed):
    rng = np.random.default_rng(seed)
    K = int(rng.integers(2, 9))
    shares = rng.dirichlet(np.ones(K))
    f = cp.Variable((1, K))
    expected = shares @ advord.modeling.surrogate(np.ones((K, 1)) @ f, np.arange(K))
    least = cp.Problem(cp.Minimize(expected), [cp.sum(f) == 0]).solve(solver="SCIPY")
    median = np.searchsorted(shares.cumsum(), 0.5)
    distances = np.abs(np.arange(K) - median)
    assert f.value.argmax() == median
    assert_allclose(f.value[0] - f.value.max(), -distances, atol=1e-4)
    assert least == pytest.approx(shares @ distances, abs=1e-7)


@pytest.mark.parametrize(
    ("potentials", "y", "options", "message"),
    [
        ([0, np.nan], 0, {}, "NaN"),
        ([0], 0, {}, "K >= 2"),
        ([[0, 1]], [0, 1], {}, "1 rows"),
        ([0, 1], 2, {}, "from 0 to 1"),
        ([0, 1], -1, {}, "from 0 to 1"),
        ([0, 1], 0.5, {}, "whole numbers"),
        ([0, 1], 0, {"method": "fast"}, "method must be"),
        ([0, 1], 0, {"loss": "hinge"}, "loss must be"),
        ([0, 1], 0, {"loss": np.ones((3, 3))}, r"shape \(2, 2\)"),
        ([0, 1], 0, {"loss": [[0, np.nan], [1, 0]]}, "NaN"),
        ([0, 1], 0, {"loss": np.eye(2), "method": "closed_form"}, "no closed form"),
        ([0, 1], 0, {"loss": advord.Abstain(0.6), "method": "closed_form"}, "no closed form"),
        ([0, 1], 0, {"solver": "abacus", "method": "lp"}, "solver must be"),
    ],
)
def test_bad_input(potentials, y, options, message):
    with pytest.raises(ValueError, match=message):
        advord.solve_game(potentials, y, **options)


@pytest.mark.parametrize("cost", [-0.1, np.nan, "high"])
def test_a_bad_abstention_cost(cost):
    with pytest.raises(ValueError, match="abstention cost"):
        advord.Abstain(cost)
