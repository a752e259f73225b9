"""The classifier as a scikit-learn estimator: kernels, weights, invariances and refusals."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import laplacian_kernel, polynomial_kernel, rbf_kernel
from sklearn.model_selection import cross_val_score

from advord import AdversarialOrdinalClassifier as Model
from advord import solve_game
from advord.exceptions import ProblemTooLargeError
from tests.data import paper_model, ratings

each_map = pytest.mark.parametrize("features", ["threshold", "multiclass"])
each_kernel = pytest.mark.parametrize("kernel", ["linear", "rbf"])


def relative(model, X):
    """Potentials mean something only up to a constant for each row."""
    potentials = model.potentials(X)
    return potentials - potentials[:, :1]


@each_map
def test_a_linear_gram_matrix_gives_the_linear_model(features):
    X, y = ratings()
    options = {"features": features, "intercept_penalty": 0.5, "tol": 1e-10}
    linear = Model(**options).fit(X, y)
    kernel = Model(kernel="precomputed", **options).fit(X @ X.T, y)
    assert kernel.objective_ == pytest.approx(linear.objective_, rel=1e-9)
    assert_allclose(kernel.dual_coef_ @ X[kernel.support_], linear.coef_, atol=2e-4)
    assert_allclose(kernel.potentials(X[:9] @ X.T), linear.potentials(X[:9]), atol=1e-3)


@pytest.mark.parametrize(
    ("options", "function"),
    [
        ({"kernel": "rbf", "gamma": 0.3}, lambda X, Z: rbf_kernel(X, Z, gamma=0.3)),
        ({"kernel": "rbf", "gamma": "auto"}, rbf_kernel),
        ({"kernel": "rbf"}, lambda X, Z: rbf_kernel(X, Z, gamma=1 / (4 * Z.var()))),
        (
            {"kernel": "poly", "gamma": 0.2, "degree": 2, "coef0": 3},
            lambda X, Z: polynomial_kernel(X, Z, degree=2, gamma=0.2, coef0=3),
        ),
        ({"kernel": laplacian_kernel}, laplacian_kernel),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_kernels_mean_what_scikit_learn_means(options, function, form):
    (X, y), new = ratings(), ratings(seed=1)[0]
    X = 2 * X + 1
    model = Model(tol=1e-10, **options).fit(form(X), y)
    expected = Model(kernel="precomputed", tol=1e-10).fit(function(X, X), y)
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-9)
    for rows in new, sparse.csr_array(new):
        assert_allclose(model.potentials(rows), expected.potentials(function(new, X)), atol=5e-3)


def test_rbf_is_exact_on_rows_far_apart():
    X, y = ratings()
    X[60:, 0] += 1e9
    apart = Model(kernel="rbf", gamma=0.5).fit(X, y)
    X[60:, 0] -= 1e9 - 50
    assert apart.objective_ == pytest.approx(Model(kernel="rbf", gamma=0.5).fit(X, y).objective_)


@each_map
@pytest.mark.parametrize("solver", ["newton", "clarabel"])
def test_a_kernel_model_keeps_only_its_support_vectors(features, solver):
    X, y = ratings(n=150, d=2, noise=0.1)
    model = paper_model(100.0, features=features, kernel="rbf", solver=solver).fit(X, y)
    assert len(model.support_) < 90
    assert model.dual_coef_.shape == (1 if features == "threshold" else 4, len(model.support_))
    assert model.dual_coef_.any(axis=0).all()
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert not hasattr(model, "coef_")


def test_a_kernel_model_predicts_in_blocks():
    shapes = []

    def kernel(X, Z):
        shapes.append((len(X), len(Z)))
        return rbf_kernel(X, Z)

    X, y = ratings()
    model = Model(kernel=kernel).fit(X, y)
    assert_array_equal(model.predict(np.tile(X, (500, 1))), np.tile(model.predict(X), 500))
    assert max(rows * columns for rows, columns in shapes) <= 2**21


def test_a_gram_matrix_with_float32s_rounding_is_accepted():
    X, y = ratings()
    single = X.astype(np.float32)
    expected = Model(intercept_penalty=1e-4).fit(X, y).objective_
    for gram in single @ single.T, (single @ single.T).astype(float):
        assert Model(kernel="precomputed").fit(gram, y).objective_ == pytest.approx(expected, 1e-5)


def test_precomputed_kernels_cross_validate():
    X, y = ratings()
    assert_allclose(
        cross_val_score(Model(kernel="precomputed"), rbf_kernel(X).astype(np.float32), y),
        cross_val_score(Model(kernel="rbf", gamma="auto"), X, y),
    )


@each_map
def test_landmarks_approach_the_exact_kernel(features):
    X, y = ratings()
    options = {"features": features, "kernel": "rbf", "random_state": 0, "tol": 1e-9}
    exact = Model(**options).fit(X, y)
    few, every = (Model(n_landmarks=count, **options).fit(X, y) for count in (15, 500))
    assert every.objective_ == pytest.approx(exact.objective_, rel=1e-7)
    assert_allclose(every.potentials(X), exact.potentials(X), atol=1e-2)
    assert len(few.support_) == 15
    assert exact.objective_ < few.objective_ < 1.5 * exact.objective_
    assert_array_equal(clone(few).fit(X, y).support_, few.support_)


@each_map
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_matrix])
def test_shifting_a_column_changes_no_prediction(features, form):
    X, y = ratings()
    shifted = X + np.array([2000, 0, -300, 0])
    model = paper_model(features=features)
    expected = relative(model.fit(X, y), X)
    assert_allclose(relative(model.fit(form(shifted), y), shifted), expected, atol=1e-4)
    assert_array_equal(model.predict(shifted), expected.argmax(axis=1))


@each_map
@each_kernel
@pytest.mark.parametrize("temperature", ["auto", 0])
def test_integer_weights_equal_repeated_rows(features, kernel, temperature):
    X, y = ratings(n=50)
    counts = np.random.default_rng(0).integers(4, size=50)
    model = Model(features=features, kernel=kernel, temperature=temperature)
    weighted = clone(model).fit(X, y, counts)
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.objective_ == pytest.approx(repeated.objective_, rel=1e-9)
    assert_allclose(weighted.potentials(X), repeated.potentials(X), atol=1e-7)


def test_class_weights_multiply_sample_weights():
    X, y = ratings()
    y, weights = np.minimum(y, 2), np.linspace(1, 2, 120)
    by_class = Model(class_weight={0: 3, 2: 0.5}).fit(X, y, weights)
    by_row = Model().fit(X, y, weights * np.array([3, 1, 0.5])[y])
    assert_allclose(by_class.coef_, by_row.coef_)
    balanced = Model(class_weight="balanced", classes=range(5)).fit(X, y)
    by_row = Model(classes=range(5)).fit(X, y, 120 / (3 * np.bincount(y))[y])
    assert balanced.objective_ == pytest.approx(by_row.objective_)


def test_thresholds_cut_the_score_and_strategies_are_the_games():
    X, y = ratings()
    model = paper_model().fit(X + 5, y)
    scores = (X + 5) @ model.coef_[0]
    assert_array_equal(model.predict(X + 5), np.searchsorted(model.thresholds_, scores))
    expected = solve_game(model.potentials(X + 5), y).predictor
    assert_allclose(model.predict_strategy(X + 5), expected)
    assert not hasattr(model, "predict_proba")
    assert model.gap_history_[-1] == model.duality_gap_
    assert len(model.gap_history_) == model.n_iter_


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_feature_names_are_checked(frame):
    X, y = ratings()
    table = frame(dict(zip("abcd", X.T, strict=True)))
    model = Model().fit(table, y)
    assert_array_equal(model.predict(table), Model().fit(X, y).predict(X))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table[["b", "a", "c", "d"]])


@each_map
@each_kernel
def test_inputs_are_never_modified(features, kernel):
    X, y = ratings()
    weights = np.linspace(0, 1, 120)
    unsorted = sparse.csr_array((X.ravel(), np.tile([3, 1, 1, 0], 120), np.arange(121) * 4))
    before = pickle.dumps(unsorted.indices)
    for array in X, y, weights:
        array.flags.writeable = False
    for rows in X, unsorted:
        assert Model(features=features, kernel=kernel).fit(rows, y, weights).converged_
    assert pickle.dumps(unsorted.indices) == before


def test_a_refit_leaves_nothing_of_the_old_model():
    X, y = ratings()
    model = Model().fit(X, y).set_params(kernel="rbf", features="multiclass").fit(X, y)
    assert not hasattr(model, "coef_")
    assert not hasattr(model, "thresholds_")


X, Y = ratings(n=12, d=2, K=3)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, (X * np.nan, Y), "NaN"),
        ({}, (X * np.inf, Y), "infinity"),
        ({}, (X, Y[:-1]), "12 rows and 11 labels"),
        ({}, (X, Y, np.zeros(12)), "zero"),
        ({}, (X, Y, Y == 1), "one class"),
        ({"kernel": "rbf"}, (da.from_array(X), Y), "would have to collect"),
        ({"classes": [0, 1]}, (X, Y), r"\[2\] are not in classes"),
        ({"kernel": "precomputed"}, (X, Y), "square"),
        ({"kernel": "precomputed"}, (np.tri(12), Y), "not symmetric"),
        ({"kernel": "precomputed"}, (X @ X.T - 1e-4 * np.eye(12), Y), "PSD"),
        ({"kernel": lambda X, Z: -X @ Z.T}, (X, Y), "PSD"),
        ({"kernel": lambda X, Z: 1.0}, (X, Y), "callable kernel"),
        ({"kernel": "poly", "coef0": -5}, (X, Y), "PSD"),
        ({"kernel": "poly", "gamma": 1e200}, (X, Y), "infinity"),
        ({"kernel": "rbf", "solver": "sag"}, (X, Y), "needs kernel='linear'"),
        ({"n_landmarks": 5}, (X, Y), "needs none"),
    ],
)
def test_bad_input(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        Model(**options).fit(*arguments)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, "nonsense") for name in Model().get_params() if name != "random_state"],
        *[(name, 0) for name in ("C", "gamma", "intercept_penalty", "tol", "max_iter")],
        ("C", np.inf),
        ("degree", 1.5),
        ("n_landmarks", -1),
    ],
)
def test_an_invalid_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        Model(**{name: value}).fit(X, Y)


@pytest.mark.parametrize(
    ("options", "n_rows", "advice"),
    [({}, 2_000_000, "n_landmarks"), ({"solver": "clarabel"}, 20_000, "newton")],
)
def test_a_problem_too_large_is_refused_before_allocating(options, n_rows, advice):
    rows = np.arange(n_rows)  # all different, since equal rows would train as one
    with pytest.raises(ProblemTooLargeError, match=f"(GB|limit is 200,000).*{advice}"):
        Model(kernel="rbf", **options).fit(rows[:, None] / n_rows, rows % 3)


def test_a_measurement_taken_for_a_million_levels_is_refused():
    with pytest.raises(ProblemTooLargeError, match="fewer levels"):
        Model().fit(np.ones((10**6, 1)), np.arange(10**6))
