"""The way from a table to a report, called from Python."""

import json

import numpy as np
import pandas as pd
import pytest

import advord
from advord._cli.main import main
from advord._io.options import ReadOptions
from advord._workflow.labelled import FitOptions
from advord._workflow.saved_model import SavedModel, evaluate_table, predict_table
from advord._workflow.training import fit_table
from tests.data import ratings

X, y = ratings(n=120, d=2, K=3, noise=0.3)


@pytest.fixture
def path(tmp_path):
    table = pd.DataFrame({"price": 9000 + 2000 * X[:, 0], "area": X[:, 1], "y": y})
    table.loc[::20, "area"] = np.nan
    table.to_csv(tmp_path / "t.csv", index=False)
    return str(tmp_path / "t.csv")


def test_the_default_options_are_those_of_the_command(path, capsys):
    report = fit_table(path, FitOptions(target="y")).report
    assert main(["fit", path, "--target", "y", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == report | {"out": None}


def test_the_error_on_a_table_is_that_of_its_predictions(path):
    fit = fit_table(path, FitOptions(target="y", model="ordinal", folds=2, parameters={"C": 0.1}))
    advord.save(fit.model, f"{path}.advord")
    model = SavedModel.open(f"{path}.advord")
    [(_, output)] = predict_table(model, path, ReadOptions())
    error = np.abs(output["prediction"] - y).mean()
    assert 0 < error < 0.5
    assert evaluate_table(model, path, ReadOptions())["error"] == pytest.approx(error)


@pytest.mark.parametrize("tune", [False, True])
def test_held_out_rows_reach_neither_the_preprocessing_nor_the_search(path, monkeypatch, tune):
    seen, learn = [], advord.AdversarialOrdinalClassifier.fit

    def spy(self, X, *labels):
        seen.append(X)
        return learn(self, X, *labels)

    monkeypatch.setattr(advord.AdversarialOrdinalClassifier, "fit", spy)
    fit_table(path, FitOptions(target="y", model="ordinal", folds=3, tune=tune, jobs=1, quiet=True))
    assert [len(X) for X in seen] == [120, 80, 80, 80]
    for X in seen:
        np.testing.assert_allclose(X[:, :2].mean(axis=0), 0, atol=1e-12)
