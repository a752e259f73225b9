"""Labels as people have them, in the estimator and in the metrics."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import advord
from advord import AdversarialOrdinalClassifier as Model
from advord import metrics
from advord._utils.labels import find_scale
from tests.data import ratings

WORDS = ["low", "medium", "high"]
X, RANKS = ratings(n=240, K=3)
TEXT = np.array(WORDS)[RANKS]


@pytest.mark.parametrize(
    ("y", "classes", "levels"),
    [
        (TEXT, WORDS, WORDS),
        (TEXT.tolist(), tuple(WORDS), WORDS),
        (pd.Series(pd.Categorical(TEXT, WORDS, ordered=True)), None, WORDS),
        (pd.Categorical(TEXT, WORDS[::-1], ordered=True), WORDS, WORDS),
        (pl.Series(TEXT, dtype=pl.Enum(WORDS)), None, WORDS),
        (np.array([1, 2, 5])[RANKS], None, [1, 2, 5]),
        (pd.Series(RANKS - 7, dtype="Int64"), None, [-7, -6, -5]),
        (RANKS + 3.0, None, [3, 4, 5]),
        (RANKS / 2 + 1, [1, 1.5, 2], [1, 1.5, 2]),
        (3 - RANKS, [3, 2, 1], [3, 2, 1]),
    ],
)
def test_every_form_gives_the_model_of_the_ranks(y, classes, levels):
    model, plain = Model(classes=classes).fit(X, y), Model().fit(X, RANKS)
    assert model.levels_.tolist() == levels
    assert model.classes_.tolist() == sorted(levels)
    assert_array_equal(model.potentials(X), plain.potentials(X))
    assert model.predict(X).tolist() == [levels[rank] for rank in plain.predict(X)]
    decision = model.decision_function(X)
    assert_array_equal(model.classes_[decision.argmax(axis=1)], model.predict(X))
    assert_array_equal(decision.max(axis=1), 0)


@pytest.mark.parametrize(
    ("y", "classes", "message"),
    [
        (TEXT, None, r"classes=\['low', 'medium', 'high'\]"),
        (pd.Categorical(TEXT), None, "no declared order"),
        (RANKS / 2, None, "half stars"),
        (np.where(RANKS == 1, np.nan, RANKS), None, "NaN"),
        ([None, *TEXT[1:]], WORDS, "NaN or None"),
        ([1, *TEXT[1:].tolist()], WORDS, "numbers only or text only"),
        (TEXT, set(WORDS), "lowest first"),
        (TEXT, [*WORDS, "low"], "repeats"),
        (TEXT, ["low", "mid", "high"], "'medium'"),
    ],
)
def test_labels_that_would_mislead_are_refused(y, classes, message):
    with pytest.raises(ValueError, match=message):
        Model(classes=classes).fit(X, y)


def test_a_declared_level_may_be_missing():
    y = np.array([1, 2, 4])[RANKS]
    model = Model(classes=[1, 2, 3, 4]).fit(X, y)
    assert model.potentials(X).shape == (240, 4)
    assert model.objective_ > Model().fit(X, y).objective_
    assert model.score(X[:1], [3]) == -abs(model.predict(X[:1])[0] - 3)
    with pytest.raises(ValueError, match="not in classes"):
        model.score(X[:1], [9])


def test_score_is_in_the_labels_units_where_they_have_any():
    errors = np.abs(Model().fit(X, RANKS).predict(X) - RANKS)
    assert Model().fit(X, 10 * RANKS).score(X, 10 * RANKS) == pytest.approx(-10 * errors.mean())
    reverse = Model(classes=[0, -10, -20]).fit(X, -10 * RANKS)
    assert reverse.score(X, -10 * RANKS) == pytest.approx(-errors.mean())
    weights = np.arange(240)
    score = Model(classes=WORDS).fit(X, TEXT).score(X, TEXT, weights)
    assert score == pytest.approx(-np.average(errors, weights=weights))


def test_score_accepts_a_number_that_training_never_saw():
    model = Model().fit(X, RANKS.astype(np.uint8))
    assert model.score(X, np.full(240, 7)) == pytest.approx(model.predict(X).mean() - 7)


def test_two_text_labels_score_their_auc_the_right_way_up():
    y = np.where(RANKS == 2, "high", "low")
    for classes in None, ["low", "high"]:
        assert get_scorer("roc_auc")(Model(classes=classes).fit(X, y), X, y) > 0.9


def test_a_plain_grid_search_tunes_the_absolute_error():
    search = GridSearchCV(Model(classes=WORDS), {"C": [1e-7, 1]}).fit(X, TEXT)
    assert search.best_params_ == {"C": 1}
    assert -0.5 < search.best_score_ < 0


def test_calibration_recipe_with_text_labels():
    model = Model(classes=WORDS).fit(X[:100], TEXT[:100])
    calibrated = CalibratedClassifierCV(FrozenEstimator(model)).fit(X[100:180], TEXT[100:180])
    probabilities = calibrated.predict_proba(X[180:])
    assert calibrated.classes_.tolist() == sorted(WORDS)
    assert log_loss(TEXT[180:], probabilities) < 0.75 * np.log(3)


def test_metrics_by_hand():
    true, predicted = [1, 1, 1, 5], [1, 2, 1, 2]
    assert metrics.mae(true, predicted) == 1
    assert metrics.macro_mae(true, predicted) == pytest.approx((1 / 3 + 3) / 2)
    assert metrics.max_mae(true, predicted) == 3
    assert metrics.within_one_accuracy(true, predicted) == 0.75
    assert metrics.mae(true, predicted, classes=[1, 2, 5]) == 0.5
    assert metrics.macro_mae(true, predicted, sample_weight=[1, 2, 1, 0]) == 0.5


def test_an_absent_class_does_not_change_the_distances():
    assert metrics.mae(["low"], ["high"], classes=WORDS) == 2
    assert metrics.mae(pd.Categorical(["low"], WORDS, ordered=True), ["high"]) == 2
    model = make_pipeline(StandardScaler(), Model(classes=WORDS)).fit(X, TEXT)
    top = X[model.predict(X) == "high"]
    scorers = "mae_scorer", "macro_mae_scorer", "max_mae_scorer", "within_one_scorer"
    scores = [getattr(metrics, name)(model, top, ["low"] * len(top)) for name in scorers]
    assert_allclose(scores, [-2, -2, -2, 0])


@pytest.mark.parametrize(
    ("true", "predicted", "message"),
    [(WORDS, WORDS, "no declared order"), ([1], [1, 2], "same"), ([1.5], [1], "continuous")],
)
def test_metrics_refuse_what_they_cannot_rank(true, predicted, message):
    with pytest.raises(ValueError, match=message):
        metrics.mae(true, predicted)


@pytest.mark.parametrize("cost", [0.4, 0.51])
def test_a_label_that_training_never_saw_costs_as_any_mistake_does(cost):
    X, y = ratings(K=3)
    model = Model(features="multiclass", loss=advord.Abstain(cost)).fit(X, y)
    abstains = ~np.isin(model.predict(X), [0, 1, 2])
    assert model.score(X, np.full(len(y), 7)) == pytest.approx(-np.where(abstains, cost, 1).mean())


@pytest.mark.parametrize("levels", [[0, 1, 2], [1, 3, 4], [-1, 0, 1], [-(2**63), 0, 2**63 - 1]])
def test_whole_numbers_find_their_ranks_and_strangers_do_not(levels):
    ranks = [2, 0, 1, 1, 0, 2, 2]
    scale = find_scale(labels := np.array(levels)[ranks])
    assert scale.levels.tolist() == levels
    assert scale.ranks(labels).tolist() == ranks
    for stranger in {2, 5, -2, 2**63 - 1, -(2**63)} - set(levels):
        with pytest.raises(ValueError, match="not in classes"):
            scale.ranks(np.array([levels[0], stranger]))
