"""Solve the soft game's Newton system, in the way that suits its shape."""

from functools import cached_property

import numpy as np

from advord._ordinal.design import DesignMatrix, Gram
from advord._ordinal.problem import Problem
from advord._ordinal.tiles import LandmarkColumns
from advord._solvers.smooth.curvature import Curvature, Direction
from advord._solvers.smooth.kernel import KernelSystem
from advord._solvers.smooth.principal import PrincipalSystem
from advord._solvers.spaces.linear_algebra import centre_across_classes, solve_in_weights
from advord._solvers.spaces.space import Space
from advord._utils.typing import Floats
from advord._utils.validation import issparse

# Beside the ridge's curvature of 1, rows that together add less than this change a step little.
_NEGLIGIBLE = 1e-3
_FACTORED_WEIGHTS = 1200  # of several scores on dense columns; with more, iterating is quicker
_FACTORED_TERMS = 500
_SPARSE_FACTOR_FLOPS = 1e8


class NewtonSystem:
    """``(ridges + curvature) step = -gradient``, for the Hessians of one design."""

    def __init__(self, problem: Problem, space: Space) -> None:
        self._design = design = problem.design
        self._space = space
        self._row_C = problem.row_C
        self._iterative = (
            KernelSystem(design, problem.features.n_scores)
            if isinstance(design, Gram)
            else PrincipalSystem(design)
        )

    @cached_property
    def _floor(self) -> Floats:
        return self._row_C * (_NEGLIGIBLE / (self._design.total_squared_length(self._row_C) or 1.0))

    def solve(
        self, curvature: Curvature, gradient: Floats, theta_gradient: Floats, enough: float
    ) -> Direction:
        """An iteration may stop once the next gradient's squared norm is down to ``enough``."""
        steps = self._by_factor(curvature, gradient, theta_gradient)
        if steps is None:
            return self._iterative.solve(curvature, gradient, theta_gradient, enough)
        if curvature.features.name == "multiclass":  # other maps' scores are not one a class
            centre_across_classes(*steps)
        return Direction(*steps, self._space.scores(steps[0]))

    def _suits_terms(self, n_terms: int) -> bool:
        if isinstance(self._iterative, KernelSystem):
            return self._iterative.loses_to_factoring(n_terms)
        return n_terms <= _FACTORED_TERMS

    def _by_factor(
        self, curvature: Curvature, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats] | None:
        """The steps of the weights and of theta, or None where iterating is quicker."""
        design = self._design
        if isinstance(design, LandmarkColumns):
            return None
        n_scores = curvature.features.n_scores
        suits_weights = isinstance(design, DesignMatrix) and _suits_a_factor(design, n_scores)
        if n_scores == 1:
            if not suits_weights and not self._suits_terms(curvature.count_rows(self._floor)):
                return None
            hessian = curvature.of_one_score(self._floor)
        else:
            sizes = curvature.term_sizes()
            if suits_weights:
                rows = np.flatnonzero(sizes.max(axis=(0, 1)) > self._floor)
                system = curvature.matrix(design, rows)
                system[gradient.size :, gradient.size :] += np.diag(curvature.theta_ridge)
                return solve_in_weights(system, gradient, theta_gradient)
            if not self._suits_terms(np.count_nonzero(sizes > self._floor)):
                return None
            hessian = curvature.of_terms(sizes, self._floor)
        hessian = hessian._replace(theta_only=hessian.theta_only + np.diag(curvature.theta_ridge))
        return self._space.newton_step(hessian, gradient, theta_gradient)


def _suits_a_factor(design: DesignMatrix, n_scores: int) -> bool:
    n_weights = design.n_coef * n_scores
    if issparse(design.X):
        return (
            design.n_rows * n_weights**2 <= _SPARSE_FACTOR_FLOPS and n_weights <= _FACTORED_WEIGHTS
        )
    return n_scores == 1 or n_weights <= _FACTORED_WEIGHTS
