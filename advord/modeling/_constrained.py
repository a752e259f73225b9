"""A linear model's training problem under the user's own constraints and penalty.

With ``R`` the whole penalty, any adversary bounds the optimum from below by its own risk plus
``min R(w) + w . mismatch`` over the constraints: a problem the size of the parameters.
"""

from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, NamedTuple, cast

import cvxpy as cp
import numpy as np

from advord._ordinal.design import DesignMatrix
from advord._ordinal.problem import Point, Problem
from advord._utils.typing import Floats
from advord.modeling._backend import Outcome, solve_tightly
from advord.modeling._players import Epigraph, across, state_epigraph
from advord.modeling._training_set import TrainingSet, require_training_size

MAX_NEWTON_PARAMETERS = 1000  # each step hands Clarabel a dense Hessian of this side
_VIOLATION = 1e-9  # a constraint that is broken by no more counts as met
_RESIDUAL = 1e-7  # with larger residuals, a solve gives no bound and no feasible point
_TOO_LARGE = (
    "Use fewer rows, columns or classes. At a temperature above 0, a model of up to "
    f"{MAX_NEWTON_PARAMETERS:,} parameters takes any number of rows."
)


class Restrictions(NamedTuple):
    """The user's functions of ``(coef, theta)``."""

    constraints: Callable[[Any, Any], Any] | None
    penalty: Callable[[Any, Any], Any] | None


class Feasible(NamedTuple):
    """Parameters that meet the constraints, the user's penalty there, and all variables' values."""

    point: Point
    penalty: float
    values: list[Floats]

    def objective(self, problem: Problem) -> float:
        total = problem.primal_value(self.point.coef, self.point.theta) + self.penalty
        return total if np.isfinite(total) else np.inf


class ConstrainedProblem:
    """``problem`` has had ``centre`` taken off its columns; the user's functions never see that."""

    def __init__(self, problem: Problem, centre: Floats, restrictions: Restrictions) -> None:
        assert isinstance(problem.design, DesignMatrix)
        self.problem = problem
        self.design = problem.design
        features = problem.features
        self._data = TrainingSet.of(problem)
        self._coef = coef = cp.Variable((features.n_scores, self.design.n_coef), name="coef")
        self._theta = cp.Variable(features.n_theta, name="theta") if features.n_theta else None
        self._flat: cp.Expression = cp.vec(coef, order="C")
        ridge = cp.sum_squares(coef) / 2
        offsets = None
        if self._theta is not None:
            self._flat = cp.hstack([self._flat, self._theta])
            ridge += problem.rho * cp.sum_squares(self._theta) / 2
            offsets = features.offsets(cast(Floats, self._theta), coef @ centre)
        self._constraints = _checked_constraints(restrictions.constraints, coef, offsets)
        self._penalty = _checked_penalty(restrictions.penalty, coef, offsets)
        self._whole_penalty = ridge + self._penalty
        self._variables = _checked_variables(self._restricted(self._whole_penalty))

    def state(self) -> tuple[cp.Problem, Epigraph]:
        """The whole problem, and the games whose multipliers are its adversary."""
        X = self.design.X
        centre = self.design.centre
        features = self.problem.features
        loss = self.problem.loss
        n_rows = X.shape[0]
        require_training_size(n_rows, X.size, min(X.shape), features.n_scores, loss, _TOO_LARGE)
        # Scores of their own keep each row of X from being repeated for every label.
        scores = cp.Variable((n_rows, features.n_scores))
        F = scores @ features.A.T
        links = [scores == X @ self._coef.T]
        if centre is not None:
            links.append((shift := cp.Variable(features.n_scores)) == self._coef @ centre)
            F -= across(features.A @ shift, n_rows).T
        if self._theta is not None:
            F += across(features.B @ self._theta, n_rows).T
        games = state_epigraph(F, loss)
        losses = games.values - cp.sum(cp.multiply(F, self._data.observed), axis=1)
        objective = self._whole_penalty + self.problem.row_C @ losses
        return self._restricted(objective, [*links, *games.constraints]), games

    def start(self) -> tuple[Feasible, float]:
        """The least penalised parameters, and a first bound. Refuses a problem with no minimum."""
        outcome = solve_tightly(self._restricted(self._whole_penalty), None)
        if outcome.status.startswith("infeasible"):
            raise ValueError("The constraints are infeasible: no parameters meet them all.")
        feasible = self.nearest_feasible() if outcome else None
        if outcome.status.startswith("unbounded") or (feasible and self._still_falls(feasible)):
            raise ValueError(
                "The problem is unbounded: the penalty keeps falling as a variable of your own "
                "grows. Bound that variable."
            )
        if feasible is None:
            raise ValueError(
                "The solver found no parameters that meet the constraints. They are infeasible or "
                "nearly so, or else badly scaled."
            )
        return feasible, self.lower_bound(self._data.truthful)

    def nearest_feasible(self) -> Feasible | None:
        """The variables' values, moved if they break a constraint: they could beat the optimum."""
        if not all(np.isfinite(np.asarray(each.value)).all() for each in self._variables):
            return None
        if self._violation() <= _VIOLATION:
            return self._current()
        moves = [cp.sum(cp.abs(variable - variable.value)) for variable in self._variables]
        outcome = solve_tightly(self._restricted(cp.sum(moves)), None)
        return self._current() if _is_accurate(outcome) and self._is_feasible() else None

    def mismatch(self, distributions: Floats) -> Floats:
        """The adversary's moments less the data's, for each score's weights and then for theta."""
        features = self.problem.features
        excess = self.problem.row_C[:, None] * (distributions - self._data.observed)
        by_coef = self.design.combine(excess @ features.A)
        return np.r_[by_coef.T.ravel(), excess.sum(axis=0) @ features.B]

    def lower_bound(self, claim: Floats) -> float:
        distributions, risks = self.problem.loss.risk(claim)
        if not np.isfinite(mismatch := self.mismatch(distributions)).all():
            return -np.inf
        objective = self._whole_penalty + mismatch @ self._flat
        if not _is_accurate(outcome := solve_tightly(self._restricted(objective), None)):
            return -np.inf
        error = abs(outcome.result.obj_val - outcome.result.obj_val_dual)
        return float(np.fmax(self.problem.row_C @ risks + objective.value - error, -np.inf))

    def model_minimum(self, at: Feasible, gradient: Floats, hessian: Floats) -> Feasible | None:
        """The constrained minimum, with the losses replaced by their quadratic model."""
        step = self._flat - np.r_[at.point.coef.T.ravel(), at.point.theta]
        model = gradient @ step + cp.quad_form(step, cp.psd_wrap(hessian)) / 2
        outcome = solve_tightly(self._restricted(self._whole_penalty + model), None)
        return self.nearest_feasible() if outcome else None

    def between(self, start: Feasible, end: Feasible, share: float) -> Feasible:
        self._assign(a + share * (b - a) for a, b in zip(start.values, end.values, strict=True))
        return self._current()

    def pruned(self, feasible: Feasible, floor: float) -> Feasible | None:
        """The same with weights below ``floor`` at zero, if that still meets the constraints."""
        self._assign(feasible.values)
        allowed = max(self._violation(), _VIOLATION)
        coef = feasible.point.coef.T
        self._coef.value = np.where(np.abs(coef) < floor, 0.0, coef)
        return self._current() if self._violation() <= allowed else None

    def _still_falls(self, least: Feasible) -> bool:
        """Whether doubling the user's variables gains: a solver misses a fall as slow as -log."""
        self._assign(
            value if variable is self._coef or variable is self._theta else 2 * value
            for variable, value in zip(self._variables, least.values, strict=True)
        )
        fall = least.penalty - self._current().penalty
        return fall > _RESIDUAL * (1 + abs(least.penalty)) and self._violation() <= _VIOLATION

    def _restricted(self, objective: Any, more: Iterable[cp.Constraint] = ()) -> cp.Problem:
        return cp.Problem(cp.Minimize(objective), [*self._constraints, *more])

    def _assign(self, values: Iterable[Floats]) -> None:
        for variable, value in zip(self._variables, values, strict=True):
            variable.project_and_assign(value)

    def _violation(self) -> float:
        with np.errstate(all="ignore"):
            return np.max([np.max(each.violation()) for each in self._constraints], initial=0.0)

    def _is_feasible(self) -> bool:
        """Whether each constraint holds to the solver's accuracy, whatever the solver claims."""
        with np.errstate(all="ignore"):
            return all(
                np.max(each.violation())
                <= _RESIDUAL * max(1, *(np.abs(side.value).max() for side in each.args))
                for each in self._constraints
            )

    def _current(self) -> Feasible:
        theta = np.zeros(0) if self._theta is None else np.array(self._theta.value)
        with np.errstate(all="ignore"):  # outside the penalty's domain
            penalty = np.asarray(self._penalty.value).item()
        values = [np.array(variable.value) for variable in self._variables]
        return Feasible(Point(np.array(self._coef.value).T, theta), penalty, values)


def _is_accurate(outcome: Outcome) -> bool:
    return bool(outcome) and max(outcome.result.r_prim, outcome.result.r_dual) <= _RESIDUAL


def _checked_constraints(function: Any, coef: Any, theta: Any) -> list[cp.Constraint]:
    found = [] if function is None else function(coef, theta)
    found = list(found) if isinstance(found, Iterable) else [found]
    for constraint in found:
        if not isinstance(constraint, cp.Constraint):
            raise ValueError(
                "constraints(coef, theta) must return a list of cvxpy constraints, such as "
                f"[coef >= 0]; got {constraint!r}."
            )
        if not constraint.is_dcp() or _holds_finite_set(constraint):
            raise ValueError(
                f"A constraint is non-convex, or not convex by cvxpy's DCP rules: {constraint}"
            )
    return found


def _checked_penalty(function: Any, coef: Any, theta: Any) -> cp.Expression:
    penalty = 0.0 if function is None else function(coef, theta)
    penalty = cp.Constant(penalty) if isinstance(penalty, Real) else penalty
    if not (isinstance(penalty, cp.Expression) and penalty.is_scalar()):
        raise ValueError(
            "penalty(coef, theta) must return one scalar cvxpy expression, such as "
            f"cp.norm1(coef); got {penalty!r}."
        )
    if not penalty.is_convex() or _holds_finite_set(penalty):
        raise ValueError(
            f"The penalty is non-convex, or not convex by cvxpy's DCP rules: {penalty}"
        )
    return cp.sum(penalty)


def _holds_finite_set(node: Any) -> bool:
    """cvxpy's rules pass a ``FiniteSet``, whose boolean variables a conic solver then relaxes."""
    parts = getattr(node, "args", ())
    if isinstance(node, cp.Problem):
        parts = [node.objective, *node.constraints]
    return isinstance(node, cp.FiniteSet) or any(map(_holds_finite_set, parts))


def _checked_variables(problem: cp.Problem) -> list[cp.Variable]:
    if problem.is_mixed_integer():
        raise ValueError("An integer or boolean variable makes the problem non-convex.")
    if unset := [parameter.name() for parameter in problem.parameters() if parameter.value is None]:
        raise ValueError(f"Give a value to each cvxpy parameter; {unset} have none.")
    return problem.variables()
