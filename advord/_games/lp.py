"""A batch of games through cvxpy, which is the independent check of every fast answer."""

import warnings
from typing import Any

import numpy as np

from advord._games.batch import Answer
from advord._games.exploitability import conceded_in_soft_game, exploitability
from advord._ordinal.losses import Loss
from advord._utils.memory import row_blocks
from advord._utils.typing import Floats

_BLOCK_BYTES = 2**19
_TOLERANCE = 1e-6
# A game further than this from an equilibrium is solved again, with these options. Clarabel can
# stall on ties, where a simplex method is exact, and near a cone's edge, which short steps avoid.
_HARD_RETRIES: list[tuple[float, dict[str, Any]]] = [(1e-8, {"solver": "SCIPY"})]
_SOFT_RETRIES = [(_TOLERANCE, {"max_step_fraction": step}) for step in (0.8, 0.6)]
_WITHOUT_CONES = ("HIGHS", "OSQP", "SCIPY")
_NEGLIGIBLE_EXPONENT = 40  # exp(-40) is lost in rounding


def solve_by_lp(F: Floats, game: Loss, solver: str | None) -> Answer:
    """For potentials whose highest in each row is 0."""
    if game.temperature and str(solver).upper() in _WITHOUT_CONES:
        raise ValueError(
            f"solver={solver!r} has no exponential cones, which a temperature needs. Leave solver "
            "out, or use 'SCS'."
        )
    answer = _solve_blocks(F, game, solver)
    retries = [] if solver else _SOFT_RETRIES if game.temperature else _HARD_RETRIES
    for enough, options in retries:
        errors = np.maximum(*exploitability(F, game, answer))
        if len(rows := np.flatnonzero(~(errors <= enough))):
            second = _solve_blocks(F[rows], game, **options)
            is_better = ~(np.maximum(*exploitability(F[rows], game, second)) >= errors[rows])
            for part, new in zip(answer, second, strict=True):
                part[rows[is_better]] = new[is_better]
    return answer


def warn_if_inexact(F: Floats, game: Loss, answer: Answer) -> None:
    error = np.max(exploitability(F, game, answer))
    if not error <= _TOLERANCE * max(1, np.ptp(game.matrix), game.temperature):
        from sklearn.exceptions import ConvergenceWarning

        advice = "method='auto'" if game.temperature else "solver='CLARABEL' or solver='SCIPY'"
        warnings.warn(
            f"The LP solver stopped {error:.1e} from an equilibrium. Use {advice}.",
            ConvergenceWarning,
            stacklevel=3,
        )


def _solve_blocks(F: Floats, game: Loss, solver: str | None = None, **options: Any) -> Answer:
    from advord.modeling import game_lp
    from advord.modeling._backend import solve_tightly

    # A label this far down is never played, and raising it keeps the LP well scaled.
    raised = np.maximum(F, -2 * np.ptp(game.matrix) - 1 - _NEGLIGIBLE_EXPONENT * game.temperature)
    blocks = []
    for rows in row_blocks(len(F), game.matrix.size, _BLOCK_BYTES):
        lp = game_lp(raised[rows], F[rows].argmax(axis=1), loss=game)
        if not solve_tightly(lp.problem, solver, **options):
            other = "solver='SCS'" if game.temperature else "solver='SCIPY'"
            raise RuntimeError(f"The LP solver {solver or 'Clarabel'} failed; try {other}.")
        blocks.append((lp.value.value, lp.predictor.value, lp.adversary))
    values, predictor, adversary = map(np.concatenate, zip(*blocks, strict=True))
    predictor, adversary = _distributions(predictor), _distributions(adversary)
    if game.temperature:
        # The objective at the solver's point errs by only the square of that point's error.
        values = conceded_in_soft_game(raised, game, predictor)
    return Answer(values, predictor, adversary)


def _distributions(shares: Floats) -> Floats:
    shares = np.maximum(shares, 0)
    return shares / shares.sum(axis=1, keepdims=True)
