"""Training and predicting under losses other than the absolute error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from advord import Abstain, WeightedAbsolute, modeling
from advord.exceptions import DegenerateModelWarning
from tests.data import ordinal_set, paper_model, ratings
from tests.games.test_games import loss_matrix


def under_costs_triple(K):
    over = np.subtract.outer(np.arange(K), np.arange(K))
    return np.where(over < 0, -3.0 * over, over)


REFER = np.vstack([under_costs_triple(4), [0.9, 0.9, 0.9, 0.9]])
LOSSES = {
    "absolute": {},
    "squared": {"loss": "squared"},
    "zero_one": {"loss": "zero_one"},
    "abstain": {"loss": Abstain(0.45, label=4)},
    "dear abstain": {"loss": Abstain(0.62, label=4)},
    "asymmetric": {"loss": under_costs_triple(4)},
    "scaled": {"loss": 1000 * under_costs_triple(4) - 50},
    "extra action": {"loss": REFER, "actions": [4]},
    "unordered": {"loss": np.random.default_rng(0).uniform(size=(4, 4)) * (1 - np.eye(4))},
}


def matrix_of(options):
    loss = options.get("loss", "absolute")
    return loss if isinstance(loss, np.ndarray) else loss_matrix(loss, 4)


@pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")
@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("features", ["threshold", "multiclass"])
def test_newton_equals_cvxpy(name, features):
    (X, y), options = ratings(n=50), LOSSES[name]
    shared = {"C": 3.0, "features": features, "fit_intercept": True, "intercept_penalty": 0.1}
    loss = options.get("loss", "absolute")
    linear = paper_model(solver="newton", **shared, **options).fit(X, y)
    primal = modeling.primal_problem(X, y, loss=loss, **shared).problem.solve()
    assert linear.objective_ == pytest.approx(primal, rel=2e-6)
    dual = modeling.dual_qp(rbf_kernel(X), y, loss=loss, **shared).problem.solve()
    for solver in "newton", "clarabel":
        kernel = paper_model(kernel="rbf", gamma="auto", solver=solver, **shared, **options).fit(
            X, y
        )
        assert kernel.objective_ == pytest.approx(dual, rel=2e-6)


@pytest.mark.parametrize("features", ["threshold", "multiclass"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_absolute_error_as_a_matrix(features, kernel):
    X, y = ratings(K=6)
    named = paper_model(features=features, kernel=kernel).fit(X, y)
    matrix = paper_model(features=features, kernel=kernel, loss=loss_matrix("absolute", 6)).fit(
        X, y
    )
    assert matrix.objective_ == pytest.approx(named.objective_, rel=2e-6)
    assert_array_equal(matrix.predict(X), named.predict(X))


@pytest.mark.parametrize("name", LOSSES)
def test_the_trained_model_makes_the_bayes_decision(name):
    rng = np.random.default_rng(1)
    shares = np.vstack([rng.dirichlet(np.ones(4) * 0.8, 12), [0.48, 0, 0.52, 0], [0.26, 0.24] * 2])
    shares[-1] += [0.03, 0, -0.02, -0.01]
    inputs = np.eye(len(shares))
    X, y = inputs.repeat(4, axis=0), np.tile(np.arange(4), len(shares))
    model = paper_model(1e6, features="multiclass", **LOSSES[name]).fit(X, y, shares.ravel())
    assert_array_equal(model.predict(inputs), (shares @ matrix_of(LOSSES[name]).T).argmin(axis=1))


@pytest.mark.parametrize("name", LOSSES)
def test_score_is_minus_the_mean_loss_and_rows_are_predicted_alone(name):
    X, y = ratings()
    model = paper_model(10.0, features="multiclass", **LOSSES[name]).fit(X, y)
    predicted, L = model.predict(X), matrix_of(LOSSES[name])
    assert model.score(X, y) == pytest.approx(-L[predicted, y].mean())
    assert [model.predict(X[[i]])[0] for i in range(20)] == predicted[:20].tolist()
    assert model.predict_strategy(X).shape == (120, len(L))
    assert_allclose(model.predict_strategy(X).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("loss", "price"),
    [("squared", lambda rank: (rank - 4.0) ** 2), ("zero_one", lambda rank: 1.0 + 0 * rank)],
)
def test_score_prices_a_number_that_training_never_saw(loss, price):
    X, y = ratings()
    model = paper_model(loss=loss).fit(X, y)
    assert model.score(X, np.full(120, 9)) == pytest.approx(-price(model.predict(X)).mean())


@pytest.mark.parametrize(
    ("levels", "marker"),
    [
        ([1, 2, 3, 4], -1),
        ([1, 2, 3, 4], "unsure"),
        (list("dcba"), "a long marker"),
        ([1, 2, 3, 4], None),
    ],
)
def test_the_marker_and_the_labels_come_back_unchanged(levels, marker):
    X, ranks = ratings()
    model = paper_model(features="multiclass", loss=Abstain(0.4, label=marker), classes=levels)
    predicted = model.fit(X, np.array(levels)[ranks]).predict(X).tolist()
    assert {marker, levels[0]} <= set(predicted) <= {marker, *levels}


def test_a_model_that_always_abstains_warns():
    with pytest.warns(DegenerateModelWarning, match="abstains on every"):
        paper_model(loss=Abstain(0.05)).fit(*ratings(noise=3))


def test_newton_takes_a_matrix_with_few_pieces_beyond_twelve_classes():
    X, y = ratings(n=60, K=20)
    loss = np.maximum(loss_matrix("absolute", 20) - 1, 0) / 10
    fast, slow = (paper_model(loss=loss, solver=name).fit(X, y) for name in ("newton", "clarabel"))
    assert fast.objective_ == pytest.approx(slow.objective_, rel=2e-6)


def test_auto_takes_cvxpy_where_newton_cannot_list_the_pieces():
    X, y = ratings(n=42, K=14)
    assert paper_model(features="multiclass", loss="zero_one").fit(X, y).converged_
    with pytest.raises(ValueError, match=r"solver='clarabel'.*default temperature"):
        paper_model(loss="zero_one", solver="newton").fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": np.ones((3, 3))}, r"shape \(4, 4\)"),
        ({"loss": REFER}, r"actions=\['refer'\]"),
        ({"loss": REFER, "actions": [2]}, "must differ"),
        ({"loss": Abstain(0.3, label=0)}, "must differ"),
        ({"loss": Abstain(0.3), "actions": ["x"]}, "label="),
        ({"loss": "squared", "solver": "sag"}, "solver='auto'"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        paper_model(**options).fit(*ratings())


def held_out_wine(**options):
    """Every wine's rank, and its prediction from a model that did not see it."""
    X, quality = ordinal_set("winequality-red")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return cross_val_predict(paper_model(**options), X, quality - 3, cv=folds), quality - 3


@pytest.mark.parametrize("options", [{}, {"features": "multiclass"}, {"kernel": "rbf"}], ids=str)
def test_unequal_costs_pay_off_on_held_out_wine(options):
    L = under_costs_triple(6)
    symmetric = L[held_out_wine(**options)].mean()
    assert L[held_out_wine(loss=L, **options)].mean() < symmetric


def test_dearer_abstention_is_rarer_on_held_out_wine():
    cheap, dear = (
        np.mean(held_out_wine(features="multiclass", loss=Abstain(cost, -1))[0] == -1)
        for cost in (0.4, 0.5)
    )
    assert dear < cheap


@pytest.mark.parametrize("features", ["threshold", "multiclass"])
def test_a_weighted_loss_needs_no_listing_of_pieces_and_its_matrix_is_recognised(features):
    X, y = ratings(n=90, K=30)
    values = np.arange(30) ** 1.5
    matrix = np.maximum(3 * (values - values[:, None]), values[:, None] - values)
    stated, recognised = (
        paper_model(features=features, loss=loss, solver="newton").fit(X, y)
        for loss in (WeightedAbsolute(3, 1, values), matrix)
    )
    assert recognised.objective_ == pytest.approx(stated.objective_, rel=2e-6)
    assert stated.score(X, y) == pytest.approx(-matrix[stated.predict(X), y].mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"under": 0}, "under must be"),
        ({"over": np.inf}, "over must be"),
        ({"values": [1, 1, 2, 3]}, "must rise"),
        ({"values": list("abcd")}, "finite number"),
        ({"values": [1, 2, 3]}, "3 values, but there are 4 levels"),
    ],
)
def test_a_bad_weighted_loss(options, message):
    with pytest.raises(ValueError, match=message):
        paper_model(loss=WeightedAbsolute(**options)).fit(*ratings())
