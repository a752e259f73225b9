"""The independent checks of a fast answer: cvxpy's, and the best reply to each strategy.

What a strategy concedes to its best reply is its exploitability. Both are zero exactly at an
equilibrium.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, logsumexp

from advord._ordinal.losses import Loss, WeightedAbsolute, resolve_loss
from advord._ordinal.simplex import allowance, resolution, solve_in_fractions
from advord._utils.memory import row_blocks
from advord._utils.typing import Floats

_BLOCK_BYTES = 2**19
# How far from an equilibrium an answer may be, in the unit of the game.
_TOLERANCE = 1e-6
_HARD_TOLERANCE = 1e-8
# Clarabel can stall on ties, where a simplex method is exact, and near a cone's edge, which short
# steps avoid. An inexact game is solved again with these options.
_HARD_RETRIES: list[dict[str, Any]] = [{"solver": "SCIPY"}]
_SOFT_RETRIES: list[dict[str, Any]] = [{"max_step_fraction": 0.8}, {"max_step_fraction": 0.6}]
_WITHOUT_CONES = ("HIGHS", "OSQP", "SCIPY")
_NEGLIGIBLE_EXPONENT = 40  # exp(-40) is lost in rounding
_BISECTIONS = 60  # a float has 53 bits


class Answer(NamedTuple):
    """One row a game. The value leaves out ``-f_y``, as a loss's does."""

    value: NDArray[Any]
    predictor: NDArray[Any]
    adversary: NDArray[Any]


def unit_of(game: Loss) -> float:
    """The size against which errors are measured. It scales with the loss."""
    return float(max(resolution(game.matrix), game.temperature))


def solve_by_lp(F: Floats, game: Loss, solver: str | None) -> Answer:
    """For potentials whose highest in each row is 0."""
    if game.temperature and str(solver).upper() in _WITHOUT_CONES:
        raise ValueError(
            f"solver={solver!r} has no exponential cones, which a temperature needs. Leave solver "
            "out, or use 'SCS'."
        )
    answer = _solve_blocks(F, game, solver)
    if solver is None:
        _retry_inexact_games(F, game, answer)
    if np.isnan(answer.value).any():
        advice = "use method='auto'" if solver is None else "leave solver out"
        raise RuntimeError(f"The solver {solver or 'Clarabel'} failed on these games; {advice}.")
    return answer


def warn_if_inexact(F: Floats, game: Loss, answer: Answer) -> None:
    errors = _errors(F, game, answer)
    if not (errors <= _TOLERANCE * unit_of(game) + allowance(game.matrix, F, _TOLERANCE)).all():
        from sklearn.exceptions import ConvergenceWarning

        advice = "Use method='auto'" if game.temperature else "Leave solver out"
        warnings.warn(
            f"The LP solver stopped {errors.max():.1e} from an equilibrium. {advice}.",
            ConvergenceWarning,
            stacklevel=3,
        )


def _retry_inexact_games(F: Floats, game: Loss, answer: Answer) -> None:
    """Improve ``answer`` in place. The last resort, without a temperature, is exact arithmetic."""
    if game.temperature:
        enough = np.full(len(F), _TOLERANCE * unit_of(game))
    else:
        enough = allowance(game.matrix, F, _HARD_TOLERANCE)
    errors = _errors(F, game, answer)
    for options in _SOFT_RETRIES if game.temperature else _HARD_RETRIES:
        if len(rows := np.flatnonzero(errors > enough)):
            second = _solve_blocks(F[rows], game, **options)
            is_better = _errors(F[rows], game, second) < errors[rows]
            for part, new in zip(answer, second, strict=True):
                part[rows[is_better]] = new[is_better]
            errors = _errors(F, game, answer)
    if not game.temperature:
        for row in np.flatnonzero(errors > enough):
            for part, exact in zip(answer, solve_in_fractions(game.matrix, F[row]), strict=True):
                part[row] = exact


def _errors(F: Floats, game: Loss, answer: Answer) -> Floats:
    errors = np.maximum(*exploitability(F, game, answer))
    return np.where(np.isnan(errors), np.inf, errors)


def _solve_blocks(F: Floats, game: Loss, solver: str | None = None, **options: Any) -> Answer:
    """NaN where the solver fails. It sees the games in their own unit, as its tolerances assume."""
    from advord.modeling import game_lp
    from advord.modeling._backend import solve_tightly

    unit = unit_of(game)
    floors = game.matrix.min(axis=0)
    top = (F + floors).max(axis=1)
    if game.slopes is None:
        rescaled = Loss((game.matrix - floors) / unit)
    else:
        under, over, values = game.slopes
        stated = WeightedAbsolute(under / unit, over / unit, values)
        rescaled = resolve_loss(stated, game.n_classes, game.temperature / unit)
    # A label this far down is never played, and raising it keeps the LP well scaled.
    lowest = -2 * np.ptp(rescaled.matrix) - 1 - _NEGLIGIBLE_EXPONENT * rescaled.temperature
    raised = np.maximum((F + floors - top[:, None]) / unit, lowest)
    value = np.full(len(F), np.nan)
    predictor = np.full((len(F), game.n_actions), np.nan)
    adversary = np.full(F.shape, np.nan)
    for rows in row_blocks(len(F), game.matrix.size, _BLOCK_BYTES):
        lp = game_lp(raised[rows], raised[rows].argmax(axis=1), loss=rescaled)
        if solve_tightly(lp.problem, solver, **options):
            value[rows] = lp.value.value
            predictor[rows] = lp.predictor.value
            adversary[rows] = lp.adversary
    with np.errstate(invalid="ignore"):  # a failed solve can leave no positive share
        predictor = _distributions(predictor)
        adversary = _distributions(adversary)
        if game.temperature:
            # The objective at the solver's point errs by only the square of that point's error.
            value = _conceded_in_soft_game(raised, rescaled, predictor)
    return Answer(value * unit + top, predictor, adversary)


def _distributions(shares: Floats) -> Floats:
    shares = np.maximum(shares, 0)
    return shares / shares.sum(axis=1, keepdims=True)


def exploitability(F: Floats, game: Loss, answer: Answer) -> tuple[Floats, Floats]:
    """For the predictor and the adversary, in the soft game if the loss has a temperature."""
    if not game.temperature:
        return hard_exploitability(F, game.matrix, answer)
    value, predictor, adversary = answer
    conceded = _conceded_in_soft_game(F, game, predictor)
    # The soft cost sees only the mean, but the value must also bound the true expected loss.
    conceded = np.maximum(conceded, (predictor @ game.matrix + F).max(axis=1))
    shares = np.maximum(adversary, 0)
    payoffs = _soft_costs(game, _best_points(game, shares)) + F
    secured = (shares * payoffs + game.temperature * entr(shares)).sum(axis=1)
    unit = unit_of(game)
    return _error(conceded - value, predictor, unit), _error(value - secured, adversary, unit)


def _conceded_in_soft_game(F: Floats, game: Loss, predictor: Floats) -> Floats:
    """The payoff and entropy bonus of the adversary's best reply to the predictor's mean."""
    assert game.slopes is not None
    payoffs = _soft_costs(game, predictor @ game.slopes.values) + F
    return game.temperature * logsumexp(payoffs / game.temperature, axis=1)


def hard_exploitability(
    F: NDArray[Any], matrix: NDArray[Any], answer: Answer
) -> tuple[NDArray[Any], NDArray[Any]]:
    """In the game of Eq. (3). Fractions stay fractions."""
    value, predictor, adversary = answer
    conceded = (predictor @ matrix + F).max(axis=1)
    secured = (adversary @ matrix.T).min(axis=1) + (adversary * F).sum(axis=1)
    unit = resolution(matrix)
    return _error(conceded - value, predictor, unit), _error(value - secured, adversary, unit)


def _error(gap: NDArray[Any], strategy: NDArray[Any], unit: Any) -> NDArray[Any]:
    """The size of the gap, plus any way in which the strategy is no distribution."""
    defect = abs(strategy.sum(axis=1) - 1) - np.minimum(strategy, 0).sum(axis=1)
    return abs(gap) + unit * defect


def _soft_costs(game: Loss, points: Floats) -> Floats:
    """What naming a point of the scale costs for each label: ``tau log cosh(distance / tau)``."""
    return game.temperature * np.logaddexp(*_sides(game, points))


def _sides(game: Loss, points: Floats) -> tuple[Floats, Floats]:
    """The logarithms of the soft cost's terms for being too low and for being too high."""
    assert game.slopes is not None
    under, over, values = game.slopes
    distances = (values - points[:, None]) / game.temperature
    return (
        under * distances + np.log(over / (under + over)),
        np.log(under / (under + over)) - over * distances,
    )


def _best_points(game: Loss, adversary: Floats) -> Floats:
    """The predictor's best reply: where the expected soft cost, which is convex, is flat."""
    assert game.slopes is not None
    under, over, values = game.slopes
    low = np.full(len(adversary), values[0])
    high = np.full(len(adversary), values[-1])
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        too_low, too_high = _sides(game, middle)
        slopes = over - (under + over) * np.exp(too_low - np.logaddexp(too_low, too_high))
        rises = (adversary * slopes).sum(axis=1) > 0
        low = np.where(rises, low, middle)
        high = np.where(rises, middle, high)
    return low
