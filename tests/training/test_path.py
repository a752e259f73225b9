import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from advord._training.path import fit_path
from advord._utils.kernels import Linear
from advord.baselines import AllThresholdClassifier
from tests.data import paper_model, ratings

X, y = ratings()


@pytest.mark.parametrize(
    "estimator",
    [
        paper_model(),
        paper_model(kernel="rbf"),
        paper_model(kernel="rbf", n_landmarks=9, random_state=0),
        AllThresholdClassifier(),
    ],
    ids=str,
)
def test_a_path_gives_the_models_of_separate_fits(estimator):
    Cs = [0.1, 1.0, 10.0]
    for C, model in zip(Cs, fit_path(*estimator.__advord_task__(X, y, None), Cs), strict=True):
        alone = estimator.set_params(C=C).fit(X, y)
        assert model.certificate.objective == pytest.approx(alone.objective_, rel=2e-6)
        assert_array_equal(model.predict(X), alone.predict(X))


def test_a_model_is_frozen_and_assigning_an_attribute_makes_another():
    estimator = paper_model().fit(X, y)
    model = estimator.__advord_model__()
    with pytest.raises(FrozenInstanceError):
        model.offsets = None
    estimator.thresholds_ = estimator.thresholds_ + 100
    assert not estimator.predict(X).any()
    assert model.predict(X).any()


def test_a_model_predicts_with_numpy_and_scipy_alone():
    fitted = paper_model(kernel="rbf", loss=np.sqrt(np.abs(np.c_[:4] - np.r_[:4]))).fit(X, y)
    code = (
        "import pickle, sys; model, X = pickle.load(sys.stdin.buffer); "
        "print(*model.predict(X), *{'sklearn', 'numba', 'cvxpy', 'pandas'} & set(sys.modules))"
    )
    sent = pickle.dumps((fitted.__advord_model__(), X))
    done = subprocess.run([sys.executable, "-c", code], input=sent, capture_output=True, check=True)
    assert done.stdout.decode().split() == fitted.predict(X).astype(str).tolist()


def test_the_linear_kernel_is_the_inner_product():
    assert_allclose(Linear().matrix(X, X[:5]), X @ X[:5].T)
