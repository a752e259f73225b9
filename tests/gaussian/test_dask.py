import os

import numpy as np
import pandas as pd
import pytest

from advord import ClassMoments, GaussianErrorClassifier
from advord.baselines import PairwiseHingeClassifier
from tests.gaussian.samples import (
    MODELS,
    assert_moments,
    assert_same_model,
    gaussian_intercept,
    two_classes,
)

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.usefixtures("client")

X, y = two_classes(600, 4)
WEIGHTS = np.random.default_rng(0).uniform(0, 2, len(y))
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(y=np.array(["no", "yes"])[y], w=WEIGHTS)
COLUMNS = list("abcd")


@pytest.mark.parametrize("Model", MODELS)
def test_arrays_give_the_model_in_memory(Model):
    rows, labels = da.from_array(X, chunks=(50, 3)), da.from_array(y, chunks=170)
    model, expected = (
        gaussian_intercept(Model).fit(rows, labels, WEIGHTS),
        gaussian_intercept(Model).fit(X, y, WEIGHTS),
    )
    assert_same_model(model, expected)
    assert isinstance(model.predict(rows), da.Array)
    np.testing.assert_array_equal(model.predict(rows).compute(), expected.predict(X))
    assert model.score(rows, labels) == pytest.approx(expected.score(X, y))
    streamed = Model().partial_fit(rows[:200], labels[:200]).partial_fit(X[200:], y[200:])
    assert_same_model(streamed, gaussian_intercept(Model).fit(X, y))


@pytest.mark.parametrize("Model", MODELS)
def test_frames_with_empty_and_one_class_partitions(Model):
    local = FRAME.sort_values("y", ignore_index=True).assign(row=range(len(y)))
    frame = dd.from_pandas(local, npartitions=6)
    frame, local = frame[frame.row >= 150], local[local.row >= 150]
    model = Model().fit(frame[COLUMNS], frame.y, frame.w)
    expected = gaussian_intercept(Model).fit(local[COLUMNS], local.y, local.w)
    assert_same_model(model, expected)
    assert model.feature_names_in_.tolist() == COLUMNS
    assert model.score(frame[COLUMNS], frame.y) == pytest.approx(
        expected.score(local[COLUMNS], local.y)
    )
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[COLUMNS[::-1]])


@pytest.mark.parametrize("Model", MODELS)
def test_a_kernel_gives_the_model_in_memory(Model):
    rows = da.from_array(X, chunks=(170, -1))
    labels = np.sort(FRAME.y.to_numpy())  # so that most partitions hold one class
    weights = WEIGHTS * (WEIGHTS > 0.3)
    settings = {"kernel": "rbf", "n_landmarks": 30, "class_weight": "balanced"}
    model = Model(**settings).fit(rows, labels, weights)
    expected = gaussian_intercept(Model, **settings).fit(X, labels, weights)
    np.testing.assert_array_equal(model.support_vectors_, expected.support_vectors_)
    scores = model.decision_function(rows).compute()
    np.testing.assert_allclose(scores, expected.decision_function(X), atol=1e-5)
    model.partial_fit(rows[:300], labels[:300])
    expected.partial_fit(X[:300], labels[:300])
    np.testing.assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-5)
    late = Model(**settings).partial_fit(X[:1], y[:1]).partial_fit(rows[1:], y[1:])
    assert len(late.support_vectors_) == 30
    assert late.__advord_model__().seen.weights.sum() == len(X)


def test_a_frame_whose_order_changes_each_time_keeps_rows_and_labels_together():
    frame = dd.from_pandas(FRAME, npartitions=3).map_partitions(lambda part: part.sample(frac=1))
    model = GaussianErrorClassifier().fit(frame[COLUMNS], frame.y)
    assert_same_model(model, GaussianErrorClassifier().fit(X, FRAME.y))
    assert model.score(frame[COLUMNS], frame.y) == model.score(FRAME[COLUMNS], FRAME.y)


def test_a_column_may_be_named_chunks():
    local = FRAME[COLUMNS].rename(columns={"a": "chunks"})
    frame = dd.from_pandas(local, npartitions=2)
    model = GaussianErrorClassifier().fit(frame, y)
    assert_same_model(model, GaussianErrorClassifier().fit(local, y))
    np.testing.assert_array_equal(model.predict(frame).compute(), model.predict(local))


def test_labels_cut_differently_are_aligned():
    rows = dd.from_pandas(FRAME[COLUMNS], npartitions=4)
    for labels in (FRAME.y, dd.from_pandas(FRAME.y, npartitions=3)):
        assert_moments(ClassMoments.from_data(rows, labels), X, FRAME.y)


def test_rows_are_read_once_and_never_reach_the_client(tmp_path):
    class Immovable(np.ndarray):
        def __reduce_ex__(self, protocol):
            raise RuntimeError("a block of X left its worker")

    def read(block, block_id=None):
        (tmp_path / f"{block_id[0]}-{os.getpid()}").touch(exist_ok=False)
        return block.view(Immovable)

    wide, labels = two_classes(12, 30)  # in memory, so few rows would be kept as they are
    rows = da.from_array(wide, chunks=(3, -1)).map_blocks(read, meta=np.empty((0, 0)))
    moments = ClassMoments.from_data(rows, labels)
    assert_moments(moments, wide, labels)
    assert not hasattr(moments._summary.content, "X")
    readers = [int(path.name.split("-")[1]) for path in tmp_path.iterdir()]
    assert len(readers) == 4 and os.getpid() not in readers


def test_bad_input_is_refused():
    rows = da.from_array(X, chunks=(300, -1))
    for arguments, message in [
        ((rows, y[1:]), "600 rows, but y has 599"),
        ((rows, y + (np.arange(600) >= 300)), "3 classes"),
        ((rows * np.nan, y), "NaN"),
        ((X, da.from_array(y)), "X is not"),
        ((rows[:, 0], y), "two-dimensional"),
    ]:
        with pytest.raises(ValueError, match=message):
            GaussianErrorClassifier().fit(*arguments)
    with pytest.raises(ValueError, match="pass the rows"):
        GaussianErrorClassifier(kernel="precomputed").fit(rows, y)
    for model in (GaussianErrorClassifier(n_components=2), PairwiseHingeClassifier()):
        with pytest.raises(ValueError, match="collect"):
            model.fit(rows, y)


def test_the_result_is_unchanged_when_a_worker_dies(die_once):
    def read(block, block_id=None):
        if block_id[0] == 13:
            die_once()
        return block

    rows = da.from_array(X, chunks=(25, -1))
    expected = GaussianErrorClassifier().fit(rows, y)
    model = GaussianErrorClassifier().fit(rows.map_blocks(read, meta=np.empty((0, 0))), y)
    assert_same_model(model, expected, atol=0)
