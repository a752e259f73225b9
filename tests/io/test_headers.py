"""Which rows are titles, names and data, and where the cells of a row are cut."""

import csv
import io
import re

import pandas as pd
import pytest

import advord
from tests.io.files import CASES, case, workbook

TEXT_ROWS = "red,big,yes\nred,small,no\nblue,big,no\nblue,small,yes\n"


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (case("headerless-mixed.csv"), "header_row=0"),
        (case("headerless-repeats.csv"), "header_row=0"),
        (case("spaces-no-header.0"), "header_row=0"),
        (TEXT_ROWS, "header_row=0"),
        ("Logs\nann,?,5\nbob,2,3\ncy,4,1\n", "row 2 looks like the data"),
        (workbook(data=[["ann", 1.5, 2], ["bob", 2.5, 1]]), "header_row=0"),
        (case("two-header-rows.csv"), "header_row=(1, 2)"),
        ("a,a,b\nx,y,z\n1,2,3\n", "header_row=(1, 2)"),
        (case("three-header-rows.csv"), "skip_rows=2"),
        ("mass,time\nkg,s\n1,2\n3,4\n5,6\n", "skip_rows=1"),
        ("id,price\n1,2,5\n2,3,75\n", "ragged"),
        ("price,area\n1,200.5,3\n", "ragged"),
        ("a b c\n1 2 3\n" + "4 5 6\n" * 300 + "7 8\n", "row 303 is ragged"),
    ],
    ids=range(13),
)
def test_a_doubtful_header_is_refused_with_the_option(read, content, advice):
    with pytest.raises(ValueError, match=re.escape(advice)):
        read(content)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (case("half-named.csv"), ["name", "grade", "Unnamed: 2", "Unnamed: 3"]),
        ("name,grade,,\nelm,1,2.5,3\nash,2,3.5,4\n", ["name", "grade", "Unnamed: 2", "Unnamed: 3"]),
        (workbook(data=[["a", "b"], [1, 2, 3], [4, 5, 6]]), ["a", "b", "Unnamed: 2"]),
        ("land,2019,2021\nPeru,5,6\nChad,7,8\n", ["land", "2019", "2021"]),
        ("probe,400,402,404\np,5,6,7\nq,7,8,9\n", ["probe", "400", "402", "404"]),
        ("0.3,0.7,grade\n5,6,1\n7,8,2\n", ["0.3", "0.7", "grade"]),
        ("colour,size,yes\n" + TEXT_ROWS, ["colour", "size", "yes"]),
        ("a,b\nx,y\na,b\nz,y\n", ["a", "b"]),
        ("full name\nAnn Lee\nBo Kim\n", ["full name"]),
        ("unit price\n1 200\n3 400\n", ["unit price"]),
        ("  a   b \n  1 2,5 \n 10 3,5 \n", ["a", "b"]),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', ["Unnamed: 0", "a", "b"]),
        ('"a","b"\n"1",5.5,"x"\n"2",7.5,"y"\n', ["Unnamed: 0", "a", "b"]),
        ("a,b\n1,2,\n3,4,\n", ["a", "b"]),
    ],
    ids=range(14),
)
def test_the_header_is_found(read, content, names):
    assert list(read(content)) == names


@pytest.mark.parametrize("name", ["r-write-table.txt", "r-write-table.tsv", "spaces.txt"])
def test_spaces_and_row_names(read, name):
    expected = pd.read_csv(CASES / name, sep=r"\s+").reset_index(drop=True)
    table = read(case(name)).drop(columns="Unnamed: 0", errors="ignore")
    pd.testing.assert_frame_equal(table, expected)


def test_header_rows_are_joined(read):
    table = read(case("two-header-rows.csv"), header_row=[1, 2])
    parts = [f"Rate each part {part}" for part in ("Food", "Room", "Staff")]
    assert list(table) == ["Respondent", *parts, "Overall Response"]
    assert table.iloc[0].tolist() == [9000, "Great", "Good", "Fair", "Good"]


def test_rows_under_the_header_are_skipped(read):
    table = read(case("three-header-rows.csv"), skip_rows=2)
    assert table.iloc[0].to_dict() == {"Duration": 98, "Q1": 7.44, "Q2": 27.9, "Q3": 3}


@pytest.mark.parametrize(
    "options", [{"header_row": [2, 1]}, {"header_row": [0, 1]}, {"skip_rows": -1}]
)
def test_rows_that_cannot_be_are_refused(read, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read("a\nb\n1\n", **options)


def test_cells_beside_a_sheets_table_are_counted(read):
    rows = [["a", "b"], *[[1, 2]] * 70, [3, 4, None, "note"]]
    with pytest.warns(UserWarning, match="in 1 row, from row 72 on"):
        assert read(workbook(data=rows)).shape == (71, 2)


@pytest.mark.parametrize(
    "cells",
    [
        ["plain", '"Best" room', "last"],
        ['"open', "plain", "last"],
        ['"open', "plain", 'a 5"'],
        ['"a', '"b', '"c'],
    ],
)
def test_a_quote_between_tabs_is_text(read, cells):
    content = "a\tb\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells))
    assert read(content)["b"].tolist() == cells


def test_quoted_cells_between_tabs_may_span_lines(read):
    assert read('a\tb\n1\t"x\n""y"""\n2\tz\n')["b"].tolist() == ['x "y"', "z"]
    assert read(case("leading-quote.tsv"))["b"][1] == '"Best" room'


def test_a_long_cell_is_read_and_the_limit_of_the_csv_module_stays(read):
    before = csv.field_size_limit()
    expected = pd.DataFrame({"a": [1, 2], "b": ["x" * 140_000, "y"]})
    pd.testing.assert_frame_equal(read(expected.to_csv(index=False)), expected)
    assert csv.field_size_limit() == before


def test_a_stray_word_in_the_first_row_is_not_taken_for_more_header(read):
    with pytest.raises(ValueError, match=re.escape("is not a number. Correct it")):
        read("a,b\nlost,1\n2,3\n4,5\n")


@pytest.mark.parametrize("names", ["gene,0,2,6", "sample,400.5,410.25,431.5"])
def test_doses_and_wavelengths_are_names(names):
    rows = [f"g{i},{i % 7}.25,{i % 5}.5,{i % 9}.75" for i in range(20)]
    table = advord.read_table(io.StringIO("\n".join([names, *rows])))
    assert (list(table), len(table)) == (names.split(","), 20)
    with pytest.raises(ValueError, match="row 1 looks like the data"):
        advord.read_table(io.StringIO("\n".join(["g,1.5,2.5,4.5", *rows])))
