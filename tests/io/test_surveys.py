"""Survey files: value labels, stored orders, and codes that mean no answer."""

import io
import re
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from advord._io.options import ReadOptions
from advord._io.tables import read_whole
from advord._io.target import find_target
from tests.io.files import case, stata


def table_of(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_whole(io.BytesIO(content), ReadOptions(**options))


def scale_of(content, name="grade", order=None, **options):
    table = table_of(content, **options)
    target = find_target(table, name, order, None, np.ones(len(table)), binary=False)
    return target, target.ranks(table)


def labels_file(labels):
    return "x,grade\n" + "".join(f"{n}.5,{label}\n" for n, label in enumerate(3 * labels))


@pytest.fixture
def spss(tmp_path):
    def spss(columns, **options):
        pyreadstat.write_sav(pd.DataFrame(columns), tmp_path / "t.sav", **options)
        return (tmp_path / "t.sav").read_bytes()

    return spss


def test_only_what_spss_calls_ordered_is_so(spss):
    names = ["nominal", "ordinal", "scale", "unknown"]
    content = spss(
        {name: [2, 1, 3] for name in [*names, "bare"]} | {"size": [2.5, 1, 3]},
        variable_value_labels={name: {1: "z", 2: "a", 3: "m"} for name in names},
        variable_measure={name: name for name in names} | {"bare": "nominal", "size": "nominal"},
    )
    table = table_of(content)
    frame = table.frame(table.columns)
    assert [frame[name].cat.ordered for name in names] == [False, True, True, False]
    assert frame["bare"].cat.categories.tolist() == ["1", "2", "3"]
    assert frame["size"].tolist() == [2.5, 1, 3]
    assert scale_of(content, "nominal")[0].levels.tolist() == ["z", "a", "m"]


def test_the_user_may_say_that_an_order_means_nothing(read):
    assert not read(case("nominal-labels.sav"))["district"].cat.ordered
    content = pd.DataFrame({"g": pd.Categorical(["b", "a"], ["b", "a"], True)}).to_parquet()
    assert table_of(content).frame(["g"])["g"].cat.ordered
    assert not table_of(content, categorical=("g",)).frame(["g"])["g"].cat.ordered


def test_codes_that_share_a_label_stay_apart():
    target, ranks = scale_of(case("shared-labels.sav"), "y")
    assert target.levels.tolist() == ["bad", ".. (2)", ".. (3)", ".. (4)", "good"]
    assert ranks[:3].tolist() == [3, 2, 3]


@pytest.mark.parametrize("middle", [("", " ", ""), ("ok", "OK", "Ok"), ("3", "", "2")])
def test_blank_and_alike_labels_in_stata(middle):
    labels = dict(enumerate(["bad", *middle, "good"], 1))
    content = stata(pd.DataFrame({"grade": [5, 4, 3, 2, 1]}), value_labels={"grade": labels})
    assert scale_of(content)[1].tolist() == [4, 3, 2, 1, 0]


def test_a_repeated_label_is_no_damage(read):
    categories = read(case("repeated-labels.dta"))["q"].cat.categories.tolist()
    assert categories == ["yes", "no", "a", "b", "Other (97)", "Other (98)"]
    assert len(read(case("repeated-labels.dta"), na="other")["q"].cat.categories) == 4


def test_a_date_may_have_a_labelled_code(spss):
    dates = table_of(case("labelled-date.sav")).frame(["d"])["d"]
    assert dates.iloc[[0, -1]].tolist() == ["2020-02-02 05:20:00", "unknown"]
    options = {"variable_value_labels": {"d": {99: "unknown"}}, "variable_format": {"d": "DATE11"}}
    seconds = 86400.0 * (date(2024, 3, 1) - date(1582, 10, 14)).days
    dates = table_of(spss({"d": [seconds, 99]}, **options)).frame(["d"])["d"]
    assert dates.tolist() == ["2024-03-01 00:00:00", "unknown"]


def test_long_times_are_durations(read):
    hours = pd.to_timedelta([1, 25, 49], unit="h").tolist()
    assert table_of(case("long-times.sav")).frame(["wait"])["wait"].tolist() == hours
    assert pd.to_timedelta(read(case("long-times.sav"))["wait"]).tolist() == hours


def parquet(*dictionaries, **options):
    arrays = [pa.DictionaryArray.from_arrays([2, 0, 1], one, ordered=True) for one in dictionaries]
    table = pa.table({"y": pa.chunked_array(arrays)})
    pq.write_table(table, file := io.BytesIO(), row_group_size=3, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        case("no-dictionary.parquet"),
        parquet(["lo", "mid", "hi"], use_dictionary=False),
        parquet(["lo", "mid", "hi"], ["hi", "lo", "mid"]),
        parquet([3, 1, 2]),
    ],
    ids=range(4),
)
def test_an_order_that_parquet_did_not_store_is_asked_for(content):
    with pytest.raises(ValueError, match="does not hold their order"):
        scale_of(content, "y")
    column = table_of(content).frame(["y"])["y"]
    assert column.notna().all() and not getattr(column.dtype, "ordered", False)


def test_an_order_that_parquet_stored_is_the_scale():
    order = ["lo", "mid", "hi"]
    series = pl.Series(["hi", None, "lo"], dtype=pl.Enum(order))
    pl.DataFrame({"y": series}).write_parquet(file := io.BytesIO())
    assert scale_of(parquet(order, order), "y")[0].levels.tolist() == order
    if getattr(pq.read_schema(file).field("y").type, "ordered", False):  # not in an older polars
        assert scale_of(file.getvalue(), "y")[0].levels.tolist() == order


@pytest.mark.parametrize(
    ("scale", "codes"),
    [
        ([1, 2, 3, 4], [99]),
        ([1, 2, 3, 4], [-99]),
        ([0, 1], [-9, -8]),
        ([1, 2, 3, 4, 5], [8, 9]),
        ([1, 2, 3, 4], [7, 8, 9]),
        ([1, 2, 3, 4, 5, 6, 7], [9]),
        ([1, 2, 3, 4, 5], [-1, 999]),
        ([*range(11)], [77, 88, 99]),
        ([*range(1, 10)], [98]),
        ([-2, -1, 0, 1, 2], [-9]),
        ([10, 20, 30], [99]),
    ],
)
def test_a_code_for_no_answer_is_not_taken_for_a_level(scale, codes):
    content = labels_file(scale + codes)
    spellings = [str(code) for code in codes]
    with pytest.raises(ValueError, match=re.escape(f"pass na={codes}. To keep")):
        scale_of(content)
    assert scale_of(content, na=spellings)[0].levels.tolist() == scale
    everything = sorted(scale + codes)
    assert scale_of(content, order=everything)[0].levels.tolist() == everything


@pytest.mark.parametrize(
    "scale",
    [
        [*range(3, 10)],
        [3, 4, 5, 6, 7, 9],
        [1, 3, 5, 7, 9],
        [-1, 0, 1],
        [-1, 0, 1, 2, 3],
        [-2, -1, 1, 2],
        [-9, -6, -3, 0],
        [0, 1, 2, 3, 100],
        [0, 33, 66, 99],
        [7, 8, 9],
        [1, 99],
    ],
)
def test_an_ordinary_scale_needs_no_option(scale):
    assert scale_of(labels_file(scale))[0].levels.tolist() == scale


def test_a_later_file_brings_in_no_code_either():
    target, _ = scale_of(labels_file([1, 2, 3]))
    assert target.widened(table_of(labels_file([5]))).levels.tolist() == [1, 2, 3, 5]
    with pytest.raises(ValueError, match=re.escape("na=[99]")):
        target.widened(table_of(labels_file([99])))


def test_a_labelled_refusal_is_not_the_top_of_the_scale():
    content = case("labelled-refusals.dta")
    with pytest.raises(ValueError, match=re.escape("""na=["Don't know", 'Refused']""")):
        scale_of(content)
    for na in ("Don't know", "refused"), ("98", "99"):
        target, ranks = scale_of(content, na=na)
        assert target.levels.tolist() == ["Poor", "Fair", "Good", "Great"]
        assert (ranks < 0).sum() == 13


def test_a_refusal_is_known_by_its_label_too():
    def content(codes, labels):
        labels = dict(enumerate(labels, 1))
        return stata(pd.DataFrame({"grade": codes}), value_labels={"grade": labels})

    with pytest.raises(ValueError, match="'No answer', which may mean"):
        scale_of(content([1, 2, 3], ["No", "Yes", "No answer"]))
    assert len(scale_of(content([1, 2], ["No", "Yes", "No answer"]))[0].levels) == 2
    assert len(scale_of(content([1, 2, 3], ["No", "Don't know", "Yes"]))[0].levels) == 3


def test_labels_are_written_as_they_were_typed():
    for order in None, ["01", "02", "10"]:
        target, _ = scale_of(labels_file(["01", "10", "02"]), order=order)
        assert target.as_typed(np.array([10, 1])).tolist() == ["10", "01"]
        assert target.ranks(table_of(labels_file([2])))[0] == 1


def test_listed_levels_may_differ_only_in_case():
    _, ranks = scale_of(labels_file(["AA", "aa", "Aa", "B"]), order=["aa", "Aa", "AA", "b"])
    assert ranks[:4].tolist() == [2, 0, 1, 3]


def test_one_answer_under_three_header_rows():
    with pytest.raises(ValueError, match="skip_rows=2"):
        scale_of(case("three-headers-one-answer.csv"), "Q2")
