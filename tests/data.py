"""The public data sets, which live outside the repository."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from advord import AdversarialOrdinalClassifier

_DEFAULT = Path(__file__).resolve().parents[2] / "shared" / "data"

paper_model = partial(AdversarialOrdinalClassifier, temperature=0, features="threshold")


def data_folder(name):
    """The folder ``ordinal`` or ``binary``. Skips the test where it is absent."""
    folder = Path(os.environ.get("ADVORD_DATA", _DEFAULT)).resolve() / name
    if not folder.is_dir():
        pytest.skip(f"needs the {name} data sets; set ADVORD_DATA to the folder that holds them")
    return folder


def standardise(X):
    spread = X.std(axis=0)
    return (X - X.mean(axis=0)) / np.where(spread > 0, spread, 1)


def ordinal_set(name):
    """Standardised columns and the labels."""
    table = np.loadtxt(next(data_folder("ordinal").glob(f"{name}.csv*")), delimiter=",", skiprows=1)
    return standardise(table[:, :-1]), table[:, -1].astype(int)


def ratings(n=120, d=4, K=4, seed=0, noise=0.5):
    """Seeded data whose ranks 0..K-1 follow a noisy linear score."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    score = X @ rng.normal(size=d) / np.sqrt(d) + noise * rng.normal(size=n)
    return X, score.argsort().argsort() * K // n
