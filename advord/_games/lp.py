"""A batch of games through cvxpy, which is the independent check of every fast answer."""

import warnings

import numpy as np

from advord._games.batch import Answer
from advord._games.exploitability import exploitability
from advord._memory import row_blocks
from advord._ordinal.losses import Loss
from advord._typing import Floats

_BLOCK_BYTES = 2**19
_TOLERANCE = 1e-6
_POLISH_ABOVE = 1e-8
_NEGLIGIBLE_EXPONENT = 40  # exp(-40) is lost in rounding


def solve_by_lp(F: Floats, game: Loss, solver: str | None) -> Answer:
    """For potentials whose highest in each row is 0."""
    answer = _solve_blocks(F, game, solver)
    if solver is None and not game.temperature:
        # An interior-point method can stall on a game with ties, where a simplex method is exact.
        inexact = np.maximum(*exploitability(F, game, answer)) > _POLISH_ABOVE
        if inexact.any():
            for part, exact in zip(answer, _solve_blocks(F[inexact], game, "SCIPY"), strict=True):
                part[inexact] = exact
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


def _solve_blocks(F: Floats, game: Loss, solver: str | None) -> Answer:
    from advord.modeling import game_lp
    from advord.modeling._backend import solve_tightly

    # A label this far down is never played, and raising it keeps the LP well scaled.
    F = np.maximum(F, -2 * np.ptp(game.matrix) - 1 - _NEGLIGIBLE_EXPONENT * game.temperature)
    blocks = []
    for rows in row_blocks(len(F), game.matrix.size, _BLOCK_BYTES):
        lp = game_lp(F[rows], F[rows].argmax(axis=1), loss=game)
        if not solve_tightly(lp.problem, solver):
            other = "SCS" if game.temperature else "SCIPY"
            raise RuntimeError(f"The LP solver {solver or 'Clarabel'} failed; try {other}.")
        blocks.append((lp.value.value, lp.predictor.value, lp.adversary))
    values, predictor, adversary = map(np.concatenate, zip(*blocks, strict=True))
    return Answer(values, _distributions(predictor), _distributions(adversary))


def _distributions(shares: Floats) -> Floats:
    shares = np.maximum(shares, 0)
    return shares / shares.sum(axis=1, keepdims=True)
