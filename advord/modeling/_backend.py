"""Which solver cvxpy calls, how tightly, and on problems up to what size."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import osqp
from scipy import sparse

from advord._utils.memory import require_memory
from advord._utils.typing import Floats
from advord.exceptions import ProblemTooLargeError

MAX_ENTRIES = 10**7
_BYTES_PER_ENTRY = 300

_TIGHT: dict[str, dict[str, Any]] = {
    "CLARABEL": {
        **dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-11),
        # Hand over the last iterate of a run that stalls, however far it got.
        **dict.fromkeys(["reduced_tol_gap_abs", "reduced_tol_gap_rel", "reduced_tol_feas"], np.inf),
    },
    "OSQP": {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iter": 10_000, "polishing": True},
}
_MODEST = {"tol_gap_abs": 1e-8, "tol_gap_rel": 1e-8, "tol_feas": 1e-7}

# OSQP swaps in its own handler of Ctrl-C while it runs. Overlapping runs would leave it there.
osqp_lock = threading.Lock()


class ClarabelProblem(cp.Problem):
    """A problem that does not fall back on cvxpy's choice for a QP, the often inexact OSQP."""

    _answer: list[Any] | None = None

    def solve(self, *args: Any, **options: Any) -> Any:
        if not args and options.get("solver") is None and "solver_path" not in options:
            options["solver"] = cp.CLARABEL
        return super().solve(*args, **options)

    def unpack(self, solution: Any) -> None:
        super().unpack(solution)
        has_values = solution.status in cp.settings.SOLUTION_PRESENT
        self._answer = [np.copy(value) for value in self._values()] if has_values else None

    def require_solved(self) -> None:
        """Refuse unless the variables and parameters are as this problem's last solve left them."""
        if self._answer is None:
            raise ValueError(
                "This model's own problem has not been solved: call model.problem.solve(). A "
                "problem that you built from its parts is another problem; to certify one with "
                "added constraints or penalties, use advord.ConstrainedOrdinalClassifier."
            )
        if not all(map(np.array_equal, self._answer, self._values())):
            raise ValueError(
                "The values are not those of this model's problem: another problem has set its "
                "variables, or a parameter has changed. Call model.problem.solve() again."
            )

    def _values(self) -> list[Any]:
        return [leaf.value for leaf in (*self.variables(), *self.parameters())]


def require_stated(problem: cp.Problem, stated: ClarabelProblem) -> None:
    """Refuse to speak for any problem but the one that we stated, and solved."""
    if problem is not stated:
        raise ValueError(
            "This model's problem has been replaced, and only the stated one can be certified. To "
            "add constraints or penalties, use advord.ConstrainedOrdinalClassifier."
        )
    stated.require_solved()


@dataclass(frozen=True)
class Outcome:
    """True if the problem's variables now have values. ``result`` is the solver's own record."""

    status: str
    n_iter: int
    result: Any

    def __bool__(self) -> bool:
        return self.status in cp.settings.SOLUTION_PRESENT


class _QuietProblem(cp.Problem):
    """Notes a poor answer where cvxpy would warn or raise: no warning filter is safe in threads."""

    outcome = Outcome(cp.settings.SOLVER_ERROR, 0, None)

    def unpack_results(self, solution: Any, chain: Any, inverse_data: Any) -> None:
        is_osqp = chain.solver.name() == "OSQP"
        if is_osqp and solution.info.status_val == osqp.SolverStatus.OSQP_SIGINT:
            raise KeyboardInterrupt  # OSQP traps Ctrl-C, and only notes it in its status
        answer = chain.invert(solution, inverse_data)
        self.outcome = Outcome(answer.status, answer.attr.get("num_iters") or 0, solution)
        if self.outcome:
            with np.errstate(all="ignore"):  # cvxpy evaluates the objective, at any point
                self.unpack(answer)


@dataclass(frozen=True, eq=False)
class QuadraticProgram:
    """``min x'Px / 2 + q'x`` with ``lower <= Ax <= upper``. ``load`` takes OSQP's result."""

    P: sparse.csc_matrix
    q: Floats
    A: sparse.csc_matrix
    lower: Floats
    upper: Floats
    load: Callable[[Any], Outcome]


def solve_tightly(
    problem: cp.Problem, solver: str | None, verbose: bool = False, **changes: Any
) -> Outcome:
    """Solve without cvxpy's warnings. The caller judges the values; the status does not."""
    name = "CLARABEL" if solver is None else str(solver).upper()
    if name not in _TIGHT and name not in cp.installed_solvers():
        raise ValueError(f"solver must be one of {cp.installed_solvers()}; got {solver!r}.")
    quiet = _QuietProblem(problem.objective, problem.constraints)
    with osqp_lock if name == "OSQP" else nullcontext():
        quiet.solve(solver=name, verbose=verbose, **_TIGHT.get(name, {}) | changes)
    return quiet.outcome


def clarabel_attempts(problem: cp.Problem) -> list[dict[str, Any]]:
    """Changes to the tight settings, to try in turn until an answer is good enough."""
    # With cones Clarabel seldom meets those, and takes all its iterations to find that out.
    return [{}] if problem.is_qp() else [_MODEST, {}]


def quadratic_program(problem: cp.Problem) -> QuadraticProgram:
    """``problem`` in OSQP's form, for a caller that drives OSQP itself."""
    quiet = _QuietProblem(problem.objective, problem.constraints)
    data, chain, inverse = quiet.get_problem_data("OSQP")

    def load(result: Any) -> Outcome:
        quiet.unpack_results(result, chain, inverse)
        return quiet.outcome

    lower = np.r_[data["b"], np.full(len(data["G"]), -np.inf)]
    A = sparse.csc_matrix(sparse.vstack([data["A"], data["F"]]))
    return QuadraticProgram(
        sparse.csc_matrix(data["P"]), data["q"], A, lower, np.r_[data["b"], data["G"]], load
    )


def require_size(entries: float, alternative: str) -> None:
    """Refuse a model by the entries of the matrix that a solver would have to factor."""
    if entries > MAX_ENTRIES:
        raise ProblemTooLargeError(
            f"This problem is too large for cvxpy: it has about {entries:,.0f} matrix entries "
            f"({entries * _BYTES_PER_ENTRY / 1e9:,.1f} GB), and the limit is {MAX_ENTRIES:,}. "
            f"{alternative}"
        )
    require_memory(entries * _BYTES_PER_ENTRY, "This cvxpy model", alternative)
