"""Train a linear model under the user's own constraints and penalty."""

from dataclasses import dataclass, field
from typing import Any

from scipy import sparse

from advord._ordinal.bases import Reduction
from advord._ordinal.model import Model, OrdinalModel
from advord._ordinal.problem import Problem
from advord._solvers.settings import Settings
from advord._training.path import OrdinalSpec
from advord._utils.labels import Scale
from advord._utils.typing import Floats, Ints


@dataclass(frozen=True, eq=False)
class ConstrainedSpec(OrdinalSpec):
    """``constraints`` and ``penalty`` are None, or functions of cvxpy's ``(coef, theta)``."""

    constraints: Any = field(kw_only=True)
    penalty: Any = field(kw_only=True)

    @property
    def remedy(self) -> str:
        return "Standardise the columns, rescale the constraints, lower C, or raise max_iter."

    def train(
        self, reduction: Reduction, scale: Scale, ranks: Ints, row_C: Floats, start: Any
    ) -> OrdinalModel:
        from advord._solvers.constrained import Restrictions, solve_constrained  # loads cvxpy

        problem = Problem(reduction.design, ranks, row_C, self.features, self.rho, self.loss)
        # The shift is linear in the weights, so the identity reads off the columns' centre.
        centre = reduction.invert(sparse.eye_array(problem.design.n_coef, format="csr"))[1]
        if reduction.origin is not None:
            centre = centre + reduction.origin
        restrictions = Restrictions(self.constraints, self.penalty)
        settings = Settings(self.tol, self.max_iter, verbose=self.verbose)
        answer = solve_constrained(problem, centre, restrictions, self.solver, settings)
        return self.model(reduction, scale, *answer)

    def start_at_another_C(self, model: Model) -> Any:
        return None
