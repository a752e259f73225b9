"""The constrained estimator, against the plain one and against its problem written out."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import advord
from advord import ConstrainedOrdinalClassifier as Model
from advord._solvers import constrained
from advord.exceptions import DegenerateModelWarning
from tests.data import ratings

X, y = ratings(n=60, seed=3)
X = X + np.array([0, 3, -2, 0])
WEIGHTS = np.arange(60) % 3 + 0.5
GROUP_DIFFERENCE = X[X[:, 0] > 0].mean(axis=0) - X[X[:, 0] <= 0].mean(axis=0)
each_map = pytest.mark.parametrize("features", ["threshold", "multiclass"])


def signs(coef, theta):
    return [coef >= 0]


def lasso(coef, theta):
    return 8 * cp.sum(cp.abs(coef))


def with_a_variable_of_its_own(coef, theta):
    size = cp.Variable(coef.shape, nonneg=True)
    return [coef <= size, -coef <= size, cp.sum(size) <= 1.5]


RESTRICTIONS = {
    "signs": {"constraints": signs},
    "lasso": {"penalty": lasso},
    "fairness": {"constraints": lambda coef, theta: [cp.abs(coef @ GROUP_DIFFERENCE) <= 0.05]},
    "offsets": {"constraints": lambda coef, theta: [theta[0] == 1, theta[2] <= theta[1] - 0.5]},
    "cones": {
        "constraints": lambda coef, theta: [cp.norm(coef, "fro") <= 0.8],
        "penalty": lambda coef, theta: cp.norm(theta - 1) + cp.sum(cp.norm(coef, axis=0)),
    },
    "own variable": {"constraints": with_a_variable_of_its_own},
}
each_restriction = pytest.mark.parametrize("name", RESTRICTIONS)


def written_out(features, temperature, constraints=None, penalty=None):
    """The problem at C = 2 and the default penalty on theta, and its variables."""
    j, is_threshold = np.arange(1, 5), features == "threshold"
    coef, theta = cp.Variable((1 if is_threshold else 4, 4)), cp.Variable(4 - is_threshold)
    at_centre = coef @ np.average(X, axis=0, weights=WEIGHTS)
    if is_threshold:
        columns = [k * X @ coef[0] + (cp.sum(theta[k - 1 :]) if k < 4 else 0) for k in j]
    else:
        columns = [X @ coef[k] + theta[k] for k in j - 1]
    F, J = cp.vstack(columns).T, np.tile(j, (60, 1))

    def top(values):
        if temperature:
            return temperature * cp.log_sum_exp(values / temperature, axis=1)
        return cp.max(values, axis=1)

    objective = 2 * WEIGHTS @ (top(F + J) / 2 + top(F - J) / 2 - F[np.arange(60), y])
    centred = theta - at_centre if is_threshold else theta + at_centre
    objective += cp.sum_squares(coef) / 2 + 1e-4 * cp.sum_squares(centred) / 2
    objective += penalty(coef, theta) if penalty else 0
    problem = cp.Problem(cp.Minimize(objective), constraints(coef, theta) if constraints else [])
    return problem, coef, theta


def check_against_written_out(model):
    """The model is feasible and has the objective that it reports. Returns the optimum."""
    options = model.features_, model.temperature_, model.constraints, model.penalty
    problem, coef, theta = written_out(*options)
    optimum = problem.solve(solver="CLARABEL")
    coef.value = model.coef_
    theta.value = model.thresholds_ if model.features_ == "threshold" else model.intercept_
    assert model.objective_ == pytest.approx(problem.objective.value, rel=1e-10)
    if model.constraints is with_a_variable_of_its_own:
        assert np.abs(model.coef_).sum() <= 1.5 + 1e-7
    else:
        assert all(np.max(each.violation()) <= 1e-8 for each in problem.constraints)
    return optimum


@each_map
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 0},
        {
            "temperature": 0,
            "intercept_penalty": 1,
            "fit_intercept": False,
            "class_weight": "balanced",
        },
        {"temperature": 0, "loss": "squared"},
        {"loss": advord.WeightedAbsolute(2, 1, [0, 1, 3, 4]), "temperature": 0.5},
    ],
    ids=str,
)
def test_with_no_constraints_it_is_the_plain_estimator(features, options):
    rows = sparse.csr_array(X) if "loss" in options else X
    plain = advord.AdversarialOrdinalClassifier(3, features=features, **options)
    plain.fit(rows, y, WEIGHTS)
    model = Model(3, features=features, **options).fit(rows, y, WEIGHTS)
    assert model.objective_ == pytest.approx(plain.objective_, rel=2e-6)
    assert_allclose(model.coef_, plain.coef_, atol=5e-3)
    assert hasattr(model, "predict_proba") == (options.get("temperature") != 0)
    if model.temperature_:
        assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=1e-3)
        assert_array_equal(model.predict(X), plain.predict(X))


@each_map
@each_restriction
@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")
def test_the_objective_is_that_of_a_direct_statement(features, name, temperature):
    model = Model(2, features=features, temperature=temperature, **RESTRICTIONS[name])
    optimum = check_against_written_out(model.fit(X, y, WEIGHTS))
    assert model.objective_ == pytest.approx(optimum, rel=2e-6)


@each_restriction
@pytest.mark.parametrize(("max_iter", "temperature"), [(1, 0), (4, 0), (1, 1)])
@pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")
def test_a_run_cut_short_is_feasible_with_a_gap_no_smaller_than_its_error(
    name, max_iter, temperature
):
    model = Model(2, max_iter=max_iter, temperature=temperature, **RESTRICTIONS[name])
    with pytest.warns(ConvergenceWarning, match="duality gap.*max_iter"):
        model.fit(X, y, WEIGHTS)
    error = 1 - check_against_written_out(model) / model.objective_
    assert 0 < error <= model.duality_gap_ < np.inf
    assert (model.converged_, model.n_iter_) == (False, max_iter)


@each_map
def test_a_wide_model_at_a_temperature_is_solved_with_cones(features, monkeypatch):
    monkeypatch.setattr(constrained, "MAX_NEWTON_PARAMETERS", 0)
    model = Model(2, features=features, constraints=signs, penalty=lasso, temperature=1)
    optimum = check_against_written_out(model.fit(X, y, WEIGHTS))
    assert model.objective_ == pytest.approx(optimum, rel=2e-6)


@pytest.mark.parametrize(
    ("n_rows", "options"),
    [(2000, {}), (60, {"temperature": 0.01}), (60, {"class_weight": {0: 1e7}, "C": 1e-4})],
)
@pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")
def test_a_temperature_holds_up_where_exponential_cones_stall(n_rows, options):
    X, y = ratings(n=n_rows, K=6)
    plain = advord.AdversarialOrdinalClassifier(temperature=1).set_params(**options).fit(X, y)
    model = Model(temperature=1, constraints=lambda coef, theta: [coef <= 100])
    model.set_params(**options).fit(X, y)
    assert model.objective_ == pytest.approx(plain.objective_, rel=2e-6)


@each_map
def test_osqp_solves_a_quadratic_program(features):
    model = Model(2, features=features, constraints=signs, penalty=lasso, solver="osqp")
    optimum = check_against_written_out(model.fit(X, y, WEIGHTS))
    assert model.objective_ == pytest.approx(optimum, rel=2e-6)


def test_theta_is_that_of_the_columns_as_given_however_far_from_zero():
    model = Model(constraints=lambda coef, theta: [theta[1] == 1000, coef[0, 0] >= 0])
    assert model.fit(X + np.array([1e5, 0, 0, 0]), y).thresholds_[1] == pytest.approx(1000)


def test_a_start_far_from_the_optimum_is_no_obstacle_at_a_temperature():
    model = Model(2, temperature=1, penalty=lambda coef, theta: cp.sum(theta))
    optimum = check_against_written_out(model.fit(X, y, WEIGHTS))
    assert model.objective_ == pytest.approx(optimum, rel=2e-6)


def test_signs_and_an_l1_penalty_give_exact_zeros():
    for options in RESTRICTIONS["signs"], RESTRICTIONS["lasso"]:
        assert 0 < np.count_nonzero(Model(**options).fit(X, y).coef_) < 4


def test_a_point_that_breaks_a_constraint_is_never_certified(monkeypatch):
    """Even if the solver drops the constraint, and reports success."""
    from advord.modeling._constrained import ConstrainedProblem

    def without_constraints(self, objective, more=()):
        return cp.Problem(cp.Minimize(objective), list(more))

    monkeypatch.setattr(ConstrainedProblem, "_restricted", without_constraints)
    with pytest.raises(ValueError, match="no parameters that meet the constraints"):
        Model(constraints=lambda coef, theta: [coef >= 1]).fit(X, y)


def test_constraints_that_leave_nothing_to_learn_warn():
    with pytest.warns(DegenerateModelWarning, match="constraints"):
        Model(constraints=lambda coef, theta: coef == 0, temperature=1).fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": lambda w, t: [w >= 1, cp.sum(w) <= 0]}, "are infeasible"),
        ({"penalty": lambda w, t: cp.Variable()}, "is unbounded"),
        ({"penalty": lambda w, t: -cp.log(cp.Variable())}, "is unbounded"),
        ({"constraints": lambda w, t: [cp.norm1(w) >= 1]}, "constraint is non-convex"),
        ({"constraints": lambda w, t: [cp.FiniteSet(w[0], [0, 1, 2])]}, "constraint is non-convex"),
        (
            {"penalty": lambda w, t: cp.transforms.indicator([cp.FiniteSet(w[0], [0, 1])])},
            "penalty is non-convex",
        ),
        ({"penalty": lambda w, t: -cp.norm1(w)}, "penalty is non-convex"),
        ({"constraints": lambda w, t: [w == cp.Variable(integer=True)]}, "integer.*non-convex"),
        ({"constraints": lambda w, t: [w >= cp.Parameter(name="floor")]}, "floor"),
        ({"constraints": lambda w, t: None}, "list of cvxpy constraints"),
        ({"constraints": lambda w, t: w}, "list of cvxpy constraints"),
        ({"penalty": lambda w, t: cp.abs(w)}, "one scalar"),
        ({"constraints": []}, r"function of \(coef, theta\)"),
        ({"solver": "newton"}, "solver must be"),
        ({"solver": "osqp", "temperature": 1}, "temperature"),
        ({"solver": "osqp", **RESTRICTIONS["cones"]}, "linear constraints"),
    ],
)
def test_bad_input_says_what_is_wrong_and_keeps_the_last_fit(options, message):
    before = (model := Model().fit(X[:20], y[:20])).coef_
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(X, y)
    assert model.coef_ is before


@pytest.mark.parametrize("temperature", [0, 1])
def test_a_file_keeps_the_model_and_a_refit_asks_for_the_functions(temperature, tmp_path):
    levels = ["poor", "fair", "good", "great"]
    labels, path = np.take(levels, y), tmp_path / "model.advord"
    model = Model(constraints=signs, penalty=lasso, classes=levels, temperature=temperature)
    advord.save(model.fit(X, labels), path)
    advord.save(advord.load(path), path)
    loaded = pickle.loads(pickle.dumps(advord.load(path)))
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.predict_strategy(X), model.predict_strategy(X))
    assert loaded.duality_gap_ == model.duality_gap_
    for name, function in ("constraints", signs), ("penalty", lasso):
        with pytest.raises(ValueError, match=f"{name} callable was not saved"):
            clone(loaded).fit(X, labels)
        loaded.set_params(**{name: function})
    assert loaded.fit(X, labels).objective_ == pytest.approx(model.objective_)
