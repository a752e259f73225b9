"""Workbooks, and the formats whose columns have types."""

import gzip
import io
import json
import re
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import advord
from advord._io import sources, tables
from advord._io import workbook as workbooks
from tests.io.files import SHEET, case, edited, stata, workbook

BOOK = workbook(data=[["a", "b"], [1, "x"], [2, "y"]])
ARFF = "@relation r\n@attribute x numeric\n@attribute g {lo,hi}\n@data\n1,lo\n"
LABELS = {1: "poor", 2: "fair", 3: "good", 4: "great"}


def corrupt_deflate():
    start = BOOK.index(SHEET.encode()) + len(SHEET)
    return BOOK[:start] + b"\xff" * 8 + BOOK[start + 8 :]


@pytest.mark.parametrize("name", ["logs.arff", "logs.dta"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_logs_read_as_their_text(read, name, pack):
    table, expected = read(pack(case(name))), read(case("r-write-table.tsv")).iloc[:, 1:]
    table = table.astype({"kind": str, "grade": int})
    pd.testing.assert_frame_equal(table, expected, check_dtype=False)


@pytest.mark.parametrize("block_cells", [1, 1000])
def test_arff_keeps_its_types_and_orders(read, monkeypatch, block_cells):
    monkeypatch.setattr(tables, "BLOCK_CELLS", block_cells)
    table = read(
        "% notes\n" * 300 + "@RELATION\tr\n@attribute 'a b'\tinteger\n@attribute t string\n"
        "@attribute d date 'yyyy-MM-dd'\n@attribute g {z, 'très bon', None}\n@data\n"
        "1.5,'x, y',2024-01-02,None\n?,?,?,?\n{0 2, 1 w, 2 ?, 3 'très bon'}\n"
    )
    expected = {
        "a b": [1.5, np.nan, 2],
        "t": ["x, y", np.nan, "w"],
        "d": ["2024-01-02", np.nan, np.nan],
        "g": pd.Categorical(["None", None, "très bon"], ["z", "très bon", "None"], ordered=True),
    }
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected))


@pytest.mark.parametrize("version", [114, 118])
def test_stata_keeps_the_order_of_its_codes(read, version):
    frame = pd.DataFrame({"g": [4, 1, 3], "ends": [1, 2, 3]})
    labels = {"g": LABELS, "ends": {1: "worst", 3: "best"}}
    table = read(stata(frame, value_labels=labels, version=version))
    assert table["g"].tolist() == ["great", "poor", "good"]
    assert table["g"].cat.categories.tolist() == list(LABELS.values())
    assert table["ends"].cat.categories.tolist() == ["worst", "2", "best"]


def test_a_labelled_code_among_measurements_is_no_scale(read):
    content = stata(pd.DataFrame({"age": [*range(20, 40), 99]}), value_labels={"age": {99: "No"}})
    with pytest.raises(ValueError, match=re.escape("na=['No']")):
        read(content)
    np.testing.assert_array_equal(read(content, na=["No"])["age"], [*range(20, 40), np.nan])


def test_spss_keeps_the_order_of_its_codes_without_the_missing_ones(read, tmp_path):
    frame = pd.DataFrame({"g": [4, 9, 1], "x": [1.25, -1, np.nan], "t": ["é", "", "b"]})
    pyreadstat.write_sav(
        frame,
        path := tmp_path / "t.sav",
        variable_value_labels={"g": LABELS | {9: "refused"}, "x": {-1: "not asked"}},
        missing_ranges={"g": [9], "x": [{"lo": -9, "hi": -1}]},
    )
    expected = {
        "g": pd.Categorical(["great", None, "poor"], list(LABELS.values()), ordered=True),
        "x": [1.25, np.nan, np.nan],
        "t": ["é", np.nan, "b"],
    }
    pd.testing.assert_frame_equal(read(path.read_bytes()), pd.DataFrame(expected))


def test_a_typed_number_is_not_parsed_again(read):
    assert read(case("decimal.parquet"))["x"].tolist() == [1.25, 2.5]
    content = pd.DataFrame({"x": [Decimal("1.250"), None]}).to_parquet()
    np.testing.assert_array_equal(read(content, decimal=",")["x"], [1.25, np.nan])


def test_an_order_that_parquet_did_not_store_is_not_lost_silently(read):
    frame = pd.DataFrame({"g": pd.Categorical([1, 2, 3], [3, 1, 2], ordered=True)})
    with pytest.warns(UserWarning, match="does not hold their order"):
        assert read(frame.to_parquet())["g"].tolist() == [1, 2, 3]


def test_an_order_that_arrow_wrote_without_pandas_is_not_lost_silently(read):
    grades = pa.DictionaryArray.from_arrays([0, 1, 2], [3, 1, 2], ordered=True)
    pq.write_table(pa.table({"grade": grades}), file := io.BytesIO())
    with pytest.warns(UserWarning, match="'grade' was saved as ordered"):
        assert read(file.getvalue())["grade"].tolist() == [3, 1, 2]


def test_a_formula_gives_its_saved_value_even_if_that_is_empty(read):
    book = workbook(data=[["a", "b"], [1, "=A2"], [2, "=A3"]])
    xml = re.sub(rb"<v ?/>|<v></v>", b"<v/>", _sheet(book))
    xml = xml.replace(b"<f>A2</f><v/>", b"<f>A2</f><v>7</v>").replace(b'r="B3"', b'r="B3" t="str"')
    np.testing.assert_array_equal(read(edited(book, SHEET, _sheet(book), xml))["b"], [7, np.nan])


def test_a_saved_zero_is_a_value_where_the_formulas_were_calculated(read):
    zeros = case("formulas-saved-as-zero.xlsx")
    unflagged = edited(zeros, "xl/workbook.xml", b' fullCalcOnLoad="1"', b"")
    assert read(unflagged).iloc[:, 1].tolist() == [0, 0, 0, 0]
    with_a_value = edited(zeros, SHEET, b"A5*2</f><v>0", b"A5*2</f><v>8")
    assert read(with_a_value).iloc[:, 1].tolist() == [0, 0, 0, 8]


def test_a_far_row_or_a_far_empty_cell_costs_nothing(read):
    far = b'<c r="XFD3" s="0"/></row><row r="1048576"><c r="A1048576"><v>3</v></c></row></sheetD'
    assert read(edited(BOOK, SHEET, b"</row></sheetD", far))["a"].tolist() == [1, 2, 3]


RECORDS = [
    {"id": 2**60 + 1, "x": 1.25, "by": {"name": "Zoë"}, "uses": ["bike", "car"]},
    {"x": None, "id": 7, "uses": [], "late": True},
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "".join(json.dumps(record, ensure_ascii=False) + "\r\n\n" for record in RECORDS),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
    ],
    ids=["lines", "list", "indented"],
)
def test_json_lines_and_records(read, text, encoding):
    expected = {
        "id": [2**60 + 1, 7],
        "x": [1.25, np.nan],
        "by.name": ["Zoë", np.nan],
        "uses": ["bike;car", np.nan],
        "late": [np.nan, "True"],
    }
    pd.testing.assert_frame_equal(read(text.encode(encoding)), pd.DataFrame(expected))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_nan_is_a_missing_value(read):
    values = np.array([0x7FF0000000000001, 0]).view(np.float64)
    pq.write_table(pa.table({"x": values}), file := io.BytesIO())
    np.testing.assert_array_equal(read(file.getvalue())["x"], [np.nan, 0])


def test_half_an_emoji_costs_no_file(read):
    assert read(r'{"a": "ok \ud83d"}')["a"].tolist() == ["ok ?"]


def test_a_time_that_python_cannot_hold_is_no_damage(read):
    pq.write_table(pa.table({"t": pa.array([1], pa.time64("ns"))}), file := io.BytesIO())
    assert read(file.getvalue())["t"].tolist() == ["00:00:00.000000001"]


def test_far_cells_are_refused_without_a_header_too(read):
    with pytest.raises(ValueError, match="16,382 columns without a name"):
        read(workbook(data=[{"A": 1, "XFD": 1}] * 2), header_row=0)


def test_text_that_opens_like_another_format_is_text(read):
    assert list(read("PAR1,PAR2\n1,2\n")) == ["PAR1", "PAR2"]
    assert list(read("[a],{b}\n1,2\n")) == ["[a]", "{b}"]


def _sheet(book):
    return zipfile.ZipFile(io.BytesIO(book)).read(SHEET)


def test_text_that_is_already_decoded_stays_as_it_is():
    assert advord.read_table(io.StringIO("a\nшёл\n"), encoding="cp1251")["a"][0] == "шёл"


REFUSALS = {
    "the formula in cell B2 has no saved value": case("formulas-never-calculated.xlsx"),
    "header is a formula with no saved value": workbook(data=[["a", "=1"], [1, 2]]),
    "its styles are malformed": case("empty-fill.xlsx"),
    "Strict Open XML": edited(
        BOOK, "_rels/.rels", b"schemas.openxmlformats.org/officeD", b"purl.oclc.org/ooxml/officeD"
    ),
    "shared string": edited(BOOK, SHEET, b't="n"><v>2<', b't="s"><v>99<'),
    "its compressed data is corrupt": corrupt_deflate(),
    "the limit is 1,048,576 rows": edited(BOOK, SHEET, b'<row r="3"', b'<row r="2000000000"'),
    "row 3, column 'b': '#REF!' is the result of a broken formula": "a,b\n1,x\n2,#REF!\n3,y\n",
    "a row takes one label, not several": "1,2 1:0.5 2:3\n1 1:4\n",
    "line 6 is not valid ARFF: a value is not among": ARFF + "2,50%\n",
    "line 6 is not valid ARFF: it has too many or too few": ARFF + "2\n",
    "damaged SPSS": case("crashes-its-parser.sav"),
    "the formula in cell B2 has no saved value. Open": case("formulas-saved-as-zero.xlsx"),
    "without a name, and the limit is 1,000": case("far-cells.xlsx"),
    "its cells lie too far apart": workbook(data=[["a", "b"], *[{"A": 1, "XFD": 1}] * 60]),
    "too large, or its cells": workbook(data=[[f"c{n}" for n in range(2000)], *[[1]] * 2000]),
    "is a zip archive, but not an xlsx": edited(BOOK, SHEET, b"a", b"a").replace(b"[Con", b"[con"),
    "its rows are out of order": edited(BOOK, SHEET, b'<row r="3"', b'<row r="2"'),
    "is not valid JSON (Expecting value: line 2 column 7": '{"a": 1}\n{"a": }\n',
    "neither one record to a line nor a list": '{"a": {"0": 1, "1": 2}, "b": {"0": 3, "1": 4}}',
    "JSON, but neither one": '{"data": [{"a": 1}, {"a": 2}], "count": 2}',
    "but neither one record": "[[1, 2], [3, 4]]",
    "is JSON, but neither": '[{"a": 1}, 2]',
    "is not valid JSON (maximum recursion": '{"a":' * 100_000,
    "far apart. With the empty ones": "".join(f'{{"c{n}": 1}}' for n in range(2000)),
    "is empty": "\u200b\n\x01",
    "is not a finite number": edited(BOOK, SHEET, b"<v>2<", b"<v>" + b"9" * 400 + b"<"),
    "damaged Stata": case("logs.dta")[:900],
    "too many cells: the limit is 1,000,000": "a" + "," * 10**6 + "\n1\n",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_file_is_refused_with_its_cause(read, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(REFUSALS[message])


def test_a_long_line_is_refused_without_reading_all_of_it():
    stream = io.BytesIO(b"a,b\n" + b"x" * (6 * sources.MAX_LINE))
    with pytest.raises(ValueError, match="line 2 is too long: the limit is 10,000,000 characters"):
        advord.read_table(stream)
    assert stream.tell() < 2 * sources.MAX_LINE


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [(workbooks, "MAX_UNPACKED_BYTES", "unpacks to"), (sources, "MAX_CELLS", "is too large")],
)
def test_a_workbook_has_a_limit_on_its_size(read, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(ValueError, match=message):
        read(BOOK)


def test_a_workbook_that_unpacks_a_thousandfold_is_refused(read):
    with pytest.raises(ValueError, match="100 times its size"):
        read(edited(BOOK, SHEET, b"<sheetData>", b"<sheetData>" + b" " * 4_000_000))
