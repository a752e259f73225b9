"""The ways to solve one Newton system, for any representation of the weights.

With ``Z`` the Hessian's terms in the weights' space, ``T = by_theta`` and ``P = theta_only``, it is

    [ I + Z'Z    Z'T     ] [ dw     ]      [ gradient       ]
    [ T'Z        P + T'T ] [ dtheta ]  = - [ theta_gradient ]
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtrs

from advord._solvers.spaces.space import Hessian
from advord._utils.typing import Floats

Operator: TypeAlias = Callable[[Floats], Floats]

_RIDGES = (1e-14, 1e-11, 1e-8, 1e-5, 1e-2, 1e1)
_CG_RESIDUAL = 0.1  # an inexact step will do, since the next one corrects it
_MAX_CG_STEPS = 2000  # rounding can keep the residual from falling


def cholesky(matrix: Floats) -> Floats:
    """The factor of a symmetric row-major matrix, which it overwrites.

    The ridge is relative to each diagonal entry, so the columns' units do not matter. It grows
    where rounding has made the matrix indefinite; the step then still goes downhill.
    """
    diagonal, factor = matrix.diagonal().copy(), matrix.T
    for ridge in _RIDGES:
        factor.T.ravel()[:: len(factor) + 1] = diagonal * (1 + ridge)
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
    return dpotrs(cholesky(matrix), right, lower=1)[0] if len(right) else right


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
    right[:, 0], right[:, 1:] = term_gradient, T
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
    """Solve ``times(step) = right`` roughly, and count the iterates. Each goes downhill."""
    step, residual, direction = np.zeros_like(right), right.copy(), precondition(right)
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
        direction, count = scaled + size / last_size * direction, count + 1
    return step, count
