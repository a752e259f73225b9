"""Losses and closed forms in fractions, written from their definitions and not from advord."""

from fractions import Fraction
from itertools import product

import numpy as np

import advord


def fractions(numerators, denominator=1):
    return np.frompyfunc(Fraction, 2, 1)(np.array(numerators).astype(object), denominator)


def rational_matrix(loss, K):
    """``[action, label]``."""
    gap = np.subtract.outer(np.arange(K), np.arange(K))
    if isinstance(loss, advord.Abstain):
        return np.vstack([fractions(1 * (gap != 0)), [Fraction(loss.cost)] * K])
    if isinstance(loss, advord.WeightedAbsolute):
        v = range(K) if loss.values is None else loss.values
        return np.array([[max(loss.under * (y - p), loss.over * (p - y)) for y in v] for p in v])
    return fractions({"absolute": abs(gap), "squared": gap**2, "zero_one": 1 * (gap != 0)}[loss])


def closed_form(loss, f):
    """The game's value, without ``-f_y``."""
    K, top = len(f), sorted(f, reverse=True)
    if isinstance(loss, advord.Abstain):
        return max(top[0], (1 - loss.cost) * top[0] + loss.cost * top[1] + loss.cost)
    if isinstance(loss, advord.WeightedAbsolute):
        a, b, v = loss.under, loss.over, np.array(loss.values or range(K), dtype=object)
        return (b * max(f + a * v) + a * max(f - b * v)) / (a + b)
    if loss == "absolute":
        return max(f[j] + f[k] + j - k for j, k in product(range(K), repeat=2)) / 2
    if loss == "zero_one":
        return max((sum(top[:size]) + size - 1) / size for size in range(1, K + 1))
    mixes = (
        ((2 * (j - m) + 1) * (f[i] + (m - i) ** 2) + (2 * (m - i) - 1) * (f[j] + (j - m) ** 2))
        / (2 * (j - i))
        for j in range(K)
        for i in range(j)
        for m in range(i + 1, j + 1)
    )
    return max(top[0], *mixes)


def uneven(K):
    steps = [Fraction(1 + k * k % 5, 3) for k in range(K)]
    return advord.WeightedAbsolute(Fraction(7, 3), Fraction(2, 7), np.cumsum(steps).tolist())


def assert_proved(L, f, y, value, predictor, adversary):
    """Each strategy holds the other side to the value, with no tolerance."""
    assert all(type(x) is Fraction for x in [value, *predictor, *adversary])
    assert sum(predictor) == sum(adversary) == 1
    assert min(*predictor, *adversary) >= 0
    payoff = L + f - f[y]
    assert max(predictor @ payoff) == value == min(payoff @ adversary)
