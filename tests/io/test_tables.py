"""The table reader: every form of a file gives the same frame, or an error that names the cause."""

import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest

import advord
from advord._io import sources, tables
from tests.io.files import workbook

CLEAN = "price,area,town\n1200.5,3,Zürich\n15300,4,Bern\n,5,Bern\n-0.25,6,\n"
EXPECTED = {
    "price": [1200.5, 15300, np.nan, -0.25],
    "area": [3, 4, 5, 6],
    "town": ["Zürich", "Bern", "Bern", np.nan],
}
CELLS = [
    ["price", "area", "town"],
    [1200.5, 3, "Zürich"],
    [15300, 4, "Bern"],
    [None, 5, "Bern"],
    [-0.25, 6],
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("15300", "15.300"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200").replace("15300", "15\u202f300"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"').replace("15300", '"15,300"'),
    "thousands apostrophes": CLEAN.replace("15300", "15'300"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "exponents": CLEAN.replace("15300", "1.53E+04"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Flats; sold in 2024\n\n" + CLEAN,
    "padded title and details": "Flats,,\nExported,Monday,\n,,\n" + CLEAN,
    "title above decimal commas": "Flats, sold\n" + EUROPEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.replace("5,Bern", "5,BERN"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "xlsx": workbook(data=CELLS),
    "gzipped xlsx": gzip.compress(workbook(data=CELLS)),
    "xlsx with a title": workbook(data=[["Flats"], [], *([None, *row] for row in CELLS)]),
    "xlsx after a sheet of notes": workbook(notes=[["Read me"], ["first"]], data=CELLS),
    "xlsx with a number as text": workbook(data=[CELLS[0], ["1200,5", 3, "Zürich"], *CELLS[2:]]),
    "Parquet": pd.DataFrame(EXPECTED, index=[7, 3, 9, 1]).to_parquet(),
    **{f"missing as {na}": CLEAN.replace("\n,", f"\n{na},") for na in ("NA", "#N/A", "-", "None")},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table(read, form):
    pd.testing.assert_frame_equal(read(FORMS[form]), pd.DataFrame(EXPECTED), check_exact=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("a,b\n", "a header but no rows"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "row 3 is ragged: it has 2 cells"),
        ("a,b,c\n1,2,3\n\n4,5,6,7\n6,7,8\n", "row 4 is ragged: it has 4 cells"),
        ("a,b,\n1,2,\n4,5,6,\n6,7,\n", "row 3 is ragged"),
        ('a,b\n1,x\n2,"y\n3,z\n', "row 3 has a quotation mark"),
        ("a,b,A \n1,2,3\n", "repeats the column name 'A', in columns 1 and 3"),
        ("a,b\n1,2\n2,oops\n3,4\n", "row 3, column 'b': 'oops' is not a number"),
        ("a,b\n1,2\n2,lost\n3,lost\n4,lost\n5,7\n", "'lost' is not a number, like 2 more cells"),
        ("a,b\n1,2\n2,1_0\n3,4\n", "'1_0' is not a number"),
        ("a;b\n1;2,5\n2;3.5\n3;4,5\n", "row 3, column 'b': '3.5' is not a number"),
        ("a,b\n1,2\n2,inf\n", "row 3, column 'b': 'inf' is not a finite number"),
        ("a,b\n1,$2\n2,€3\n3,$4.5\n", "row 3, column 'b': '€3' stands among numbers with a unit"),
        ('a,b\n1,"1,234"\n2,7\n', "decimal='.' for 1234 or decimal=',' for 1.234"),
        ("a;b\n1;1.234\n2;7\n", "row 2, column 'b': '1.234' is ambiguous"),
        ("1.5,2\n3,4\n", "header_row=0"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "row of totals"),
        ("1 1:2 2:3\n0 1:4\n1 1:x\n0 2:1\n", "row 3 is not valid LIBSVM"),
        ("a,b\nぁ,1\n".encode("shift_jis") + b"\x81", "encoding="),
        (bytes(range(1, 128)) * 9, "is not a table"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "old .xls"),
        (FORMS["gzip"][:-9], "damaged gzip"),
        (FORMS["xlsx"][:900], "not an xlsx workbook"),
        (FORMS["Parquet"][:-20], "damaged Parquet"),
        (workbook(one=CELLS, two=CELLS), "several sheets"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('a,b\n1,"1,234"\n', {"decimal": "."}, {"a": [1], "b": [1234]}),
        ('a,b\n1,"1,234"\n', {"decimal": ","}, {"a": [1], "b": [1.234]}),
        ("a;b\n0,5;1.234\n", {}, {"a": [0.5], "b": [1234]}),
        ("a,b\n1,1.234\n", {}, {"a": [1], "b": [1.234]}),
        ("a b\n1  2\n", {"delimiter": "space"}, {"a": [1], "b": [2]}),
        ("1.5,2\n", {"header_row": 0}, {"1": [1.5], "2": [2]}),
        ("x,y\n2020,2021\n1,2\n", {"header_row": 2}, {"2020": [1], "2021": [2]}),
        ("0,1\n5,6\n", {}, {"0": [5], "1": [6]}),
        (",a,b\n0,1,2\n1,3,4\n", {}, {"Unnamed: 0": [0, 1], "a": [1, 3], "b": [2, 4]}),
        ("a\n1\nlost\n-99\n", {"na": ["Lost", "-99"]}, {"a": [1, np.nan, np.nan]}),
        ("a\n1\n2\n3+\n", {"categorical": ["a"]}, {"a": ["1", "2", "3+"]}),
        ("a\nnone\nmild\nNA\n", {}, {"a": ["none", "mild", np.nan]}),
        ('a,b\n"x, ""y""\nz",1\n', {}, {"a": ['x, "y" z'], "b": [1]}),
        ("a\n9007199254740993\n", {}, {"a": [9007199254740993]}),
        ("a\nшёл\n".encode("cp1251"), {"encoding": "cp1251"}, {"a": ["шёл"]}),
        (workbook(one=CELLS, two=[["a"], [True]]), {"sheet": "TWO"}, {"a": ["True"]}),
        ("# c\n-1\n+1 2:0.5 # d\n", {}, {"1": [0.0, 0.0], "2": [0, 0.5], "label": [-1, 1]}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_options_and_evidence_settle_the_reading(read, content, options, expected):
    pd.testing.assert_frame_equal(read(content, **options), pd.DataFrame(expected))


def test_numbers_are_read_to_the_last_digit(read):
    values = np.random.default_rng(0).normal(size=200) * 10.0 ** np.arange(-100, 100)
    assert read("a\n" + "\n".join(map(repr, values.tolist())))["a"].tolist() == values.tolist()


def test_an_accent_far_into_a_windows_file_is_read(read):
    content = f"a,b\n{('1,' + 'x' * 1000 + chr(10)) * 1100}2,é\n"
    assert read(content.encode("cp1252"))["b"].iloc[-1] == "é"


def test_open_files_are_read_and_left_open():
    for stream in (io.StringIO(CLEAN), io.BytesIO(CLEAN.encode())):
        pd.testing.assert_frame_equal(advord.read_table(stream), pd.DataFrame(EXPECTED))
        assert not stream.closed


def test_parquet_keeps_a_declared_order(read):
    grades = pd.Categorical(["hi", None, "lo"], ["lo", "hi"], ordered=True)
    frame = pd.DataFrame({"grade": grades})
    pd.testing.assert_frame_equal(read(frame.to_parquet()), frame)


@pytest.mark.parametrize("form", ["thousands points", "xlsx with a title", "Parquet"])
def test_the_size_of_the_blocks_changes_nothing(read, monkeypatch, form):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 3)
    pd.testing.assert_frame_equal(read(FORMS[form]), pd.DataFrame(EXPECTED))


def test_libsvm_blocks_of_different_widths_join(read, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 1)
    frame = read("1 1:2.000000\n0 3:4.000000\n1 2:5.000000\n")
    assert frame.to_numpy().tolist() == [[2, 0, 0, 1], [0, 0, 4, 0], [0, 5, 0, 1]]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-32", "utf-32-be"]
)
@pytest.mark.parametrize("word", ["°", "\u00d7", "€", "±", "ÉCOLE", "œuf"])
def test_a_short_table_is_decoded_however_odd_it_looks(read, encoding, word):
    content = f"BMI,unit\n1.5,{word}\n22,x\n".encode(encoding)
    assert read(content)["unit"].tolist() == [word, "x"]


@pytest.mark.parametrize("padding", range(4))
def test_the_sample_for_the_encoding_may_end_within_a_character(read, monkeypatch, padding):
    monkeypatch.setattr(sources, "_BLOCK_BYTES", 16)
    word = "x" * (11 + padding) + "東京x"
    assert read(f"a\n{word}\n")["a"].tolist() == [word]
