"""The same data, saved in each form, gives the same model and the same predictions."""

import gzip
import io
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from tests.data import ratings


def text(table, encoding="utf-8", **options):
    return table.to_csv(index=False, **options).encode(encoding)


def xlsx(table):
    with pd.ExcelWriter(content := io.BytesIO(), engine="openpyxl") as book:
        pd.DataFrame({"field": ["a", "b"], "unit": ["m", "s"]}).to_excel(book, sheet_name="about")
        table.to_excel(book, sheet_name="flats", index=False, startrow=2, startcol=1)
    return content.getvalue()


def untidy(table):
    table = table.assign(grade=[f" {g.upper()}" if i % 3 else g for i, g in enumerate(table.grade)])
    return text(table.rename(columns=lambda name: f" {name.title()} "))


def grouped(table, **marks):
    def spell(number):
        return f"{number:,}".translate(str.maketrans(marks)) if number == number else ""

    return table.assign(price=table.price.map(spell), area=table.area.map(spell))


FORMS = {
    "TSV": lambda table: text(table, sep="\t"),
    "semicolons and decimal commas": lambda table: text(table, sep=";", decimal=","),
    "BOM": lambda table: text(table, "utf-8-sig"),
    "UTF-16": lambda table: text(table, "utf-16", sep="\t"),
    "Windows-1252": lambda table: text(table, "cp1252", lineterminator="\r\n"),
    "CR": lambda table: text(table, lineterminator="\r"),
    "title": lambda table: b"Flats, graded, for 2024, final\n\n" + text(table),
    "empty rows and columns": lambda table: text(table).replace(b"\n", b",,\n,,,,,\n"),
    "spaces and case": untidy,
    "NA spellings": lambda table: text(table, na_rep="N/A"),
    "thousands commas": lambda table: text(grouped(table)),
    "thousands points": lambda table: text(grouped(table, **{",": ".", ".": ","}), sep=";"),
    "gzip": lambda table: gzip.compress(text(table)),
    "xlsx": xlsx,
    "Parquet": lambda table: table.to_parquet(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form(run, fit, flats, form):
    Path("other").write_bytes(FORMS[form](flats))
    clean, expected = fit("--folds 2"), run("predict m.advord flats.csv").predictions
    assert len(set(expected)) == 3
    assert run("predict m.advord other").predictions == expected
    other = fit("--folds 2", file="other")
    assert list(other["weights"].values()) == list(clean["weights"].values())
    assert run("predict m.advord flats.csv").predictions == expected


def test_standard_input(fit, flats, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS["gzip"](flats))))
    assert fit(file="-") == fit()


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm(run, zero_based):
    X, y = ratings()
    X = (X * (X > -0.5)).round(3)
    X[:, 1] = 0
    pd.DataFrame(X, columns=list("abcd")).assign(label=y).to_csv("t.csv", index=False)
    dump_svmlight_file(X, y, "t.libsvm", zero_based=zero_based)
    table = run("fit t.csv --target label --model ordinal --out table --json").json
    libsvm = run("fit t.libsvm --target label --model ordinal --out libsvm --json").json
    assert list(libsvm["weights"].values()) == list(table["weights"].values())
    expected = run("predict table t.csv").predictions
    assert run("predict libsvm t.libsvm").predictions == expected
    assert run("predict table t.libsvm").predictions == expected
    assert run("evaluate table t.libsvm").out == run("evaluate table t.csv").out
