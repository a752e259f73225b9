"""The cross-validated search, against ``GridSearchCV`` over the plain estimator."""

import os
import warnings

import joblib
import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold

from advord import Abstain
from advord import AdversarialOrdinalClassifier as Model
from advord import AdversarialOrdinalClassifierCV as Search
from advord._utils import kernels
from tests.data import ratings

X, RANKS = ratings(n=90)
Y = np.array([1, 2, 4, 8])[RANKS]
CS, GAMMAS = [8.0, 0.1, 1.0], [0.05, 0.5]

pytestmark = pytest.mark.filterwarnings("ignore:The search's best point")


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({}, X + 7),
        ({"features": "multiclass", "class_weight": "balanced"}, sparse.csr_array(X)),
        ({"kernel": "rbf"}, X),
        ({"kernel": "poly", "features": "multiclass"}, X),
        ({"kernel": "precomputed"}, rbf_kernel(X)),
        ({"kernel": "rbf", "n_landmarks": 20, "random_state": 0}, X),
        ({"loss": Abstain(0.5), "features": "multiclass"}, X),
    ],
)
@pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")
def test_the_search_equals_grid_search(options, rows):
    options = {"temperature": 0} | options
    grid = {"C": CS} | ({"gamma": GAMMAS} if options.get("kernel") in ("rbf", "poly") else {})
    expected = GridSearchCV(Model(tol=1e-9, **options), grid, cv=3).fit(rows, Y)
    search = Search(Cs=CS, gammas=GAMMAS, cv=3, tol=1e-9, **options).fit(rows, Y)
    assert search.cv_results_["params"] == expected.cv_results_["params"]
    for key in "split0_test_score", "mean_test_score", "std_test_score":
        assert_allclose(search.cv_results_[key], expected.cv_results_[key], atol=1e-12)
    assert (search.C_, search.gamma_) == tuple(map(expected.best_params_.get, ["C", "gamma"]))
    assert_array_equal(search.predict(rows), expected.predict(rows))
    assert search.cv_results_["max_duality_gap"].max() <= 1e-9


def test_one_gram_matrix_for_each_gamma(monkeypatch):
    calls, rbf = [], kernels._rbf
    monkeypatch.setattr(kernels, "_rbf", lambda A, *rest: calls.append(len(A)) or rbf(A, *rest))
    Search(kernel="rbf", Cs=CS, gammas=GAMMAS).fit(X, Y)
    assert calls.count(len(X)) == len(GAMMAS) + 1
    assert sum(calls) < len(X) * (len(GAMMAS) + 2)  # the rest is the check for a constant model


def test_the_default_search_refines_around_its_best_coarse_point():
    results = Search().fit(X, Y).cv_results_
    assert_allclose(1 / (90 * results["param_C"][:7]), 2.0 ** -np.arange(1, 14, 2))
    best = results["param_C"][results["mean_test_score"][:7].argmax()]
    assert_allclose(results["param_C"][7:] / best, 2.0 ** (np.array([-3, -2, -1, 1, 2, 3]) / 2))


def test_the_default_gammas_follow_the_columns_units():
    small, large = (Search(kernel="rbf", Cs=[1.0], cv=3).fit(X * unit, Y) for unit in (1, 64))
    assert len(small.cv_results_["params"]) == 9
    assert small.gamma_ == pytest.approx(large.gamma_ * 64**2)


def test_rare_classes_text_labels_and_half_stars():
    ranks = np.r_[4, RANKS[1:]]
    expected = Search(Cs=CS).fit(X, ranks)
    for levels in ["e", "d", "c", "b", "a"], [1, 1.5, 2, 2.5, 3]:
        search = Search(Cs=CS, classes=levels).fit(X, np.array(levels)[ranks])
        assert search.C_ == expected.C_
        assert_array_equal(search.predict(X), np.array(levels)[expected.predict(X)])
    assert Search(Cs=CS).fit(X[:8], np.arange(8) // 2).converged_


def test_weights_count_as_repeated_rows_within_groups():
    counts, groups = np.arange(90) % 3, np.arange(90) // 30
    search = Search(Cs=CS, cv=GroupKFold(3))
    weighted = search.fit(X, Y, counts, groups).cv_results_["mean_test_score"]
    search.fit(X.repeat(counts, axis=0), Y.repeat(counts), groups=groups.repeat(counts))
    assert_allclose(weighted, search.cv_results_["mean_test_score"])


def test_missed_tolerances_are_counted_and_progress_is_shown(capsys):
    with pytest.warns(ConvergenceWarning) as caught:
        Search(Cs=CS, max_iter=2, verbose=True).fit(X, Y)
    assert "15 of the search's 15 fits" in str(caught[0].message)
    assert "15/15" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"Cs": 10}, {"Cs": []}, {"Cs": [1, -1]}, {"gammas": [0]}])
def test_a_bad_grid(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Search(**options).fit(X, Y)


def test_workers_change_nothing():
    alone = Search(Cs=CS).fit(X, Y)
    with joblib.parallel_config(backend="threading"):
        together = Search(Cs=CS, n_jobs=2).fit(X, Y)
    assert_array_equal(
        together.cv_results_["split3_test_score"], alone.cv_results_["split3_test_score"]
    )


def test_the_search_survives_the_death_of_a_dask_worker(die_once):
    home = os.getpid()

    def kernel(A, B):
        if os.getpid() != home:  # the last fit, on all rows, runs here
            die_once()
        return rbf_kernel(A, B)

    alone = Search(Cs=CS, kernel=rbf_kernel).fit(X, Y)
    with joblib.parallel_config(backend="dask"):
        search = Search(Cs=CS, kernel=kernel, n_jobs=-1).fit(X, Y)
    assert_array_equal(search.cv_results_["mean_test_score"], alone.cv_results_["mean_test_score"])


def test_a_gaussian_process_kernel_can_be_searched():
    X, y = ratings(n=60)
    given = Search(Cs=[1, 8], cv=2, kernel=RBF(2.0)).fit(X, y)
    named = Search(Cs=[1, 8], cv=2, kernel="rbf", gammas=[1 / 8]).fit(X, y)
    assert given.C_ == named.C_
    assert given.objective_ == pytest.approx(named.objective_, rel=2e-6)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_joblibs_multiprocessing_back_end_gives_the_same_search():
    X, y = ratings(n=60)
    expected = Search(Cs=[1, 8], cv=2).fit(X, y).cv_results_["mean_test_score"]
    with parallel_config(backend="multiprocessing"):
        search = Search(Cs=[1, 8], cv=2, n_jobs=2).fit(X, y)
    np.testing.assert_array_equal(search.cv_results_["mean_test_score"], expected)


def test_a_scorer_without_weights_is_treated_as_grid_search_treats_it():
    def scoring(model, X, y):
        return -np.abs(model.predict(X) - y).mean()

    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(90, 2)), rng.uniform(0.5, 2, 90)
    y = np.digitize(X[:, 0] + rng.normal(size=90), [-0.5, 0.5])
    ours = Search(Cs=[0.01, 1.0], cv=3, scoring=scoring)
    theirs = GridSearchCV(Model(), {"C": [0.01, 1]}, cv=3, scoring=scoring)
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        ours.fit(X, y, sample_weight=weights)
    with warnings.catch_warnings(action="ignore"):  # only its later versions give that warning
        theirs.fit(X, y, sample_weight=weights)
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        theirs.cv_results_["mean_test_score"]
    )


@pytest.mark.parametrize("repeat", ["copies", "groups", "one-hot subject"])
def test_the_search_cannot_score_by_learning_rows_by_heart(repeat):
    rng = np.random.default_rng(0)
    subject = np.tile(np.arange(40), 4)
    X, y = rng.normal(size=(40, 3))[subject], rng.integers(3, size=40)[subject]
    if repeat != "copies":
        X += 0.01 * rng.normal(size=X.shape)
    if repeat == "one-hot subject":
        X = np.column_stack([X, np.eye(40)[subject]])
    search = Search(kernel="rbf", Cs=[100], gammas=[3], cv=4)
    search.fit(X, y, groups=subject if repeat == "groups" else None)
    assert search.best_score_ < -0.35  # the labels are noise, for which the best is -0.44
