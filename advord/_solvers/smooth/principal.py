"""The Newton system on many columns, sparse or through landmarks, by conjugate gradients.

A few principal columns hold most of the curvature, and the rest are nearly orthogonal. So the
Hessian is close to its block for theta and those columns, beside a diagonal for the others. A
sample of the rows gives that block.
"""

import numpy as np

from advord._ordinal.design import DesignMatrix
from advord._solvers.curvature import Curvature, Direction
from advord._solvers.linear_algebra import Operator, conjugate_gradients, factored
from advord._utils.typing import Floats

_RESIDUAL = 0.1  # an inexact step will do, since the next one corrects it
_STALE_AFTER = 8  # iterations; a new preconditioner costs about as much as this many
_LEAST_SIDE = 100  # a block this small costs less than the calls around it
_MOST_SIDE = 2000  # a larger block and its rows would take hundreds of megabytes
_SAMPLED_ROWS_A_WEIGHT = 10  # the sample's block is then within a factor of about two


class PrincipalSystem:
    """Keeps its preconditioner from one Newton step to the next, for as long as it works."""

    def __init__(self, design: DesignMatrix) -> None:
        self._design = design
        self._precondition: Operator | None = None

    def solve(
        self, curvature: Curvature, gradient: Floats, theta_gradient: Floats, enough: float
    ) -> Direction:
        """A vector here is the flat weights, then theta."""
        size = gradient.size
        scores = np.zeros((gradient.shape[1], self._design.n_rows)).T
        last_scores = scores
        single = self._design.allows_single(curvature.total())

        def split(vector: Floats) -> tuple[Floats, Floats]:
            return vector[:size].reshape(gradient.shape), vector[size:]

        def times(vector: Floats) -> Floats:
            nonlocal last_scores
            weights, theta = split(vector)
            last_scores, by_weights, by_theta = self._design.round_trip(
                weights, lambda part, rows: curvature.respond(part, theta, rows), single
            )
            by_weights += weights
            return np.concatenate([by_weights.ravel(), by_theta + curvature.theta_ridge * theta])

        def is_done(length: float, residual: Floats) -> bool:
            scores[...] += length * last_scores
            return bool(residual[:size] @ residual[:size] <= enough)

        if self._precondition is None:
            self._precondition = self._preconditioner(curvature)
        right = -np.concatenate([gradient.ravel(), theta_gradient])
        step, count = conjugate_gradients(
            times, self._precondition, np.dot, right, _RESIDUAL, is_done
        )
        if count > _STALE_AFTER:
            self._precondition = None
        d_weights = split(step)[0]
        if single:  # the objective and the gap need every digit
            scores = self._design.scores(d_weights)
        return Direction(d_weights, curvature.best_theta(scores, theta_gradient), scores)

    def _preconditioner(self, curvature: Curvature) -> Operator:
        design = self._design
        n_scores, n_theta = curvature.features.n_scores, curvature.features.n_theta
        # Along the mean Hessian's own axes, the scores are nearly independent.
        axes, by_row = curvature.principal_axes()
        diagonal = 1 + design.column_squares(by_row).clip(0)
        # Building the block then costs a few products.
        side = np.clip(np.cbrt(design.product_cost * n_scores), _LEAST_SIDE, _MOST_SIDE)
        count = min(design.n_coef, max(int(side / n_scores), 1))
        columns = np.sort(np.argpartition(diagonal.sum(axis=1), -count)[-count:])
        rows, sample = curvature.sample(
            by_row.sum(axis=1), _SAMPLED_ROWS_A_WEIGHT * count * n_scores
        )
        block = sample.matrix(DesignMatrix(design.dense_rows(rows, columns)), np.arange(len(rows)))
        block[np.diag_indices_from(block)] += np.r_[
            np.ones(count * n_scores), curvature.theta_ridge
        ]
        solve_block = factored(block)
        size = diagonal.size
        places = (np.arange(n_scores)[:, None] + n_scores * columns).ravel()
        places = np.r_[places, size : size + n_theta]

        def precondition(vector: Floats) -> Floats:
            result = np.empty_like(vector)
            weights = vector[:size].reshape(diagonal.shape)
            scaled = weights / diagonal if n_scores == 1 else (weights @ axes / diagonal) @ axes.T
            result[:size] = scaled.ravel()
            result[places] = solve_block(vector[places])
            return result

        return precondition
