"""Derived closed forms and verdicts on consistency, against linear programs and the paper."""

from fractions import Fraction
from itertools import combinations, combinations_with_replacement

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import advord
from advord._games import derivation
from advord._ordinal import pieces as listing
from advord._ordinal.losses import resolve_loss
from advord._ordinal.pieces import enumerate_pieces
from advord.exceptions import ProblemTooLargeError
from tests.games.rational import fractions, rational_matrix, uneven
from tests.games.test_games import highs_value, loss_matrix


def random_loss(seed):
    """Few distinct costs, so that ties abound; most have a zero diagonal."""
    rng = np.random.default_rng(seed)
    K = rng.integers(2, 6)
    L = rng.integers(1, rng.choice([3, 5, 40]), size=(K + (seed % 4 == 0), K))
    return fractions(L * (1 - np.eye(*L.shape, dtype=int)) if seed % 5 else L - 2, 3)


def pieces_of(surrogate):
    pieces = list(zip(map(tuple, surrogate.corners), surrogate.offsets, strict=True))
    assert all(type(x) is Fraction for corner, offset in pieces for x in (*corner, offset))
    assert len(set(pieces)) == len(pieces)
    return set(pieces)


@pytest.mark.parametrize("K", [2, 3, 4, 9, 30])
def test_the_absolute_loss_gives_the_planes_of_section_3_3(K):
    halves = fractions(np.eye(K, dtype=int), 2)
    pairs = combinations_with_replacement(range(K), 2)
    planes = {(tuple(halves[i] + halves[j]), Fraction(j - i, 2)) for i, j in pairs}
    assert len(planes) == K * (K + 1) // 2
    assert pieces_of(advord.derive_surrogate("absolute", K)) == planes


@pytest.mark.parametrize("K", [2, 3, 8])
def test_the_zero_one_loss_gives_eq_1(K):
    subsets = [S for size in range(1, K + 1) for S in combinations(range(K), size)]
    assert pieces_of(advord.derive_surrogate("zero_one", K)) == {
        (tuple(Fraction(j in S, len(S)) for j in range(K)), Fraction(len(S) - 1, len(S)))
        for S in subsets
    }


@pytest.mark.parametrize("seed", range(15))
def test_derived_pieces_equal_the_lp_and_none_can_be_dropped(seed):
    L, rng = random_loss(seed), np.random.default_rng(seed)
    derived = advord.derive_surrogate(L)
    for f in fractions(rng.integers(-4, 5, size=(8, L.shape[1])), 12) * np.ptp(L):
        value = max(derived.corners @ f + derived.offsets)
        assert value - f[0] == advord.solve_game(f, 0, loss=L, method="exact").value
        assert value - f[0] == eval(str(derived), {"f": f, "y": 0})
        assert float(value) == pytest.approx(highs_value((L + f).astype(float)), abs=1e-8)
    Q, offsets = derived.corners.astype(float), derived.offsets.astype(float)
    for i in range(len(Q)):  # no mix of the others is everywhere as high
        others = np.arange(len(Q)) != i
        best = linprog(-offsets[others], A_eq=Q[others].T, b_eq=Q[i])
        assert best.status == 2 or -best.fun < offsets[i] - 1e-7


@pytest.mark.parametrize("seed", range(15))
def test_no_corner_is_missed(seed):
    """Every choice of K tight constraints, by brute force."""
    L = random_loss(seed).astype(float)
    K, found = L.shape[1], set()
    bounds = np.block([[np.eye(K), np.zeros((K, 1))], [L, -np.ones((len(L), 1))]])
    for tight in combinations(bounds, K):
        system = np.vstack([*tight, np.r_[np.ones(K), 0]])
        if abs(np.linalg.det(system)) > 1e-9:
            point = np.linalg.solve(system, np.eye(K + 1)[K])
            if (bounds @ point).min() > -1e-9:
                found.add(tuple(point[:K].round(7)))
    derived = advord.derive_surrogate(random_loss(seed)).corners.astype(float)
    assert_allclose(sorted(map(tuple, derived.round(7))), sorted(found), atol=2e-7)


def test_fractions_in_a_loss_reach_the_pieces():
    cost = Fraction(1, 3)
    assert ((1 - cost, cost, 0), cost) in pieces_of(
        advord.derive_surrogate(advord.Abstain(cost), 3)
    )
    loss = uneven(5)
    pieces = pieces_of(advord.derive_surrogate(loss))
    assert pieces == pieces_of(advord.derive_surrogate(rational_matrix(loss, 5)))
    assert len(pieces) == 15


def test_it_prints_as_a_formula():
    derived = advord.derive_surrogate([[-1, 2], [0, -1]])
    assert repr(derived).split("\n") == [
        "max(",
        "    f[0] - 1,",
        "    f[1] - 1,",
        "    (3*f[0] + f[1] - 1) / 4,",
        ") - f[y]",
    ]
    assert r"f_{1} - 1 \\ \frac{3 f_{0} + f_{1} - 1}{4} \end{array}" in derived._repr_latex_()
    long = advord.derive_surrogate("zero_one", 6)
    assert str(long).count(",") == 63
    assert "23 more" in repr(long)
    assert "23 more" in long._repr_latex_()


def can_fail(L, P):
    """Whether some minimiser under P is highest at a label that is not Bayes, by LPs in (f, p)."""
    n_actions, K = L.shape
    risks = L @ P
    for j in np.flatnonzero(risks[:K] > risks.min() + 1e-9):
        # The game's value is at most 0, the expected loss is the Bayes risk, and f_j is highest.
        pays = np.c_[np.eye(K), L.T]
        highest = np.c_[np.eye(K) - np.eye(K)[j], np.zeros((K, n_actions))]
        found = linprog(
            np.r_[-P, np.zeros(n_actions)],
            A_ub=np.vstack([pays, highest]),
            b_ub=np.zeros(2 * K),
            A_eq=[np.r_[np.zeros(K), np.ones(n_actions)]],
            b_eq=[1],
            bounds=[(None, None)] * K + [(0, None)] * n_actions,
        )
        if found.fun < risks.min() + 1e-8:
            return True
    return False


def assert_counterexample(L, verdict):
    P, f = verdict.distribution, verdict.potentials
    assert all(type(x) is Fraction for x in [*P, *f])
    assert sum(P) == 1
    assert min(P) >= 0
    risks = L @ P
    # The adversary can always play P, so no potentials do better than the Bayes risk.
    assert P @ advord.solve_game([f] * len(f), range(len(f)), loss=L, method="exact").value == min(
        risks
    )
    assert highs_value((L + f).astype(float)) - P @ f == pytest.approx(float(min(risks)), abs=1e-8)
    assert f[verdict.prediction] == max(f)
    assert risks[verdict.prediction] > min(risks)
    assert verdict.bayes_actions == np.flatnonzero(risks == min(risks)).tolist()


@pytest.mark.parametrize("seed", range(30))
def test_each_verdict_checks_out_independently(seed):
    L = random_loss(seed)
    verdict = advord.check_consistency(L)
    if not verdict.consistent:
        assert_counterexample(L, verdict)
    else:
        inside = np.random.default_rng(seed).dirichlet(np.ones(L.shape[1]), size=3)
        at_corners = advord.derive_surrogate(L).corners.astype(float)
        assert not any(can_fail(L.astype(float), P) for P in [*at_corners, *inside])


@pytest.mark.parametrize(
    ("loss", "K"),
    [
        ("absolute", 30),
        ("zero_one", 8),
        ("squared", 2),
        (np.sqrt(loss_matrix("absolute", 6)), None),
        (advord.WeightedAbsolute(3, 1), 6),
        (uneven(6), None),
        (np.ones((3, 3)), None),
    ],
)
def test_consistent_losses(loss, K):
    verdict = advord.check_consistency(loss, K)
    assert verdict.consistent is True
    assert verdict.regret_constant < np.inf


@pytest.mark.parametrize(
    "L",
    [
        rational_matrix("squared", 4),
        np.minimum(rational_matrix("absolute", 5), 2),
        rational_matrix(advord.Abstain(Fraction(1, 4)), 3),
    ],
)
def test_inconsistent_losses(L):
    verdict = advord.check_consistency(L)
    assert not verdict
    assert_counterexample(L, verdict)
    assert can_fail(L.astype(float), verdict.distribution.astype(float))


def test_the_plainest_counterexample_is_chosen():
    alone = advord.check_consistency(random_loss(16))  # its first counterexample is a tie
    assert np.flatnonzero(alone.potentials == max(alone.potentials)).tolist() == [alone.prediction]
    tied = advord.check_consistency("squared", 3)
    assert tied.potentials.argmax() == tied.prediction


def test_the_verdict_turns_on_a_difference_that_floats_lose():
    def far(cost):
        return [[0, 1, cost], [1, 0, 1], [cost, 1, 0]]

    assert advord.check_consistency(far(2)).consistent
    assert not advord.check_consistency(far(2 + Fraction(1, 10**30))).consistent


@pytest.mark.parametrize("function", [advord.derive_surrogate, advord.check_consistency])
def test_too_large_a_loss_is_refused(function, monkeypatch):
    with pytest.raises(ProblemTooLargeError, match="40,000 entries"):
        function("absolute", 10**6)
    monkeypatch.setattr(listing, "MAX_CORNERS", 63)
    assert function("zero_one", 6)
    with pytest.raises(ProblemTooLargeError, match="passes 63"):
        function("zero_one", 7)
    monkeypatch.setattr(listing, "MAX_WORK", 10_000)
    with pytest.raises(ProblemTooLargeError, match="too much work"):
        function("absolute", 10)


def test_past_its_limit_only_a_counterexample_gives_a_verdict(monkeypatch):
    monkeypatch.setattr(derivation, "MAX_GAMES", 1)
    assert not advord.check_consistency("squared", 5).consistent
    with pytest.raises(ProblemTooLargeError, match="small games"):
        advord.check_consistency(np.sqrt(loss_matrix("absolute", 6)))


@pytest.mark.parametrize(
    ("loss", "K", "message"),
    [
        ("absolute", None, "Pass n_classes"),
        ("absolute", 1, "n_classes must be"),
        ("absolute", 2.5, "n_classes must be"),
        ("hinge", 3, "loss must be"),
        (np.ones((3, 3)), 4, r"shape \(4, 4\)"),
        ([[0, 1], [1]], None, "one length"),
    ],
)
def test_bad_input(loss, K, message):
    with pytest.raises(ValueError, match=message):
        advord.derive_surrogate(loss, K)


def test_rounding_in_a_matrix_does_not_multiply_the_solvers_pieces():
    assert len(enumerate_pieces(0.1 * loss_matrix("absolute", 25) + 0.7).offsets) == 325


def test_the_solvers_pieces_are_limited_by_their_number_not_by_the_classes():
    insensitive = np.maximum(loss_matrix("absolute", 30) - 1, 0)
    game, F = resolve_loss(insensitive, 30), np.random.default_rng(0).normal(size=(40, 30)) * 4
    assert_allclose((F @ game.pieces.corners.T + game.pieces.offsets).max(axis=1), game.value(F))
    assert enumerate_pieces(loss_matrix("zero_one", 13)) is None
