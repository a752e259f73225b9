"""The frozen model, apart from the estimator that made it."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import advord
from advord._storage.archive import read_archive
from advord._storage.schema.gaussian import read_model
from advord._storage.schema.record import Record

X = np.random.default_rng(0).normal(size=(40, 3))
y = np.where(X[:, 0] > 0, "yes", "no")


def test_a_saved_model_predicts_without_scikit_learn(tmp_path):
    estimator = advord.GaussianAUCClassifier().fit(X, y)
    advord.save(estimator, tmp_path / "m")
    fields, version = read_archive(tmp_path / "m")
    model = read_model(Record(fields, "model", version))
    code = (
        "import pickle, sys; model, X = pickle.load(sys.stdin.buffer); "
        "print(*model.predict(X), 'sklearn' in sys.modules)"
    )
    out = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps((model, X)))
    assert out.decode().split() == [*estimator.predict(X), "False"]


def test_a_released_pickle_that_has_seen_one_class_goes_on_learning():
    first, kind = y == "no", advord.GaussianErrorClassifier
    started = kind().partial_fit(X[first], y[first])
    with pytest.raises(ValueError, match="only one class"):
        started.__advord_model__().predict(X)
    state = dict(started.__getstate__())
    state["_summary"] = state.pop("_model").seen
    old = kind.__new__(kind)
    old.__setstate__(state)
    old.partial_fit(X[~first], y[~first])
    np.testing.assert_allclose(old.coef_, kind().fit(X, y).coef_, rtol=1e-6)
