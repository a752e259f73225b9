"""The estimators at a temperature."""

import numpy as np
import pytest
from mapie.classification import SplitConformalClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_classifiers_train

from advord import AdversarialOrdinalClassifier as Model
from advord import AdversarialOrdinalClassifierCV as Search
from advord import WeightedAbsolute, metrics
from tests.data import ratings

each_map = pytest.mark.parametrize("features", ["threshold", "multiclass"])
X, y = ratings()
WORDS = np.array(["poor", "fair", "good", "best"])


class WithoutProbabilities(Model):
    predict_proba = property()


@each_map
def test_the_rest_of_the_check_that_expects_the_mode(features):
    check_classifiers_train("model", WithoutProbabilities(temperature=1, features=features))
    model = Model(temperature=1, features=features).fit(X, y)
    assert model.predict_proba(X).shape == (120, 4)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    with pytest.raises(ValueError, match="features"):
        model.predict_proba(X.T)


@pytest.mark.parametrize("temperature", [0.05, 1, 20])
@pytest.mark.parametrize("loss", ["absolute", WeightedAbsolute(3, 1, [0, 1, 5, 6])], ids=str)
def test_known_label_distributions_are_recovered(loss, temperature):
    shares = np.random.default_rng(0).dirichlet(np.ones(4) * 2, 6)
    inputs, labels = np.eye(6), np.tile(np.arange(4), 6)
    model = Model(1e9, features="multiclass", loss=loss, temperature=temperature, tol=1e-9)
    model.fit(inputs.repeat(4, axis=0), labels, shares.ravel())
    assert_allclose(model.predict_proba(inputs), shares, atol=1e-5)


@each_map
@pytest.mark.parametrize("under", [1, 4])
def test_predict_is_the_bayes_decision_and_the_columns_follow_their_orders(features, under):
    values = np.array([0, 1, 3, 4])
    loss = WeightedAbsolute(under, 1, values)
    model = Model(features=features, loss=loss, temperature=1, classes=WORDS).fit(X, WORDS[y])
    rows = np.random.default_rng(1).normal(size=(500, 4)) * 3
    cumulative = model.predict_cumulative(rows)
    by_level = np.diff(cumulative, prepend=0)
    assert by_level.min() >= 0
    assert (cumulative[:, -1] == 1).all()
    assert_allclose(model.predict_proba(rows), by_level[:, np.argsort(WORDS)], atol=1e-14)
    costs = np.maximum(under * (values - values[:, None]), values[:, None] - values)
    assert_array_equal(model.predict(rows), WORDS[(by_level @ costs.T).argmin(axis=1)])
    assert_array_equal(
        model.classes_[model.decision_function(rows).argmax(axis=1)], model.predict(rows)
    )


def test_a_low_temperature_still_decides_where_the_probabilities_round_to_a_tie():
    model = Model(temperature=0.001).fit(X, y > 1)
    assert (model.predict_proba(X) == 0.5).any()
    assert_array_equal(model.predict(X), np.diff(model.potentials(X))[:, 0] > 0)


def test_probabilities_exist_only_with_a_temperature():
    model = Model(temperature=0).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(Search(temperature=0), "predict_cumulative")
    assert not hasattr(model.set_params(temperature=1), "predict_distribution")


@each_map
@pytest.mark.parametrize("options", [{}, {"kernel": "laplacian"}, {"kernel": "poly"}], ids=str)
def test_sparse_rows_weights_and_landmarks_give_the_same_probabilities(features, options):
    rows, counts = X * (np.abs(X) > 0.8), np.arange(120) % 3
    model = Model(features=features, temperature=1, tol=1e-12, **options)
    expected = clone(model).fit(rows.repeat(counts, axis=0), y.repeat(counts)).predict_proba(rows)
    for n_landmarks in [None, 120] if options else [None]:
        model.set_params(n_landmarks=n_landmarks).fit(sparse.csr_array(rows), y, counts)
        assert_allclose(model.predict_proba(rows), expected, atol=1e-5)


def reads_the_rows(estimator, X, y):
    return -np.mean(np.abs(estimator.predict(X) - y) * X[:, 0] ** 2)


@pytest.mark.parametrize(
    "scoring",
    [
        None,
        "neg_log_loss",
        metrics.quadratic_kappa_scorer,
        make_scorer(metrics.mae),
        reads_the_rows,
    ],
)
def test_the_search_scores_as_grid_search_does(scoring):
    options = {"kernel": "laplacian", "temperature": 1, "tol": 1e-12}
    search = Search(Cs=[0.3, 3, 300], gammas=[0.2], cv=3, scoring=scoring, **options).fit(X, y)
    grid, scorer = (
        {"C": [0.3, 3, 300], "gamma": [0.2]},
        scoring or metrics.ranked_probability_scorer,
    )
    expected = GridSearchCV(Model(**options), grid, scoring=scorer, cv=3).fit(X, y).cv_results_
    assert_allclose(search.cv_results_["mean_test_score"], expected["mean_test_score"], atol=1e-5)


def test_mapie_takes_the_model_as_it_is():
    rows, labels = ratings(n=1500)
    model = Model(temperature=1).fit(rows[:300], labels[:300])
    conformal = SplitConformalClassifier(model, confidence_level=0.9, prefit=True)
    sets = conformal.conformalize(rows[300:900], labels[300:900]).predict_set(rows[900:])[1]
    assert sets[np.arange(600), labels[900:]].mean() == pytest.approx(0.9, abs=0.04)
