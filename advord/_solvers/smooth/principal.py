"""Newton steps on principal columns, by preconditioned conjugate gradients.

Such columns are nearly orthogonal and their sizes fall steeply. So the Hessian is close to its
exact block for theta and the largest columns, beside one small block for each other column. A step
needs only two digits, so products run in float32; the gradient and the gap stay in float64.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpotrs

from advord._ordinal.design import PrincipalColumns
from advord._solvers.smooth.curvature import Curvature
from advord._solvers.spaces.linear_algebra import cholesky, conjugate_gradients
from advord._utils.memory import row_blocks
from advord._utils.typing import Floats

_RESIDUAL = 0.05  # an inexact step will do, since the next one corrects it
_BLOCK_BYTES = 2**22  # a block is read once for each score, so it should stay in the cache
_STALE_AFTER = 8  # steps; a new preconditioner costs about as much as this many
_LEADING = 7.0  # times the root of the number of columns, the exact block has about that cost


class PrincipalSystem:
    """Keeps its preconditioner from one Newton step to the next, for as long as it works."""

    def __init__(self, design: PrincipalColumns) -> None:
        self._design = design
        self._precondition: Callable[[Floats], Floats] | None = None

    def solve(
        self, curvature: Curvature, theta_penalty: Floats, gradient: Floats, theta_gradient: Floats
    ) -> tuple[Floats, Floats]:
        """As ``NewtonSystem.solve``. A vector here is each score's weights in turn, then theta."""
        Z, size, n_scores = self._design.single, gradient.size, gradient.shape[1]
        by_scores, mixed = _row_hessians(curvature)
        by_theta = curvature.by_theta + np.diag(theta_penalty)
        precondition = self._precondition or self._preconditioner(by_scores, mixed, by_theta)
        mixed = mixed.reshape(len(by_theta), -1)

        def times(vector: Floats) -> Floats:
            weights, theta = vector[:size], vector[size:]
            scores = (weights.reshape(n_scores, -1).astype(np.float32) @ Z.T).astype(np.float64)
            response = np.einsum("rsi,si->ri", by_scores, scores)
            response += (theta @ mixed).reshape(n_scores, -1)
            image = weights + (response.astype(np.float32) @ Z).ravel()
            return np.concatenate([image, mixed @ scores.ravel() + by_theta @ theta])

        right = -np.concatenate([gradient.T.ravel(), theta_gradient])
        step, n_steps = conjugate_gradients(times, precondition, np.dot, right, _RESIDUAL)
        self._precondition = precondition if n_steps <= _STALE_AFTER else None
        return step[:size].reshape(n_scores, -1).T.copy(), step[size:]

    def _preconditioner(
        self, by_scores: Floats, mixed: Floats, by_theta: Floats
    ) -> Callable[[Floats], Floats]:
        Z, n_scores = self._design.single, len(by_scores)
        width = Z.shape[1]
        n_leading = min(width, int(_LEADING * np.sqrt(width) / np.sqrt(n_scores)))
        size = n_scores * n_leading
        exact = np.zeros((size + len(by_theta),) * 2)
        small = np.zeros((n_scores, n_scores, width))
        for rows in row_blocks(len(Z), width, _BLOCK_BYTES):
            leading = np.ascontiguousarray(self._design.X[rows, -n_leading:].T)
            for r in range(n_scores):
                own = slice(r * n_leading, (r + 1) * n_leading)
                weighted = (by_scores[r, r:, None, rows] * leading).reshape(-1, leading.shape[1])
                exact[own.start : size, own] += weighted @ leading.T
                exact[size:, own] += mixed[:, r, rows] @ leading.T
            flat = by_scores[..., rows].reshape(n_scores**2, -1).astype(np.float32)
            small += (flat @ np.square(Z[rows])).reshape(small.shape)
        exact[size:, size:] = by_theta
        exact[range(size), range(size)] += 1
        factor = cholesky(np.where(np.tri(len(exact), dtype=bool), exact, exact.T))
        inverses = np.linalg.inv(small.T + np.eye(n_scores)).T.copy()
        places = np.arange(n_scores * width).reshape(n_scores, width)[:, -n_leading:]
        chosen = np.r_[places.ravel(), -len(by_theta) : 0]

        def precondition(vector: Floats) -> Floats:
            weights, theta = vector[: -len(by_theta)], vector[-len(by_theta) :]
            scaled = np.einsum("rsj,sj->rj", inverses, weights.reshape(n_scores, width))
            result = np.concatenate([scaled.ravel(), theta])
            result[chosen] = dpotrs(factor, vector[chosen], lower=1)[0]
            return result

        return precondition


def _row_hessians(curvature: Curvature) -> tuple[Floats, Floats]:
    """Each row's Hessian by two scores, (S, S, n), and by theta and a score, (n_theta, S, n)."""
    A, B = curvature.features.A, curvature.features.B
    shape = curvature.pair.shape[1:]
    responses = np.stack([curvature.times(np.broadcast_to(a[:, None], shape)) for a in A.T], axis=1)
    return np.tensordot(A.T, responses, 1), np.tensordot(B.T, responses, 1)
