import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.calibration import calibration_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from advord import AdversarialOrdinalClassifier as Model
from advord import plots
from tests.data import ratings

WORDS = np.array(["poor", "fair", "good", "best"])
X, y = ratings(n=400)


def test_each_curve_is_the_calibration_curve_of_one_threshold():
    model = make_pipeline(StandardScaler(), Model(temperature=1, classes=WORDS)).fit(X, WORDS[y])
    curves = plots.reliability(model, X, WORDS[y], n_bins=5).lines[1:]
    assert [curve.get_label() for curve in curves] == ["≤ poor", "≤ fair", "≤ good"]
    forecast = model[-1].predict_cumulative(model[0].transform(X))
    for cut, curve in enumerate(curves):
        expected = calibration_curve(y <= cut, forecast[:, cut], n_bins=5, strategy="quantile")
        assert_allclose(curve.get_data(), expected[::-1])


def test_a_model_without_probabilities_is_refused():
    with pytest.raises(ValueError, match="temperature"):
        plots.reliability(Model(temperature=0).fit(X, y), X, y)
