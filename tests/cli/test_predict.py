"""``advord predict`` and ``advord evaluate``."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import advord
from advord._io import tables
from advord._ordinal.model import OrdinalModel
from tests.data import ratings


def test_columns_are_matched_by_name_and_rows_keep_their_order(run, fit, flats):
    fit()
    expected = advord.load("m.advord").predict(flats).tolist()
    flats.assign(extra="x").drop(columns="grade").iloc[::-1, ::-1].to_csv("new.csv", index=False)
    result = run("predict m.advord new.csv")
    assert (result.predictions, result.err) == (expected[::-1], "")
    assert run("predict m.advord new.csv --out p.csv").out == ""
    assert Path("p.csv").read_text() == result.out
    assert advord.load("m.advord").predict(pl.read_csv("flats.csv")).tolist() == expected


def test_a_large_file_is_read_a_block_at_a_time(run, fit, monkeypatch):
    fit()
    expected, evaluation = run("predict m.advord flats.csv"), run("evaluate m.advord flats.csv")
    sizes, predict = [], OrdinalModel.potentials
    monkeypatch.setattr(tables, "BLOCK_CELLS", 4 * 25)
    monkeypatch.setattr(
        OrdinalModel,
        "potentials",
        lambda self, X: sizes.append(len(X)) or predict(self, X),
    )
    assert run("predict m.advord flats.csv") == expected
    assert sizes == [25, 25, 25, 25, 20]
    assert run("evaluate m.advord flats.csv") == evaluation


def test_an_unseen_category_gets_one_warning(run, fit, flats, monkeypatch):
    fit()
    flats.loc[[0, 100], "town"] = "Basel"
    flats.to_csv("new.csv", index=False)
    monkeypatch.setattr(tables, "BLOCK_CELLS", 4 * 25)
    result = run("predict m.advord new.csv")
    assert len(result.predictions) == 120
    (line,) = result.err.splitlines()
    assert line.startswith("advord: warning: Column 'town'") and "2 rows, such as 'Basel'" in line


def test_an_empty_row_is_skipped_with_a_warning(run, fit):
    fit()
    Path("new.csv").write_text("price,area,town\n9000,0,Bern\n,,\nNA,,\n\n")
    result = run("predict m.advord new.csv")
    assert len(result.predictions) == 2
    assert "Skipped 1 empty row" in result.err


def test_the_model_remembers_how_a_missing_value_is_spelt(run, fit, flats):
    flats.to_csv("t.csv", index=False, na_rep="-999")
    fit("--na -999", file="t.csv")
    model = advord.load("m.advord")
    np.testing.assert_array_equal(model.transform("t.csv"), model.transform(flats))


def test_a_file_of_one_column_with_decimal_commas(run):
    Path("t.csv").write_text("x;y\n" + "0,5;1\n2,5;2\n" * 9)
    Path("new.csv").write_text("x\n2,5\n0,5\n")
    run("fit t.csv --target y --out m")
    assert run("predict m new.csv").predictions == ["2", "1"]


def test_formulas_stay_text_and_numbers_stay_numbers(run):
    labels = ["=A1", "+x", "-", "@b", "-2", "+1.5e3", 'a, "b"']
    table = pd.DataFrame({"id": labels * 9, "x": [*range(7)] * 9, "y": labels * 9})
    table.to_csv("t.csv", index=False)
    order = '=A1,+x,-,@b,-2,+1.5e3,"a, ""b"""'
    assert run("fit t.csv --target y --ignore id -C 100 --out m --order", order).status == 0
    header, *rows = csv.reader(io.StringIO(run("predict m t.csv --keep ID").out))
    assert header == ["ID", "prediction"]
    safe = ["'=A1", "'+x", "-", "'@b", "-2", "+1.5e3", 'a, "b"']
    assert rows[:7] == [[label, label] for label in safe]


def test_evaluate_scores_in_the_labels_units_and_allows_a_new_number(run):
    X, y = ratings(K=3)
    table = pd.DataFrame(X).add_prefix("x").assign(y=10.0 * y)
    table.to_csv("t.csv", index=False)
    run("fit t.csv --target y --out m")
    table.loc[0, "y"], table.loc[1, "y"] = 50, None
    table.rename(columns={"y": "truth"}).to_csv("new.csv", index=False)
    report = run("evaluate m new.csv --target truth --json").json
    assert (report["rows"], report["rows_without_label"]) == (119, 1)
    assert report["error"] == pytest.approx(
        (table.y - advord.load("m").predict(table)).abs().mean()
    )
    assert report["baseline_error"] == pytest.approx((table.y - table.y.median()).abs().mean())


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("binary", [True, False])
def test_a_model_saved_from_python(run, named, binary):
    X, y = ratings()
    table = pd.DataFrame(X, columns=list("abcd"))
    X, y = table if named else X, y > 1 if binary else y
    kind = advord.GaussianErrorClassifier if binary else advord.AdversarialOrdinalClassifier
    advord.save(model := kind().fit(X, y), "m")
    table.assign(label=y).to_csv("t.csv", index=False)
    result = run("predict m t.csv")
    assert (result.predictions, result.err) == (list(map(str, model.predict(X))), "")
    error = run("evaluate m t.csv --json").json["error"]
    assert error == pytest.approx(binary - model.score(X, y))
    table.assign(a=None).to_csv("t.csv", index=False)
    assert "row 2, column 'a' is empty" in run("predict m t.csv").err


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_scores_that_overflow_give_no_answer(run, command):
    model = advord.AdversarialOrdinalClassifier(C=1e3)
    advord.save(model.fit(pd.DataFrame({"x": [0, 0.1, 0.2]}), [1, 2, 3]), "m")
    pd.DataFrame({"x": [0, 1e308], "label": [1, 3]}).to_csv("new.csv", index=False)
    result = run(f"{command} m new.csv")
    assert (result.status, result.out) == (1, "") and "scores overflow" in result.err
