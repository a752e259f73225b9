"""An exponential that runs in SIMD. NumPy's does so in float64 only with AVX-512."""

from math import factorial, log

import numpy as np

from advord._utils.jit import compiled, helper
from advord._utils.typing import Floats

_LOG_2 = log(2)
_TAYLOR = tuple(1 / factorial(power) for power in range(12, -1, -1))  # to 2e-16 within log(2) / 2
_UNDERFLOW = -700.0
_BIASED = 2.0**52 + 1023  # adding it leaves a whole number's biased exponent in the lowest bits


@helper
def exp(x: float) -> float:
    """For x below 700."""
    doublings = np.rint(x * (1 / _LOG_2))
    rest = x - doublings * _LOG_2
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    power = np.int64(np.float64(doublings + _BIASED).view(np.int64) << 52).view(np.float64)
    return 0.0 if x < _UNDERFLOW else series * power


@compiled
def exponentiate(values: Floats) -> None:
    """Overwrite a vector with its exponentials."""
    for i in range(len(values)):
        values[i] = exp(values[i])
