"""The frozen model, apart from the estimator that made it."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import advord
from advord._storage.frozen import load_frozen

X = np.random.default_rng(0).normal(size=(40, 3))
y = np.where(X[:, 0] > 0, "yes", "no")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_saved_model_predicts_without_scikit_learn(kernel, tmp_path):
    estimator = advord.GaussianAUCClassifier(kernel=kernel).fit(X, y)
    advord.save(estimator, tmp_path / "m")
    model = load_frozen(tmp_path / "m").model
    code = (
        "import pickle, sys; model, X = pickle.load(sys.stdin.buffer); "
        "print(*model.predict(X), 'sklearn' in sys.modules)"
    )
    out = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps((model, X)))
    assert out.decode().split() == [*estimator.predict(X), "False"]
