"""The stochastic average gradient method of the paper's section 3.5.1.

An example's subgradient is fixed by the two labels that reach the maxima of Eq. (5), so the method
stores that pair and nothing else. The loss is not smooth, and nothing guarantees convergence: the
step is halved from stage to stage, and the best certified point is returned.
"""

import numpy as np
from scipy import sparse

from advord._ordinal.design import DesignMatrix
from advord._ordinal.problem import Point, Problem, Solution, relative_gap
from advord._solvers.settings import Settings, progress
from advord._utils.jit import compiled
from advord._utils.memory import row_blocks
from advord._utils.typing import Floats, Ints

_DEFAULT_EPOCHS = 1000
_FIRST_STEP = 1000.0  # in unit steps
_STAGES = 14  # halved at each, the step ends near a tenth
_SINKHORN_PASSES = 200  # each is only a product with an (n, K) matrix
_SINKHORN_FLOOR = 1e-6  # lets it reach labels that nobody played
_WORK_PER_CALL = 2**24  # little enough that Ctrl-C is answered promptly


def solve_sag(problem: Problem, settings: Settings) -> Solution:
    table = _GradientTable(problem, settings.start)
    rng = np.random.default_rng(settings.seed)
    n_rows = len(problem.ranks)
    n_epochs = settings.max_iter or _DEFAULT_EPOCHS
    best = table.point()
    primal = problem.primal_value(table.coef, table.theta)
    adversary = np.eye(problem.loss.n_classes)[problem.ranks]
    dual = problem.dual_value(adversary)
    with progress(settings, "sag", "epochs") as record:
        for stage in range(_STAGES):
            length = n_epochs // _STAGES + (stage < n_epochs % _STAGES)
            # Only the certificate uses this mean of the stored pairs, which alone bound poorly.
            mean_play = np.zeros_like(adversary)
            for count in range(1, length + 1):
                table.visit(rng.integers(n_rows, size=n_rows), _FIRST_STEP / 2**stage)
                mean_play += (table.play() - mean_play) / count
                if (value := problem.primal_value(table.coef, table.theta)) < primal:
                    best = table.point()
                    primal = value
                play = _sinkhorn(problem, mean_play) if count == length else mean_play
                if (value := problem.dual_value(play)) > dual:
                    adversary = play.copy()
                    dual = value
                record.record(relative_gap(primal - dual, primal, problem.total_C))
                if record.gaps[-1] <= settings.tol:
                    return Solution(best, adversary, len(record.gaps), record.gaps)
    return Solution(best, adversary, len(record.gaps), record.gaps)


def _sinkhorn(problem: Problem, play: Floats) -> Floats:
    """Rescale towards the labels' own totals: a small rho punishes any difference."""
    observed = np.bincount(problem.ranks, problem.row_C, play.shape[1])
    play, scales = play + _SINKHORN_FLOOR, np.ones(play.shape[1])
    for _ in range(_SINKHORN_PASSES if problem.features.n_theta else 0):
        scales = observed / ((problem.row_C / (play @ scales)) @ play)
    return play * scales / (play @ scales)[:, None]


class _GradientTable:
    """The parameters, each example's last pair, and the sum of the gradients that those give."""

    def __init__(self, problem: Problem, start: Point | None) -> None:
        assert isinstance(problem.design, DesignMatrix)
        self._problem = problem
        X = sparse.csr_array(problem.design.X)
        centre = problem.design.centre
        self._centre = np.zeros(X.shape[1]) if centre is None else centre
        self._rows = X.data.copy(), X.indices.astype(np.intp), X.indptr.astype(np.intp)
        start = start or problem.origin()
        self.coef = start.coef.copy()
        self.theta = start.theta.copy()
        # The true label twice is the pair whose gradient is zero.
        self._pairs = np.column_stack([problem.ranks] * 2)
        self._sums = np.zeros_like(self.coef), np.zeros_like(self.theta)
        squares = X.power(2).sum(axis=1) - 2 * (X @ self._centre) + self._centre @ self._centre
        spread = np.ptp(problem.features.A, axis=0).max()
        # At this step, an epoch moves a typical example's potentials by at most about one.
        self._unit_step = 1 / (len(squares) * (problem.row_C @ (1 + squares * spread)))

    def point(self) -> Point:
        return Point(self.coef.copy(), self.theta.copy())

    def play(self) -> Floats:
        halves = np.eye(self._problem.loss.n_classes) / 2
        return halves.take(self._pairs[:, 0], axis=0) + halves.take(self._pairs[:, 1], axis=0)

    def visit(self, order: Ints, step: float) -> None:
        problem = self._problem
        features = self._problem.features
        data = (*self._rows, self._centre, problem.row_C, features.A, features.B)
        state = (self.coef, self.theta, self._pairs, *self._sums)
        for block in row_blocks(len(order), self.coef.size, 8 * _WORK_PER_CALL):
            _visit(*data, *state, order[block], step * self._unit_step, problem.rho)


@compiled
def _visit(
    values: Floats,
    columns: Ints,
    starts: Ints,
    centre: Floats,
    row_C: Floats,
    A: Floats,
    B: Floats,
    coef: Floats,
    theta: Floats,
    pairs: Ints,
    coef_sum: Floats,
    theta_sum: Floats,
    order: Ints,
    step: float,
    rho: float,
) -> None:
    x = np.empty(len(coef))
    scores = np.empty(coef.shape[1])
    for i in order:
        for a in range(len(x)):
            x[a] = -centre[a]
        for entry in range(starts[i], starts[i + 1]):
            x[columns[entry]] += values[entry]
        scores[:] = 0.0
        for a in range(len(x)):
            for r in range(len(scores)):
                scores[r] += x[a] * coef[a, r]
        up = 0
        down = 0
        highest_up = -np.inf
        highest_down = -np.inf
        for j in range(len(A)):
            f = 0.0
            for r in range(len(scores)):
                f += A[j, r] * scores[r]
            for k in range(len(theta)):
                f += B[j, k] * theta[k]
            if f + j > highest_up:
                up = j
                highest_up = f + j
            if f - j > highest_down:
                down = j
                highest_down = f - j
        old_up = pairs[i, 0]
        old_down = pairs[i, 1]
        half = row_C[i] / 2
        if up != old_up or down != old_down:
            pairs[i, 0] = up
            pairs[i, 1] = down
            for r in range(len(scores)):
                change = half * (A[up, r] + A[down, r] - A[old_up, r] - A[old_down, r])
                for a in range(len(x)):
                    coef_sum[a, r] += change * x[a]
            for k in range(len(theta)):
                theta_sum[k] += half * (B[up, k] + B[down, k] - B[old_up, k] - B[old_down, k])
        # The ridges are taken implicitly, which is stable for any step.
        for a in range(len(x)):
            for r in range(len(scores)):
                coef[a, r] = (coef[a, r] - step * coef_sum[a, r]) / (1.0 + step)
        for k in range(len(theta)):
            theta[k] = (theta[k] - step * theta_sum[k]) / (1.0 + step * rho)
