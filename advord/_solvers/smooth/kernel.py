"""The Newton system of an exact kernel, by a Krylov method that only multiplies by the Gram matrix.

With theta eliminated it is ``(I + D G) step = residual``, where ``D`` is the rows' curvature. The
preconditioner solves the same system for a Nystroem approximation of ``G`` with the exact diagonal.
That is not symmetric in the kernel's inner product, so each direction is made conjugate to all the
earlier ones. The step is then the quadratic model's minimum over them, and so goes downhill.
"""

import numpy as np

from advord._ordinal.design import Gram
from advord._solvers.curvature import Curvature, Direction
from advord._solvers.linear_algebra import Operator, factored
from advord._utils.memory import affordable, row_blocks
from advord._utils.typing import Floats

_RESIDUAL = 0.07  # an inexact step will do, since the next one corrects it
_MAX_DIRECTIONS = 40  # all are kept in memory; the next Newton step goes on from where they end
_FIRST_RANK = 2.0  # times the root of the rows: building then costs about one product
_RANK_GROWTH = 1.6
_STALE = 0.3  # a relative change in the rows' curvature that costs more than a new build does
_MAX_FACTOR_BYTES = 2**28
_FEW_DIRECTIONS = 4  # a solve takes about this many at best
_BUILDS_A_SOLVE = (
    3  # iterations that cost more than this many preconditioners call for a better one
)
_MAX_DIRECT_BYTES = 2**30  # for the whole Gram matrix and the direct method's system
# A cost is measured in the time that a product takes over one entry of the Gram matrix.
_FLOPS = 9  # that BLAS does in this time
_TERM_COST = 15  # of forming one entry of the direct method's system
_CALLS_COST = 300_000  # of the Python around one iteration


class KernelSystem:
    """Raises its preconditioner's rank for as long as that is cheaper than more iterations."""

    def __init__(self, gram: Gram, n_scores: int) -> None:
        self._gram = gram
        self._n_scores = n_scores
        self._rank = self._allowed(max(_FIRST_RANK * np.sqrt(gram.n_coef), gram.known_rank))
        self._last_count = _FEW_DIRECTIONS
        self._by_score: list[Operator] = []
        self._built_at: Floats | float = 0.0

    def loses_to_factoring(self, n_terms: int) -> bool:
        """Whether the last solve cost more than a direct one on this many terms would."""
        cost = n_terms**3 / (3 * _FLOPS) + _TERM_COST * n_terms**2
        if cost >= self._iterations_cost() + self._build_cost():
            return False
        n_bytes = 8 * (self._gram.n_coef**2 + n_terms**2)
        return n_bytes <= _MAX_DIRECT_BYTES and affordable(n_bytes) == n_bytes

    def solve(
        self, curvature: Curvature, gradient: Floats, theta_gradient: Floats, enough: float
    ) -> Direction:
        """Vectors are ``KernelSpace``'s: coefficients, then scores, each (n_scores, n)."""
        self._refresh(curvature)
        factor, rest = self._gram.low_rank(self._rank)
        residual = -gradient[0] - curvature.eliminated(0 * gradient[1].T, theta_gradient).T
        # For each: its coefficients, its scores, and the coefficients of the Hessian times it.
        directions = np.empty((_MAX_DIRECTIONS, 3, residual.size))
        step = np.zeros((2, residual.size))
        decrement = 0.0
        for count in range(_MAX_DIRECTIONS):
            solved = np.array([f(part) for f, part in zip(self._by_score, residual, strict=True)])
            coef = solved[:, 0]
            remaining = np.vdot(residual, solved[:, 1])
            if count and remaining <= _RESIDUAL**2 * decrement:
                break
            if count and remaining <= enough and _squared_norm(residual, factor, rest) <= enough:
                break
            if curvature.features.name == "multiclass":
                coef -= coef.mean(axis=0)
            scores = self._gram.scores(coef.T).T
            new = directions[count]
            new[0] = coef.ravel()
            new[1] = scores.ravel()
            new[2] = (coef + curvature.eliminated(scores.T, 0.0).T).ravel()
            overlaps = directions[:count, 2] @ new[1]
            new -= (overlaps @ directions[:count].reshape(count, new.size)).reshape(new.shape)
            size = new[1] @ new[2]
            if not size > 0:
                break
            new /= np.sqrt(size)
            length = new[1] @ residual.ravel()
            step += length * new[:2]
            residual -= length * new[2].reshape(residual.shape)
            decrement += length**2
        self._last_count = count
        step = step.reshape(gradient.shape)
        return Direction(step, curvature.best_theta(step[1].T, theta_gradient), step[1].T)

    def _refresh(self, curvature: Curvature) -> None:
        """Build the preconditioner again if it was too weak, or the curvature has moved on."""
        rank = self._rank
        was_slow = self._iterations_cost() > _BUILDS_A_SOLVE * self._build_cost()
        if was_slow and self._last_count > _FEW_DIRECTIONS:
            self._rank = self._allowed(_RANK_GROWTH * rank)
        parts = curvature.by_score()
        seconds = np.array([part[0] for part in parts])
        if self._rank > rank or np.abs(seconds - self._built_at).sum() >= _STALE * seconds.sum():
            self._by_score = []  # which frees the old factor
            factor, rest = self._gram.low_rank(self._rank)
            self._by_score = [_preconditioner(factor, rest, *part) for part in parts]
            self._built_at = seconds

    def _allowed(self, rank: float) -> int:
        n_rows = self._gram.n_coef
        n_bytes = min(8 * n_rows * min(int(rank), n_rows), _MAX_FACTOR_BYTES)
        return max(affordable(n_bytes) // (8 * n_rows), 1)

    def _build_cost(self) -> float:
        return self._n_scores * (self._gram.n_coef * self._rank**2 / _FLOPS + _CALLS_COST)

    def _iterations_cost(self) -> float:
        # Reading the matrix takes as long as two scores' arithmetic.
        product = self._gram.product_cost * (2 + self._n_scores) / 3
        preconditioner = 3 * self._n_scores * self._gram.n_coef * self._rank
        return self._last_count * (product + preconditioner + _CALLS_COST)


def _squared_norm(coef: Floats, factor: Floats, rest: Floats) -> float:
    """In the approximate kernel."""
    return float(np.sum((coef @ factor.T) ** 2) + np.sum(coef**2 @ rest))


def _preconditioner(
    factor: Floats, rest: Floats, second: Floats, mixed: Floats, by_theta: Floats
) -> Operator:
    """Solves one score's system for ``G = factor' factor + diag(rest)``, by Woodbury's identity.

    The function returns the step's coefficients, above their scores under this ``G``.
    """
    rank = len(factor)
    shrink = 1 / (1 + second * rest)
    roots = np.sqrt(shrink * second)
    system = np.zeros((rank + len(by_theta),) * 2)
    for rows in row_blocks(len(rest), rank):
        scaled = factor[:, rows] * roots[rows]
        system[:rank, :rank] += scaled @ scaled.T
    system.ravel()[: rank * (len(system) + 1) : len(system) + 1] += 1
    shrunk = mixed * shrink
    system[rank:, :rank] = shrunk @ factor.T
    system[:rank, rank:] = system[rank:, :rank].T
    system[rank:, rank:] = by_theta - (shrunk * rest) @ mixed.T
    solve_system = factored(system)

    def solve(residual: Floats) -> Floats:
        right = np.concatenate([factor @ (shrink * residual), -shrunk.dot(rest * residual)])
        solution = solve_system(right)
        scores = solution[:rank] @ factor
        coef = shrink * (residual - second * scores - solution[rank:] @ mixed)
        return np.array([coef, scores + rest * coef])

    return solve
