"""``advord effects`` and ``advord predict --reasons``, against the functions in Python."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import advord
from advord._storage.model_file import load_frozen
from tests.inspection.surveys import linear, survey

X, y, GROUPS = survey(np.random.default_rng(0), 300, n_groups=30)
WEIGHTS = 1 + np.arange(300) % 7


@pytest.fixture(autouse=True)
def _survey(tmp_path):
    table = X.assign(y=y, w=WEIGHTS, school_id=GROUPS)
    table.to_csv(tmp_path / "s.csv", index=False)


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("--ignore w,school_id --by-level", {"by_level": True}),
        ("--weights w --groups school_id", {"sample_weight": WEIGHTS, "groups": GROUPS}),
        ("--ignore w", {"groups": GROUPS}),  # the column that names a subject is found
    ],
)
def test_the_command_gives_the_functions_table(run, flags, arguments):
    found = pd.DataFrame(run(f"effects s.csv --target y --json {flags}").json["effects"])
    expected = advord.marginal_effects(linear().fit(X, y), X, y, **arguments)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-5, check_dtype=False)


def test_the_report_and_its_plot(run, tmp_path):
    command = "effects s.csv --target y --ignore w --plot"
    for _ in range(2):  # the second run may replace the first one's picture
        result = run(command, "e.svg")
        assert result.status == 0
    assert "300 rows in 30 groups, one for each 'school_id'" in result.out
    assert re.search(r"region +north vs east +\+0\.\d+ .* to ", result.out)
    assert "income: +20,000" in (tmp_path / "e.svg").read_text(encoding="utf-8")
    (tmp_path / "other.svg").write_text("<svg/>")
    assert "--force" in run(command, "other.svg").err
    assert "--groups has too few clusters" in run("effects s.csv --target y --groups region").err


@pytest.mark.parametrize("model", ["auto", "ordinal"])
def test_reasons_are_shapley_values_against_a_typical_row(run, model):
    run(f"fit s.csv --target y --ignore w,school_id --model {model} --out m.advord")
    X[:20].to_csv("new.csv", index=False)
    found = pd.read_csv(io.StringIO(run("predict m.advord new.csv --reasons 2").out))
    assert list(found.columns) == ["prediction", "reason_1", "reason_2"]
    loaded = advord.load("m.advord")
    typical = load_frozen("m.advord").inputs.schema.typical_row().numbers[0]
    assert_allclose((X.iloc[:, :3] < typical[:3]).mean(), 0.5, atol=0.05)
    background = pd.DataFrame([[*typical[:3], X["region"].mode()[0]]], columns=X.columns)
    expected = advord.explain(loaded, X[:20], background)
    names, sizes = found["reason_1"].str.extract(r"(\w+) \(([+-].*)\)").to_numpy().T
    assert names.tolist() == expected.abs().idxmax(axis=1).tolist()
    assert_allclose(sizes.astype(float), np.diag(expected[names]), rtol=0.05)  # two digits


def test_reasons_need_probabilities_and_a_typical_row(run):
    run("fit s.csv --target y --ignore w,school_id --temperature 0 --out m.advord")
    assert "no probabilities for --reasons" in run("predict m.advord s.csv --reasons 1").err
    advord.save(advord.AdversarialOrdinalClassifier().fit(X[["policy"]], y), "bare.advord")
    assert "TableEncoder" in run("predict bare.advord s.csv --reasons 1").err
