"""Run OSQP to high accuracy, by giving each constraint a step size of its own.

ADMM converges fast if its step ``rho`` is large on the constraints that bind and small on the rest,
and slowly under any one step for all. OSQP has no such setting, but scaling a constraint's row by
``sqrt(rho)`` has the same effect. So it runs in short rounds, and the rows are scaled between them.
"""

from collections.abc import Iterator

import numpy as np
import osqp

from advord.modeling._backend import QuadraticProgram, osqp_lock

_MAX_ITER = 10_000
_ROUND = 50
_GROWTH = 3.0
_LARGEST_STEP = 1e5
_EQUALITY_FACTOR = 1e3  # OSQP's own, on the step of an equality

# The caller judges each round, so none of OSQP's own tests may end one.
_SETTINGS = {
    "verbose": False,
    "scaling": 0,
    "adaptive_rho": False,
    "rho": 1.0,
    "sigma": 1e-4,  # at the default, such unequal steps cost the linear solves their accuracy
    "check_termination": 0,
    **dict.fromkeys(["eps_abs", "eps_rel", "eps_prim_inf", "eps_dual_inf"], 1e-30),
}


def osqp_rounds(program: QuadraticProgram, unit: float, max_iter: int | None) -> Iterator[int]:
    """Load each round's answer into the program's variables, and yield the iterations so far.

    ``unit`` is the size of one row's share in the objective.
    """
    A, lower, upper = program.A.sorted_indices(), program.lower, program.upper
    P, q = program.P / unit, program.q / unit
    # A step must outweigh the curvature of the variables that it holds.
    stiffness = np.sqrt(np.maximum(P.diagonal(), 1))
    row_sizes = abs(A.multiply(1 / stiffness)).max(axis=1).toarray().ravel()
    row_sizes[row_sizes == 0] = 1
    is_equality = lower == upper
    steps = np.where(is_equality, _LARGEST_STEP / _EQUALITY_FACTOR, 1.0)
    growth, was_binding = np.full(len(steps), _GROWTH), None

    scale, scaled = np.sqrt(steps) / row_sizes, A.copy()
    scaled.data *= scale[A.indices]
    solver = osqp.OSQP()
    solver.setup(P, q, scaled, lower * scale, upper * scale, **_SETTINGS)
    n_iter, limit = 0, max_iter or _MAX_ITER
    while n_iter < limit:
        solver.update_settings(max_iter=min(_ROUND, limit - n_iter))
        with osqp_lock:
            result = solver.solve(raise_error=False)
        n_iter += result.info.iter
        x, y = result.x.copy(), result.y * scale
        result.x, result.y = x, y * unit
        if not program.load(result):
            return
        yield n_iter

        binds = np.abs(y) * row_sizes > 1e-12
        if was_binding is not None:  # a constraint that comes and goes must settle, not cycle
            growth = np.where(binds == was_binding, np.minimum(growth**1.2, _GROWTH), growth**0.5)
        was_binding = binds
        moved = np.where(binds, steps * growth, steps / growth)
        steps = np.where(is_equality, steps, moved.clip(1 / _LARGEST_STEP, _LARGEST_STEP))
        scale = np.sqrt(steps) / row_sizes
        solver.update(Ax=A.data * scale[A.indices], l=lower * scale, u=upper * scale)
        solver.warm_start(x, y / scale)
