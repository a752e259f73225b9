"""Each faster route gives the general method's answer, and is really taken."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from advord import WeightedAbsolute
from advord._ordinal import design as design_module
from advord._ordinal.design import DesignMatrix
from advord._ordinal.features import feature_map
from advord._ordinal.losses import resolve_loss
from advord._ordinal.problem import Problem
from advord._solvers import newton, smooth, spaces
from advord._solvers.linear_algebra import Hessian
from advord._solvers.newton import active_set, coordinate_ascent, rounds
from advord._solvers.newton.envelope import one_score_hessian
from advord._solvers.smooth.game import Iterate, ThresholdIterate
from advord._solvers.spaces import ColumnTerms, space_of
from advord._solvers.systems import class_system, one_score_system
from advord._utils import threads
from tests.data import paper_model, ratings


@pytest.mark.parametrize("n_rows", [150, 3000])
def test_small_tables_take_the_general_methods_steps(n_rows, monkeypatch):
    X, y = ratings(n=n_rows, d=6)
    weights = np.random.default_rng(0).uniform(0.2, 3, n_rows)
    with monkeypatch.context() as patch:
        patch.setattr(rounds, "newton_step", None)
        fast = paper_model().fit(X, y, weights)
    monkeypatch.setattr(newton, "SMALL_MULTIPLIERS", 0)
    general = paper_model().fit(X, y, weights)
    assert_allclose(fast.gap_history_[:6], general.gap_history_[:6], rtol=1e-4)
    assert fast.objective_ == pytest.approx(general.objective_, rel=1e-6)


def test_the_general_method_finishes_what_the_small_one_leaves(monkeypatch):
    expected = paper_model().fit(*ratings())
    monkeypatch.setattr(rounds, "SMALL_STEPS", 4)
    model = paper_model().fit(*ratings())
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-6)
    assert model.n_iter_ <= expected.n_iter_ + 2


@pytest.mark.parametrize(("C", "rho"), [(0.02, "auto"), (1.0, "auto"), (1.0, 1.0), (1.0, 1e3)])
def test_coordinate_ascent_leaves_few_steps(C, rho, monkeypatch):
    X, y = ratings(n=300, d=6)
    model = paper_model(C, kernel="rbf", class_weight="balanced", intercept_penalty=rho)
    steps, step = [], rounds.newton_step
    monkeypatch.setattr(rounds, "newton_step", lambda *given: steps.append(1) or step(*given))
    objective, n_steps = model.fit(X, y).objective_, len(steps)
    monkeypatch.setattr(coordinate_ascent, "_MAX_STIFFNESS", 0)
    assert model.fit(X, y).objective_ == pytest.approx(objective, rel=1e-6)
    assert 2 * n_steps < model.n_iter_


@pytest.mark.parametrize("n_theta", [0, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_hessian_as_a_matrix_and_as_an_operator(form, n_theta):
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(20, 3)).clip(0), np.sort(rng.integers(20, size=40))
    U = rng.normal(size=(40, 4)) * (rng.random((40, 4)) < 0.5)
    U[:, 0] -= U.sum(axis=1)
    design, hessian = DesignMatrix(form(X), X.mean(axis=0)), Hessian(rows, U, U[:, :n_theta], None)
    Z = np.einsum("tr,ta->tra", U, (X - X.mean(axis=0))[rows])
    whole = np.hstack([Z.reshape(40, -1), U[:, :n_theta]])
    assert_allclose(class_system(design, hessian), whole.T @ whole, atol=1e-12)
    terms, vector, z = ColumnTerms(design, hessian), rng.normal(size=(3, 4)), rng.normal(size=40)
    assert_allclose(terms.apply(vector), np.einsum("tra,ar->t", Z, vector), atol=1e-12)
    assert_allclose(terms.transposed(z), np.einsum("tra,t->ar", Z, z), atol=1e-12)
    blocks = np.eye(4) + np.einsum("tra,tsa->ars", Z, Z)
    assert_allclose(np.einsum("ars,as->ar", blocks, terms.preconditioner()(vector)), vector, 1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_stops_once_only_rounding_is_left(seed):
    rng = np.random.default_rng(seed)
    X, y = 1e4 * rng.normal(size=(30, 15)), rng.integers(3 + seed, size=30)
    model = paper_model(1e4, features="multiclass").fit(X, y)
    assert model.converged_
    assert model.n_iter_ < 250


@pytest.mark.parametrize("temperature", [0.02, 1.0])
def test_the_compiled_soft_game_is_the_general_one(temperature):
    X, y = ratings(n=600, K=5)
    rng, design = np.random.default_rng(0), DesignMatrix(X)
    loss = resolve_loss(WeightedAbsolute(3, 0.5, [0, 1, 2, 5, 6]), 5, temperature)
    problem = Problem(design, y, rng.random(600), feature_map("threshold", 5, True), 0.1, loss)
    weights = rng.normal(size=(X.shape[1], 1))
    given = problem, space_of(design), loss, weights, rng.normal(size=4), X @ weights
    points = ThresholdIterate(*given), Iterate(*given)
    hessians = [point.curvature().of_one_score(1e-6)[:4] for point in points]
    for fast, general in (
        [point.game for point in points],
        [point.gradients for point in points],
        hessians,
    ):
        for pair in zip(fast, general, strict=True):
            assert_allclose(*pair, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("share", [0, 0.1, 1])
def test_a_combination_of_rows_is_updated_from_those_that_changed(order, share, monkeypatch):
    monkeypatch.setattr(threads, "_SPAN_ENTRIES", 2000)
    monkeypatch.setattr(design_module, "_SKIPPING_ENTRIES", 0)
    monkeypatch.setattr(spaces, "_UPDATED_ENTRIES", 0)
    rng = np.random.default_rng(0)
    X, weights = np.asarray(rng.normal(size=(900, 20)), order=order), np.zeros((900, 1))
    space = space_of(DesignMatrix(X, centre := rng.normal(size=20)), few_change=True)
    for changed in 1, share, share:
        weights = weights + rng.normal(size=(900, 1)) * (rng.random((900, 1)) < changed)
        assert_allclose(space.combine(weights), (X - centre).T @ weights, atol=1e-11)


def test_rows_that_crossed_a_kink_unseen_join_a_new_active_set(monkeypatch):
    X, y = ratings(n=20_000, d=6)
    monkeypatch.setattr(newton, "SMALL_MULTIPLIERS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(active_set, "_FEWEST_ROWS", np.inf)
        expected = paper_model().fit(X, y)
    reaches, keep = [], active_set.ActiveSet.keep
    monkeypatch.setattr(
        active_set.ActiveSet, "keep", lambda *given: reaches.append(given[-1]) or keep(*given)
    )
    monkeypatch.setattr(active_set.ActiveSet, "covers", lambda *_: True)
    monkeypatch.setattr(active_set, "_MARGIN", 0.2)
    model = paper_model().fit(X, y)
    assert any(map(np.isscalar, reaches))
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-6)


@pytest.mark.parametrize(
    "options",
    [{}, {"features": "multiclass"}, {"kernel": "rbf", "n_landmarks": 20, "random_state": 0}],
)
def test_threads_share_a_fit_without_changing_it(options, monkeypatch):
    X, y = ratings(n=4000, d=6)
    monkeypatch.setattr(newton, "SMALL_MULTIPLIERS", 0)
    whole = paper_model(**options).fit(X, y)
    monkeypatch.setattr(threads, "_SPAN_ENTRIES", 2000)
    models = []
    for count in 1, 2:
        with threadpool_limits(count):
            models.append(paper_model(**options).fit(X, y))
    assert_array_equal(*(model.decision_function(X) for model in models))
    assert models[1].objective_ == pytest.approx(whole.objective_, rel=1e-6)


@pytest.mark.parametrize("n_theta", [3, 120])
def test_the_hessian_of_one_score(n_theta):
    rng = np.random.default_rng(0)
    X, curvatures = rng.normal(size=(50, 2)), rng.random((n_theta, 50))
    curvatures *= rng.random(curvatures.shape) < 2 / n_theta
    hessian = one_score_hessian(np.arange(50), curvatures.copy())
    system = one_score_system(DesignMatrix(X, np.ones(2)), hessian)
    system[2:, 2:] += hessian.theta_only
    k, i = curvatures.nonzero()
    kinks = np.hstack([1 - X[i], np.eye(n_theta)[k]])
    assert_allclose(system, kinks.T * curvatures[k, i] @ kinks, atol=1e-12)


@pytest.mark.parametrize("small_steps", [1, 20])
def test_the_soft_game_on_a_small_table(small_steps, monkeypatch):
    X, y = ratings(n=200, noise=0.1)
    model = paper_model(temperature=1.0, loss=WeightedAbsolute(2.0), tol=1e-10)
    monkeypatch.setattr(smooth, "_SMALL_STEPS", 0)
    objective, coef = model.fit(X, y).objective_, model.coef_
    monkeypatch.setattr(smooth, "_SMALL_STEPS", small_steps)
    if small_steps > 1:
        monkeypatch.setattr(smooth, "_minimise", None)
    assert model.fit(X, y).objective_ == pytest.approx(objective, rel=1e-10)
    assert_allclose(model.coef_, coef, atol=1e-4)
