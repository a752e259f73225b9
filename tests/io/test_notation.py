"""Units and decimal marks, and the two properties of dialects."""

import contextlib
import csv
import gzip
import io
import itertools
import random
import re

import numpy as np
import pandas as pd
import pytest

import advord
from advord._io import tables
from advord._io.options import Dialect, ReadOptions
from tests.io.files import case, workbook

WORDS = ["elm", "Zürich", "a, b", 'say "hi"', "x;y", "p|q", "two words", "5€ off", "l'été"]


def numbers_of(dialect, source):
    """The columns x and y, as a model that was trained in this dialect reads them."""
    options = ReadOptions().for_model(dialect, ["x", "y"], ["x", "y"], {})
    blocks = tables.read_blocks(source, options)
    return np.vstack([block.frame(["x", "y"]).to_numpy(float) for block in blocks])


@pytest.mark.parametrize(
    ("content", "column", "first"),
    [
        (case("percent.csv"), "moisture", [8, 9, 29]),
        (case("currency.csv"), "cost", [568.5, 639.5, 2059.5]),
        ("a;b\n1;1.200,5 €\n2;-3\u00a0€\n3;n/a\n", "b", [1200.5, -3, np.nan]),
        ("a,b\n1,-$2\n2,$-3\n3,$.5\n", "b", [-2, -3, 0.5]),
        ("a,b\n1,12 kg\n2,7kg\n3,0.5 kg\n", "b", [12, 7, 0.5]),
        ("a,b\n" + "1,3G\n2,4G\n" * 3, "b", ["3G", "4G", "3G"]),
    ],
    ids=range(6),
)
def test_one_unit_throughout_is_numbers(read, content, column, first):
    assert read(content)[column][:3].equals(pd.Series(first))


def test_a_model_knows_its_units():
    dialect = Dialect(units=(("x", "$"), ("y", "%")))
    assert numbers_of(dialect, io.StringIO("X,y\n$5,8%\n6,9\n")).tolist() == [[5, 8], [6, 9]]
    with pytest.raises(ValueError, match="'€5' is not a number"):
        numbers_of(dialect, io.StringIO("x,y\n€5,8%\n"))
    with pytest.raises(ValueError, match=re.escape("may hold it as 0.08")):
        numbers_of(dialect, io.BytesIO(workbook(data=[["x", "y"], [5, 0.08]])))
    with pytest.warns(UserWarning, match="'x' has the unit '£', which the training rows did not"):
        assert numbers_of(Dialect(), io.StringIO("x,y\n£5,8\n")).tolist() == [[5, 8]]


def test_a_file_has_one_decimal_mark(read):
    with pytest.raises(ValueError, match=re.escape("categorical=['uses']")):
        read(case("multi-select.csv"))
    assert read(case("multi-select.csv"), categorical="uses")["uses"][2] == "1,2"


@pytest.mark.parametrize(
    ("saved", "content", "expected"),
    [
        (("\t", ","), "x\ty\n4.400\t1\n", 4400),
        (("\t", ","), "x;y\n4.400;1\n", 4400),
        ((";", ","), "x,y\n4.400,1.5\n", 4.4),
        ((",", "."), 'x,y\n"4,400",1\n', 4400),
        ((",", "."), "x;y\n4,400;1\n2;0,5\n", 4.4),
        (("\t", "."), "x\ty\n4,400\t0,5\n", 4.4),
        (("\t", ","), "x\ty\n4.400\t1\n2\t0.5\n", "another decimal mark than the model expects"),
        ((";", ","), "x,y\n4.400,1\n", "does not show its decimal mark"),
        ((None, None), "x\ty\n1.234\t1\n0,5\t2\n", "another decimal mark than the model expects"),
    ],
)
@pytest.mark.parametrize("block_cells", [2, 100])
def test_the_saved_mark_settles_only_what_is_ambiguous(
    monkeypatch, block_cells, saved, content, expected
):
    monkeypatch.setattr(tables, "BLOCK_CELLS", block_cells)
    dialect = Dialect(delimiter=saved[0], decimal=saved[1])
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            numbers_of(dialect, io.StringIO(content))
    else:
        assert numbers_of(dialect, io.StringIO(content))[0, 0] == expected


def spelt(number, decimal, thousands):
    return f"{number:,}".translate({ord(","): thousands, ord("."): decimal})


def written(rows, delimiter, **options):
    csv.writer(text := io.StringIO(), delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t| ")
@pytest.mark.parametrize(("decimal", "thousands"), [(".", ""), (".", ","), (",", ""), (",", ".")])
def test_random_tables_in_every_dialect_read_back(monkeypatch, delimiter, decimal, thousands):
    rng = random.Random(delimiter + decimal + thousands)
    layouts = ["plain", "title", "no header", "two headers", "skipped rows", "row names"]
    for layout, encoding in itertools.product(layouts, ["utf-8", "utf-16", "cp1252"]):
        n_rows, unit = rng.randint(3, 20), rng.choice(["{}", "{}%", "${}", "{} €"])
        expected = pd.DataFrame(
            {
                "price": [rng.randrange(10**7) / 2 + 0.25 for _ in range(n_rows)],
                "count": [rng.randint(-5000, 5000) for _ in range(n_rows)],
                "share": [np.nan, *(rng.randint(1, 3000) / 1000 for _ in range(n_rows - 2)), 0.5],
                "town": rng.choices(WORDS, k=n_rows),
            }
        )
        rows = [
            [
                unit.format(spelt(price, decimal, thousands)),
                spelt(count, decimal, thousands),
                rng.choice(["NA", "?"]) if np.isnan(share) else spelt(share, decimal, thousands),
                town,
            ]
            for price, count, share, town in expected.itertuples(index=False)
        ]
        top, options = [list(expected)], {}
        if layout == "title" and delimiter != " ":
            top = [["Sales"], [], *top]
        elif layout == "no header":
            top, options, expected.columns = [], {"header_row": 0}, list("1234")
        elif layout == "two headers":
            top, options = [["of"] * 4, *top], {"header_row": [1, 2]}
            expected = expected.add_prefix("of ")
        elif layout == "skipped rows":
            top, options = [*top, ["euros", "pieces", "part", "name"]], {"skip_rows": 1}
        elif layout == "row names":
            rows = [[f"r{number}", *row] for number, row in enumerate(rows)]
            expected.insert(0, "Unnamed: 0", [row[0] for row in rows])
        if delimiter == " " and options:  # spaces are found only under a plain header
            options["delimiter"] = "space"
        text = written(
            top + rows,
            delimiter,
            quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
            lineterminator=rng.choice(["\n", "\r\n", "\r"]),
        )
        monkeypatch.setattr(tables, "BLOCK_CELLS", rng.choice([1, 17, 1000]))
        content = rng.choice([bytes, gzip.compress])(text.encode(encoding))
        table = advord.read_table(io.BytesIO(content), **options)
        pd.testing.assert_frame_equal(table, expected, check_exact=True, obj=text)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_row_reads_the_same_without_the_others_and_in_any_blocks(monkeypatch, delimiter):
    """Some of a file's rows may be refused, but never get another reading or prediction."""
    rng = random.Random(delimiter)
    cells = ["1.234", "1,234", "7", "", "NA", "-2.500", "0,5", "0.5", "1.234,5", "1,234.5"]

    def reading(dialect, rows, block_cells):
        monkeypatch.setattr(tables, "BLOCK_CELLS", block_cells)
        text = written([["id", "x", "y"], *(["a", *row] for row in rows)], delimiter)
        with contextlib.suppress(ValueError):
            return numbers_of(dialect, io.StringIO(text)).astype(str).tolist()

    n_read = 0
    for saved, decimal in itertools.product([",", ";", "\t", None], [".", ",", None]):
        dialect = Dialect(delimiter=saved, decimal=decimal)
        for _ in range(5):
            few = rng.sample(cells[:6], 2) + rng.sample(cells, 2)
            rows = [tuple(rng.choices(few, k=2)) for _ in range(3)]
            whole = reading(dialect, rows, 1000)
            assert reading(dialect, rows, 3) == whole, rows
            n_read += whole is not None
            for part in [[0], [1], [2], [2, 0], [1, 2]] if whole else []:
                expected = [whole[place] for place in part]
                assert reading(dialect, [rows[i] for i in part], 3) in (expected, None), rows
    assert n_read > 25


def test_a_later_block_may_show_the_mark(monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 2)
    blocks = tables.read_blocks(io.StringIO("a;b\n1.234;1\n0,5;2\n"), ReadOptions())
    assert [block.column("a").numbers().tolist() for block in blocks] == [[1234], [0.5]]
