import numpy as np
import pytest
from scipy import sparse
from scipy.stats import norm

from advord import F_AUC, ClassMoments, F_error
from advord._gaussian.components import class_components, mixture_components
from advord._gaussian.model import Scores
from advord._gaussian.objectives import Problem, auc_slopes, error_slopes
from advord._gaussian.summary import read_rows, summarise
from advord._gaussian.training import SOLVERS, best_threshold
from tests.gaussian.samples import known_moments, two_classes, unit

PRIORS = np.array([0.7, 0.3])


def assert_gradient(function, point):
    steps = 1e-6 * np.eye(len(point))
    expected = [(function(point + step)[0] - function(point - step)[0]) / 2e-6 for step in steps]
    np.testing.assert_allclose(function(point)[1], expected, atol=1e-8)


def random_scores(rng):
    shares = np.concatenate([rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(2))])
    return Scores(np.arange(5) >= 3, shares, rng.normal(size=5), rng.uniform(0.1, 1, 5))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("source", ["known", "paired", "wide"])
def test_public_gradients_match_finite_differences(source, seed):
    if source == "wide":
        X, y = two_classes(8, 12, seed)
        moments = ClassMoments.from_data(sparse.csr_array(X), y)
    else:
        moments = known_moments(seed=seed, paired=source == "paired")[0]
    w = np.random.default_rng(seed).normal(size=moments.n_features)
    assert_gradient(lambda w: F_AUC(w, moments, return_gradient=True), w)
    assert_gradient(lambda w: F_error(w, moments, return_gradient=True), w)
    assert_gradient(lambda p: F_error(p[:-1], moments, p[-1], return_gradient=True), np.r_[w, 0.4])
    if source == "wide":
        as_matrices = ClassMoments(moments.means, moments.covariances, moments.priors)
        assert F_error(w, moments, 0.4) == pytest.approx(F_error(w, as_matrices, 0.4))


@pytest.mark.parametrize(("priors", "tied"), [(None, False), (PRIORS, False), (PRIORS, True)])
def test_mixture_gradients_match_finite_differences(priors, tied):
    classes, rows = read_rows(*two_classes(), None)
    components = mixture_components(rows, summarise(classes, rows), 3, np.random.RandomState(0))
    assert len(components.weights) == 6
    problem = Problem(components, priors, through_origin=tied)
    assert_gradient(problem, np.random.default_rng(0).normal(size=5 + problem.free_offset))


@pytest.mark.parametrize("paired", [False, True])
def test_objectives_match_monte_carlo(paired):
    moments, joint = known_moments(paired=paired)
    rng, n = np.random.default_rng(1), 400_000
    pairs = rng.multivariate_normal(moments.means.ravel(), joint, n)
    w = rng.normal(size=4)
    down, up = pairs[:, :4] @ w, pairs[:, 4:] @ w
    four_stderr = 2 / np.sqrt(n)
    error = 0.6 * np.mean(down + 0.3 > 0) + 0.4 * np.mean(up + 0.3 < 0)
    assert F_error(w, moments, 0.3) == pytest.approx(error, abs=four_stderr)
    misranked = np.mean(up < (down if paired else rng.permutation(down)))
    assert F_AUC(w, moments) == pytest.approx(misranked, abs=four_stderr)


def test_mixture_objectives_match_monte_carlo():
    rng, n = np.random.default_rng(0), 400_000
    scores = random_scores(rng)
    picks = rng.choice(3, n, p=scores.shares[:3]), 3 + rng.choice(2, n, p=scores.shares[3:])
    down, up = (rng.normal(scores.means[pick], scores.spreads[pick]) for pick in picks)
    error = PRIORS @ [np.mean(down > 0), np.mean(up < 0)]
    assert error_slopes(scores, PRIORS).value == pytest.approx(error, abs=2 / np.sqrt(n))
    assert auc_slopes(scores).value == pytest.approx(np.mean(up < down), abs=2 / np.sqrt(n))


@pytest.mark.parametrize("seed", range(20))
def test_no_cut_beats_the_best_threshold(seed):
    scores = random_scores(np.random.default_rng(seed))
    cuts = np.append(np.linspace(-12, 12, 5001), best_threshold(scores, PRIORS))[:, None]
    errors = norm.cdf(scores.signs * (cuts - scores.means) / scores.spreads) @ scores.masses(PRIORS)
    assert errors[-1] <= errors.min() + 1e-12


@pytest.mark.parametrize("solver", SOLVERS)
def test_solvers_reach_the_closed_form_from_a_random_start(solver):
    moments = known_moments(d=8)[0]
    components = class_components(moments._summary)
    problem = Problem(components, None)
    descent = SOLVERS[solver](problem, np.random.default_rng(0).normal(size=8), 1e-7, 1000)
    best = np.linalg.solve(moments.covariances.sum(axis=0), moments.means[1] - moments.means[0])
    np.testing.assert_allclose(unit(problem.coef(descent.point)), unit(best), atol=1e-6)
    assert (np.diff(descent.history) <= 0).all()


def test_no_variance_is_a_step_and_zero_weights_are_refused():
    moments = ClassMoments([[0.0], [1.0]], np.zeros((2, 1, 1)), PRIORS)
    assert [F_error([1], moments, b) for b in (-2, -0.5, 1)] == [0.3, 0, 0.7]
    value, gradient = F_AUC([-1], moments, return_gradient=True)
    assert (value, gradient.tolist()) == (1, [0])
    with pytest.raises(ValueError, match="undefined at w = 0"):
        F_AUC([0], moments)
    with pytest.raises(ValueError, match="shape"):
        F_error([1, 2], moments)
