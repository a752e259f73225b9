"""What the automatic model learns, decides and promises."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import cohen_kappa_score

import advord
from advord import AutoOrdinalClassifier as Auto
from advord._ensemble import search
from advord._ensemble.members import Member
from advord.exceptions import DegenerateModelWarning
from tests.ensemble.tables import LEVELS, raw_table

NEW, TRUTH = raw_table(2000, seed=1)


def ranks(labels):
    return np.vectorize(LEVELS.index)(labels)


def covered(ranges, y):
    return np.mean((ranges[:, 0] <= y) & (y <= ranges[:, 1]))


def test_it_learns_the_rule_and_certifies_every_member(fitted):
    # The rule's own error is 0.3, and a constant's is 0.9.
    assert fitted.score(NEW, TRUTH) == -np.abs(ranks(fitted.predict(NEW)) - ranks(TRUTH)).mean()
    assert fitted.score(NEW, TRUTH) > -0.42
    assert fitted.converged_ and fitted.duality_gap_ <= 1e-6


def test_probabilities_follow_the_classes_and_their_sums_follow_the_levels(fitted):
    by_name = pd.DataFrame(fitted.predict_proba(NEW), columns=fitted.classes_)
    assert fitted.classes_.tolist() == sorted(LEVELS) and (by_name >= 0).all(axis=None)
    cumulative = fitted.predict_cumulative(NEW)
    np.testing.assert_allclose(by_name[LEVELS].cumsum(axis=1), cumulative)
    assert (ranks(fitted.predict(NEW)) == (cumulative < 0.5).sum(axis=1)).all()


def test_importances_name_the_columns_of_the_rule(fitted):
    importances = pd.Series(fitted.feature_importances_, fitted.feature_names_in_)
    assert importances.sum() == pytest.approx(1) and importances.idxmax() == "price"
    assert importances[["shop", "size"]].min() > 0.05
    assert importances.drop(["price", "shop", "size"]).sum() < 0.05
    assert set(fitted.importances_.query("is_clear").index) == {"price", "shop", "size"}


def test_intervals_are_nested_hold_the_median_and_cover_as_asked(fitted):
    inner = np.tile(ranks(fitted.predict(NEW))[:, None], 2)
    for coverage in 0.01, 0.8, 0.9, 0.999:
        outer = ranks(fitted.predict_interval(NEW, coverage))
        assert (outer[:, 0] <= inner[:, 0]).all() and (inner[:, 1] <= outer[:, 1]).all()
        if 0.5 < coverage < 0.99:
            assert covered(outer, ranks(TRUTH)) == pytest.approx(coverage, abs=0.05)
        inner = outer
    assert (inner == [0, 3]).all()  # 240 rows cannot vouch for one miss in a thousand


COSTS = np.array([[0, 2, 9, 9], [1, 0, 2, 9], [4, 1, 0, 2], [4, 4, 1, 0], [0.5] * 4])
STEPS = np.subtract.outer(np.arange(4), np.arange(4))


@pytest.mark.parametrize(
    ("settings", "matrix"),
    [
        ({"loss": "squared"}, STEPS**2),
        ({"loss": advord.WeightedAbsolute(under=4)}, np.maximum(STEPS, -4 * STEPS)),
        ({"loss": advord.Abstain(0.3, "ask")}, np.vstack([STEPS != 0, [0.3] * 4])),
        ({"loss": COSTS, "actions": ["ask"]}, COSTS),
    ],
)
def test_predict_is_the_bayes_decision(settings, matrix):
    model = Auto(classes=LEVELS, **settings).fit(*raw_table(60))
    probabilities = np.diff(model.predict_cumulative(NEW), prepend=0)
    best = (probabilities @ matrix.T).argmin(axis=1)
    assert len(matrix) - 1 in best
    assert (model.predict(NEW) == np.take([*LEVELS, "ask"], best)).all()
    assert model.score(NEW, TRUTH) == pytest.approx(-matrix[best, ranks(TRUTH)].mean())


def test_a_long_scale_gets_nearly_the_true_distribution_under_any_loss():
    rng = np.random.default_rng(0)
    X, edges = rng.normal(size=(1200, 2)), np.linspace(-2.5, 2.5, 39)
    y = np.digitize(X[:, 0] + 0.6 * rng.normal(size=1200), edges)
    loss = np.sqrt(np.abs(np.subtract.outer(np.arange(40), np.arange(40))))
    model = Auto(classes=range(40), loss=loss).fit(X[:250], y[:250])
    # Sampling alone leaves 0.03 here, on 5 levels as on 40.
    truth = norm.cdf(edges, X[250:, :1], 0.6)
    assert np.abs(model.predict_cumulative(X[250:])[:, :-1] - truth).mean() < 0.04


def test_only_the_seed_changes_the_model():
    frame, y = raw_table(60)
    model = Auto(classes=LEVELS)
    expected = model.fit(frame, y).predict_proba(NEW)
    again = clone(model).set_params(n_jobs=2).fit(frame[::-1], y[::-1], np.full(60, 0.5))
    np.testing.assert_allclose(again.predict_proba(NEW), expected, atol=1e-9)
    other = clone(model).set_params(random_state=1).fit(frame, y)
    assert np.abs(other.predict_proba(NEW) - expected).max() > 1e-3


def test_rows_of_no_weight_leave_no_trace():
    frame, y = raw_table(80)
    weighted = Auto(classes=LEVELS).fit(frame, y, np.arange(80) < 50)
    cut = Auto(classes=LEVELS).fit(frame[:50], y[:50])
    assert (weighted.predict_proba(NEW) == cut.predict_proba(NEW)).all()


CELLS = pd.DataFrame({"soil": np.repeat(["clay", "loam", "sand"], 3)})
GRADES, COUNTS = np.tile([1, 2, 3], 3), np.array([60, 30, 10, 20, 60, 20, 10, 20, 70])


def test_class_weights_tilt_the_probabilities():
    model = Auto(class_weight={3: 4}).fit(CELLS, GRADES, counts=1000 * COUNTS)
    tilted = COUNTS.reshape(3, 3) * [1, 1, 4]
    expected = tilted / tilted.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(CELLS[::3]), expected, atol=0.01)


def test_verbose_shows_progress(capsys):
    Auto(verbose=True).fit(CELLS, GRADES, counts=COUNTS)
    assert "searching" in (shown := capsys.readouterr().err) and "fitting: 100%" in shown


def test_a_model_that_learnt_nothing_says_so():
    with pytest.warns(DegenerateModelWarning, match="not clearly better") as caught:
        Auto().fit(CELLS, GRADES, counts=np.full(9, 50))
    assert caught[0].filename == __file__
    with pytest.warns(DegenerateModelWarning, match="predicts 'ask' for every"):
        Auto(loss=advord.Abstain(0.05, "ask")).fit(CELLS, GRADES, counts=COUNTS)


def test_a_missed_tolerance_warns(monkeypatch):
    monkeypatch.setattr(search, "FINAL", search.FINAL._replace(tol=1e-300))
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        assert not Auto().fit(CELLS, GRADES, counts=COUNTS).converged_


def test_kappa_is_decided_row_by_row_and_beats_the_median():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3300, 2))
    y = np.digitize(X[:, 0] + 1.5 * rng.normal(size=3300), [-2.5, -1, 1, 2.5])
    model = Auto(loss="kappa").fit(X[:300], y[:300])
    predicted = model.predict(X[300:])
    kappa = cohen_kappa_score(y[300:], predicted, weights="quadratic")
    assert model.score(X[300:], y[300:]) == pytest.approx(kappa)
    assert model.validation_["kappa"] == pytest.approx(kappa, abs=0.1)
    medians = (model.predict_cumulative(X[300:]) < 0.5).sum(axis=1)
    assert kappa > cohen_kappa_score(y[300:], medians, weights="quadratic") + 0.05
    assert (model.predict(X[300:][predicted == 4]) == 4).all()


@pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")
@pytest.mark.parametrize("seed", range(3))
def test_a_random_column_that_ranks_first_is_marked_as_noise(seed):
    rng = np.random.default_rng(seed)
    importances = Auto().fit(rng.normal(size=(100, 5)), rng.integers(3, size=100)).importances_
    assert importances["share"].max() > 0.2 and not importances["is_clear"].any()


def test_a_new_kind_of_member_joins_the_search():
    class Products(Member, tag="products"):
        @classmethod
        def learn(cls, training):
            return cls()

        def features(self, inputs):
            return inputs.coordinates.prod(axis=1, keepdims=True)

    X = np.random.default_rng(0).choice([-1.0, 1.0], (90, 8))
    try:
        model = Auto().fit(X, X.prod(axis=1) > 0)
    finally:
        del Products.learn  # so that no later search finds it
    assert model.validation_["error"] == 0  # a parity, which no kernel learns from 90 rows
