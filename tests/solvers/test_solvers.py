"""Every solver against reference optima and against cvxpy's primal."""

import csv
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from advord import modeling, surrogate_loss
from advord._solvers import newton, spaces
from advord._solvers.newton import active_set
from tests.data import ordinal_set, paper_model, ratings

# Each value was found twice, by Clarabel on the primal and by a separate interior-point code.
OPTIMA = list(csv.DictReader((Path(__file__).parent / "optima.csv").read_text().splitlines()))
each_optimum = pytest.mark.parametrize("row", OPTIMA, ids=lambda row: "-".join(row.values()))
each_map = pytest.mark.parametrize("features", ["threshold", "multiclass"])
each_kernel = pytest.mark.parametrize("kernel", ["linear", "rbf"])


def fit_reference(row, **options):
    return paper_model(
        float(row["C"]),
        features=row["features"],
        kernel=row["kernel"],
        gamma=float(row["gamma"] or 1),
        fit_intercept=row["fit_intercept"] == "True",
        intercept_penalty=float(row["intercept_penalty"] or 1),
        **options,
    ).fit(*ordinal_set(row["dataset"]))


def assert_gap_is_honest(model, optimum):
    """The optimum must lie between the objective and the bound that the gap claims."""
    assert model.objective_ >= optimum * (1 - 2e-7)
    assert model.objective_ * (1 - model.duality_gap_) <= optimum * (1 + 2e-7)


@each_optimum
@pytest.mark.parametrize("solver", ["newton", "clarabel"])
def test_reference_optima(row, solver):
    model = fit_reference(row, solver=solver)
    assert model.converged_
    assert model.objective_ == pytest.approx(float(row["objective"]), rel=2e-6)
    assert_gap_is_honest(model, float(row["objective"]))


@each_optimum
def test_osqp_matches_or_warns(row):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        # The larger sets get few iterations, to keep the test short and to make some fits fail.
        max_iter = None if row["dataset"] == "diabetes" else 200
        model = fit_reference(row, solver="osqp", max_iter=max_iter)
    assert model.converged_ != any(w.category is ConvergenceWarning for w in caught)
    assert_gap_is_honest(model, float(row["objective"]))
    if model.converged_:
        assert model.objective_ == pytest.approx(float(row["objective"]), rel=2e-6)


@each_map
@each_kernel
def test_osqp_solves_a_well_scaled_problem(features, kernel):
    X, y = ratings(n=50)
    options = {"features": features, "kernel": kernel, "intercept_penalty": 1}
    model = paper_model(solver="osqp", **options).fit(X, y)
    expected = paper_model(**options).fit(X, y).objective_
    assert model.objective_ == pytest.approx(expected, rel=2e-6)


@each_map
@pytest.mark.parametrize("seed", range(4))
def test_newton_equals_the_cvxpy_primal(features, seed):
    rng = np.random.default_rng(seed)
    X, y = ratings(n=60, d=int(rng.integers(1, 6)), K=int(rng.integers(2, 7)), seed=seed)
    X, weights = X + rng.normal(size=X.shape[1]), rng.exponential(size=60)
    options = {"C": 10 ** rng.uniform(-2, 2), "features": features, "fit_intercept": True}
    options["intercept_penalty"] = rho = 10 ** rng.uniform(-3, 0)
    model = paper_model(tol=1e-9, **options).fit(X, y, weights)
    primal = modeling.primal_problem(X, y, sample_weight=weights, **options)
    assert model.objective_ == pytest.approx(primal.problem.solve(), rel=1e-7)
    assert_allclose(model.coef_, primal.coef.value, atol=2e-3)
    theta = model.thresholds_ if features == "threshold" else model.intercept_
    penalty = (np.sum(model.coef_**2) + rho * theta @ theta) / 2
    by_hand = penalty + options["C"] * weights @ surrogate_loss(model.potentials(X), y)
    assert model.objective_ == pytest.approx(by_hand, rel=1e-12)


def hard_cases():
    X, y = ratings(n=120, d=4, K=5)
    wide, wide_y = ratings(n=25, d=400)
    stamp = 1.7e9 + 3e7 * X[:, :1]
    return {
        "constant and duplicate columns": (np.c_[X, np.ones(120), X[:, 0]], y),
        "only constant columns": (np.ones((120, 2)), y),
        "duplicate rows": (np.repeat(X[:12], 10, axis=0), y),
        "wide": (wide, wide_y),
        "wide and raw": ((wide + 100) * np.r_[1e4, np.ones(399)], wide_y),
        "two classes": ratings(K=2),
        "two rows": (X[:2], np.array([0, 1])),
        "separable": ratings(noise=0),
        "a year": (X + np.array([2000, 0, 50, 0]), y),
        "one large column": (X * [1e4, 1, 1, 1], y),
        "twin timestamps": (np.c_[stamp, stamp, X[:, 1:]], y),
        "empty and rare classes": (X, np.r_[np.minimum(y[:-2], 2), 5, 9]),
    }


@each_map
@each_kernel
@pytest.mark.parametrize("case", hard_cases())
def test_awkward_data_reaches_the_tolerance(case, features, kernel):
    X, y = hard_cases()[case]
    for C in 1e-6, 1.0, 1e3:
        options = {"features": features, "kernel": kernel, "classes": range(y.max() + 1)}
        model = paper_model(C, **options).fit(X, y)
        assert model.duality_gap_ <= 1e-6
        assert np.all(np.diff(getattr(model, "thresholds_", [0])) >= 0)


@pytest.mark.parametrize("solver", ["newton", "clarabel"])
def test_the_thresholds_of_empty_classes_do_not_cross(solver):
    model = paper_model(solver=solver, classes=range(-2, 7)).fit(*ratings())
    assert np.diff(model.thresholds_).min() >= 0


@pytest.mark.parametrize(("seed", "C", "gamma"), [(9, 64, 2**-14), (21, 4, 2**-10)])
def test_dropping_idle_rows_cannot_cycle_under_a_nearly_constant_kernel(seed, C, gamma):
    model = paper_model(C, kernel="rbf", gamma=gamma, intercept_penalty=1)
    assert model.fit(*ratings(n=30, d=2, K=5, seed=seed, noise=1.5)).n_iter_ < 100


@each_map
@each_kernel
def test_a_huge_C(features, kernel):
    model = paper_model(1e6, features=features, kernel=kernel)
    assert model.fit(*ratings()).duality_gap_ <= 1e-6


@pytest.mark.parametrize(
    ("features", "kernel"),
    [("threshold", "linear"), ("threshold", "rbf"), ("multiclass", "linear")],
)
def test_a_hundred_classes(features, kernel):
    model = paper_model(features=features, kernel=kernel)
    assert model.fit(*ratings(n=200, d=3, K=100, noise=0.2)).duality_gap_ <= 1e-6


@each_map
@pytest.mark.parametrize("size", [1e16, 1e200])
def test_columns_beyond_the_reach_of_rounding_stop_promptly(features, size):
    X, y = ratings()
    with pytest.warns(ConvergenceWarning, match="Standardise"):
        model = paper_model(1e3, features=features).fit(X * [size, 1, 1, 1], y)
    assert not model.converged_
    assert model.n_iter_ < 150


@each_map
@each_kernel
@pytest.mark.parametrize("max_iter", [1, 6])
def test_a_fit_cut_short_warns_with_an_honest_gap(features, kernel, max_iter):
    X, y = ratings(n=500)
    model = paper_model(features=features, kernel=kernel)
    optimum = model.fit(X, y).objective_
    with pytest.warns(ConvergenceWarning, match=r"duality gap of .* raise max_iter"):
        model.set_params(max_iter=max_iter).fit(X, y)
    assert (model.converged_, model.n_iter_) == (False, max_iter)
    assert model.objective_ * (1 - model.duality_gap_) <= optimum < model.objective_


@each_map
def test_samples_and_active_sets_change_nothing(features, monkeypatch):
    X, y = ratings(n=12_000, d=5)
    X[::50] *= 30  # rows that move far more than the rest
    monkeypatch.setattr(newton, "SMALL_MULTIPLIERS", 0)
    narrowed, narrow = [], active_set.ActiveSet.narrow

    def spy(self, point, *last):
        result = narrow(self, point, *last)
        narrowed.append(len(result.scores) < len(point.scores))
        return result

    monkeypatch.setattr(active_set.ActiveSet, "narrow", spy)
    model = paper_model(features=features, tol=1e-9)
    with_sets = model.fit(X, y).objective_
    assert any(narrowed)
    monkeypatch.setattr(active_set, "_FEWEST_ROWS", np.inf)
    assert model.fit(X, y).objective_ == pytest.approx(with_sets, rel=2e-9)


@each_map
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("method", ["_cholesky", "_woodbury", "_conjugate_gradients"])
def test_each_way_to_solve_the_newton_system(features, form, method, monkeypatch):
    X, y = ratings(n=80, d=12)
    X = np.where(X > 0, X, 0)
    model = paper_model(features=features)
    expected = model.fit(X, y).objective_
    space = spaces.ColumnSpace
    monkeypatch.setattr(newton, "SMALL_MULTIPLIERS", 0)
    monkeypatch.setattr(space, "newton_step", getattr(space, method))
    assert model.fit(form(X), y).objective_ == pytest.approx(expected, rel=2e-6)


def test_a_kernel_system_too_large_to_factor(monkeypatch):
    model = paper_model(features="multiclass", kernel="rbf")
    expected = model.fit(*ratings()).objective_
    monkeypatch.setattr(spaces, "_ALWAYS_FACTORED", 0)
    assert model.fit(*ratings()).objective_ == pytest.approx(expected, rel=2e-6)


@each_map
def test_wide_sparse_rows_are_never_densified(features):
    rng, (n, d) = np.random.default_rng(0), (8000, 100_000)  # 6 GB if dense
    entries = rng.normal(size=5 * n) / 3, (np.arange(5 * n) // 5, rng.integers(d, size=5 * n))
    X = sparse.csr_array(entries, shape=(n, d))
    y = (X @ rng.normal(size=d)).argsort().argsort() * 3 // n
    model = paper_model(10.0, features=features).fit(X, y)
    assert model.converged_
    assert model.score(X, y) > -0.5


@each_map
@each_kernel
def test_warm_start_saves_steps_and_keeps_the_answer(features, kernel):
    X, y = ratings(n=300)
    options = {"features": features, "kernel": kernel}
    cold = paper_model(1.1, **options).fit(X, y)
    warm = paper_model(1.0, warm_start=True, **options).fit(X, y)
    warm.set_params(C=1.1).fit(X, y)
    assert warm.n_iter_ < cold.n_iter_
    assert warm.objective_ == pytest.approx(cold.objective_, rel=2e-6)
    for other in ratings(n=300, seed=1), ratings(n=70, d=2, K=3):
        assert warm.fit(*other).objective_ == pytest.approx(cold.fit(*other).objective_, rel=2e-6)


@each_map
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_sag_gets_close_and_reports_its_true_gap(features, form):
    X, y = ratings(n=200)
    optimum = paper_model(features=features).fit(X + 3, y).objective_
    model = paper_model(features=features, solver="sag", max_iter=300, random_state=0)
    with pytest.warns(ConvergenceWarning, match="SAG has no guarantee"):
        first = model.fit(form(X + 3), y).coef_
    assert model.objective_ == pytest.approx(optimum, rel=1e-3)
    assert model.objective_ * (1 - model.duality_gap_) <= optimum
    with pytest.warns(ConvergenceWarning):
        assert np.array_equal(model.fit(form(X + 3), y).coef_, first)


def test_sag_stops_at_a_loose_tolerance():
    model = paper_model(solver="sag", tol=0.02, intercept_penalty=1, random_state=0)
    assert model.fit(*ratings()).converged_
    assert model.n_iter_ < 1000


def test_verbose_shows_the_gap(capsys):
    paper_model().fit(*ratings())
    assert capsys.readouterr() == ("", "")
    paper_model(verbose=True).fit(*ratings())
    assert "gap" in capsys.readouterr().err


@pytest.mark.parametrize("solver", ["newton", "clarabel", "osqp", "sag"])
def test_an_enormous_max_iter_means_no_limit(solver):
    model = paper_model(solver=solver, max_iter=10**10, tol=0.9)
    assert model.fit(*ratings(n=40)).converged_
