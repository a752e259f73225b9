"""Exact arithmetic: arrays of fractions, and a zero-sum game solved without rounding.

The work is done on Python's integers over one denominator, which is many times faster than
reducing a ``Fraction`` after every operation.
"""

from fractions import Fraction
from math import gcd, lcm
from numbers import Rational
from typing import Any

import numpy as np

from advord._utils.typing import Exact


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


def exact_equilibrium(payoff: Exact, scale: int = 1) -> tuple[Fraction, Exact, Exact]:
    """The value and both strategies of ``min_p max_q p' (payoff / scale) q``, for integers.

    With the payoffs P shifted to be positive, the simplex method maximises sum(x) subject to
    P' x <= 1. Then p is x, scaled, and q is its dual.
    """
    n_rows, n_columns = payoff.shape
    shift = scale - payoff.min()
    tableau = np.full((n_columns + 1, n_rows + 1), scale, dtype=object)
    tableau[:-1, :-1], tableau[-1, :-1], tableau[-1, -1] = payoff.T + shift, -scale, 0
    nonbasic, basic = list(range(n_rows)), list(range(n_rows, n_rows + n_columns))
    denominator, stalled = scale, False
    while improving := [i for i in range(n_rows) if tableau[-1, i] < 0]:
        # Only steps of length zero can cycle, and under Bland's rule they cannot.
        column = min(improving, key=(nonbasic if stalled else tableau[-1]).__getitem__)
        row = _ratio_test(tableau[:-1, -1], tableau[:-1, column], basic)
        stalled = tableau[row, -1] == 0
        tableau, denominator = _pivot(tableau, denominator, row, column)
        nonbasic[column], basic[row] = basic[row], nonbasic[column]
    primal, dual = np.zeros((2, n_rows + n_columns), dtype=object)
    primal[basic], dual[nonbasic], total = tableau[:-1, -1], tableau[-1, :-1], tableau[-1, -1]
    value = Fraction(denominator * scale - shift * total, total * scale)
    return value, quotients(primal[:n_rows], total), quotients(dual[n_rows:], total)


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
