import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from advord import AdversarialOrdinalClassifier as Model
from advord import metrics
from tests.data import ratings

FORECAST = [[0.2, 0.7, 1], [0.5, 0.5, 1]]
WORDS = np.array(["poor", "fair", "good", "best"])


def test_kappa_is_scikit_learns_on_the_whole_scale():
    rng = np.random.default_rng(0)
    true, predicted, weights = *rng.choice([1, 2, 5], (2, 50)), rng.random(50)
    expected = cohen_kappa_score(
        true, predicted, labels=range(1, 6), weights="quadratic", sample_weight=weights
    )
    assert metrics.quadratic_kappa(true, predicted, sample_weight=weights) == pytest.approx(
        expected
    )
    with pytest.warns(UserWarning, match="undefined"):
        assert np.isnan(metrics.quadratic_kappa([3, 3], [3, 3]))


def test_the_ranked_probability_score_by_hand():
    expected = ((0.04 + 0.09) + 3 * (0.25 + 0.25)) / 4
    score = metrics.ranked_probability_score
    assert score([1, 0], FORECAST, sample_weight=[1, 3]) == pytest.approx(expected)
    assert score(["b", "c"], FORECAST, classes=list("cba"), sample_weight=[1, 3]) == pytest.approx(
        expected
    )
    assert score([1, 2, 3], np.triu(np.ones((3, 3)))[[2, 1, 1]]) == metrics.mae(
        [1, 2, 3], [3, 2, 2]
    )
    with pytest.warns(UserWarning, match="ranks from 0"):
        score([1, 2], FORECAST)


@pytest.mark.parametrize(
    ("true", "forecast", "message"),
    [
        ([0, 1], [[0.2, 0.5, 0.3]] * 2, "predict_cumulative"),
        ([0, 1], [[np.nan, 1]] * 2, "rise from 0 to 1"),
        ([1, 3], FORECAST, "classes="),
        ([1], FORECAST, "a row for each"),
    ],
)
def test_a_forecast_that_does_not_fit_is_refused(true, forecast, message):
    with pytest.raises(ValueError, match=message):
        metrics.ranked_probability_score(true, forecast)


def test_the_probability_scorer_follows_the_scale_through_a_pipeline():
    X, y = ratings()
    model = make_pipeline(StandardScaler(), Model(temperature=1, classes=WORDS)).fit(X, WORDS[y])
    expected = metrics.ranked_probability_score(
        y, model[-1].predict_cumulative(model[0].transform(X))
    )
    assert metrics.ranked_probability_scorer(model, X, WORDS[y]) == pytest.approx(-expected)


def test_the_probability_scorer_takes_any_classifier_and_a_level_that_it_never_saw():
    X, y = ratings()
    model = LogisticRegression().fit(X[y > 0], y[y > 0])
    cumulative = np.c_[np.zeros(120), model.predict_proba(X).cumsum(axis=1)]
    expected = metrics.ranked_probability_score(y, cumulative)
    assert metrics.ranked_probability_scorer(model, X, y) == pytest.approx(-expected)
