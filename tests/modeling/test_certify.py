"""The certificate of a solved model, and C as a parameter."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

from advord import modeling
from tests.data import paper_model, ratings

X, y = ratings(n=40, d=3)
each_model = pytest.mark.parametrize(
    "state",
    [
        lambda **options: modeling.primal_problem(X, y, **options),
        lambda **options: modeling.dual_qp(X @ X.T, y, **options),
    ],
    ids=["primal", "dual"],
)


def optimum(C):
    return paper_model(C, intercept_penalty=1, tol=1e-9).fit(X, y).objective_


def assert_brackets(certificate, value):
    assert certificate.dual <= value * (1 + 2e-9)
    assert certificate.primal >= value * (1 - 2e-9)
    assert certificate.gap == pytest.approx(1 - certificate.dual / certificate.primal, abs=1e-12)


@each_model
@pytest.mark.parametrize("C", [0.01, 1, 1e6])
def test_the_certificate_brackets_the_optimum(state, C):
    (model := state(C=C)).problem.solve()
    assert_brackets(model.certify(), optimum(C))
    assert model.certify().gap < 1e-6 or C > 1


@each_model
def test_the_certificate_ignores_the_solvers_status(state):
    (model := state(C=10)).problem.solve(tol_gap_abs=1, tol_gap_rel=0.3, tol_feas=0.3)
    assert model.problem.status == "optimal"
    assert_brackets(model.certify(), optimum(10))
    assert model.certify().gap > 1e-3


@each_model
def test_only_the_stated_problem_is_certified(state):
    model = state()
    variable = model.coef if hasattr(model, "coef") else model.adversary
    other = cp.Problem(model.problem.objective, [*model.problem.constraints, variable >= 0.1])
    other.solve(solver="CLARABEL")
    with pytest.raises(ValueError, match="has not been solved"):
        model.certify()
    model.problem.solve()
    with pytest.raises(ValueError, match="replaced"):
        replace(model, problem=other).certify()
    assert model.certify().gap < 1e-6
    other.solve(solver="CLARABEL")
    with pytest.raises(ValueError, match="another problem"):
        model.certify()


@each_model
@pytest.mark.parametrize("options", [{}, {"loss": "squared"}, {"temperature": 0.5}], ids=str)
def test_C_may_be_a_parameter(state, options):
    options = options | {"sample_weight": np.arange(40) % 3}
    model = state(C=(C := cp.Parameter(nonneg=True)), **options)
    for C.value in 0.1, 7.0:
        expected = state(C=float(C.value), **options).problem.solve()
        assert model.problem.solve(enforce_dpp=True) == pytest.approx(expected, rel=1e-6)
        assert model.certify().dual == pytest.approx(expected, rel=1e-6)
    C.value = 8.0
    with pytest.raises(ValueError, match="parameter has changed"):
        model.certify()


def test_alpha_follows_a_parameter():
    dual = modeling.dual_qp(X @ X.T, y, C=cp.Parameter(nonneg=True, value=6))
    dual.problem.solve()
    assert dual.alpha.value.sum(axis=1) == pytest.approx(3)


@each_model
@pytest.mark.parametrize("C", [cp.Parameter(), cp.Parameter(2, nonneg=True), cp.Variable(pos=True)])
def test_C_must_be_a_scalar_parameter_of_known_sign(state, C):
    with pytest.raises(ValueError, match=r"cp.Parameter\(nonneg=True\)"):
        state(C=C)
