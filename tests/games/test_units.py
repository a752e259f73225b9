"""No value or verdict depends on the loss's unit, or on how its costs were rounded."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

import advord
from tests.games.rational import rational_matrix
from tests.games.test_derivation import pieces_of, random_loss
from tests.games.test_games import loss_matrix, random_games

SCALES = [1e-12, 1e-9, 1e-4 / 3, 1e5 * np.pi, 1e9, 1e12]


@pytest.mark.parametrize("s", SCALES)
def test_a_game_by_hand(s):
    L = s * np.array([[0, 1, 6], [1, 0, 2], [2, 1, 0]])
    assert advord.solve_game(s * np.array([0, -0.5, -2.5]), 0, loss=L).value / s == pytest.approx(
        0.7
    )


@pytest.mark.parametrize("seed", range(8))
def test_values_and_verdicts_are_unchanged_by_scaling(seed):
    exact = random_loss(seed)
    F, y = random_games(exact.shape[1], n=9, seed=seed)
    values = advord.solve_game(F, y, loss=exact, method="exact").value.astype(float)
    verdict = advord.check_consistency(exact)
    corners = advord.derive_surrogate(exact).corners
    for s in SCALES:
        L = s * exact.astype(float)
        solution = advord.solve_game(s * F, y, loss=L)
        assert_allclose(solution.value / s, values, rtol=0, atol=1e-7)
        assert_allclose(advord.surrogate_loss(s * F, y, loss=L) / s, values, rtol=0, atol=1e-9)
        assert advord.verify_games(s * F, y, loss=L, **vars(solution)).ok
        assert not advord.verify_games(s * F, y, loss=L, value=s * (values + 1e-4)).ok
        assert advord.check_consistency(L).regret_constant == verdict.regret_constant
        assert np.array_equal(advord.derive_surrogate(L).corners, corners)


@pytest.mark.parametrize("s", SCALES)
def test_the_soft_game_scales_with_its_temperature(s):
    F, y = random_games(4, n=9)
    game = {"loss": advord.WeightedAbsolute(3 * s, s), "temperature": s / 2}
    values = advord.surrogate_loss(F, y, loss=advord.WeightedAbsolute(3, 1), temperature=0.5)
    assert_allclose(advord.solve_game(s * F, y, method="lp", **game).value / s, values, atol=1e-6)
    assert advord.verify_games(s * F, y, **game).ok
    assert not advord.verify_games(s * F, y, value=0 * values, **game).ok


@pytest.mark.parametrize("cell", [(0, 2), (1, 0), (2, 1)])
@pytest.mark.parametrize("cost", [1e6, 1e12, 1e30])
def test_one_huge_cost_hides_no_other(cell, cost):
    L = np.array([[0.0, 1, 6], [1, 0, 2], [2, 1, 0]])
    L[cell] = cost
    F, y = random_games(3, n=12)
    values = advord.solve_game(F, y, loss=L, method="exact").value.astype(float)
    assert_allclose(advord.solve_game(F, y, loss=L).value, values, rtol=0, atol=1e-7)
    assert_allclose(advord.surrogate_loss(F, y, loss=L), values, rtol=0, atol=1e-8)
    assert advord.verify_games(F, y, loss=L).ok
    assert not advord.verify_games(F, y, loss=L, value=values + 1e-4).ok


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_floats_are_read_as_the_fractions_that_they_round(dtype):
    D = rational_matrix("absolute", 6)
    for meant in D / 3, D / 7 + Fraction(1, 3), D / 10 + Fraction(7, 10):
        rounded = meant.astype(dtype)
        assert advord.check_consistency(rounded).regret_constant == 2
        assert pieces_of(advord.derive_surrogate(rounded)) == pieces_of(
            advord.derive_surrogate(meant)
        )


def test_a_losss_parameters_are_unrounded_too():
    assert Fraction(1, 3) in advord.derive_surrogate(advord.Abstain(1 / 3), 3).offsets
    weighted = advord.WeightedAbsolute(0.3, 0.1, values=[0, 0.1, 0.1 + 0.2])
    assert advord.check_consistency(weighted).regret_constant == 4


def test_distances_between_arbitrary_levels_are_consistent():
    values = np.sort(np.random.default_rng(0).normal(size=6))
    L = abs(values[:, None] - values)
    assert advord.check_consistency(L).regret_constant == 2
    assert len(advord.derive_surrogate(L).offsets) == 21


def test_a_real_difference_is_not_taken_for_rounding():
    L = loss_matrix("absolute", 3)
    L[0, 2] = L[2, 0] = 2 + 1e-10
    assert not advord.check_consistency(L).consistent


@pytest.mark.parametrize("s", SCALES)
def test_ties_with_the_labels_least_costs_survive_scaling(s):
    for floors in [0, 1, 0, 0], [2, 1, 1, 2], [0, Fraction(1, 2), 0, Fraction(1, 3)]:
        exact = rational_matrix("absolute", 4) + floors
        rounded = advord.check_consistency(s * exact.astype(float))
        assert rounded.regret_constant == advord.check_consistency(exact).regret_constant
