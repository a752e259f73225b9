"""What every estimator promises: scikit-learn's checks, and advord's own."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import advord
from advord import baselines
from tests.data import ratings

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

Ordinal = advord.AdversarialOrdinalClassifier
ESTIMATORS = [
    Ordinal(),
    Ordinal(loss="zero_one", kernel="laplacian"),
    Ordinal(temperature=0, kernel="rbf"),
    Ordinal(temperature=0, features="multiclass"),
    advord.AdversarialOrdinalClassifierCV(Cs=[1.0], cv=2),
    advord.ConstrainedOrdinalClassifier(),
    advord.ConstrainedOrdinalClassifier(temperature=0),
    advord.AutoOrdinalClassifier(),
    advord.GaussianErrorClassifier(),
    advord.GaussianAUCClassifier(),
    advord.GaussianErrorClassifier(kernel="laplacian"),
    advord.GaussianAUCClassifier(kernel="rbf"),
    advord.TableEncoder(),
    baselines.AllThresholdClassifier(tol=1e-11),
    baselines.ImmediateThresholdClassifier(tol=1e-11),
    baselines.ReductionClassifier(tol=1e-11),
    baselines.CostSensitiveClassifier(tol=1e-11),
    baselines.PairwiseHingeClassifier(),
]
WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
each_classifier = pytest.mark.parametrize("model", [*filter(is_classifier, ESTIMATORS)], ids=repr)


def is_binary(model):
    return not get_tags(model).classifier_tags.multi_class


def expected_failures(model):
    if not is_classifier(model) or getattr(model, "loss", None) == "zero_one":
        return {}
    if is_binary(model):
        reason = "scikit-learn 1.6 gives its two binary fits different labels"
        return dict.fromkeys(WEIGHT_CHECKS, reason) if sklearn.__version__[:4] == "1.6." else {}
    failures = {"check_classifiers_classes": "three text labels with no declared order are refused"}
    if hasattr(model, "predict_proba"):
        failures["check_classifiers_train"] = "it takes predict for the mode of predict_proba"
    if isinstance(model, advord.AutoOrdinalClassifier):
        reason = "a weighted row is one observation; counts= repeats it"
        failures |= dict.fromkeys(WEIGHT_CHECKS, reason)
    return failures


def task(model):
    X, ranks = ratings(n=80, K=2 if is_binary(model) else 3, noise=0.1)
    table = pd.DataFrame(X, index=np.arange(80) + 100).add_prefix("x")
    levels = ["low", "mid", "high"][: ranks.max() + 1]
    return table, pd.Series(pd.Categorical.from_codes(ranks, levels, ordered=True))


def test_every_estimator_is_listed():
    public = [getattr(module, name) for module in (advord, baselines) for name in module.__all__]
    kinds = {kind for kind in public if isinstance(kind, type) and issubclass(kind, BaseEstimator)}
    assert kinds - {baselines.LogisticRegression} == set(map(type, ESTIMATORS))


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each_classifier
def test_a_fitted_model(model, tmp_path):
    X, y = task(model)
    fitted = clone(model).fit(X, y)
    predicted = fitted.predict(X)
    assert np.mean(predicted == y) > 0.7
    assert fitted.classes_.tolist() == sorted(y.cat.categories)
    assert fitted.converged_
    assert_array_equal(fitted.predict(X[::-1][:9]), predicted[::-1][:9])
    copies = [pickle.loads(pickle.dumps(fitted))]
    if type(model).__name__ in advord.__all__:
        advord.save(fitted, tmp_path / "model.advord")
        copies.append(advord.load(tmp_path / "model.advord"))
    for copy in copies:
        assert copy.get_params() == model.get_params()
        assert_array_equal(copy.predict(X), predicted)
        assert hasattr(copy, "predict_distribution") == hasattr(model, "predict_proba")
        if hasattr(copy, "predict_proba"):
            distribution = copy.predict_distribution(X)
            assert list(distribution.columns) == list(y.cat.categories)
            assert distribution.index.equals(X.index)
            assert_allclose(distribution.sum(axis=1), 1)
            assert_array_equal(distribution[fitted.classes_], fitted.predict_proba(X))
            assert_allclose(distribution.cumsum(axis=1), fitted.predict_cumulative(X))


@each_classifier
def test_a_failed_fit_leaves_the_model_as_it_was(model):
    X, y = task(model)
    model = clone(model)
    with pytest.raises(ValueError, match="one class"):
        model.fit(X, np.zeros(len(X)))
    with pytest.raises(NotFittedError):
        model.predict(X)
    expected = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match="one class"):
        model.fit(X[["x0", "x1"]], np.zeros(len(X)))
    assert_array_equal(model.predict(X), expected)
