"""Exact arithmetic: arrays of fractions, and a zero-sum game solved without rounding.

The work is done on Python's integers over one denominator, which is many times faster than
reducing a ``Fraction`` after every operation.
"""

from fractions import Fraction
from functools import cache, lru_cache
from math import gcd, isqrt, lcm
from numbers import Rational
from typing import Any

import numpy as np

from advord._utils.typing import Exact

_ROUNDING_ULPS = 16  # what a few operations may have done to a float, in units of its last place
_CHANCE = Fraction(1, 256)  # about how often an arbitrary number passes for a simple fraction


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
    on the ratios of the regrets, so those are simplified, in whatever unit the costs are given.
    """
    matrix = as_fractions("loss", costs)
    errors = _rounding(costs)
    if not errors.any():
        return matrix
    cheapest = matrix.argmin(axis=0), np.arange(matrix.shape[1])
    floors = np.vectorize(_simplified, otypes=[object])(matrix[cheapest], errors[cheapest])
    regrets = matrix - matrix[cheapest]
    errors = errors + errors[cheapest]
    regrets[regrets <= errors] = Fraction(0)
    if not regrets.any():
        return regrets + floors
    distinct = sorted(set(zip(regrets[regrets > 0], errors[regrets > 0], strict=True)))
    unit, unit_error = distinct[(len(distinct) - 1) // 2]  # an extreme one would lose digits

    @cache
    def in_units(regret: Fraction, error: Fraction) -> Fraction:
        return _simplified(regret / unit, (error + unit_error * regret / unit) / unit)

    return np.frompyfunc(in_units, 2, 1)(regrets, errors) * _simplified(unit, unit_error) + floors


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
        tableau, denominator = _pivot(tableau, denominator, row, column)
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


def _pivot(tableau: Exact, denominator: int, row: int, column: int) -> tuple[Exact, int]:
    pivot = tableau[row, column]
    updated = tableau * pivot - tableau[:, column, None] * tableau[row]
    updated[row], updated[:, column] = tableau[row] * denominator, tableau[:, column] * -denominator
    updated[row, column] = denominator**2
    common = gcd(denominator * pivot, *updated.ravel().tolist())
    return updated // common, denominator * pivot // common
