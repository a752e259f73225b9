"""The frozen model, apart from the estimator that made it."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import advord
from advord._storage.model_file import load_frozen
from tests.gaussian.samples import assert_same_model, two_classes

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


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_first", [1, 3, 20])
def test_a_wide_model_continues_from_a_file_that_holds_none_of_its_rows(form, n_first, tmp_path):
    rows, labels = two_classes(30, 50)
    rows[:, 0] = 7.1
    rows[:, 1] *= 1e6
    weights = np.linspace(1, 3, 30)
    first = form(rows[:n_first]), labels[:n_first], None, weights[:n_first]
    advord.save(advord.GaussianAUCClassifier().partial_fit(*first), tmp_path / "m")
    model = advord.load(tmp_path / "m")
    stored = model.__advord_model__().seen.content.X
    assert n_first < 20 or np.abs(stored[:, None, 2:] - rows[:, 2:]).mean(axis=2).min() > 0.2
    model.partial_fit(form(rows[n_first:]), labels[n_first:], sample_weight=weights[n_first:])
    assert_same_model(model, advord.GaussianAUCClassifier().fit(rows, labels, weights))


def test_sparse_rows_too_wide_for_stand_ins_leave_a_file_that_only_predicts(tmp_path):
    rows = sparse.random_array((40, 300_000), density=1e-4, random_state=np.random.default_rng(0))
    model = advord.GaussianAUCClassifier().fit(rows, y)
    advord.save(model, tmp_path / "m")
    loaded = advord.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.decision_function(rows), model.decision_function(rows))
    with pytest.raises(ValueError, match="more batches"):
        loaded.partial_fit(rows, y)
