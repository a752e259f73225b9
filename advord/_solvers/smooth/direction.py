"""Solve the soft game's Newton system, in the way that suits its shape."""

from functools import cached_property

import numpy as np
from scipy import sparse

from advord._ordinal.design import DesignMatrix, PrincipalColumns
from advord._ordinal.problem import Problem
from advord._solvers.smooth.curvature import Curvature
from advord._solvers.smooth.principal import PrincipalSystem
from advord._solvers.spaces.linear_algebra import (
    conjugate_gradients,
    solve_in_weights,
    solve_positive,
)
from advord._solvers.spaces.space import Space
from advord._utils.typing import Floats

# Beside the penalty's curvature of 1, rows that together add less than this change a step little.
_NEGLIGIBLE = 1e-3
# With several scores: the most weights, or terms, for which a factor beats conjugate gradients.
_FACTORED_WEIGHTS, _FACTORED_TERMS = 1200, 1500
_SPARSE_FACTOR_FLOPS = 3e9
_CG_RESIDUAL = 0.03  # an inexact step will do, since the next one corrects it


class NewtonSystem:
    """``(penalties + curvature) step = -gradient``, for the Hessians of one design."""

    def __init__(self, problem: Problem, space: Space) -> None:
        self._design, self._space = problem.design, space
        self._row_C, self._principal = problem.row_C, None
        # A colder game puts its curvature on a few rows, in which the columns are not orthogonal.
        is_warm = problem.loss.temperature >= problem.loss.unit
        if isinstance(problem.design, PrincipalColumns) and is_warm and problem.features.n_theta:
            self._principal = PrincipalSystem(problem.design)

    @cached_property
    def _floor(self) -> Floats:
        return self._row_C * (_NEGLIGIBLE / (self._design.total_squared_length(self._row_C) or 1.0))

    def solve(
        self, curvature: Curvature, theta_penalty: Floats, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        """The steps of the weights and of theta, whose penalty is the diagonal given."""
        if self._principal is not None:
            return self._principal.solve(curvature, theta_penalty, gradient, theta_gradient)
        if curvature.features.n_scores == 1:
            hessian = curvature.of_one_score(self._floor)
        else:
            sizes, design = curvature.term_sizes(), self._design
            if isinstance(design, DesignMatrix) and _suits_a_factor(design, gradient.size):
                rows = np.flatnonzero(sizes.max(axis=(0, 1)) > self._floor)
                system = curvature.matrix(design, rows)
                system[gradient.size :, gradient.size :] += np.diag(theta_penalty)
                return solve_in_weights(system, gradient, theta_gradient)
            if np.count_nonzero(sizes > self._floor) > _FACTORED_TERMS:
                return self._by_conjugate_gradients(
                    curvature, theta_penalty, gradient, theta_gradient
                )
            hessian = curvature.of_terms(sizes, self._floor)
        hessian = hessian._replace(theta_only=hessian.theta_only + np.diag(theta_penalty))
        return self._space.newton_step(hessian, gradient, theta_gradient)

    def _by_conjugate_gradients(
        self, curvature: Curvature, theta_penalty: Floats, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        """Iterate on the weights' Schur complement, with the Hessian as an operator."""
        space, A, B = self._space, curvature.features.A, curvature.features.B
        inverse = solve_positive(curvature.by_theta + np.diag(theta_penalty), np.eye(B.shape[1]))

        def respond(vector: Floats, pull: Floats | float) -> tuple[Floats, Floats]:
            """The Hessian's product with ``vector`` and the best step of theta, and that step."""
            change = A @ space.scores(vector).T
            d_theta = -inverse @ (curvature.times(change).sum(axis=1) @ B + pull)
            response = curvature.times(change + (B @ d_theta)[:, None])
            return vector + space.combine(response.T @ A), d_theta

        diagonal: Floats | float = 1.0
        if isinstance(self._design, DesignMatrix):
            # One value a column, so that the steps stay centred across the classes.
            by_row = curvature.term_sizes().sum(axis=(0, 1)) / A.shape[1]
            diagonal = 1 + self._design.column_squares(by_row[:, None]).clip(0)
        right = -gradient - respond(np.zeros_like(gradient), theta_gradient)[0]
        step, _ = conjugate_gradients(
            lambda vector: respond(vector, 0.0)[0],
            lambda residual: residual / diagonal,
            space.inner,
            right,
            _CG_RESIDUAL,
        )
        return step, respond(step, theta_gradient)[1]


def _suits_a_factor(design: DesignMatrix, n_weights: int) -> bool:
    is_dear = sparse.issparse(design.X) and design.X.shape[0] * n_weights**2 > _SPARSE_FACTOR_FLOPS
    return n_weights <= _FACTORED_WEIGHTS and not is_dear
