"""Small zero-sum games by the simplex method: in floats, a block side by side, or exactly.

A library LP over a batch picks among tied strategies by what else is in the batch, and predictions
must not depend on that. This also leaves cvxpy free to be the independent check.

Exact work is done on Python's integers over one denominator, which is many times faster than
reducing a ``Fraction`` after every operation.
"""

from fractions import Fraction
from functools import cache, lru_cache
from math import gcd, isqrt, lcm
from numbers import Rational
from typing import Any

import numpy as np

from advord._utils.memory import row_blocks
from advord._utils.typing import Exact, Floats, Ints

ROUNDING = 2.0**-46  # of the largest number in a sum of a few dozen
_EXACT_ENOUGH = 1e-9  # of the loss's resolution; a game further from an equilibrium is redone
_ROUNDING_ULPS = 16  # what a few operations may have done to a float, in units of its last place
_CHANCE = Fraction(1, 256)  # about how often an arbitrary number passes for a simple fraction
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
    predictor = shares[:, : len(matrix)]
    adversary = shares[:, len(matrix) :]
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
    tableau[:-1, :-1] = payoffs
    tableau[-1, :-1] = -1.0
    tableau[-1, -1] = 0.0
    # Each tableau's nonbasic variables, then its basic ones; the slacks are numbered last.
    variables = np.tile(np.arange(n_variables)[:, None], n_games)
    games = np.arange(n_games)
    shares = np.zeros((n_games, n_variables))
    for _ in range(1000 * n_variables):
        running = tableau[-1, :-1].min(axis=0) < -_COST_TOLERANCE
        if running.mean() <= _REPACK_SHARE:
            solved = tableau.compress(~running, -1)
            names = variables.compress(~running, -1)
            amounts = np.maximum(np.vstack([solved[-1, :-1], solved[:-1, -1]]), 0.0)
            # The predictor is in the basic actions, the adversary in the nonbasic slacks.
            amounts *= (names < n_actions) == (np.arange(n_variables) >= n_actions)[:, None]
            shares[games[~running], names] = amounts / solved[-1, -1]
            if not running.any():
                return shares
            tableau = tableau.compress(running, -1)
            variables = variables.compress(running, -1)
            games = games[running]
            running = running[running]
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
    row = _lowest_numbered(basic, ratios == ratios.min(axis=0))[live]
    column = column[live]
    tableau[:, column, live] = 0.0
    tableau[row, column, live] = 1.0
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


def as_fractions(name: str, numbers: Any) -> Exact:
    """An array of ``Fraction``. A float counts at its exact value, and text as it is written."""

    def convert(number: Any) -> Fraction:
        try:
            if isinstance(number, Rational):  # NumPy's integers would overflow inside a Fraction
                return Fraction(int(number.numerator), int(number.denominator))
            if isinstance(number, np.floating):
                return Fraction(*number.as_integer_ratio())
            return Fraction(number)
        except (TypeError, ValueError, ArithmeticError):
            raise ValueError(
                f"{name} must hold integers, fractions or finite floats, with no NaN and in rows "
                f"of one length; got {number!r}."
            ) from None

    return np.vectorize(convert, otypes=[object])(np.array(numbers, dtype=object))


def as_integers(fractions: Exact) -> tuple[Exact, int]:
    """The numerators over the least common denominator, and that denominator."""
    scale = lcm(*(number.denominator for number in fractions.flat))
    numerators = [number.numerator * (scale // number.denominator) for number in fractions.flat]
    return np.array(numerators, dtype=object).reshape(fractions.shape), scale


def quotients(numerators: Exact, denominators: Any) -> Exact:
    """Integers divided into fractions, with broadcasting."""
    return np.frompyfunc(Fraction, 2, 1)(numerators, denominators)


def unrounded(name: str, numbers: Any) -> Exact:
    """As ``as_fractions``, with each float read as the simple fraction that it rounds."""
    return np.vectorize(_simplified, otypes=[object])(
        as_fractions(name, numbers), _rounding(numbers)
    )


def unrounded_costs(costs: Any) -> Exact:
    """A loss matrix in fractions, with the ties restored that rounding has broken.

    In floats 0.1 + 0.2 is not 0.3, which would split corners and flip verdicts. Ties depend only
    on ratios of differences, so those are simplified, in whatever unit the costs are given.
    """
    matrix = as_fractions("loss", costs)
    errors = _rounding(costs)
    if not errors.any():
        return matrix
    cheapest = matrix.argmin(axis=0), np.arange(matrix.shape[1])
    regrets = matrix - matrix[cheapest]
    floors = matrix[cheapest]
    floor_errors = errors[cheapest]
    errors = errors + floor_errors
    regrets[regrets <= errors] = Fraction(0)
    if not regrets.any():
        return regrets + unrounded("loss", costs)[cheapest]
    distinct = sorted(set(zip(regrets[regrets > 0], errors[regrets > 0], strict=True)))
    unit, unit_error = distinct[(len(distinct) - 1) // 2]  # an extreme one would lose digits

    @cache
    def simplified(excess: Fraction, error: Fraction) -> Fraction:
        ratio = _simplified(excess / unit, (error + unit_error * excess / unit) / unit)
        return ratio * _simplified(unit, unit_error)

    # The labels' least costs shift the best potentials, so their differences can tie too.
    lowest = floors.argmin()
    each = np.frompyfunc(simplified, 2, 1)
    steps = each(floors - floors[lowest], floor_errors + floor_errors[lowest])
    return each(regrets, errors) + steps + _simplified(floors[lowest], floor_errors[lowest])


def _rounding(numbers: Any) -> Exact:
    """How far each number may be from what was meant: 0 unless it is a float."""

    @lru_cache(maxsize=None, typed=True)
    def error(number: Any) -> Fraction:
        is_rounded = isinstance(number, float | np.floating) and number != 0
        return Fraction(float(np.spacing(abs(number))) if is_rounded else 0) * _ROUNDING_ULPS

    # An array of objects would turn float32 into float, and forget how coarse it is.
    array = numbers if isinstance(numbers, np.ndarray) else np.array(numbers, dtype=object)
    errors = [error(number) for number in array.flat]
    return np.array(errors, dtype=object).reshape(array.shape)


def _simplified(number: Fraction, error: Fraction) -> Fraction:
    """A simple fraction within ``error``, or else the shortest decimal of the nearest float."""
    if not error or (number.denominator == 1 and error < 1):
        return number
    simple = number.limit_denominator(max(isqrt(int(_CHANCE / error)), 1))
    if abs(simple - number) <= error < 1:
        return simple
    return Fraction(repr(float(number))) if abs(number) < np.finfo(float).max else number


def exact_equilibrium(payoff: Exact, scale: int = 1) -> tuple[Fraction, Exact, Exact]:
    """The value and both strategies of ``min_p max_q p' (payoff / scale) q``, for integers.

    With the payoffs P shifted to be positive, maximise sum(x) subject to P' x <= 1. Then p is x,
    scaled, and q is its dual.
    """
    n_rows, n_columns = payoff.shape
    shift = 1 - payoff.min()
    total, primal, dual = exact_lp([1] * n_rows, payoff.T + shift, [1] * n_columns)
    return (1 / total - shift) / scale, primal / total, dual / total


def exact_lp(gains: Any, matrix: Exact, limits: Any) -> tuple[Fraction, Exact, Exact]:
    """Maximise ``gains @ x`` with ``matrix @ x <= limits`` and ``x >= 0``: value, x and dual.

    All are integers, no limit is negative, and the maximum is finite.
    """
    n_limits, n_variables = matrix.shape
    tableau = np.zeros((n_limits + 1, n_variables + 1), dtype=object)
    tableau[:-1, :-1] = matrix
    tableau[:-1, -1] = limits
    tableau[-1, :-1] = [-gain for gain in gains]
    nonbasic = list(range(n_variables))
    basic = list(range(n_variables, n_variables + n_limits))
    denominator = 1
    stalled = False
    while improving := [i for i in range(n_variables) if tableau[-1, i] < 0]:
        # Only steps of length zero can cycle, and under Bland's rule they cannot.
        column = min(improving, key=(nonbasic if stalled else tableau[-1]).__getitem__)
        row = _ratio_test(tableau[:-1, -1], tableau[:-1, column], basic)
        stalled = tableau[row, -1] == 0
        tableau, denominator = _exact_pivot(tableau, denominator, row, column)
        nonbasic[column], basic[row] = basic[row], nonbasic[column]
    primal, dual = np.zeros((2, n_variables + n_limits), dtype=object)
    primal[basic] = tableau[:-1, -1]
    dual[nonbasic] = tableau[-1, :-1]
    return (
        Fraction(tableau[-1, -1], denominator),
        quotients(primal[:n_variables], denominator),
        quotients(dual[n_variables:], denominator),
    )


def _ratio_test(amounts: Exact, rates: Exact, basic: list[int]) -> int:
    """The row that runs out first; on a tie, that of the lowest-numbered variable."""
    best, *others = sorted((i for i, rate in enumerate(rates) if rate > 0), key=basic.__getitem__)
    for row in others:
        if amounts[row] * rates[best] < amounts[best] * rates[row]:
            best = row
    return best


def _exact_pivot(tableau: Exact, denominator: int, row: int, column: int) -> tuple[Exact, int]:
    pivot = tableau[row, column]
    updated = tableau * pivot - tableau[:, column, None] * tableau[row]
    updated[row] = tableau[row] * denominator
    updated[:, column] = tableau[:, column] * -denominator
    updated[row, column] = denominator**2
    common = gcd(denominator * pivot, *updated.ravel().tolist())
    return updated // common, denominator * pivot // common
