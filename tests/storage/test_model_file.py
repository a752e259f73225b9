"""A saved model comes back whole."""

import os

import msgspec
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline

import advord
from advord._storage import archive
from tests.data import ratings

Ordinal, Search = advord.AdversarialOrdinalClassifier, advord.AdversarialOrdinalClassifierCV
Error, AUC = advord.GaussianErrorClassifier, advord.GaussianAUCClassifier
X, y = ratings(n=90, d=3, K=3)
FRAME = pd.DataFrame(X, columns=["a", "b", "é"])
WORDS = np.array(["low", "mid", "high"])
COSTS = np.array([[0, 3, 6], [1, 0, 3], [2, 1, 0], [0.7, 0.7, 0.7]])
WIDE = np.random.default_rng(0).normal(size=(90, 100))

# Derived again on demand: two caches, and the solver's multipliers, which only speed a warm start.
NOT_KEPT = {"pieces", "unit", "multipliers", "places", "_places", "ignores_order"}

MODELS = {
    "linear": (Ordinal(), X, y),
    "multiclass": (Ordinal(features="multiclass"), FRAME, y),
    "no intercept": (Ordinal(features="multiclass", fit_intercept=False), X, y),
    "rbf": (Ordinal(kernel="rbf", warm_start=True), X, y),
    "poly": (Ordinal(kernel="poly", degree=2, gamma=np.float64(0.5)), X, y),
    "precomputed": (Ordinal(kernel="precomputed"), X @ X.T, y),
    "sparse support": (Ordinal(kernel="rbf"), sparse.csr_matrix(X * (X > 0)), y),
    "landmarks": (Ordinal(kernel="rbf", n_landmarks=9, random_state=1), X, y),
    "text": (Ordinal(classes=WORDS, class_weight={"low": 2.5}), X, WORDS[y]),
    "categorical": (Ordinal(), X, pd.Series(pd.Categorical(WORDS[y], WORDS, ordered=True))),
    "half stars": (Ordinal(classes=(1, 1.5, 2), class_weight={1.5: 2}), X, 1 + y / 2),
    "small integers": (Ordinal(classes=np.int8([0, 1, 2])), X, y.astype(np.uint8)),
    "large integers": (Ordinal(class_weight={np.int64(2**60): 2}), X, y + 2**60),
    "float32": (Ordinal(), X, y.astype(np.float32)),
    "booleans": (Ordinal(class_weight="balanced"), X, y > 0),
    "bytes": (Ordinal(), X, np.array([b"a", b"\xff"])[y % 2]),
    "dates": (Ordinal(), X, y.astype("datetime64[D]")),
    "squared": (Ordinal(loss="squared"), X, y),
    "abstain": (Ordinal(features="multiclass", loss=advord.Abstain(0.3, label=None)), X, y),
    "dear abstain": (Ordinal(features="multiclass", loss=advord.Abstain(0.6, label=-1)), X, y),
    "matrix": (Ordinal(features="multiclass", loss=COSTS, actions=["refer"]), X, y),
    "soft": (Ordinal(temperature=1.0, kernel="laplacian"), X, y),
    "weighted": (Ordinal(loss=advord.WeightedAbsolute(3, 1, [0, 1, 4]), temperature=0.5), X, y),
    "scored search": (Search(Cs=[1], temperature=1, scoring=advord.metrics.mae_scorer), X, y),
    "matrix as lists": (Ordinal(loss=COSTS[:3].tolist()), X, y),
    "search": (Search(Cs=[0.1, 1], cv=2), FRAME, y),
    "kernel search": (
        Search(Cs=np.ones(1), gammas=[0.1, 1], kernel="rbf", cv=[np.split(np.arange(90), 2)]),
        X,
        y,
    ),
    "error": (Error(class_weight={"no": 1, "yes": 3}), FRAME, np.where(y > 0, "yes", "no")),
    "auc": (AUC(shrinkage=0.1), X, y > 0),
    "mixture": (Error(n_components=3), X, y > 0),
    "wide": (AUC(), WIDE, y > 0),
    "wide and sparse": (AUC(), sparse.csr_array(WIDE * (WIDE > 1)), y > 0),
}


def assert_same(before, after, place="model"):
    """Equal in every attribute, private ones included, all the way down."""
    if sparse.issparse(before):
        assert sparse.issparse(after), place
        assert_same(before.toarray(), after.toarray(), place)
    elif isinstance(before, np.ndarray):
        assert isinstance(after, np.ndarray), place
        assert before.dtype.kind == after.dtype.kind, place
        np.testing.assert_array_equal(before, after, err_msg=place)
    elif isinstance(before, msgspec.Struct):
        assert type(before) is type(after), place
        assert_same(msgspec.structs.asdict(before), msgspec.structs.asdict(after), place)
    elif isinstance(before, dict):
        assert before.keys() - NOT_KEPT == after.keys() - NOT_KEPT, place
        for key in before.keys() - NOT_KEPT:
            assert_same(before[key], after[key], f"{place}.{key}")
    elif isinstance(before, list | tuple):
        assert type(before) is type(after), place
        assert_same(dict(enumerate(before)), dict(enumerate(after)), place)
    elif hasattr(before, "__dict__") and not isinstance(before, type):
        assert type(before) is type(after), place
        assert_same(vars(before), vars(after), place)
    else:
        assert before == after, place


def as_saved(model):
    """A Gaussian model's file holds stand-ins for any rows that the model keeps."""
    if isinstance(model, AUC):
        model._model = model._model.without_rows()
    return model


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.advord"


@pytest.fixture
def reopen(path):
    def reopen(model):
        advord.save(model, path)
        return advord.load(path)

    return reopen


@pytest.mark.parametrize("name", MODELS)
def test_no_attribute_is_lost_and_predictions_are_identical(reopen, name):
    template, rows, labels = MODELS[name]
    model = clone(template).fit(rows, labels)
    loaded = reopen(model)
    assert_same(as_saved(model), loaded)
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows), strict=True)
    np.testing.assert_array_equal(loaded.decision_function(rows), model.decision_function(rows))
    assert loaded.score(rows, labels) == model.score(rows, labels)


def test_the_comparison_notices_a_lost_attribute(reopen):
    model = Ordinal().fit(X, y)
    model._added_later = 1
    with pytest.raises(AssertionError):
        assert_same(model, reopen(model))


def test_parameters_changed_after_the_fit_do_not_change_the_model(reopen):
    model = Ordinal(kernel="rbf", loss="squared").fit(X, y)
    model.set_params(kernel="poly", loss="zero_one", features="multiclass")
    assert_same(model, reopen(model))


@pytest.mark.parametrize("first", [np.flatnonzero(y == 0), np.arange(2), np.arange(40)])
def test_a_stream_goes_on_after_loading(reopen, first):
    model = AUC().partial_fit(X[first], y[first] > 0)
    loaded = reopen(model)
    assert_same(as_saved(model), loaded)
    assert_same(model.partial_fit(X, y > 0), loaded.partial_fit(X, y > 0))


def test_known_moments_are_kept(reopen):
    moments = advord.ClassMoments(np.eye(2), [np.eye(2)] * 2, cross_covariance=np.eye(2) / 4)
    model = AUC().fit_moments(moments)
    assert_same(model, reopen(model))


def test_a_loaded_model_warm_starts_to_the_same_optimum(reopen):
    warm = reopen(Ordinal(warm_start=True).fit(X, y)).set_params(C=2).fit(X, y)
    assert warm.objective_ == pytest.approx(Ordinal(C=2).fit(X, y).objective_, rel=2e-6)


def test_a_splitter_is_described_and_must_be_set_again_before_a_refit(reopen):
    model = Search(Cs=[1], cv=StratifiedKFold(2)).fit(X, y)
    loaded = reopen(reopen(model))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match=r"StratifiedKFold\(n_splits=2.*set_params"):
        loaded.fit(X, y)
    assert loaded.set_params(cv=StratifiedKFold(2)).fit(X, y).best_score_ == model.best_score_


def test_a_random_state_becomes_a_seed_and_is_not_advanced(reopen):
    model = Ordinal(kernel="rbf", n_landmarks=9, random_state=np.random.RandomState(1)).fit(X, y)
    assert reopen(model).random_state == reopen(model).random_state
    assert reopen(model).fit(X, y).converged_


class Subclass(Ordinal):
    pass


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: make_pipeline(Ordinal()).fit(X, y), TypeError, "Cannot save a Pipeline"),
        (lambda: Subclass().fit(X, y), TypeError, "Cannot save a Subclass"),
        (Ordinal, ValueError, "not fitted"),
        (Error, ValueError, "not fitted"),
        (lambda: Ordinal(kernel=lambda a, b: a @ b.T).fit(X, y), ValueError, "callable kernel"),
    ],
)
def test_what_cannot_be_saved_is_refused_and_leaves_no_file(path, make, error, message):
    with pytest.raises(error, match=message):
        advord.save(make(), path)
    assert not list(path.parent.iterdir())


def test_a_model_too_large_to_open_is_not_written(path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(ValueError, match="the limit for a model file"):
        advord.save(AUC().fit(X, y > 0), path)
    assert not path.exists()


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_whole(path, monkeypatch, failure):
    advord.save(AUC().fit(X, y > 0), path)
    old = path.read_bytes()

    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(type(failure)):
        advord.save(Ordinal().fit(X, y), path)
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_saving_again_keeps_a_link_and_the_permissions(path):
    path.touch(mode=0o600)
    (link := path.with_name("latest")).symlink_to(path)
    advord.save(AUC().fit(X, y > 0), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert isinstance(advord.load(path), AUC)
