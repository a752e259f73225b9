"""Games in rational arithmetic, and checking an answer that the user brings."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

import advord
from advord._ordinal.simplex import as_integers, exact_equilibrium
from tests.games.rational import assert_proved, closed_form, fractions, rational_matrix, uneven
from tests.games.test_games import random_games

THIRD = Fraction(1, 3)


@pytest.mark.parametrize("K", [2, 3, 4, 7, 13, 30])
@pytest.mark.parametrize("loss", ["absolute", "squared", "zero_one", advord.Abstain(THIRD), uneven])
def test_exact_values_equal_each_closed_form(loss, K):
    loss, rng = loss(K) if callable(loss) else loss, np.random.default_rng(K)
    ties = [np.zeros(K, int), 6 * np.arange(K), 6 * rng.integers(-2, 3, K)]
    F = fractions([*ties, rng.integers(-9, 9, K), rng.integers(-K * K, K * K, K)], 6)
    y = rng.integers(K, size=len(F))
    solved = advord.solve_game(F, y, loss=loss, method="exact")
    L = rational_matrix(loss, K)
    for f, label, *answer in zip(F, y, *vars(solved).values(), strict=True):
        assert answer[0] == closed_form(loss, f) - f[label]
        assert_proved(L, f, label, *answer)
    fast = advord.surrogate_loss(F, y, loss=loss)
    assert_allclose(fast, solved.value.astype(float), rtol=0, atol=1e-10)


def test_degenerate_games_end_with_a_proof():
    rng = np.random.default_rng(0)
    for _ in range(150):
        K = rng.integers(2, 8)
        L = fractions(rng.integers(-1, rng.integers(3), size=(K + rng.integers(3), K)), 3)
        f = fractions(rng.integers(2, size=K), 3)
        assert_proved(L, f, 0, *vars(advord.solve_game(f, 0, loss=L, method="exact")).values())


def test_any_shape_of_payoff():
    payoff = fractions([[3, -1, 0, 2]], 7)
    assert exact_equilibrium(*as_integers(payoff))[0] == Fraction(3, 7)
    assert exact_equilibrium(*as_integers(payoff.T))[0] == Fraction(-1, 7)


@pytest.mark.parametrize(
    ("f", "exactly"),
    [
        ([0.1, 0.2, 1e-300], [Fraction(0.1), Fraction(0.2), Fraction(1e-300)]),
        (np.float32([0.1, 0, 0]), [Fraction(13421773, 2**27), 0, 0]),
        (np.array([2**62, -(2**62), 2**62 - 1]), [2**62, -(2**62), 2**62 - 1]),
        ([np.int64(2**62), np.int64(-(2**62)), 0.5], [2**62, -(2**62), Fraction(1, 2)]),
        ([10**400 + 1, 10**400, THIRD], [10**400 + 1, 10**400, THIRD]),
    ],
)
def test_numbers_count_at_their_exact_values(f, exactly):
    expected = closed_form("absolute", fractions(exactly)) - exactly[1]
    assert advord.solve_game(f, 1, method="exact").value == expected


def test_no_cost_passes_through_floats():
    cost = 1 + Fraction(1, 10**40)
    for loss in [[0, cost], [1, 0]], advord.WeightedAbsolute(under=cost):
        assert advord.solve_game([0, 0], 0, loss=loss, method="exact").value == cost / (1 + cost)
    for loss in advord.WeightedAbsolute(values=[0, cost]), [[0, cost], [cost, 0]]:
        assert advord.solve_game([0, 0], 0, loss=loss, method="exact").value == cost / 2
    assert advord.solve_game([0, 0], 0, loss=advord.Abstain(cost / 4), method="exact").value == (
        cost / 4
    )


@pytest.mark.parametrize(
    ("potentials", "options", "message"),
    [
        ([0, np.nan], {}, "NaN"),
        ([0, np.inf], {}, "finite"),
        ([[0, 1], [0]], {}, "one length"),
        ([THIRD], {}, "K >= 2"),
        ([], {}, "K >= 2"),
        ([0, 1], {"loss": "hinge"}, "loss must be"),
        ([0, 1], {"loss": [[0, np.nan], [1, 0]]}, "NaN"),
        ([0, 1], {"loss": np.ones((3, 3))}, r"shape \(2, 2\)"),
        ([0, 1], {"loss": uneven(3)}, "values"),
        ([0, 1], {"temperature": 1}, "needs temperature 0"),
    ],
)
def test_bad_input(potentials, options, message):
    with pytest.raises(ValueError, match=message):
        advord.solve_game(potentials, 0, method="exact", **options)


@pytest.mark.parametrize("method", ["lp", "exact"])
@pytest.mark.parametrize("part", ["value", "predictor", "adversary"])
def test_verify_names_the_users_worst_example(part, method):
    F, y = random_games(4, n=12)
    answer = vars(advord.solve_game(F, y, loss="squared", method="lp"))
    assert advord.verify_games(F, y, loss="squared", method=method, **answer).ok
    answer[part][7] = answer[part][7] + 0.01 if part == "value" else 0.25
    for claims in answer, {part: answer[part]}:
        report = advord.verify_games(F, y, loss="squared", method=method, **claims)
        assert not report.ok
        assert np.flatnonzero(report.errors > 1e-6).tolist() == [report.worst] == [7]
        assert str(report).endswith(f"the worst is the {part} of game 7")


def test_a_wrong_value_is_not_blamed_on_the_strategies():
    report = advord.verify_games([0, 0], 0, value=3, predictor=[0.5, 0.5], adversary=[0.5, 0.5])
    assert report.max_error == pytest.approx(2.5)
    assert report.predictor_exploitability == report.adversary_exploitability == 0


@pytest.mark.parametrize("adversary", [[0, 0, 0], [1, 0, 1], [1, -1, 1], [np.nan, 0, np.inf]])
def test_a_strategy_that_is_no_distribution_fails(adversary):
    report = advord.verify_games(np.zeros((2, 3)), 0, adversary=[[0.5, 0, 0.5], adversary])
    assert not report.ok
    assert report.worst == 1


def test_fractions_are_verified_with_no_tolerance():
    f, tiny = [0, THIRD, -THIRD], Fraction(1, 10**400)
    answer = vars(advord.solve_game(f, 1, method="exact"))
    assert advord.verify_games(f, 1, **answer).max_error == 0
    report = advord.verify_games(f, 1, value=answer["value"] + tiny, tol=0)
    assert report.max_error == tiny
    assert not report.ok


def test_the_fast_answer_against_the_exact_one():
    report = advord.verify_games(*random_games(5, n=9), method="exact")
    assert 0 < report.max_error < 1e-13
    assert type(report.lp_values[0]) is Fraction


@pytest.mark.parametrize(
    ("claims", "message"),
    [
        ({"value": 1.0}, r"value must have shape \(2,\)"),
        ({"predictor": np.ones((2, 3))}, r"predictor must have shape \(2, 4\)"),
        ({"adversary": [[1, 0, 0], [1]]}, "rows of one length"),
    ],
)
def test_an_answer_of_the_wrong_shape(claims, message):
    with pytest.raises(ValueError, match=message):
        advord.verify_games(np.zeros((2, 3)), 0, loss=advord.Abstain(0.2), **claims)
