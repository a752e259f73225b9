import numpy as np
import pytest

from advord import ClassMoments, GaussianAUCClassifier
from advord.datasets import make_gaussian_classes


def test_rows_follow_the_true_moments_and_only_training_labels_flip():
    settings = {"priors": (0.7, 0.3), "best_auc": 0.9, "random_state": 0}
    X, y, y_clean, truth = make_gaussian_classes(100_000, 4, flip=0.1, **settings)
    assert (y != y_clean).sum() == 10_000
    measured = ClassMoments.from_data(X, y_clean)
    np.testing.assert_allclose(measured.priors, truth.priors)
    np.testing.assert_allclose(measured.means, truth.means, atol=0.03)
    np.testing.assert_allclose(measured.covariances, truth.covariances, atol=0.05)
    model = GaussianAUCClassifier().fit_moments(truth)
    assert model.objective_ == pytest.approx(0.1)
    assert model.score(X, y_clean) == pytest.approx(0.9, abs=0.005)
    unflipped = make_gaussian_classes(100_000, 4, **settings)
    np.testing.assert_array_equal(unflipped.X, X)
    np.testing.assert_array_equal(unflipped.y, y_clean)


@pytest.mark.parametrize(
    "setting", [{"flip": 5}, {"priors": (0.2, 0.2)}, {"best_auc": 1}, {"n_features": 0}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        make_gaussian_classes(**setting)
