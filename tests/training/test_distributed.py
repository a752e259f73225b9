"""The ordinal model on Dask data, against the fit of the same rows in memory."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

from advord import (
    Abstain,
    AdversarialOrdinalClassifier,
    AdversarialOrdinalClassifierCV,
    GaussianAUCClassifier,
    WeightedAbsolute,
)
from advord._training.distributed.newton import Sums
from advord._training.distributed.rows import Relaxation, Rows
from advord.baselines import AllThresholdClassifier
from advord.exceptions import DegenerateModelWarning
from tests.data import paper_model

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

BUDGET = 300
LEVELS = ["poor", "fair", "good", "great"]


def ratings(noise=0.5, n_answers=None, width=4, cuts=(0.25, 0.5, 0.75)):
    random = np.random.default_rng(0)
    shape = 3000, width
    X = random.integers(n_answers, size=shape) * 1.0 if n_answers else random.normal(size=shape)
    latent = X @ np.linspace(1, -0.5, width) + noise * random.normal(size=len(X))
    return X, np.searchsorted(np.quantile(latent, cuts), latent)


def lazy(*arrays):
    return [da.from_array(one, chunks=((1200, 0, 1800), *one.shape[1:])) for one in arrays]


def objective(model, X, y):
    """The README's objective from the fitted attributes, for threshold features and C = 1."""
    w, ranks, tau = model.coef_[0], np.arange(len(model.levels_)), model.temperature
    f = np.outer(X @ w, ranks) - np.r_[0, model.thresholds_.cumsum()]
    tops = [tau * logsumexp(g / tau, axis=1) if tau else g.max(1) for g in (f + ranks, f - ranks)]
    theta = model.thresholds_ - X.mean(axis=0) @ w
    return (w @ w + 1e-4 * theta @ theta) / 2 + np.sum(sum(tops) / 2 - f[np.arange(len(y)), y])


def assert_certified(model, X, y, weights=None):
    """The optimum lies within the gap that the model states, and that within the tolerance."""
    exact = paper_model(**model.get_params() | {"tol": 1e-8, "max_iter": None}).fit(X, y, weights)
    assert -1e-8 <= 1 - exact.objective_ / model.objective_ <= model.duality_gap_ + 1e-8
    assert model.converged_ == (model.duality_gap_ <= model.tol)
    return exact


X, Y = ratings()
WEIGHTS = np.random.default_rng(1).integers(3, size=len(Y)) * 0.7
FRAME = pd.DataFrame(X, columns=["a", "b", "c", "chunks"])


@pytest.fixture(autouse=True)
def received():
    """Runs the tasks in this thread, and lists how many rows each round hands to the client."""
    counts = []

    def get(graph, keys, **settings):
        results = dask.get(graph, keys, **settings)
        held = results
        while type(held) in (tuple, list):
            held = held[0]
        held = held.relaxation if isinstance(held, Sums) else held
        if isinstance(held, Rows | Relaxation):
            counts.append(held.size)
        return results

    with dask.config.set(scheduler=get):
        yield counts


@pytest.mark.parametrize("temperature", [0, 0.01, 1])
def test_the_objective_is_that_of_all_rows_sorted_by_label(temperature, received):
    order = np.argsort(Y, kind="stable")
    model = paper_model(temperature=temperature, row_budget=BUDGET).fit(*lazy(X[order], Y[order]))
    assert model.objective_ == pytest.approx(objective(model, X, Y), rel=1e-10)
    assert_certified(model, X, Y)
    assert BUDGET / 2 < max(received) <= BUDGET
    assert len(model.gap_history_) == model.n_iter_ <= 13


@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.parametrize(
    "options",
    [
        {"features": "multiclass", "class_weight": "balanced"},
        {"features": "multiclass", "fit_intercept": False},
        {"loss": WeightedAbsolute(3, 1, [0, 1, 2, 4]), "intercept_penalty": 1.0, "C": 0.1},
        {"classes": [-1, 0, 1, 1.5, 2, 3]},
        {"kernel": "rbf", "n_landmarks": 12, "random_state": 0, "class_weight": {1: 0, 2: 3}},
    ],
    ids=lambda options: "-".join(options),
)
def test_each_kind_of_model_reaches_the_optimum_in_memory(options, temperature):
    model = paper_model(temperature=temperature, row_budget=BUDGET, **options)
    exact = assert_certified(model.fit(*lazy(X, Y, WEIGHTS)), X, Y, WEIGHTS)
    assert np.mean(model.predict(X) == exact.predict(X)) > 0.99
    if "kernel" in options:
        np.testing.assert_array_equal(model.support_, exact.support_)


def test_few_distinct_rows_are_solved_on_the_client_for_one_pass(received):
    rows, labels = ratings(n_answers=2)
    model = paper_model(row_budget=BUDGET).fit(*lazy(rows, labels))
    assert_certified(model, rows, labels)
    assert model.n_iter_ == 1
    assert received[0] == len(np.unique(np.c_[rows, labels], axis=0))


@pytest.mark.parametrize("temperature", [0, 1])
def test_repeated_rows_far_from_zero_keep_their_digits(temperature):
    rows, labels = ratings(n_answers=3, width=3)
    rows[:, 0] += 1.7e12
    model = paper_model(temperature=temperature).fit(*lazy(rows, labels, WEIGHTS))
    assert_certified(model, rows, labels, WEIGHTS)
    assert model.converged_


@pytest.mark.parametrize("features", ["threshold", "multiclass"])
def test_a_survey_with_more_distinct_rows_than_the_budget(features, received):
    rows, labels = ratings(noise=1.2, n_answers=3, width=6)
    model = paper_model(features=features, row_budget=BUDGET).fit(*lazy(rows, labels))
    assert_certified(model, rows, labels)
    assert model.n_iter_ > 1
    assert max(received) <= BUDGET


def test_a_model_that_learns_nothing_is_certified_and_warns_as_in_memory():
    rows, labels = ratings(noise=5, cuts=(0.05, 0.25, 0.75, 0.95))
    with pytest.warns(DegenerateModelWarning, match="temperature=.auto.") as caught:
        assert_certified(paper_model(row_budget=BUDGET).fit(*lazy(rows, labels)), rows, labels)
    assert str(caught[0].message) == str(caught[1].message)


@pytest.mark.parametrize("options", [{"max_iter": 3}, {"max_iter": 2, "temperature": 1, "C": 1e-3}])
def test_a_fit_that_stops_early_warns_with_a_true_gap(options):
    with pytest.warns(ConvergenceWarning, match="Raise row_budget or max_iter"):
        model = paper_model(row_budget=100, **options).fit(*lazy(X, Y))
    assert_certified(model, X, Y)
    assert (model.converged_, model.n_iter_) == (False, options["max_iter"])


def test_pools_that_exceed_the_budget_stay_on_the_workers(received):
    rows, labels = ratings(cuts=np.arange(1, 20) / 20)
    with pytest.warns(ConvergenceWarning):
        model = paper_model(row_budget=100, max_iter=5).fit(*lazy(rows, labels))
    assert_certified(model, rows, labels)
    assert max(received) <= 100


def test_columns_far_from_zero_sparse_blocks_and_a_warm_start():
    far = np.round(X * 8) + np.array([1.7e12, 0, 0, 0])
    model = paper_model(row_budget=BUDGET, warm_start=True).fit(*lazy(far, Y))
    assert_certified(model, far, Y)
    single = X.astype(np.float32)
    assert_certified(model.fit(lazy(single)[0].map_blocks(sparse.csr_array), Y), single, Y)


def test_outputs_are_lazy_and_equal_those_in_memory(received):
    labels = np.array(LEVELS)[Y]
    model = paper_model(temperature=1, classes=LEVELS).fit(FRAME, labels)
    frame = dd.from_pandas(FRAME, npartitions=3)
    frame, kept = frame.map_partitions(lambda part: part[part.index >= 1100]), FRAME[1100:]
    methods = "predict predict_proba predict_cumulative predict_strategy potentials"
    for name in [*methods.split(), "decision_function"]:
        result, expected = getattr(model, name)(frame), getattr(model, name)(kept)
        assert isinstance(result, da.Array)
        assert (result.dtype, result.shape[1:]) == (expected.dtype, expected.shape[1:])
        assert list(result.compute().ravel()) == pytest.approx(list(expected.ravel()))
    rest = labels[1100:], WEIGHTS[1100:]
    assert model.score(frame, *rest) == pytest.approx(model.score(kept, *rest))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["b", "a", "c", "chunks"]])


def test_an_ordered_categorical_gives_the_scale_before_dask_knows_it():
    local = FRAME.assign(y=pd.Categorical.from_codes(Y, LEVELS, ordered=True))
    frame = dd.from_pandas(local, npartitions=2)
    model = paper_model(temperature=1).fit(frame[list(FRAME)], frame.y.cat.as_unknown())
    assert model.levels_.tolist() == LEVELS
    assert_certified(model, FRAME, local.y)


@pytest.mark.parametrize(
    ("loss", "features"),
    [
        ("absolute", "threshold"),
        ("squared", "threshold"),
        (WeightedAbsolute(3, 1), "threshold"),
        (np.minimum(abs(np.arange(4) - np.arange(4)[:, None]), 2), "threshold"),
        ("zero_one", "multiclass"),
        (Abstain(0.3), "multiclass"),
    ],
)
def test_the_defaults_give_the_model_in_memory_for_every_loss(loss, features):
    labels = np.array(LEVELS)[Y]
    classes = LEVELS if features == "threshold" else None  # the others need no order
    settings = {"loss": loss, "classes": classes, "row_budget": BUDGET, "tol": 1e-10}
    model = AdversarialOrdinalClassifier(**settings).fit(*lazy(X, labels))
    expected = AdversarialOrdinalClassifier(**settings).fit(X, labels)
    assert (model.temperature_, model.features_) == (1, features)
    (rows,) = lazy(X)
    distribution = model.predict_distribution(rows).compute()
    pd.testing.assert_frame_equal(distribution, expected.predict_distribution(X), atol=1e-4)
    assert np.mean(model.predict(rows).compute() == expected.predict(X)) > 0.999
    assert model.score(rows, labels) == pytest.approx(model.score(X, labels))


@pytest.fixture
def parquet(tmp_path):
    """Files whose index repeats, of which Dask fuses several when few columns are selected."""
    pytest.importorskip("pyarrow")
    local = pd.DataFrame(np.tile(X[:500], 4)).add_prefix("x")
    local["y"] = pd.Categorical.from_codes(Y[:500], LEVELS, ordered=True)
    for number in range(6):  # the first is empty
        rows = local[max(number - 1, 0) * 100 : number * 100]
        rows.to_parquet(tmp_path / f"{number}.parquet", index=False)
    return dd.read_parquet(tmp_path), local, ["x0", "x1"]


def test_outputs_line_up_with_a_parquet_frame(parquet):
    frame, local, columns = parquet
    model = AdversarialOrdinalClassifier().fit(frame[columns], frame.y)
    assert model.levels_.tolist() == LEVELS
    binary = GaussianAUCClassifier().fit(frame[columns], frame.x3 > 0)
    result = frame.assign(
        level=model.predict(frame[columns]),
        score=binary.decision_function(frame[columns]),
        good=model.predict_distribution(frame[columns])["good"],
    ).compute()
    assert result.x0.tolist() == local.x0.tolist()
    assert result.level.tolist() == model.predict(local[columns]).tolist()
    np.testing.assert_allclose(result.score, binary.decision_function(local[columns]))
    np.testing.assert_allclose(result.good, model.predict_distribution(local[columns])["good"])


def test_the_advice_on_persisting_and_on_arrays_works_for_parquet(parquet):
    frame, local, columns = parquet
    expected = AdversarialOrdinalClassifier().fit(local[columns], local.y.cat.codes).objective_
    whole = frame.persist()
    rows = frame[columns].to_dask_array().compute_chunk_sizes()
    for data in [(whole[columns], whole.y), (rows, local.y)]:
        assert AdversarialOrdinalClassifier().fit(*data).objective_ == pytest.approx(expected)


def test_data_that_changes_between_passes_is_refused():
    random = np.random.default_rng(0)
    rows, labels, weights = lazy(X, Y, WEIGHTS)
    weights = weights.map_blocks(lambda block: random.random(len(block)), dtype=float)
    with pytest.raises(ValueError, match="changed between two passes"):
        paper_model().fit(rows, labels, weights)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (paper_model(kernel="rbf"), (X, Y), "Set n_landmarks"),
        (paper_model(kernel="precomputed", n_landmarks=5), (X, Y), "Pass the rows"),
        (paper_model(loss="squared"), (X, Y), "WeightedAbsolute"),
        (paper_model(solver="sag"), (X, Y), "solver='auto' or 'newton'"),
        (paper_model(row_budget=10), (X, Y), "row_budget must be an integer >= 100"),
        (paper_model(classes=[0, 1, 2]), (X, Y), r"\[3\] are not in classes"),
        (paper_model(), (X * np.nan, Y), "NaN"),
        (paper_model(), (X, X[:, 0]), "continuous"),
        (paper_model(), (X, np.array(LEVELS)[Y]), "no declared order"),
        (paper_model(), (X, Y, 0 * WEIGHTS), "Every sample_weight is zero"),
        (paper_model(), (X, Y, Y == 1), "one class"),
        (AdversarialOrdinalClassifierCV(), (X, Y), "search on a sample"),
        (AllThresholdClassifier(), (X, Y), "AdversarialOrdinalClassifier, .* train on Dask"),
    ],
)
def test_refusals_leave_the_model_unfitted(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*lazy(*arguments))
    assert not hasattr(model, "n_features_in_")


def test_a_worker_that_dies_part_way_changes_no_bit(die_once, tmp_path):
    local = FRAME.assign(y=Y, w=WEIGHTS).sort_values("y", ignore_index=True)
    calls = tmp_path / "calls"

    def read(part):
        with calls.open("ab") as log:
            log.write(b".")
        if calls.stat().st_size == 14:  # in the fourth pass
            die_once()
        return part[part.index // 750 != 1]  # empties the second partition

    frame = dd.from_pandas(local, npartitions=4).map_partitions(read, meta=local)
    arguments = frame[list(FRAME)], frame.y, frame.w
    hurt, whole = (paper_model(row_budget=BUDGET).fit(*arguments) for _ in range(2))
    score, predictions = hurt.score(*arguments), hurt.predict(arguments[0]).compute()
    np.testing.assert_array_equal(hurt.coef_, whole.coef_)
    local = local[local.index // 750 != 1]
    assert_certified(hurt, local[list(FRAME)], local.y, local.w)
    assert score == pytest.approx(hurt.score(local[list(FRAME)], local.y, local.w))
    np.testing.assert_array_equal(predictions, hurt.predict(local[list(FRAME)]))
