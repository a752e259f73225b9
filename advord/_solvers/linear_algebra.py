"""The ways to solve one Newton system, for any representation of the weights.

With ``Z`` the Hessian's terms in the weights' space, ``T = by_theta`` and ``P = theta_only``, it is

    [ I + Z'Z    Z'T     ] [ dw     ]      [ gradient       ]
    [ T'Z        P + T'T ] [ dtheta ]  = - [ theta_gradient ]
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtrs

from advord._utils.typing import Floats, Ints

Operator: TypeAlias = Callable[[Floats], Floats]

_JITTERS = (1e-14, 1e-11, 1e-8, 1e-5, 1e-2, 1e1)  # added to a diagonal in turn, until it factors
_CG_RESIDUAL = 0.1  # an inexact step will do, since the next one corrects it
_MAX_CG_STEPS = 2000  # rounding can keep the residual from falling
_TRUST_RADIUS = 10.0  # in units of the loss, and in temperatures
_MAX_TRIALS = 40  # enough to shorten a step until rounding hides it
_ARMIJO = 0.1  # the share of the promised fall that a step past the minimum must deliver
_LEAST_RISE = 0.3  # Wolfe's curvature condition
_AIMED_RISE = 0.9  # just short of the minimum
_BACKTRACK_POWER = 0.6  # the slope grows faster than the length, as more rows meet their kinks
_SAFEGUARD = 0.2  # a trial stays this far inside its bracket, so that the bracket shrinks
ROUNDING = 1e-14  # relative error of the objective


class Hessian(NamedTuple):
    """A loss's second derivative along ``(ds, dtheta)``, as a sum of squared terms:

    ``sum_t (by_score[t] . ds[rows[t]] + by_theta[t] . dtheta)^2 + dtheta' theta_only dtheta``

    ``rows`` is sorted. With several scores, each row of ``by_score`` sums to zero, and ``theta``
    is empty or an intercept for each score.
    """

    rows: Ints
    by_score: Floats
    by_theta: Floats
    theta_only: Floats

    def terms(self, scores: Floats) -> Floats:
        """``Z w``, from the scores of ``rows``."""
        return np.einsum("tr,tr->t", self.by_score, scores)


def trust_radius(unit: float, temperature: float = 0.0) -> float:
    """About the farthest that one step may move a threshold."""
    return _TRUST_RADIUS * (unit + temperature)


def theta_damping(gradient: Floats, second: Floats, radius: float) -> Floats:
    """What to add to theta's second derivatives, so that it moves by about ``radius`` at most.

    A threshold far from every row has only rho to hold it, and would take the step over.
    """
    return np.maximum(np.abs(gradient) / radius - second, 0.0)


def line_search(
    visit: Callable[[float], tuple[float, float]], decrement: float, objective: float
) -> float:
    """A length up to 1 at which the function has fallen, and its slope has largely gone.

    ``visit`` gives the rise in the slope, and the fall in the function, at a length. Its last call
    is at the answer. The rise is interpolated as a power of the length, since the right length can
    lie orders of magnitude below 1.
    """
    short = short_rise = 0.0
    long = long_rise = length = 1.0
    for _ in range(_MAX_TRIALS):
        rise, fall = visit(length)
        rise = rise / decrement
        fall = fall - ROUNDING * abs(objective)
        # Where the fall is too small to measure, a slope that is still downhill proves it.
        if rise <= 1 + 1e-6 or fall >= _ARMIJO * length * decrement:
            if length == 1 or rise >= _LEAST_RISE:
                return length
            short = length
            short_rise = max(rise, 1e-12)
        else:
            long = length
            long_rise = rise if np.isfinite(rise) else 1e30
        if short:
            share = np.log(_AIMED_RISE / short_rise) / np.log(long_rise / short_rise)
            length = short * (long / short) ** min(max(share, _SAFEGUARD), 1 - _SAFEGUARD)
        else:
            length = long * (_AIMED_RISE / long_rise) ** _BACKTRACK_POWER
    visit(short)
    return short


def cholesky(matrix: Floats) -> Floats:
    """The factor of a symmetric row-major matrix, which it overwrites.

    The jitter is relative to each diagonal entry, so the columns' units do not matter. It grows
    where rounding has made the matrix indefinite; the step then still goes downhill.
    """
    diagonal = matrix.diagonal().copy()
    factor = matrix.T
    for jitter in _JITTERS:
        factor.T.ravel()[:: len(factor) + 1] = diagonal * (1 + jitter)
        factor, failed = dpotrf(factor, lower=1, clean=0, overwrite_a=1)
        if not failed:
            return factor
        untouched = np.triu(factor, 1)
        factor = np.add(untouched, untouched.T, out=factor)
    raise np.linalg.LinAlgError("The Newton system is not positive definite.")


def factored(matrix: Floats) -> Operator:
    """A function that solves with a symmetric positive definite matrix, which is overwritten."""
    if not len(matrix):
        return np.copy
    factor = cholesky(matrix)
    return lambda right: dpotrs(factor, right, lower=1)[0]


def solve_positive(matrix: Floats, right: Floats) -> Floats:
    """Solve with a symmetric positive definite matrix, which is overwritten."""
    return factored(matrix)(right)


def solve_in_weights(
    system: Floats, gradient: Floats, theta_gradient: Floats
) -> tuple[Floats, Floats]:
    """Solve by Cholesky's method. ``system`` is the whole matrix but for I, and is overwritten.

    It is ordered as each score's weights in turn, then theta.
    """
    size = gradient.size
    system.ravel()[: size * (len(system) + 1) : len(system) + 1] += 1
    step = solve_positive(system, -np.concatenate((gradient.ravel("F"), theta_gradient)))
    return np.ascontiguousarray(step[:size].reshape(gradient.shape, order="F")), step[size:]


def centre_across_classes(d_weights: Floats, d_theta: Floats) -> None:
    """Take out of a step, in place, the part that raises every class's score alike.

    That part changes no loss, so nothing would hold back rounding there.
    """
    if (n_scores := d_weights.shape[1]) > 1:
        d_weights -= d_weights.mean(axis=1, keepdims=True)
        d_theta -= d_theta.sum() / n_scores


def solve_woodbury(
    term_gram: Floats, term_gradient: Floats, hessian: Hessian, theta_gradient: Floats
) -> tuple[Floats, Floats]:
    """Solve by the Woodbury identity, from ``ZZ'`` and ``Z gradient``: one equation a term.

    Returns ``z``, where ``dw = -gradient - Z'z``, and ``dtheta``, from its Schur complement.
    """
    T, P = hessian.by_theta, hessian.theta_only
    if not len(T):
        return term_gradient, solve_positive(P, -theta_gradient)
    term_gram.ravel()[:: len(T) + 1] += 1
    factor = cholesky(term_gram)
    right = np.empty((len(T), 1 + T.shape[1]), order="F")
    right[:, 0] = term_gradient
    right[:, 1:] = T
    whitened = dtrtrs(factor, right, lower=1, overwrite_b=1)[0]
    gradient, T = whitened[:, 0], whitened[:, 1:]
    d_theta = solve_positive(P + T.T @ T, gradient @ T - theta_gradient)
    return dtrtrs(factor, T @ d_theta - gradient, lower=1, trans=1)[0], d_theta


def solve_by_schur_complement(
    to_terms: Operator,
    from_terms: Operator,
    inner: Callable[[Floats, Floats], float],
    precondition: Operator,
    hessian: Hessian,
    gradient: Floats,
    theta_gradient: Floats,
) -> tuple[Floats, Floats, int]:
    """Eliminate theta, and iterate on the weights. Returns both steps, and the iterations."""
    T = np.asfortranarray(hessian.by_theta)
    inverse = solve_positive(hessian.theta_only + T.T @ T, np.eye(T.shape[1]))

    def times(vector: Floats) -> Floats:
        z = to_terms(vector)
        return vector + from_terms(z - T.dot(inverse.dot(z.dot(T))))

    right = from_terms(T @ (inverse @ theta_gradient)) - gradient
    step, count = conjugate_gradients(times, precondition, inner, right)
    return step, -inverse @ (theta_gradient + to_terms(step) @ T), count


def conjugate_gradients(
    times: Operator,
    precondition: Operator,
    inner: Callable[[Floats, Floats], float],
    right: Floats,
    tolerance: float = _CG_RESIDUAL,
    is_done: Callable[[float, Floats], bool] | None = None,
) -> tuple[Floats, int]:
    """Solve ``times(step) = right`` roughly, and count the iterates. Each goes downhill.

    ``is_done`` is told the length of each move and the residual after it, and may end the solve.
    """
    step = np.zeros_like(right)
    residual = right.copy()
    direction = precondition(right)
    size = first_size = inner(residual, direction)
    count = 0
    while count < _MAX_CG_STEPS and size > tolerance**2 * first_size:
        image = times(direction)
        length = size / inner(direction, image)
        step += length * direction
        residual -= length * image
        if is_done is not None and is_done(length, residual):
            return step, count + 1
        scaled = precondition(residual)
        size, last_size = inner(residual, scaled), size
        direction = scaled + size / last_size * direction
        count = count + 1
    return step, count
