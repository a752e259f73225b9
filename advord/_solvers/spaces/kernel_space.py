"""Weights as combinations of the training rows in a kernel's feature space.

A vector is (2, n_scores, n): the coefficients, then the scores that they give. Carrying both means
that a step reads only the Gram matrix's rows for the examples that changed.
"""

import numpy as np

from advord._ordinal.design import Gram
from advord._solvers.spaces.linear_algebra import solve_by_schur_complement, solve_woodbury
from advord._solvers.spaces.space import Hessian
from advord._utils.jit import compiled
from advord._utils.typing import Floats, Ints

# Several terms a row can make the system larger than the Gram matrix. Past this size that memory
# has not been checked for, so such a system is solved without being formed.
_ALWAYS_FACTORED = 4000


class KernelSpace:
    def __init__(self, gram: Gram, few_change: bool) -> None:
        self._design = gram
        self._few_change = few_change
        self._last_combination: Floats | None = None
        self.n_iterations = 0

    def vector(self, coef: Floats) -> Floats:
        if self._few_change:
            return self._expand(np.arange(len(coef)), coef)
        return np.array([coef.T, self._design.scores(coef).T])

    def coef(self, vector: Floats) -> Floats:
        return vector[0].T

    def scores(self, vector: Floats) -> Floats:
        return vector[1].T

    def inner(self, first: Floats, second: Floats) -> float:
        return float(np.vdot(first[0], second[1]))

    def combine(self, row_weights: Floats) -> Floats:
        last = self._last_combination
        if last is None or not self._few_change:
            combination = self.vector(row_weights)
        else:
            combination = last + self.vector(row_weights - last[0].T)
            combination[0] = row_weights.T
        self._last_combination = combination
        return combination

    def prune(self, vector: Floats, score_gradient: Floats) -> Floats:
        """Drop the rows that are no support vectors, where short steps have left a remainder."""
        self._last_combination = None
        return self.vector(vector[0].T * score_gradient.any(axis=1, keepdims=True))

    def newton_step(
        self, hessian: Hessian, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        rows, U = hessian.rows, hessian.by_score

        def to_terms(vector: Floats) -> Floats:
            return hessian.terms(vector[1].T[rows])

        def from_terms(z: Floats) -> Floats:
            return self._expand(rows, U * z[:, None])

        self.n_iterations = 0
        if len(rows) > max(_ALWAYS_FACTORED, self._design.n_coef):
            step, d_theta, self.n_iterations = solve_by_schur_complement(
                to_terms, from_terms, self.inner, np.copy, hessian, gradient, theta_gradient
            )
            return step, d_theta
        term_gram = np.empty((len(rows), len(rows)))
        _fill_term_gram(
            self._design.matrix, rows.view(np.uintp), np.ascontiguousarray(U.T), term_gram
        )
        z, d_theta = solve_woodbury(term_gram, to_terms(gradient), hessian, theta_gradient)
        return -gradient - from_terms(z), d_theta

    def _expand(self, rows: Ints, weights: Floats) -> Floats:
        """The vector ``sum_t weights[t] phi(x[rows[t]])``."""
        vector = np.zeros((2, weights.shape[1], self._design.n_coef))
        _add_rows(self._design.matrix, rows, np.ascontiguousarray(weights), vector[0], vector[1])
        return vector


@compiled
def _add_rows(gram: Floats, rows: Ints, weights: Floats, coef: Floats, scores: Floats) -> None:
    for t in range(len(rows)):
        i = rows[t]
        for r in range(len(coef)):
            weight = weights[t, r]
            if weight != 0.0:
                coef[r, i] += weight
                for j in range(len(gram)):
                    scores[r, j] += weight * gram[i, j]


@compiled
def _fill_term_gram(gram: Floats, rows: Ints, U: Floats, out: Floats) -> None:
    """``gram[rows, rows] * (U' U)``, elementwise. A column of U has few non-zeros."""
    for a in range(len(rows)):
        for b in range(len(rows)):
            out[a, b] = 0.0
        for r in range(len(U)):
            weight = U[r, a]
            if weight != 0.0:
                for b in range(len(rows)):
                    out[a, b] += weight * U[r, b]
        source = gram[rows[a]]
        for b in range(len(rows)):
            out[a, b] *= source[rows[b]]
