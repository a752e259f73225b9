"""Shapley values, against their definition."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import advord
from advord import explain
from advord._inspection.shapley import shapley_values
from tests.inspection.surveys import linear, survey

X, RANKS, _ = survey(np.random.default_rng(0), 200)
X.index += 1000
WORDS = ["poor", "fair", "good", "great"]
y = pd.Categorical.from_codes(RANKS, WORDS, ordered=True)


def own_encoding():
    steps = (OneHotEncoder(), ["region"]), (StandardScaler(), ["income", "dose", "policy"])
    return make_pipeline(make_column_transformer(*steps), advord.AdversarialOrdinalClassifier())


def expected_ranks(model, rows):
    return model.predict_proba(rows) @ [WORDS.index(word) for word in model.classes_]


def by_definition(model, row, background):
    def worth(names):
        return expected_ranks(model, background.assign(**row[list(names)])).mean()

    names = list(row.index)
    subsets = [one for size in range(len(names) + 1) for one in combinations(names, size)]
    worths = {frozenset(subset): worth(subset) for subset in subsets}
    return [
        sum(
            (worths[subset | {name}] - before) / comb(len(names) - 1, len(subset)) / len(names)
            for subset, before in worths.items()
            if name not in subset
        )
        for name in names
    ]


@pytest.mark.parametrize(
    "model", [linear(), linear(kernel="rbf"), own_encoding(), advord.AutoOrdinalClassifier()]
)
def test_values_are_shapleys_and_add_up(model):
    model.fit(X, y)
    exact = explain(model, X[:2], background=X[-15:])
    assert_allclose(exact.iloc[0], by_definition(model, X.iloc[0], X[-15:]), atol=1e-10)
    sampled = explain(model, X)
    assert sampled.index.equals(X.index)
    assert sampled.columns.equals(X.columns)
    ranks = expected_ranks(model, X)
    assert_allclose(sampled.sum(axis=1), ranks - ranks.mean(), atol=1e-10)
    assert_allclose(sampled.iloc[0], by_definition(model, X.iloc[0], X), atol=0.02)
    assert_allclose(
        explain(model, pl.from_pandas(X[:3]), pl.from_pandas(X)), sampled[:3], atol=1e-10
    )


@pytest.mark.parametrize("n_background", [1, 37, 3000])
def test_wide_rows_add_up_and_an_idle_column_gets_nothing(n_background):
    rows = np.random.default_rng(0).normal(size=(5 + n_background, 30))
    weights = np.arange(30) / 30

    def function(sources):
        return np.sin(np.take_along_axis(rows, sources, axis=0)) @ weights

    found = shapley_values(function, np.arange(5), np.arange(5, len(rows)), np.arange(30), 30)
    expected = (np.sin(rows[:5]) - np.sin(rows[5:]).mean(axis=0)) * weights
    assert_allclose(found, expected, atol=1e-10 if n_background < 1000 else 0.05)
    assert_allclose(found.sum(axis=1), expected.sum(axis=1), atol=1e-10)
    assert not found[:, 0].any()


def test_columns_follow_the_table_and_unused_ones_have_zero():
    table = X.assign(unit="m")
    model = linear().fit(table, y)
    found = explain(model, table.assign(note=1).iloc[:, ::-1])
    assert list(found.columns) == ["note", "unit", "region", "policy", "dose", "income"]
    assert not found[["note", "unit"]].any(axis=None)
    assert_allclose(found[X.columns], explain(linear().fit(X, y), X))


@pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")
def test_a_bare_model_takes_an_array_and_one_without_probabilities_is_refused():
    rows = StandardScaler().fit_transform(X[["income", "dose"]])
    model = advord.AdversarialOrdinalClassifier().fit(rows, y)
    ranks = expected_ranks(model, rows)
    assert_allclose(explain(model, rows).sum(axis=1), ranks - ranks.mean(), atol=1e-10)
    with pytest.raises(ValueError, match="needs a model with probabilities"):
        explain(model.set_params(temperature=0).fit(rows, y), rows)
