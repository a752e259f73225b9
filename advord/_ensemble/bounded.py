"""A soft game in which some weights must be at least zero, by Newton steps within those bounds.

The dual is the usual one, except that a bounded weight adds to its norm only where the adversary's
mismatch would push that weight above zero.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from advord._ordinal.design import DesignMatrix
from advord._ordinal.losses import Soft
from advord._ordinal.problem import Certificate, Point, Problem
from advord._solvers.smooth.curvature import Curvature
from advord._utils.typing import Floats

_MOST_STEPS = 100
_MOST_HALVINGS = 40
_ARMIJO = 0.1  # the share of its promised fall that a step must achieve
_ROUNDING = 1e-13  # of the objective, below which a fall cannot be measured


def solve_bounded(
    problem: Problem, n_free: int, start: Point, tol: float
) -> tuple[Point, Certificate]:
    """The optimum of a one-score problem whose weights, after the first ``n_free``, are >= 0."""
    point = start
    for _ in range(_MOST_STEPS):
        certificate, gradient, pair = _evaluate(problem, point, n_free)
        if certificate.gap <= tol:
            return point, certificate
        position = np.r_[point.coef[:, 0], point.theta]
        step = _newton_step(problem, n_free, position, gradient, pair)
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            coef, theta = np.split(position + length * step, [len(point.coef)])
            fall = certificate.primal - problem.primal_value(coef[:, None], theta)
            if fall >= -_ARMIJO * length * gradient @ step - _ROUNDING * certificate.primal:
                break
        point = Point(coef[:, None], theta)
    return point, _evaluate(problem, point, n_free)[0]


def _evaluate(problem: Problem, point: Point, n_free: int) -> tuple[Certificate, Floats, Floats]:
    """The certificate, the gradient by the weights and theta, and the adversary's best reply."""
    assert isinstance(problem.loss, Soft)
    scores = problem.design.scores(point.coef)
    pair = problem.loss.soft_maxima(problem.features.potentials(scores, point.theta))[1]
    totals = problem.totals(pair.reshape(-1, len(scores)).T)
    gradient = np.r_[
        (point.coef + totals.by_coef)[:, 0], problem.rho * point.theta + totals.by_theta
    ]
    feasible = np.r_[totals.by_coef[:n_free], np.minimum(totals.by_coef[n_free:], 0)]
    loss = problem.loss_of_scores(scores, point.theta)
    return problem.certificate(point, loss, totals._replace(by_coef=feasible)), gradient, pair


def _newton_step(
    problem: Problem, n_free: int, position: Floats, gradient: Floats, pair: Floats
) -> Floats:
    """The step to the minimum of the quadratic model, within the bounds."""
    design, loss = problem.design, problem.loss
    assert isinstance(design, DesignMatrix) and isinstance(loss, Soft)
    weights = np.outer(loss.shares / loss.temperature, problem.row_C)
    hessian = Curvature(problem.features, pair, weights).matrix(design, np.arange(pair.shape[2]))
    indices = np.arange(len(position))
    hessian[indices, indices] += np.where(indices < design.n_coef, 1, problem.rho)
    is_bounded = (indices >= n_free) & (indices < design.n_coef)
    free = indices[~is_bounded]
    # A weight that is zero, and that the gradient holds there, sits this step out.
    bounded = indices[is_bounded & ((position > 0) | (gradient < 0))]
    order = np.r_[free, bounded]
    # The model is |factor @ x - target|^2 / 2, and its last rows hold the bounded weights alone.
    factor = cholesky(hessian[np.ix_(order, order)])
    target = factor @ position[order] - solve_triangular(factor, gradient[order], trans="T")
    split = len(free)
    best = np.zeros(len(position))
    if len(bounded):
        best[bounded] = nnls(factor[split:, split:], target[split:], maxiter=30 * len(bounded))[0]
    remainder = target[:split] - factor[:split, split:] @ best[bounded]
    best[free] = solve_triangular(factor[:split, :split], remainder)
    return best - position
