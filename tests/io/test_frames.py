"""The typed frame that a file becomes, for training and for a saved model."""

import io
import re
import warnings
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from advord._io import tables
from advord._io.options import Dialect, ReadOptions
from tests.io.files import workbook

REVIEWS = [f"It was  GOOD for {n} days" for n in range(20)] + ["#NAME?", "it was good for 1 days"]


def frame_of(content, **options):
    content = content.encode() if isinstance(content, str) else content
    table = tables.read_whole(io.BytesIO(content), ReadOptions(**options))
    return table.frame(table.columns)


def column_of(cells, **options):
    content = pd.DataFrame({"x": cells, "n": range(len(cells))}).to_csv(index=False)
    return frame_of(content, **options)["x"]


def later(content, names, numbers=(), categories=None, text=(), **options):
    reading = ReadOptions(**options).for_model(Dialect(), names, numbers, categories or {}, text)
    return pd.concat(b.frame(names) for b in tables.read_blocks(io.StringIO(content), reading))


def test_each_column_has_its_type_and_each_row_its_number():
    frame = frame_of("Title\n\na;b;c;d\n1;1,5; x ;1/2/2024\n\n2;NA;?;3/2/2024\n")
    assert frame.dtypes.tolist() == [np.int64, np.float64, object, object]
    assert frame.index.tolist() == [4, 6] and frame.attrs["source"] == "the stream"
    assert frame.iloc[0].tolist() == [1, 1.5, "x", "1/2/2024"]
    assert frame.iloc[1, 1:3].isna().all()


@pytest.mark.parametrize("block_cells", [1, 1000])
def test_typed_dates_and_categories_stay_so(monkeypatch, block_cells):
    monkeypatch.setattr(tables, "BLOCK_CELLS", block_cells)
    given = pd.DataFrame(
        {
            "when": pd.to_datetime(["2024-01-02", None, "2024-07-02"]).tz_localize("Asia/Tokyo"),
            "wait": pd.to_timedelta([1, 25, None], unit="h"),
            "gene": pd.Categorical(["AA", "Aa", "NA"]),
            "size": pd.Categorical(["S", "L", None], ["S", "M", "L"], ordered=True),
        },
        index=[1, 2, 3],
    )
    pd.testing.assert_frame_equal(frame_of(given.to_parquet(index=False)), given)
    day, hour = datetime(2024, 1, 2), timedelta(hours=1)
    frame = frame_of(workbook(data=[["d", "t"], [day, hour], [None, 25 * hour], [day, None]]))
    assert frame["d"].tolist() == [day, pd.NaT, day]
    assert frame["t"].tolist() == [hour, 25 * hour, pd.NaT]


@pytest.mark.parametrize("options", [{}, {"text": ("x",)}])
def test_free_text_is_as_it_was_typed(options):
    assert column_of(REVIEWS, **options).tolist() == REVIEWS
    assert later("x\n#NAME?\nA  b\n", ["x"], text=["x"])["x"].tolist() == ["#NAME?", "A  b"]


@pytest.mark.parametrize("form", ["{}", "{}kg", "${}", "{} %"])
def test_a_word_among_numbers_stays_a_word(form):
    numbers = [n + 1.5 for n in range(20)]
    with pytest.warns(UserWarning, match=re.escape("na=['not weighed']")):
        column = column_of([*map(form.format, numbers), "not weighed", "0"])
    assert column.tolist() == [*numbers, "not weighed", 0]


@pytest.mark.parametrize("odd", ["#REF!", "2,5", "€3", "x", "inf"])
def test_a_miswritten_number_is_no_word(odd):
    with pytest.raises(ValueError, match=re.escape(f"row 22, column 'x': '{odd}'")):
        column_of([*(f"${n}.5" for n in range(20)), odd])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0", "$1.99", "$2.99"] * 9, [0, 1.99, 2.99]),
        (["0.00", "5", "£7"] * 9, [0, 5, 7]),
        (["8%", "0", "12"] * 9, [8, 0, 12]),
        (["2", "4", "5more"] * 9, [2, 4, "5more"]),
        (["3G", "4G", "0"] * 9, ["3G", "4G", "0"]),
        (["$5", "free", "ask"] * 9, ["$5", "free", "ask"]),
    ],
)
def test_a_bare_number_may_stand_among_amounts(cells, expected):
    assert column_of(cells).tolist()[:3] == expected


def test_a_fraction_among_percentages_is_ambiguous():
    with pytest.raises(ValueError, match=re.escape("'0.5'")):
        column_of([*(f"{n}%" for n in range(20)), "0.5"])


def test_a_merge_is_named_and_can_be_refused():
    cells = ["AA", "Aa", "aa", "AA", "1.1", "1.10", "AA"]
    with pytest.warns(UserWarning, match=r"'AA', 'Aa', 'aa' are merged.*categorical=\['x'\]"):
        assert column_of(cells).tolist() == ["AA"] * 4 + cells[4:]
    with warnings.catch_warnings(action="error"):
        column = column_of(cells, categorical=("x",))
    assert column.dtype == "category" and column.tolist() == cells


def test_a_stray_full_stop_is_named():
    with pytest.warns(UserWarning, match=re.escape("has both 'low' and 'low.'")):
        assert column_of(["low", "low.", "high", "low"]).nunique() == 3


def test_dates_that_lost_their_format_are_named():
    with pytest.warns(UserWarning, match="'order_date' may hold a spreadsheet's serial") as caught:
        frame = frame_of("order_date,pay,day\n45462,45462,1\n45470,45470,2\n")
    assert len(caught) == 1 and frame["order_date"].tolist() == [45462, 45470]


def test_a_later_column_has_the_kind_that_the_model_knows():
    known = {"x": ["lost"], "code": ["01", "NA", "Aa"], "id": [1200, 7]}
    content = 'X,code,id\n1.5,01,"1,200"\nLOST,NA,7\n2,aa,new\n'
    frame = later(content, ["x", "code", "id"], ["x"], known)
    assert frame.to_numpy().tolist() == [[1.5, "01", 1200], ["LOST", "NA", 7], [2, "aa", "new"]]
    with pytest.raises(ValueError, match="row 3, column 'x': '1O' is not a number"):
        later("x\n1\n1O\n", ["x"], ["x"])


@pytest.mark.parametrize(
    ("content", "numbers", "known"),
    [
        ("x,y\nkg,\n1,2\n", ["x", "y"], {}),
        ("x,y\n-,\n1,2\n", ["x", "y"], {}),
        ("x,y,mass\n-,-,kg\n1,2,3\n", ["x", "y"], {}),
        ("x,y,mass\n(name),,(kg)\na,b,3\n", [], {"x": ["a"], "y": ["b"]}),
        ("x,y\nWhich?,Why?\n" + "a,b\n" * 3, [], {"x": ["a"], "y": ["b"]}),
    ],
)
def test_more_header_in_a_later_file_gets_no_prediction(content, numbers, known):
    with pytest.raises(ValueError, match="skip_rows=1"):
        later(content, ["x", "y"], numbers, known)
    assert later(content, ["x", "y"], numbers, known, skip_rows=1).index[0] == 3
