"""The ways to solve one Newton system, for any representation of the weights.

With ``Z`` the kinks' rows in the weights' space, ``T = by_theta`` and ``P`` the rest of theta's own
curvature, the system is

    [ I + Z'Z    Z'T     ] [ dw     ]      [ gradient       ]
    [ T'Z        P + T'T ] [ dtheta ]  = - [ theta_gradient ]
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtrs

from advord._typing import Floats

_RIDGES = (1e-14, 1e-11, 1e-8, 1e-5, 1e-2, 1e1)
_CG_RESIDUAL = 0.1
_MAX_CG_STEPS = 2000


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


def solve_positive(matrix: Floats, right: Floats) -> Floats:
    """Solve with a symmetric positive definite matrix, which is overwritten."""
    return dpotrs(cholesky(matrix), right, lower=1)[0] if len(right) else right


def solve_on_kinks(
    kink_gram: Floats, kink_gradient: Floats, T: Floats, P: Floats, theta_gradient: Floats
) -> tuple[Floats, Floats]:
    """Solve through ``ZZ'`` and ``Z gradient``, one equation a kink.

    Returns ``z`` and ``dtheta``, where ``dw = -gradient - Z'z``.
    """
    if not len(T):
        return kink_gradient, solve_positive(P, -theta_gradient)
    kink_gram.ravel()[:: len(T) + 1] += 1
    factor = cholesky(kink_gram)
    right = np.empty((len(T), 1 + T.shape[1]), order="F")
    right[:, 0], right[:, 1:] = kink_gradient, T
    whitened = dtrtrs(factor, right, lower=1, overwrite_b=1)[0]
    gradient, T = whitened[:, 0], whitened[:, 1:]
    d_theta = solve_positive(P + T.T @ T, gradient @ T - theta_gradient)
    return dtrtrs(factor, T @ d_theta - gradient, lower=1, trans=1)[0], d_theta


def solve_iteratively(
    to_kinks: Callable[[Floats], Floats],
    from_kinks: Callable[[Floats], Floats],
    inner: Callable[[Floats, Floats], float],
    diagonal: Floats | float,
    gradient: Floats,
    T: Floats,
    P: Floats,
    theta_gradient: Floats,
) -> tuple[Floats, Floats]:
    """Conjugate gradients on the weights, with theta eliminated. Every iterate goes downhill."""
    inverse = solve_positive(P + T.T @ T, np.eye(len(P)))
    residual = from_kinks(T @ (inverse @ theta_gradient)) - gradient
    step, direction = np.zeros_like(gradient), residual / diagonal
    size = first_size = inner(residual, direction)
    for _ in range(_MAX_CG_STEPS):
        if size <= _CG_RESIDUAL**2 * first_size:
            break
        z = to_kinks(direction)
        image = direction + from_kinks(z - T @ (inverse @ (z @ T)))
        length = size / inner(direction, image)
        step += length * direction
        residual -= length * image
        scaled = residual / diagonal
        size, last_size = inner(residual, scaled), size
        direction = scaled + size / last_size * direction
    return step, -inverse @ (theta_gradient + to_kinks(step) @ T)
