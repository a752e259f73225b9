import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.covariance import oas
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import roc_auc_score

from advord import F_AUC, ClassMoments, F_error, GaussianAUCClassifier, GaussianErrorClassifier
from advord.exceptions import DegenerateModelWarning
from tests.gaussian.samples import (
    MODELS,
    assert_same_model,
    gaussian_intercept,
    known_moments,
    two_classes,
    unit,
)

both = pytest.mark.parametrize("Model", MODELS)
solvers = pytest.mark.parametrize("solver", ["lbfgs", "gradient_descent"])
may_collapse = pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")


@solvers
@pytest.mark.parametrize("paired", [False, True])
def test_auc_model_reaches_the_closed_form(solver, paired):
    moments = known_moments(paired=paired)[0]
    model = GaussianAUCClassifier(solver=solver).fit_moments(moments)
    spread = moments.covariances.sum(axis=0)
    if paired:
        spread -= moments.cross_covariance + moments.cross_covariance.T
    best = np.linalg.solve(spread, moments.means[1] - moments.means[0])
    np.testing.assert_allclose(unit(model.coef_), unit(best), atol=1e-5)
    assert model.objective_ == pytest.approx(F_AUC(best, moments), abs=1e-11)
    errors = [F_error(model.coef_, moments, b) for b in np.linspace(-5, 5, 201)]
    assert F_error(model.coef_, moments, model.intercept_) <= min(errors)


@solvers
@pytest.mark.parametrize("seed", range(3))
def test_error_model_lies_on_the_curve_of_stationary_points(solver, seed):
    moments = known_moments(seed=seed)[0]
    model = GaussianErrorClassifier(solver=solver).fit_moments(moments)
    (down, up), gap = moments.covariances, moments.means[1] - moments.means[0]
    # t leaves [0, 1] where the threshold is beyond one class's mean.
    mix = np.linalg.lstsq(np.c_[up @ model.coef_[0], down @ model.coef_[0]], gap)[0]
    t = mix[0] / mix.sum()
    on_curve = np.linalg.solve(t * up + (1 - t) * down, gap)
    np.testing.assert_allclose(unit(model.coef_), unit(on_curve), atol=1e-5)
    assert model.objective_ == pytest.approx(F_error(model.coef_, moments, model.intercept_))
    assert model.converged_ and model.gradient_norm_ <= model.tol
    assert len(model.objective_history_) == model.n_iter_ + 1
    assert model.objective_history_[0] > model.objective_history_[-1] == model.objective_


def test_without_an_intercept_no_direction_is_better():
    moments = known_moments(d=2, seed=3)[0]
    model = GaussianErrorClassifier(fit_intercept=False).fit_moments(moments)
    circle = [F_error([np.cos(a), np.sin(a)], moments) for a in np.linspace(0, 2 * np.pi, 500)]
    assert model.intercept_ == 0
    assert model.objective_ == pytest.approx(F_error(model.coef_, moments))
    assert model.objective_ <= min(circle)


@both
def test_a_constant_column_serves_as_an_intercept(Model):
    X, y = two_classes()
    padded = np.c_[X, np.full(len(y), 0.1)]
    scores = Model(fit_intercept=False).fit(padded, y).decision_function(padded)
    np.testing.assert_allclose(scores, Model().fit(X, y).decision_function(X), atol=1e-9)


@both
@pytest.mark.parametrize("shape", [(300, 5), (40, 25), (20, 50)])
@pytest.mark.parametrize("seed", range(2))
def test_any_batches_give_the_one_shot_model(Model, shape, seed):
    X, y = two_classes(*shape, seed)
    rng = np.random.default_rng(seed)
    weights = rng.uniform(1, 2, len(y))
    model = Model(class_weight="balanced")
    cuts = np.sort(rng.choice(np.arange(1, len(y)), 5, replace=False))
    for index, rows in enumerate(np.split(np.argsort(y) if seed else np.arange(len(y)), cuts)):
        batch = sparse.csr_array(X[rows]) if index % 2 else X[rows]
        model = pickle.loads(pickle.dumps(model))
        model.partial_fit(batch, y[rows], sample_weight=weights[rows])
    assert_same_model(model, gaussian_intercept(Model, class_weight="balanced").fit(X, y, weights))
    moments = ClassMoments.from_data(X, y, weights)
    assert_same_model(model, Model(class_weight="balanced").fit_moments(moments))


@both
def test_unfitted_until_both_classes_and_unchanged_by_a_bad_batch(Model):
    X, y = two_classes()
    model = Model().partial_fit(X[y == 1], y[y == 1], classes=[0, 1])
    with pytest.raises(NotFittedError, match="both classes"):
        model.predict(X)
    with pytest.raises(ValueError, match="not in classes"):
        model.partial_fit(X[:2], [7, 7])
    model.partial_fit(X[y == 0], y[y == 0])
    before = pickle.dumps(model)
    for batch, message in [
        ((X, y + 1), "3 classes"),
        ((X * np.nan, y), "NaN"),
        ((X[:, :2], y), "2 features"),
        ((X, y, [0, 2]), "differs"),
        ((X, y, None, -np.ones(len(y))), "negative"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*batch)
        assert pickle.dumps(model) == before
    assert_same_model(model, Model().fit(X, y))


@pytest.mark.parametrize("shape", [(80, 6), (20, 50)])
def test_auto_shrinkage_is_oas_on_scaled_columns(shape):
    X, y = two_classes(*shape)
    X *= np.logspace(-3, 3, shape[1])
    Z = X / X.std(axis=0)
    (down, first), (up, second) = oas(Z[y == 0]), oas(Z[y == 1])
    model = GaussianAUCClassifier().fit(X, y)
    np.testing.assert_allclose(model.shrinkage_, [first, second])
    best = np.linalg.solve(down + up, Z[y == 1].mean(axis=0) - Z[y == 0].mean(axis=0))
    np.testing.assert_allclose(unit(model.coef_ * X.std(axis=0)), unit(best), atol=1e-5)


@both
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_the_span_gives_the_model_of_the_full_covariance(Model, fit_intercept, form):
    X, y = two_classes(20, 50)
    X[:, 5:] *= X[:, 5:] > 1
    wide = ClassMoments.from_data(form(X), y)
    full = ClassMoments(wide.means, wide.covariances, counts=wide.counts)
    models = [Model(fit_intercept=fit_intercept).fit_moments(moments) for moments in (wide, full)]
    assert_same_model(*models, atol=1e-5)


def test_a_million_sparse_columns_need_no_covariance():
    y = np.arange(40) % 2
    X = sparse.hstack([sparse.csr_array(y[:, None]), sparse.eye_array(40, 1_000_000)])
    assert GaussianErrorClassifier().fit(X, y).score(X, y) == 1


@both
@pytest.mark.parametrize(("shape", "n_components"), [((300, 5), 1), ((300, 5), 3), ((20, 50), 1)])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_units_origin_and_constant_columns_do_not_matter(Model, shape, n_components, form):
    X, y = two_classes(*shape)
    moved = form(np.c_[(X + 1e8) * np.logspace(-6, 6, shape[1]), np.full(len(y), 0.1)])
    expected = Model(n_components=n_components).fit(X, y).decision_function(X)
    scores = Model(n_components=n_components).fit(moved, y).decision_function(moved)
    np.testing.assert_allclose(scores, expected, atol=1e-5)


@both
def test_weights(Model):
    X, y = two_classes()
    repeats = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = Model().fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    assert_same_model(Model().fit(X, y, repeats), repeated)
    with pytest.warns(UserWarning, match="sum to 1"):
        Model().fit(X, y, np.full(len(y), 1 / len(y)))

    costly = Model(class_weight={1: 3}).fit(X, y)
    np.testing.assert_array_equal(costly.shrinkage_, Model().fit(X, y).shrinkage_)
    moments = ClassMoments.from_data(X, y)
    costs = moments.counts * [1, 3]
    tilted = ClassMoments(moments.means, moments.covariances, costs / costs.sum())
    unshrunk = Model(class_weight={1: 3}, shrinkage=0).fit(X, y)
    rules = [
        unit(np.append(m.coef_, m.intercept_)) for m in (unshrunk, Model().fit_moments(tilted))
    ]
    np.testing.assert_allclose(*rules, atol=1e-5)


@both
@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [0.5, 1.5], [-1, 1]])
def test_any_two_labels(Model, labels):
    X, y = two_classes()
    model, plain = Model().fit(X, pd.Series(np.array(labels)[y])), Model().fit(X, y)
    np.testing.assert_array_equal(model.predict(X), np.array(labels)[plain.predict(X)])
    auc, accuracy = roc_auc_score(y, plain.decision_function(X)), np.mean(plain.predict(X) == y)
    expected = auc if Model is GaussianAUCClassifier else accuracy
    assert model.score(X, np.array(labels)[y]) == pytest.approx(expected)


@both
def test_columns_that_are_collinear_up_to_rounding_converge_unshrunk(Model):
    X, y = two_classes()
    padded = np.c_[X, (X @ np.random.default_rng(0).normal(size=(5, 3))).round(6)]
    model = Model(shrinkage=0).fit(padded, y)
    assert model.converged_
    assert model.objective_ == pytest.approx(Model(shrinkage=0).fit(X, y).objective_, abs=0.01)


def test_distant_classes_still_reach_the_closed_form():
    moments = known_moments()[0]
    distant = ClassMoments(25 * moments.means, moments.covariances, moments.priors)
    model = GaussianAUCClassifier().fit_moments(distant)
    assert model.objective_ < 1e-30
    best = np.linalg.solve(moments.covariances.sum(axis=0), moments.means[1] - moments.means[0])
    np.testing.assert_allclose(unit(model.coef_), unit(best), atol=1e-5)


def awkward(case):
    X, y = two_classes(60, 4)
    if case == "singular":
        return np.c_[X, X[:, 0], X[:, 1] - X[:, 2]], y
    if case == "one row":
        return np.r_[X, [[9, 9, 9, 9]]], np.arange(61) == 60
    if case == "two rows":
        return X[:2], np.arange(2)
    if case == "no spread":
        return np.where(y[:, None], 9.0, X), y
    if case == "two points":
        return np.outer(y, [1, 2]), y
    if case == "far apart":
        return X + 1e6 * y[:, None], y
    if case == "wide":
        return two_classes(10, 30)
    if case == "equal means":
        return np.r_[X, -X], np.r_[y, y]
    return np.ones((60, 100 if case == "wide constant" else 4)), y


@both
@pytest.mark.parametrize("shrinkage", ["auto", 0])
@pytest.mark.parametrize("case", ["one row", "two rows", "no spread", "two points", "far apart"])
def test_separable_data_is_separated(Model, shrinkage, case):
    X, y = awkward(case)
    np.testing.assert_array_equal(Model(shrinkage=shrinkage).fit(X, y).predict(X), y)


@both
@may_collapse
@pytest.mark.parametrize("settings", [{}, {"shrinkage": 0}, {"fit_intercept": False}])
@pytest.mark.parametrize("case", ["singular", "wide", "equal means", "constant", "wide constant"])
def test_degenerate_data_gives_finite_results(Model, settings, case):
    X, y = awkward(case)
    model = Model(**settings).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    assert 0 <= model.objective_ <= 0.5 + 1e-9


@pytest.mark.filterwarnings("error")
def test_collapse_warns_and_the_advice_works():
    rng = np.random.default_rng(0)
    y = np.arange(4000) < 80
    X = rng.normal(size=(4000, 3)) + 0.2 * y[:, None]
    for train in (GaussianErrorClassifier().fit, GaussianErrorClassifier().partial_fit):
        with pytest.warns(DegenerateModelWarning, match="class_weight.*GaussianAUCClassifier"):
            assert not train(X, y).predict(X).any()
    assert GaussianErrorClassifier(class_weight="balanced").fit(X, y).predict(X)[y].mean() > 0.4
    assert GaussianAUCClassifier().fit(X, y).score(X, y) > 0.55
    with pytest.warns(DegenerateModelWarning, match="same mean"):
        GaussianAUCClassifier().fit(*awkward("equal means"))


@both
@solvers
def test_stopping_short_warns_and_follows_the_same_path(Model, solver):
    X, y = two_classes()
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        short = Model(solver=solver, max_iter=2).fit(X, y)
    assert not short.converged_ and short.n_iter_ == 2
    whole = Model(solver=solver).fit(X, y).objective_history_
    np.testing.assert_allclose(short.objective_history_, whole[:3])


@both
def test_mixtures_are_seeded_beat_one_gaussian_on_outliers_and_need_fit(Model):
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    X = rng.normal(size=(2000, 2)) + np.outer(y, [2, 2])
    X[1:200:2] += [60, 0]
    model = Model(n_components=4).fit(X, y)
    assert model.score(X, y) > Model().fit(X, y).score(X, y) + 0.02
    assert 1 - model.objective_ == pytest.approx(model.score(X, y), abs=0.02)
    assert_same_model(model, Model(n_components=4).fit(X, y), atol=0)
    with pytest.raises(ValueError, match="fit only"):
        model.partial_fit(X, y)
    with pytest.raises(ValueError, match="fit only"):
        model.fit_moments(ClassMoments.from_data(X, y))


@both
def test_the_kept_gaussians_are_those_of_the_scores(Model):
    X, y = two_classes()
    model = Model(shrinkage=0).fit(X, y)
    scores = model.decision_function(X)
    fitted = model.__advord_model__().fit.scores
    np.testing.assert_allclose(fitted.means, [scores[y == k].mean() for k in (0, 1)])
    np.testing.assert_allclose(fitted.spreads, [scores[y == k].std() for k in (0, 1)])
    assert scores.std() == pytest.approx(1)


@pytest.mark.parametrize(
    "setting",
    [
        {"shrinkage": 1.5},
        {"shrinkage": "oas"},
        {"n_components": 0},
        {"solver": "newton"},
        {"tol": 0},
        {"max_iter": 2.5},
        {"fit_intercept": "yes"},
        {"class_weight": {0: 0}},
    ],
)
def test_bad_parameters_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        GaussianErrorClassifier(**setting).fit(*two_classes())
