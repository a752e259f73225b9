"""Our scorers behave as those of ``make_scorer`` do, and know the model's scale besides."""

import pickle
from copy import copy

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from advord import AdversarialOrdinalClassifier as Model
from advord import metrics
from tests.data import ratings

X, RANKS = ratings(n=60, K=3, noise=0.4)
WEIGHTS = np.random.default_rng(0).integers(1, 9, 60) ** 2.0
WORDS = np.array(["low", "mid", "high"])
ORDERED = pd.Series(pd.Categorical(WORDS[RANKS], WORDS, ordered=True))


def ranked_probability(y, probabilities, sample_weight=None):
    forecast = probabilities.cumsum(axis=1)
    return metrics.ranked_probability_score(y, forecast, sample_weight=sample_weight)


def ours():
    return {name: copy(getattr(metrics, f"{name}_scorer")) for name in theirs()}


def theirs():
    return {
        "mae": make_scorer(metrics.mae, greater_is_better=False),
        "macro_mae": make_scorer(metrics.macro_mae, greater_is_better=False),
        "max_mae": make_scorer(metrics.max_mae, greater_is_better=False),
        "within_one": make_scorer(metrics.within_one_accuracy),
        "quadratic_kappa": make_scorer(metrics.quadratic_kappa),
        "ranked_probability": make_scorer(
            ranked_probability, greater_is_better=False, response_method="predict_proba"
        ),
    }


@pytest.mark.parametrize("pick", [dict, lambda scorers: scorers["mae"]], ids=["dict", "one"])
def test_a_weighted_search_scores_as_with_scikit_learns_own(pick):
    def means(scorers):
        search = GridSearchCV(Model(temperature=1), {"C": [1]}, scoring=pick(scorers), cv=2)
        results = search.set_params(refit=False).fit(X, RANKS, sample_weight=WEIGHTS).cv_results_
        return {key: value[0] for key, value in results.items() if key.startswith("mean_test")}

    assert means(ours()) == pytest.approx(means(theirs()))


@pytest.mark.parametrize(("request_", "name"), [(True, "sample_weight"), ("counts", "counts")])
def test_routing_passes_the_weights_that_a_scorer_requests(request_, name):
    def scores(scorers):
        scoring = {k: s.set_score_request(sample_weight=request_) for k, s in scorers.items()}
        model = Model(temperature=1).set_fit_request(sample_weight=False)
        scoring = pickle.loads(pickle.dumps(scoring))
        results = cross_validate(model, X, RANKS, scoring=scoring, cv=2, params={name: WEIGHTS})
        return [results[f"test_{key}"] for key in scoring]

    with config_context(enable_metadata_routing=True):
        np.testing.assert_allclose(scores(ours()), scores(theirs()))


def test_routing_never_drops_weights_unasked():
    with config_context(enable_metadata_routing=True), pytest.raises(UnsetMetadataPassedError):
        model, weights = Model().set_fit_request(sample_weight=True), {"sample_weight": WEIGHTS}
        cross_validate(model, X, RANKS, scoring=metrics.mae_scorer, params=weights)
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        metrics.mae_scorer.set_score_request(sample_weight=True)


@pytest.mark.parametrize(
    ("wrap", "y"),
    [
        (lambda: CalibratedClassifierCV(Model(classes=WORDS), cv=2), WORDS[RANKS]),
        (lambda: CalibratedClassifierCV(make_pipeline(StandardScaler(), Model()), cv=2), ORDERED),
        (lambda: CalibratedClassifierCV(FrozenEstimator(Model().fit(X, ORDERED)), cv=2), ORDERED),
        (lambda: RFE(Model(classes=WORDS, temperature=1)), ORDERED),
        (lambda: AdaBoostClassifier(Model(100, classes=WORDS), n_estimators=2), ORDERED),
    ],
)
def test_the_scale_is_found_inside_a_wrapper(wrap, y):
    model, labels = wrap().fit(X, y), WORDS[RANKS]
    error = metrics.mae(labels, model.predict(X), classes=WORDS)
    assert metrics.mae_scorer(model, X, labels) == -error and error < 0.5
    expected = ranked_probability(RANKS, model.predict_proba(X)[:, [1, 2, 0]])
    assert metrics.ranked_probability_scorer(model, X, labels) == pytest.approx(-expected)


def test_the_scale_of_recoded_labels_is_not_taken_for_the_users():
    model = BaggingClassifier(Model(classes=[0, 1, 2]), 2, random_state=0).fit(X, RANKS + 1)
    assert metrics.mae_scorer(model, X, RANKS + 1) == -metrics.mae(RANKS + 1, model.predict(X))


def fitted(wrapper):
    return lambda model, y: wrapper(model).fit(X, y).predict(X)


@pytest.mark.parametrize(
    "predictions",
    [
        fitted(lambda model: BaggingClassifier(model, 3, random_state=0)),
        fitted(lambda model: VotingClassifier([("a", model)])),
        fitted(lambda model: StackingClassifier([("a", model)], cv=2)),
        fitted(lambda model: CalibratedClassifierCV(model, cv=2, ensemble=False)),
        lambda model, y: cross_val_predict(model, X, y, cv=2, method="predict_proba").argmax(1),
    ],
)
def test_a_wrapper_that_renumbers_labels_is_named_with_a_recipe_that_works(predictions):
    with pytest.raises(ValueError, match=r"Bagging, Voting, Stacking.*y\.cat\.codes"):
        predictions(Model(temperature=1, classes=WORDS), ORDERED)
    codes = predictions(Model(temperature=1), ORDERED.cat.codes)
    assert metrics.mae(ORDERED, ORDERED.cat.categories[codes]) < 0.4


@pytest.mark.parametrize("wrapper", [AdaBoostClassifier, RFE])
def test_a_wrapper_that_drops_the_order_is_named(wrapper):
    with pytest.raises(ValueError, match=r"AdaBoost, RFE.*need classes"):
        wrapper(Model()).fit(X, ORDERED)
