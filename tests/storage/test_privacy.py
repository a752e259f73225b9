"""A model file can be handed over: it holds no training row, and no text that few rows hold."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import advord
from advord._cli.main import main

Ordinal = advord.AdversarialOrdinalClassifier
Search = advord.AdversarialOrdinalClassifierCV
Error = advord.GaussianErrorClassifier
AUC = advord.GaussianAUCClassifier

N_ROWS = 150
RNG = np.random.default_rng(0)
X = RNG.normal(50, 10, size=(N_ROWS, 6))
WIDE = RNG.normal(size=(20, 1500))
y = np.digitize(X[:, 0] + RNG.normal(0, 5, N_ROWS), [45, 55])
SECRET = "xqz"  # in every text that fewer than five rows hold


def with_secrets(common, *rare):
    """A column of the common values, but for a few rows that hold each rare one."""
    column = np.array(RNG.choice(common, N_ROWS) if len(common) < N_ROWS else common, dtype=object)
    for index, n_rows in enumerate(rare):
        column[10 * index : 10 * index + n_rows] = f"{SECRET}{'abcd'[index]}"
    return column


WORDS = ["good", "bad", "slow", "kind", "staff", "room", "food", "very", "the", "was"]
TABLE = pd.DataFrame(X, columns=list("abcdef")).assign(
    shop=with_secrets(["north", "south"], 1, 4),
    grade=pd.Categorical(with_secrets(["S", "M"], 2), ["S", "M", f"{SECRET}a"], ordered=True),
    dose=with_secrets(RNG.normal(size=N_ROWS).round(2), 3),
    mail=[f"{SECRET}{index}@example.org" for index in range(N_ROWS)],
    user=[f"{SECRET}{index}" for index in RNG.permutation(N_ROWS) // 3],
    remark=[
        " ".join([*RNG.choice(WORDS, 8), f"{SECRET}{chr(97 + i % 26)}{chr(97 + i // 52)}"])
        for i in range(N_ROWS)
    ],
)


def contents_of(path):
    """All the file's text, and its arrays."""
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    text = json.dumps(json.loads(members.pop("model.json")), ensure_ascii=False)
    return text, [np.load(io.BytesIO(data)) for data in members.values()]


def n_rows_held(arrays, rows):
    """How many of the rows some array has, as they are or with each column shifted and scaled."""
    numbers = np.concatenate([array.ravel() for array in arrays])
    n_held = int((np.isin(rows, numbers).mean(axis=1) > 0.5).sum())
    standard = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    for array in arrays:
        if array.ndim == 2 and array.shape[1] >= rows.shape[1] and len(array):
            apart = np.abs(array[:, None, : rows.shape[1]] - standard).max(axis=2)
            n_held = max(n_held, int((apart.min(axis=0) < 1e-6).sum()))
    return n_held


def in_batches(model, rows, labels, size):
    for start in range(0, len(rows), size):
        model.partial_fit(rows[start : start + size], labels[start : start + size])
    return model


def framed(*steps):
    return make_pipeline(*steps).set_output(transform="pandas")


@pytest.fixture
def saved(tmp_path):
    def saved(model):
        advord.save(model, tmp_path / "model.advord")
        return contents_of(tmp_path / "model.advord")

    return saved


ON_TABLES = {
    "automatic": lambda: advord.AutoOrdinalClassifier().fit(TABLE, y),
    "pipeline": lambda: make_pipeline(advord.TableEncoder(), Ordinal()).fit(TABLE, y),
    "frames": lambda: framed(advord.TableEncoder(), StandardScaler(), Ordinal()).fit(TABLE, y),
    "frames to a Gaussian": lambda: framed(advord.TableEncoder(), Error()).fit(TABLE, y > 0),
    "search": lambda: make_pipeline(advord.TableEncoder(), Search(Cs=[1], cv=2)).fit(TABLE, y),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ON_TABLES)
def test_a_model_of_a_table_holds_no_rare_text_and_no_row(saved, tmp_path, name):
    model = ON_TABLES[name]()
    text, arrays = saved(model)
    assert "north" in text
    assert SECRET not in text
    assert n_rows_held(arrays, X) == 0
    reopened = advord.load(tmp_path / "model.advord")
    np.testing.assert_array_equal(reopened.predict(TABLE), model.predict(TABLE))


@pytest.mark.parametrize("model", ["auto", "ordinal", "error"])
def test_nor_does_a_model_of_the_command_line(tmp_path, model):
    TABLE.assign(y=y > 0).to_csv(tmp_path / "t.csv", index=False)
    options = ["--target=y", f"--model={model}", "--folds=2", "--quiet"]
    assert main(["fit", str(tmp_path / "t.csv"), *options, f"--out={tmp_path / 'm'}"]) == 0
    text, arrays = contents_of(tmp_path / "m")
    assert "north" in text
    assert SECRET not in text
    assert n_rows_held(arrays, X) == 0


@pytest.mark.parametrize(
    ("fit", "rows"),
    [
        (lambda: Ordinal(warm_start=True, temperature=0).fit(X, y), X),
        (lambda: Ordinal().fit(WIDE, y[:20]), WIDE),
        (lambda: in_batches(AUC(), X, y > 0, 50), X),
        (lambda: AUC().partial_fit(WIDE[:, :30], np.arange(20) % 2), WIDE[:, :30]),
        (lambda: AUC().fit(WIDE, np.arange(20) % 2), WIDE),
        (lambda: AUC().fit(sparse.csr_array(WIDE), np.arange(20) % 2), WIDE),
    ],
    ids=["linear", "wide", "batches", "one short batch", "wide Gaussian", "sparse Gaussian"],
)
def test_a_linear_model_holds_no_row(saved, fit, rows):
    assert n_rows_held(saved(fit())[1], rows) == 0


@pytest.mark.parametrize(
    "fit",
    [
        lambda: Ordinal(kernel="rbf", n_landmarks=9).fit(X, y),
        lambda: Search(kernel="rbf", n_landmarks=9, Cs=[1], gammas=[0.01], cv=2).fit(X, y),
        lambda: AUC(kernel="rbf", n_landmarks=9).fit(X, y > 0),
        lambda: in_batches(AUC(kernel="rbf", n_landmarks=9), X, y > 0, 6),
    ],
    ids=["ordinal", "search", "Gaussian", "batches"],
)
def test_a_chosen_kernel_holds_its_landmarks_and_no_other_row(saved, fit):
    assert n_rows_held(saved(fit())[1], X) <= 9


def test_the_search_finds_the_support_vectors_of_an_exact_kernel(saved):
    for model in Ordinal(kernel="rbf"), make_pipeline(StandardScaler(), Ordinal(kernel="rbf")):
        _, arrays = saved(model.fit(X, y))
        support = getattr(model, "steps", [("", model)])[-1][1].support_
        assert n_rows_held(arrays, X) == len(support) > N_ROWS / 2
