"""The column encoders against independent answers, and what they keep of the training rows."""

import pickle

import msgspec
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import MaxAbsScaler, SplineTransformer

from advord._columns import encoder as encoder_module
from advord._columns.encoder import KERNEL, LINEAR, SPARSE, Encoder
from advord._columns.encoders import TfIdf
from advord._columns.schema import Schema
from tests.columns.frames import sentences, typed_frame

RNG = np.random.default_rng(0)
TABLES = pytest.mark.parametrize(
    "table", [LINEAR, KERNEL, SPARSE], ids=["linear", "kernel", "sparse"]
)
FRAME = typed_frame(200)[0]


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def encoded(X, table, weights=None, **options):
    """The encoder, and the training rows in it with named columns."""
    values = Schema.infer_and_read(X, **options)
    counts = options.get("counts")
    encoder = Encoder.learn(values.schema, values, weights, table, counts=counts)
    names = encoder.feature_names(values.schema)
    return encoder, pd.DataFrame(dense(encoder.transform(values)), columns=names)


@TABLES
def test_a_row_is_encoded_the_same_alone_and_slices_follow_the_columns(table):
    values = Schema.infer_and_read(FRAME)
    schema = values.schema
    encoder = Encoder.learn(schema, values, None, table)
    whole = dense(encoder.transform(values))
    assert np.isfinite(whole).all()
    for row in range(0, 200, 10):
        alone = encoder.transform(schema.read(FRAME[row : row + 1]))
        np.testing.assert_allclose(dense(alone)[0], whole[row], atol=1e-12)
    for index, coordinates in encoder.slices.items():
        changed = values.with_column(index, values.take(np.arange(200)[::-1]))
        moved = np.flatnonzero((dense(encoder.transform(changed)) != whole).any(axis=0))
        assert coordinates.start <= moved.min() and moved.max() < coordinates.stop


@TABLES
def test_counts_equal_repeated_rows_and_only_the_ratios_of_weights_matter(table):
    counts = np.random.default_rng(1).integers(1, 4, 200)
    counted = encoded(FRAME, table, counts=counts)[1]
    repeated = encoded(FRAME.loc[FRAME.index.repeat(counts)], table)[1]
    assert list(counted) == list(repeated)
    np.testing.assert_allclose(counted.to_numpy().repeat(counts, axis=0), repeated, atol=1e-9)
    by_weight = [encoded(FRAME, table, counts * factor)[1] for factor in (1.0, 1024.0)]
    pd.testing.assert_frame_equal(*by_weight)


def test_a_curve_is_the_mean_of_rank_and_clipped_z_score():
    x = RNG.permutation(np.repeat([1.0, 2, 4, 8, 100], [30, 10, 20, 5, 5]))
    z = stats.zscore(x)
    expected = (stats.zscore(stats.rankdata(x)) + z / np.sqrt(1 + z**2 / 9)) / 2
    np.testing.assert_allclose(encoded({"x": x}, KERNEL)[1]["x"], expected)


def test_hats_are_linear_splines_on_quantiles():
    x = RNG.lognormal(size=2000)
    encoder, hats = encoded({"x": x}, SPARSE)
    knots = encoder.parts[0].knots
    np.testing.assert_allclose((x[:, None] < knots).mean(axis=0), np.linspace(0, 1, 9), atol=0.01)
    splines = SplineTransformer(degree=1, knots=knots[:, None]).fit_transform(x[:, None])
    np.testing.assert_allclose(hats, splines, atol=1e-12)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e300, 0), (1e-300, 0), (1, 1.7e12)])
def test_numbers_are_filled_and_standardised_at_any_magnitude(unit, offset):
    x = np.random.default_rng(0).integers(-9, 9, size=5001).astype(float)
    matrix = encoded({"x": np.append(x, np.nan) * unit + offset}, LINEAR)[1]
    expected = stats.zscore(np.append(x, np.median(x)))
    np.testing.assert_allclose(matrix["x"], expected, atol=1e-12 + 1e-14 * offset)


@pytest.mark.parametrize(
    ("n_rows", "n_categories", "is_sparse"),
    [(500, 200, False), (50_000, 5, False), (5000, 200, True), (9000, 4500, True)],
)
def test_many_categories_stay_sparse(n_rows, n_categories, is_sparse):
    codes = np.arange(n_rows) % n_categories
    values = Schema.infer_and_read({"a": codes}, categorical="a")
    X = Encoder.learn(values.schema, values).transform(values)
    assert sparse.issparse(X) == is_sparse
    assert (X @ np.arange(n_categories) == codes).all()


def test_only_the_categories_of_a_fold_get_a_coordinate():
    values = Schema.infer_and_read({"t": ["c", None, "a", "b"]})
    encoder = Encoder.learn(values.schema, values.take(slice(3)))
    assert encoder.feature_names(values.schema) == ["t=(empty)", "t=a", "t=c"]
    assert encoder.transform(values).tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0], [0, 0, 0]]


def test_a_word_among_numbers_gets_an_indicator():
    matrix = encoded({"x": [1.0, 2.0, "unknown", 3.0, 4.0]}, LINEAR)[1]
    np.testing.assert_allclose(matrix["x"], stats.zscore([1, 2, 2.5, 3, 4]))
    assert matrix["x=unknown"].tolist() == [0, 0, 1, 0, 0]


def test_dates_give_the_cycles_that_they_go_round():
    days = pd.Series(pd.date_range("2024-01-01", periods=30, tz="Asia/Tokyo"))
    matrix = encoded({"day": days}, LINEAR)[1]
    assert matrix.shape[1] == 8
    assert (matrix["day=Sunday"] == (days.dt.day_name() == "Sunday")).all()
    hours = pd.date_range("2020-01-01", periods=999, freq="25h")
    cycles = ["at", "at (weekday)", "at (time of year)", "at (time of day)"]
    assert list(encoded({"at": hours}, KERNEL)[1]) == cycles


@TABLES
def test_extreme_numbers_stay_finite(table):
    X = {"x": [-1e308, 1e308, 0.0, 1e-300] * 3, "y": [1.0, None] * 6, "z": [1e-320, 0.0] * 6}
    assert np.isfinite(encoded(X, table)[1].to_numpy()).all()


def test_a_wide_sparse_matrix_is_scaled_without_being_filled_in(monkeypatch):
    monkeypatch.setattr(encoder_module, "DENSE_CELLS", 100)
    draws = np.random.default_rng(0).random((50, 400))
    X = sparse.csr_array(np.where(draws < 0.1, 10 * draws, 0))
    values = Schema.infer_and_read(X)
    matrix = Encoder.learn(values.schema, values).transform(values)
    expected = MaxAbsScaler().fit_transform(X)[:, values.schema.used]
    assert sparse.issparse(matrix) and abs(matrix - expected).max() < 1e-15


def test_tf_idf_equals_scikit_learns():
    texts = sentences(RNG.integers(3, size=300), RNG)
    twin = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True, token_pattern=r"\w+")
    expected = pd.DataFrame(
        twin.fit_transform(texts).toarray(), columns=twin.get_feature_names_out()
    )
    encoder, matrix = encoded({"t": texts}, SPARSE)
    common = expected.columns[(expected > 0).sum() >= 5]
    assert sorted(encoder.parts[0].terms) == sorted(common) and matrix.shape == expected.shape
    np.testing.assert_allclose(matrix["t=" + common], expected[common])
    np.testing.assert_allclose(matrix.to_numpy() @ matrix.T, expected.to_numpy() @ expected.T)


@pytest.mark.parametrize("text", [None, "", "unheard-of", 7])
def test_a_text_with_no_known_term_is_all_zeros(text):
    values = Schema.infer_and_read(FRAME[["review", "ticks"]])
    encoder = Encoder.learn(values.schema, values)
    assert not encoder.transform(values.schema.read({"review": text, "ticks": text})).nnz


def test_the_vocabulary_keeps_the_commonest_terms(monkeypatch):
    monkeypatch.setattr(TfIdf, "max_terms", 2)
    texts = ["a"] * 9 + ["b"] * 7 + ["c"] * 8
    assert list(encoded({"t": texts}, SPARSE, text="t")[1]) == ["t=a", "t=c"]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Didn't fit: #NAME?", ["didn't", "fit", ":", "#", "name", "?"]),
        ("Didn\u2019t fit, GRÖSSE", ["didn't", "fit", ",", "grösse"]),
        ("Очень плохо", ["очень", "плохо"]),
        ("बहुत अच्छा", ["बहुत", "अच्छा"]),
        ("很好用iPhone👍", ["很", "好", "用", "iphone", "👍"]),
        ("ดีมาก", ["ดี", "ม", "า", "ก"]),
    ],
)
def test_any_script_is_split_into_tokens(text, tokens):
    assert Schema.infer({"t": [text, "x"]}, text="t").columns[0].tokens(text) == tokens


def combined(options, glue, sizes):
    picks = (RNG.choice(options, RNG.choice(sizes), replace=False) for _ in range(300))
    return [glue.join(pick) for pick in picks]


TRAVEL = ["bike", "car", "on foot", "train", "boat"]
NAMES = [f"{a}{b}".title() for a in "bdklmnrst" for b in ("ana", "eo", "ix")]


@pytest.mark.parametrize(
    ("cells", "kind", "separator"),
    [
        (sentences(RNG.integers(3, size=100), RNG) * 2, "text", ""),
        (
            combined(["too", "small", "nice", "dress", "very", "soft", "bad", "fit"], " ", [2, 3]),
            "text",
            "",
        ),
        (combined(list("很好用不太差非常喜欢质量"), "", [4, 6, 9]), "text", ""),
        (combined(NAMES, "", [5, 6]), "text", ""),
        (combined(NAMES, " ", [3, 4]), "text", ""),
        ([5, 4.5, *sentences([0] * 50, RNG)], "text", ""),
        (combined(TRAVEL, ";", [1, 2, 3]), "text", ";"),
        (combined(TRAVEL, ", ", [2]), "text", ","),
        (combined(list("12345"), "|", [1, 2, 3]), "text", "|"),
        (combined(NAMES, " ", [2]), "id", None),
        ([f"patient {i}" for i in RNG.integers(200, size=300)], "id", None),
        ([f"{a}, {b}" for a in NAMES[:5] for b in NAMES[5:9]] * 9, "categorical", None),
        ([f"{n:,}" for n in RNG.integers(990, 1020, 300)], "categorical", None),
        (
            ["I agree with all of it, more or less", "I do not agree with any of it"] * 50,
            "categorical",
            None,
        ),
    ],
)
def test_text_is_told_from_categories_and_names(cells, kind, separator):
    (column,) = Schema.infer({"a": cells}).columns
    assert (column.kind, getattr(column, "separator", None)) == (kind, separator)


def test_each_ticked_option_is_an_indicator():
    answers = pd.Series(combined(TRAVEL, ";", [1, 2, 3]))
    matrix = encoded({"by": answers}, LINEAR)[1]
    expected = answers.str.get_dummies(";").add_prefix("by=")
    assert (matrix[list(expected)] == expected).all(axis=None) and matrix.shape[1] == 5


PRIVATE = pd.DataFrame(
    {
        "mail": [f"secret{max(i, 3)}@example.org" for i in range(100)],
        "job": ["secretive"] * 4 + ["clerk", "cook"] * 48,
        "grade": pd.Categorical(["secret"] + ["low"] * 99, ["low", "secret"], ordered=True),
        "pay": ["secretly", *RNG.lognormal(size=99)],
        "note": [f"{text} secret{i // 4}" for i, text in enumerate(sentences([0, 1] * 50, RNG))],
    }
)


@TABLES
def test_nothing_that_fewer_than_five_rows_hold_is_stored(table):
    values = Schema.infer_and_read(PRIVATE)
    encoder = Encoder.learn(values.schema, values, None, table)
    stored = msgspec.json.encode([values.schema, encoder], enc_hook=np.ndarray.tolist).decode()
    assert "secret" not in stored and "clerk" in stored
    assert sum(repr(float(pay)) in stored for pay in PRIVATE["pay"][1:]) <= 1  # the median
    # Only the address that repeats has a coordinate, and it is still recognised.
    mail = dense(encoder.transform(values.schema.read(PRIVATE)))[:, encoder.slices[0]]
    assert (mail > 0).tolist() == [[True]] * 4 + [[False]] * 96


def test_every_knot_is_the_mean_of_at_least_five_rows():
    x = RNG.normal(size=53)
    knots = encoded({"x": x}, KERNEL)[0].parts[0].knots
    pools = np.split(np.sort(x), range(5, 50, 5))
    np.testing.assert_allclose(knots, [pool.mean() for pool in pools])


def test_a_copy_names_rare_categories_as_the_original_does():
    schema = pickle.loads(pickle.dumps(Schema.infer({"shop": ["east", "west"]})))
    assert schema.columns[0].categories.names == ["east", "west"]
