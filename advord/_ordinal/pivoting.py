"""Small zero-sum games by the simplex method, a block of tableaux side by side.

A library LP over a batch picks among tied strategies by what else is in the batch, and predictions
must not depend on that. This also leaves cvxpy free to be the independent check.
"""

from typing import Any

import numpy as np

from advord._ordinal.rational import as_fractions, as_integers, exact_equilibrium
from advord._utils.memory import row_blocks
from advord._utils.typing import Floats, Ints

ROUNDING = 2.0**-46  # of the largest number in a sum of a few dozen
_EXACT_ENOUGH = 1e-9  # of the loss's resolution; a game further from an equilibrium is redone
_COST_TOLERANCE = 1e-13
_PIVOT_TOLERANCE = 100 * _COST_TOLERANCE
_REPACK_SHARE = 0.75  # solved games idle in their block until only this share still runs
_BLOCK_BYTES = 2**22  # every pivot rewrites the whole block, so it should stay in the cache


def equilibria(matrix: Floats, potentials: Floats) -> tuple[Floats, Floats]:
    """The predictor's and the adversary's strategies for each row of ``potentials``."""
    floor = matrix.min(axis=0)
    spread = (matrix - floor).max() or 1.0
    shifted = potentials + floor
    # A label more than the spread below the best is never played, however far below it lies.
    shifted = np.maximum((shifted - shifted.max(axis=1, keepdims=True)) / spread, -2.0) + 3.0
    regret = (matrix - floor).T / spread
    shares = np.empty((len(potentials), sum(matrix.shape)))
    for rows in row_blocks(len(potentials), matrix.size, _BLOCK_BYTES):
        shares[rows] = _solve(regret[:, :, None] + shifted[rows].T[:, None])
    predictor, adversary = shares[:, : len(matrix)], shares[:, len(matrix) :]
    # The tolerances are shares of the largest cost, which can hide the smaller ones altogether.
    levelled = potentials - potentials.max(axis=1, keepdims=True)
    conceded = (predictor @ matrix + levelled).max(axis=1)
    secured = (adversary @ matrix.T).min(axis=1) + (adversary * levelled).sum(axis=1)
    is_inexact = ~(conceded - secured <= allowance(matrix, levelled, _EXACT_ENOUGH))
    for row in np.flatnonzero(is_inexact & np.isfinite(levelled).all(axis=1)):
        _, predictor[row], adversary[row] = solve_in_fractions(matrix, levelled[row])
    return predictor, adversary


def solve_in_fractions(matrix: Floats, potentials: Floats) -> tuple[Any, Any, Any]:
    """One game's value and strategies, for floats that a solver in floats cannot resolve."""
    payoff = as_fractions("loss", matrix) + as_fractions("potentials", potentials)
    return exact_equilibrium(*as_integers(payoff))


def resolution(matrix: Any) -> Any:
    """The unit of every tolerance: the cost of a label's cheapest mistake, for the median label.

    It is 1 for the absolute, squared and zero-one losses, and a few extreme costs do not move it.
    """
    regrets = matrix - matrix.min(axis=0)
    is_mistake = regrets * round(1 / ROUNDING) > abs(matrix)
    columns = zip(regrets.T, is_mistake.T, strict=True)
    cheapest = sorted(costs[chosen].min() for costs, chosen in columns if chosen.any())
    return cheapest[(len(cheapest) - 1) // 2] if cheapest else abs(matrix).max() or 1


def allowance(matrix: Floats, potentials: Floats, tol: float) -> Floats:
    """``tol`` in the loss's unit, plus each game's rounding. The highest potentials are 0."""
    in_play = np.minimum(-potentials.min(axis=1), np.ptp(matrix))
    return tol * resolution(matrix) + ROUNDING * (in_play + abs(matrix.min(axis=0)).max())


def _solve(payoffs: Floats) -> Floats:
    """Maximise sum(x) with P x <= 1, for P[label, action, game] > 0: x and its dual, scaled."""
    n_classes, n_actions, n_games = payoffs.shape
    n_variables = n_actions + n_classes
    tableau = np.ones((n_classes + 1, n_actions + 1, n_games))
    tableau[:-1, :-1], tableau[-1, :-1], tableau[-1, -1] = payoffs, -1.0, 0.0
    # Each tableau's nonbasic variables, then its basic ones; the slacks are numbered last.
    variables = np.tile(np.arange(n_variables)[:, None], n_games)
    games, shares = np.arange(n_games), np.zeros((n_games, n_variables))
    for _ in range(1000 * n_variables):
        running = tableau[-1, :-1].min(axis=0) < -_COST_TOLERANCE
        if running.mean() <= _REPACK_SHARE:
            solved, names = tableau.compress(~running, -1), variables.compress(~running, -1)
            amounts = np.maximum(np.vstack([solved[-1, :-1], solved[:-1, -1]]), 0.0)
            # The predictor is in the basic actions, the adversary in the nonbasic slacks.
            amounts *= (names < n_actions) == (np.arange(n_variables) >= n_actions)[:, None]
            shares[games[~running], names] = amounts / solved[-1, -1]
            if not running.any():
                return shares
            tableau, variables = tableau.compress(running, -1), variables.compress(running, -1)
            games, running = games[running], running[running]
        _pivot(tableau, variables[:n_actions], variables[n_actions:], np.flatnonzero(running))
    shares[games] = np.nan  # rounding has made these cycle, so they are left to exact arithmetic
    return shares


def _pivot(tableau: Floats, nonbasic: Ints, basic: Ints, live: Ints) -> None:
    """One step in the ``live`` tableaux by Bland's rule, which cannot cycle."""
    column = _lowest_numbered(nonbasic, tableau[-1, :-1] < -_COST_TOLERANCE)
    cells = column * len(column) + np.arange(len(column))
    entering = tableau.reshape(len(tableau), -1).take(cells, axis=1)
    ratios = np.maximum(tableau[:-1, -1], 0.0) / np.maximum(entering[:-1], _PIVOT_TOLERANCE)
    ratios = np.where(entering[:-1] > _PIVOT_TOLERANCE, ratios, np.inf)
    row, column = _lowest_numbered(basic, ratios == ratios.min(axis=0))[live], column[live]
    tableau[:, column, live], tableau[row, column, live] = 0.0, 1.0
    leaving = np.zeros(tableau.shape[1:])
    leaving[:, live] = pivot_rows = tableau[row, :, live].T / entering[row, live]
    for line, factor in zip(tableau, entering, strict=True):
        line -= factor * leaving
    tableau[row, :, live] = pivot_rows.T
    nonbasic[column, live], basic[row, live] = basic[row, live], nonbasic[column, live]


def _lowest_numbered(variables: Ints, eligible: np.ndarray) -> Ints:
    """Each game's position of that variable; ``argmin`` is slow along a short first axis."""
    keys = (variables - 2**30 * eligible) * 2**32 + np.arange(len(variables))[:, None]
    return keys.min(axis=0) & (2**32 - 1)
