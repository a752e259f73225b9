import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score

from advord.baselines import PairwiseHingeClassifier
from tests.gaussian.samples import two_classes


@pytest.mark.parametrize("C", [0.001, 0.1, 10])
@pytest.mark.parametrize("shape", [(50, 4), (16, 30)])
@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_the_optimum_is_that_of_all_pairs_in_cvxpy(C, shape, form):
    X, y = two_classes(*shape)
    X = X.round()  # for ties and zeros
    pairs = (X[y == 1][:, None] - X[y == 0]).reshape(-1, shape[1])
    w = cp.Variable(shape[1])
    objective = cp.sum_squares(w) / 2 + C * len(y) * cp.sum(cp.pos(1 - pairs @ w)) / len(pairs)
    optimum = cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")
    model = PairwiseHingeClassifier(C).fit(form(X), y)
    w.value = model.coef_[0]
    assert model.objective_ == pytest.approx(objective.value)
    assert -1e-6 <= 1 - optimum / model.objective_ <= model.duality_gap_ + 1e-6
    assert model.duality_gap_ <= model.tol


def test_ten_billion_pairs_are_never_formed():
    X, y = two_classes(220_000, 2)
    model = PairwiseHingeClassifier().fit(X, y)
    assert model.converged_
    assert model.score(X, y) == roc_auc_score(y, X @ model.coef_[0])


def test_no_threshold_makes_fewer_training_errors():
    X, y = two_classes()
    model = PairwiseHingeClassifier().fit(X, np.array(["no", "yes"])[y])
    scores = model.decision_function(X)
    fewest = min(np.sum((scores > cut) != y) for cut in scores)
    assert np.sum((model.predict(X) == "yes") != y) == fewest


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        assert not PairwiseHingeClassifier(max_iter=1).fit(*two_classes()).converged_
