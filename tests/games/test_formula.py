"""``verify_formula`` accepts true closed forms, and refutes nearly true ones."""

import numpy as np
import pytest

import advord
from tests.games.rational import closed_form


def maximum_of(corners, offsets):
    return lambda f, y: (corners @ f + offsets).max() - f[y]


def pieces(loss, K=None):
    derived = advord.derive_surrogate(loss, K)
    return derived.corners.astype(float), derived.offsets.astype(float)


def assert_refuted(formula, loss, K=None):
    report = advord.verify_formula(formula, loss, K)
    assert not report.ok
    exact = advord.solve_game(report.potentials, report.label, loss=loss, method="exact").value
    assert report.expected == pytest.approx(float(exact), rel=1e-9, abs=1e-20)
    assert report.got == formula(report.potentials, report.label) != report.expected
    return report


@pytest.mark.parametrize("K", range(3, 9))
@pytest.mark.parametrize("loss", ["absolute", "squared", "zero_one"])
def test_the_true_form_passes_and_none_with_a_piece_left_out(loss, K):
    corners, offsets = pieces(loss, K)
    report = advord.verify_formula(maximum_of(corners, offsets), loss, K)
    assert report.ok
    assert report.n_pieces == len(offsets)
    assert "not a proof" in repr(report)
    left_out = np.random.default_rng(K).permutation(len(offsets))[:3]
    for piece in left_out:
        kept = np.arange(len(offsets)) != piece
        assert_refuted(maximum_of(corners[kept], offsets[kept]), loss, K)


@pytest.mark.parametrize("loss", [advord.Abstain(0.3), advord.WeightedAbsolute(3, 1)], ids=str)
def test_forms_written_from_their_definitions_pass(loss):
    assert advord.verify_formula(lambda f, y: closed_form(loss, f) - f[y], loss, 4)


@pytest.mark.parametrize("K", [10, 15])
def test_the_zero_one_form_cut_off_at_five_labels(K):
    def cut_off(f, y, most=5):
        sizes = np.arange(1, most + 1)
        return ((np.sort(f)[::-1][:most].cumsum() + sizes - 1) / sizes).max() - f[y]

    report = assert_refuted(cut_off, "zero_one", K)
    assert set(report.potentials) <= {0, -1}
    assert (report.n_pieces is None) == (K == 15)
    assert advord.verify_formula(lambda f, y: cut_off(f, y, K), "zero_one", K).ok


def eq_5(f, y):
    ranks = np.arange(len(f))
    return ((f + ranks).max() + (f - ranks).max()) / 2 - f[y]


@pytest.mark.parametrize(
    "formula",
    [
        lambda f, y: eq_5(f, 0),
        lambda f, y: min(eq_5(f, y), 100),
        lambda f, y: eq_5(np.minimum(f, 50), y),
        lambda f, y: eq_5(f, y) + (len(set(f)) < len(f)),
        lambda f, y: eq_5(f, y) + 1e-7,
    ],
    ids=["ignores the label", "saturates", "clips", "mishandles ties", "is slightly off"],
)
def test_other_kinds_of_mistake(formula):
    report = assert_refuted(formula, "absolute", 4)
    assert (report.potentials == report.potentials.round()).all()
    assert abs(report.potentials).max() <= 101


@pytest.mark.parametrize("s", [1e-12, 1e12 / 3])
def test_the_verdict_is_unchanged_by_scaling(s):
    L = s * np.array([[0, 1, 6], [1, 0, 2], [2, 1, 0]])
    corners, offsets = pieces(L)
    assert advord.verify_formula(maximum_of(corners, offsets), L).ok
    assert_refuted(maximum_of(corners[:-1], offsets[:-1]), L)


def test_a_formula_that_misbehaves():
    assert not advord.verify_formula(lambda f, y: np.nan, n_classes=3).ok
    assert advord.verify_formula(lambda f, y: (eq_5(f, y), f.fill(0))[0], n_classes=3).ok
    with pytest.raises(IndexError, match="raised this at f = "):
        advord.verify_formula(lambda f, y: f[3], n_classes=3)
    with pytest.raises(ValueError, match="one number"):
        advord.verify_formula(lambda f, y: f, n_classes=3)
    with pytest.raises(ValueError, match="function of"):
        advord.verify_formula("max(f)", n_classes=3)
    with pytest.raises(ValueError, match="Pass n_classes"):
        advord.verify_formula(eq_5)
