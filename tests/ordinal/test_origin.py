"""A column far from zero changes neither the certificate nor the model that predicts."""

import pickle
import warnings

import numpy as np
import pytest
from scipy import sparse

import advord
from advord import baselines
from advord._training.path import fit_path
from tests.data import paper_model, ratings

SHIFT = np.array([1.7e12, 0, -3e9, 0])
NEAR, RANKS = ratings(n=80)
FAR = NEAR + SHIFT
NEAR = FAR - SHIFT  # exactly the digits that FAR has left


@pytest.fixture(params=["dense", "sparse", "large"])
def far(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr("advord._ordinal.design._COPY_TO_CENTRE_BYTES", 0)
    return sparse.csr_array(FAR) if request.param == "sparse" else FAR


@pytest.mark.parametrize(
    "settings", [{}, {"features": "multiclass"}, {"temperature": 1.0}], ids=str
)
def test_the_certificate_is_for_the_model_that_predicts(far, settings, tmp_path):
    advord.save(fitted := paper_model(**settings).fit(far, RANKS), tmp_path / "m.advord")
    assert fitted.objective_ == pytest.approx(
        paper_model(**settings).fit(NEAR, RANKS).objective_, 2e-6
    )
    for model in fitted, advord.load(tmp_path / "m.advord"), pickle.loads(pickle.dumps(fitted)):
        F, coef = model.potentials(far), model.coef_
        # Theta is the offsets at the mean row, and the potentials are linear in the row.
        middle = F.mean(axis=0)
        theta = middle if "features" in settings else -np.diff(middle)
        losses = advord.surrogate_loss(F, RANKS, temperature=model.temperature)
        objective = ((coef**2).sum() + 1e-4 * theta @ theta) / 2 + losses.sum()
        assert objective == pytest.approx(model.objective_, rel=1e-10)


@pytest.mark.parametrize(
    "kind",
    [
        baselines.AllThresholdClassifier,
        baselines.ReductionClassifier,
        baselines.CostSensitiveClassifier,
    ],
)
def test_a_baseline_answers_as_it_does_near_zero(far, kind):
    expected = kind(tol=1e-8).fit(NEAR, RANKS).decision_function(NEAR)
    scores = kind(tol=1e-8).fit(far, RANKS).decision_function(far)
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-6)


def test_the_pairwise_objective_is_that_of_its_scores(far):
    model = baselines.PairwiseHingeClassifier().fit(far, y := RANKS > 1)
    scores = model.decision_function(far)
    hinges = np.maximum(0, 1 - scores[y, None] + scores[~y])
    objective = (model.coef_**2).sum() / 2 + len(y) * hinges.mean()
    assert objective == pytest.approx(model.objective_, rel=1e-10)


def test_the_attributes_are_in_the_users_coordinates_and_can_be_assigned():
    model = paper_model().fit(FAR, RANKS)
    margins = FAR @ model.coef_.T - model.thresholds_
    np.testing.assert_allclose(np.diff(model.potentials(FAR)), margins, rtol=0, atol=2e-3)
    model.coef_, model.thresholds_ = np.array([[0.0, 2, 0, 0]]), np.array([-1.0, 0, 1])
    model.thresholds_[2] = 3
    margins = 2 * FAR[:, [1]] - [-1, 0, 3]
    np.testing.assert_allclose(np.diff(model.potentials(FAR)), margins, rtol=0, atol=1e-12)


def test_a_level_without_rows_keeps_its_infinite_threshold():
    model = baselines.AllThresholdClassifier(classes=range(5))
    expected = model.fit(NEAR, RANKS).predict(NEAR)
    np.testing.assert_array_equal(model.fit(FAR, RANKS).predict(FAR), expected)
    assert model.thresholds_[-1] == np.inf


@pytest.mark.parametrize("on_dask", [False, True])
@pytest.mark.parametrize("tol", [1e-4, 1e-8])
def test_a_polynomial_through_landmarks_is_certified_as_it_predicts(on_dask, tol):
    X, y = ratings(n=150, d=3)
    X[:, 0] += 1e6
    given = pytest.importorskip("dask.array").from_array(X, chunks=-1) if on_dask else X
    model = paper_model(kernel="poly", degree=2, gamma=0.3, n_landmarks=30, random_state=0, tol=tol)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(given, y)
    # The kernel's values are near 1e23, so the weights' own penalty is below 1e-9.
    objective = advord.surrogate_loss(model.potentials(X), y).sum()
    objective += 1e-4 * model.thresholds_ @ model.thresholds_ / 2
    assert objective == pytest.approx(model.objective_, rel=1e-9)
    assert model.converged_ == (model.duality_gap_ <= tol) == (not caught)


def test_an_ordinary_fit_through_landmarks_scores_its_rows_only_once(monkeypatch):
    monkeypatch.setattr("advord._ordinal.bases.KernelScores.__call__", None)
    data, spec = paper_model(kernel="rbf", n_landmarks=60).__advord_task__(NEAR, RANKS, None)
    assert all(model.converged for model in fit_path(data, spec, [0.01, 1, 100]))
