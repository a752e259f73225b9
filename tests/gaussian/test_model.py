"""The frozen model, apart from the estimator that made it."""

import pickle
import subprocess
import sys

import numpy as np
from advord._storage.schema.gaussian import read_model
from advord._storage.schema.record import Record

import advord
from advord._storage.archive import read_archive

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
