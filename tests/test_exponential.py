"""The compiled exponential against NumPy's."""

import numpy as np
from numpy.testing import assert_allclose

from advord._utils.exponential import exponentiate


def test_it_is_as_accurate_as_its_argument():
    x = np.r_[np.random.default_rng(0).uniform(-699, 699, 999), np.linspace(-2, 2, 1001)]
    values = x.copy()
    exponentiate(values)
    assert (np.abs(values / np.exp(x) - 1) <= 2e-16 * (3 + np.abs(x))).all()


def test_special_values():
    values = np.array([0.0, -800.0, -1e300, -np.inf, np.nan])
    exponentiate(values)
    assert_allclose(values, [1, 0, 0, 0, np.nan], rtol=0, atol=0)
