"""The soft game and the weighted absolute loss, against cvxpy and the bounds that they obey."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import entr, logsumexp

import advord
from advord._ordinal.losses import Soft
from advord.modeling import _backend
from tests.games.rational import rational_matrix, uneven
from tests.games.test_games import assert_equilibrium, random_games

each_loss = pytest.mark.parametrize("weighted", [False, True])


@each_loss
@pytest.mark.parametrize(("K", "tau"), [(2, 1), (3, 0.01), (5, 0.3), (8, 100), (30, 1), (30, 100)])
def test_the_soft_closed_form_equals_cvxpy(weighted, K, tau):
    F, y = random_games(K, n=6)
    game = {"loss": uneven(K) if weighted else "absolute", "temperature": tau}
    fast, cones = (advord.solve_game(F, y, method=m, **game) for m in ("closed_form", "lp"))
    assert_allclose(advord.surrogate_loss(F, y, **game), cones.value, rtol=0, atol=1e-7)
    stated = advord.modeling.game_lp(F[0], y[0], **game).problem.solve()
    assert fast.value[0] == pytest.approx(stated, rel=1e-6)
    assert_allclose(fast.adversary, cones.adversary, atol=1e-3)
    report = advord.verify_games(F, y, **game)
    assert report.ok
    assert max(*report.predictor_exploitability, *report.adversary_exploitability) < 1e-10


@each_loss
@pytest.mark.parametrize("tau", [1e-3, 0.1, 1, 100])
@pytest.mark.parametrize("K", [2, 5, 30])
def test_the_soft_loss_bounds_the_hard_one_and_the_predictors_error(weighted, K, tau):
    (F, y), loss = random_games(K, n=90), uneven(K) if weighted else "absolute"
    hard = advord.surrogate_loss(F, y, loss=loss)
    soft = advord.solve_game(F, y, loss=loss, temperature=tau)
    assert (hard <= soft.value + 1e-10).all()
    assert (soft.value <= hard + tau * np.log(K) + 1e-10).all()
    errors = soft.predictor @ rational_matrix(loss, K).astype(float)
    assert (errors[np.arange(len(F)), y] <= soft.value + 1e-10).all()


@pytest.mark.parametrize("K", [2, 3, 9, 30])
def test_the_weighted_closed_form_equals_the_lp(K):
    (F, y), loss = random_games(K), uneven(K)
    fast, lp = (advord.solve_game(F, y, loss=loss, method=m) for m in ("closed_form", "lp"))
    assert_allclose(fast.value, lp.value, rtol=0, atol=1e-7)
    assert_equilibrium(fast, rational_matrix(loss, K).astype(float), F, y, 1e-10)


def test_soft_exploitability_is_what_a_best_reply_gains():
    f, tau, ranks = np.array([0.0, -1.5, 0.3, -1.0]), 0.7, np.arange(4)
    p, q = np.array([0.6, 0.4, 0, 0]), np.array([0.1, 0.2, 0.3, 0.4])
    value = advord.surrogate_loss(f, 0, temperature=tau)

    def payoffs(point):
        return tau * np.log(np.cosh((ranks - point) / tau)) + f

    report = advord.verify_games(f, 0, temperature=tau, predictor=p, adversary=q)
    conceded = tau * logsumexp(payoffs(p @ ranks) / tau)
    conceded = max(conceded, *(p @ abs(ranks - ranks[:, None]) + f))
    secured = minimize_scalar(lambda point: q @ payoffs(point)).fun + tau * entr(q).sum()
    assert report.predictor_exploitability == pytest.approx(conceded - value)
    assert report.adversary_exploitability == pytest.approx(value - secured)
    assert not report.ok


def test_the_right_mean_does_not_excuse_a_predictor_that_errs_more_than_the_loss():
    f = [-3, 0, -3]
    assert advord.verify_games(f, 1, temperature=0.1, predictor=[0, 1, 0]).ok
    assert not advord.verify_games(f, 1, temperature=0.1, predictor=[0.5, 0, 0.5]).ok


@pytest.mark.parametrize(
    "function", [advord.surrogate_loss, advord.solve_game, advord.verify_games]
)
@pytest.mark.parametrize(
    "options",
    [{"temperature": -1}, {"temperature": np.nan}, {"temperature": 1, "loss": "squared"}],
)
def test_a_temperature_that_cannot_work(function, options):
    with pytest.raises(ValueError, match="temperature"):
        function([0, 1, 2], 0, **options)


def test_a_game_on_which_clarabel_stalls_is_solved_again(monkeypatch):
    solve = _backend.solve_tightly

    def stall_at_first(problem, solver, **options):
        return solve(problem, solver, **options or {"max_iter": 2})

    monkeypatch.setattr(_backend, "solve_tightly", stall_at_first)
    assert advord.verify_games(*random_games(4, n=5), temperature=1).ok


def test_a_solver_without_cones_is_refused():
    with pytest.raises(ValueError, match="no exponential cones"):
        advord.solve_game([0, 1], 0, temperature=1, method="lp", solver="osqp")


def test_verify_catches_a_wrong_soft_closed_form(monkeypatch):
    value = Soft.value
    monkeypatch.setattr(Soft, "value", lambda self, F: value(self, F) + 1e-5)
    report = advord.verify_games(*random_games(4, n=5), temperature=1)
    assert_allclose(report.values - report.lp_values, 1e-5, rtol=1e-3)
    assert not report.ok
