"""What each column is taken for, and the numbers that it is read as."""

import datetime as dt
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from advord._columns.drift import Drift
from advord._columns.quantities import Numeric
from advord._columns.schema import Schema, Values

NAN = np.nan
RNG = np.random.default_rng(0)
pytestmark = pytest.mark.filterwarnings("error")


def inferred(cells, name="a", **options):
    """The column, and its training rows as numbers."""
    frame = pd.DataFrame({name: cells})
    values = Schema.infer_and_read(frame.assign(other=np.arange(len(frame)) / 7), **options)
    return values.schema.columns[0], values.column(0)


def later(training, cells):
    """The numbers of later cells, which must not depend on how many rows come at once."""
    schema = Schema.infer(pd.DataFrame({"a": training}))
    frame = pd.DataFrame({"a": cells})
    few = schema.read(frame, Drift()).column(0)
    many = schema.read(pd.concat([frame] * 20), Drift()).column(0)
    np.testing.assert_array_equal(np.maximum(few, -1), np.maximum(many[: len(few)], -1))
    return few


def day(text):
    return (pd.Timestamp(text) - pd.Timestamp(0)) / pd.Timedelta(days=1)


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["1.5", None, "2", " ", "n/a"], "numeric", [1.5, NAN, 2, NAN, NAN]),
        ([Decimal("1.5"), 2, None], "numeric", [1.5, 2, NAN]),
        (pd.array([3, None, 1], "Int64"), "numeric", [3, NAN, 1]),
        ([1.5, 2, "unknown", 7, 0], "numeric", [1.5, 2, NAN, 7, 0]),
        (["1", "2", "3", "more"], "categorical", [0, 1, 2, 3]),
        ([True, False, None], "categorical", [1, 0, NAN]),
        (pd.array([True, None, False], "boolean"), "categorical", [1, NAN, 0]),
        (pd.Categorical([30, 10, 10]), "categorical", [1, 0, 0]),
        (pd.Categorical(["AA", "Aa", "aa"]), "categorical", [0, 1, 2]),
        (["AA", "Aa", "aa"], "categorical", [0, 1, 2]),
        (["NA", "EU", None], "categorical", [1, 0, NAN]),
        (["1.1", "1.10", "1.2"], "categorical", [0, 1, 2]),
        (["10001", "02134"], "categorical", [1, 0]),
        (["1.2.10", "1.3.11"], "categorical", [0, 1]),
        (["1,234", "#REF!", "8%"], "categorical", [1, 0, 2]),
        (["May", "June", "10-20"], "categorical", [2, 1, 0]),
        (["5m", "10m", "1-2 days"], "categorical", [2, 1, 0]),
        (pd.Categorical(["hi", "lo", None], ["lo", "mid", "hi"], True), "ordinal", [2, 0, NAN]),
        (["1970-01-03", "1970-01-01T12:00", ""], "datetime", [2, 0.5, NAN]),
        (["02/01/1970", "13/01/1970", "1970-01-05"], "datetime", [1, 12, 4]),
        (["01/02/1970", "01/13/1970"], "datetime", [1, 12]),
        ([dt.date(1970, 1, 2), None, dt.date(1970, 1, 4)], "datetime", [1, NAN, 3]),
        (pd.to_datetime(["1970-01-02 06:00+06:00", None]), "datetime", [1.25, NAN]),
        (["1970-01-02 06:00+06:00", "1970-01-02 06:00Z"], "datetime", [1.25, 1.5]),
        (pd.period_range("1970-01", periods=2, freq="M"), "datetime", [0, 31]),
        (["soon", *(f"1970-01-0{n}" for n in "2345")], "datetime", [NAN, 1, 2, 3, 4]),
        (pd.to_timedelta(["36h", "-12h"]), "duration", [1.5, -0.5]),
        (
            ["1 days 12:00:00", "360 min", "PT12H", "1 day, 6:00:00"],
            "duration",
            [1.5, 0.25, 0.5, 1.25],
        ),
        (["06:00:00", "12:00", "36:00:00"], "duration", [0.25, 0.5, 1.5]),
        (["12:00 AM", "6 pm", "12:00:00 PM"], "duration", [0, 0.75, 0.5]),
        ([dt.time(6), dt.time(18), None], "duration", [0.25, 0.75, NAN]),
    ],
)
def test_what_a_column_is_taken_for(cells, kind, expected):
    column, numbers = inferred(cells)
    assert column.kind == kind
    np.testing.assert_array_equal(numbers, expected)


@pytest.mark.parametrize(
    "form",
    [
        "%d-%b-%y",
        "%d-%b-%Y",
        "%d %B %Y",
        "%b %d, %Y",
        "%A, %B %d, %Y",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%d.%m.%y",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %I:%M:%S %p GMT+2",
        "%Y/%m/%d %I:%M:%S %p EST",
        "%a, %d %b %Y %H:%M:%S -0500",
        "%H:%M:%S %d-%m-%Y",
        "%Y%m%d %H:%M:%S",
        "%a %b %d %H:%M:%S %Y",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%d%b%Y",
    ],
)
@pytest.mark.parametrize("case", [str, str.upper])
def test_dates_are_read_however_they_are_written(form, case):
    moments = pd.to_datetime(["2020-05-01 00:00", "2020-02-01 12:00", "2021-12-25 18:00"])
    column, numbers = inferred([case(text) for text in moments.strftime(form)])
    expected = np.array([day(moment) for moment in moments])
    assert column.kind == "datetime"
    np.testing.assert_array_equal(numbers, expected if "%M" in form else np.floor(expected))


def test_gmt_plus_two_is_east_of_greenwich():
    training = ["2022/05/09 6:00:00 AM GMT+2", "2022/06/09 6:00:00 PM GMT+2"]
    assert later(training, ["2022-05-09T04:00Z"]).tolist() == [day("2022-05-09 06:00")]


ISO = ["2024-01-05", "2024-03-20"]
DAY_FIRST = ["05/01/2024", "20/03/2024"]
ZONED = ["2024-03-18 07:00:00+09:00", "2024-09-19 08:00:00+09:00"]
WAITS = ["0 days 01:05:18", "0 days 01:14:53"]


@pytest.mark.parametrize(
    ("training", "cells", "expected"),
    [
        (
            ISO,
            ["19/06/2024", "01/01/2025", "1 Apr 2025"],
            ["2024-06-19", "2025-01-01", "2025-04-01"],
        ),
        (DAY_FIRST, ["02/07/2024", "2024-07-02"], ["2024-07-02"] * 2),
        (DAY_FIRST, pd.to_datetime(["2024-07-02"]), ["2024-07-02"]),
        (pd.to_datetime(ISO), ["2024-07-02"], ["2024-07-02"]),
        (ZONED, pd.to_datetime(["2024-03-17 21:00Z"]), ["2024-03-18 06:00"]),
    ],
)
def test_later_dates_may_come_in_another_form(training, cells, expected):
    assert later(training, cells).tolist() == [day(text) for text in expected]


@pytest.mark.parametrize(
    ("training", "cells", "expected"),
    [
        ([True, False], [0, 1], [0, 1]),
        (["True", "False"], [0.0, 1.0], [0, 1]),
        ([True, False] * 5, ["FALSE", "1"], [0, 1]),
        ([1, 0, 1], [False, True], [0, 1]),
        ([1, 0, 1], ["False", "true"], [0, 1]),
        (["east", "west"] * 5, [" WEST", "East"], [1, 0]),
        (["east", "west"], [" WEST", "East"], [1, 0]),
        (["AA", "Aa", "b"], ["Aa", "aa", "B"], [1, -1, 2]),
        (["AA", "Aa", "b"] * 5, ["Aa", "aa", "B"], [1, -1, 2]),
        (pd.Categorical([7, 3]), ["7", 3.0], [1, 0]),
        (WAITS, ["6h", "06:00:00", "360m", pd.Timedelta(hours=6)], [0.25] * 4),
    ],
)
def test_later_values_match_exactly_or_else_without_doubt(training, cells, expected):
    assert np.maximum(later(training, cells), -1).tolist() == expected


@pytest.mark.parametrize(
    ("training", "cells", "message"),
    [
        (ISO, ["2024-07-02", "02/07/2024", "soon"], "row 2, .* whether the day or the month"),
        (ISO, ["2024-07-02", "soon", "02/07/2024"], "row 2, .*'soon' is not a date"),
        (ISO, ["2024-02-30"], "is not a date"),
        (ISO, [45000], "45000 is not a date"),
        (DAY_FIRST, ["12/31/2024"], "has the month first, unlike"),
        (ZONED, ["2024-03-18 07:00:00"], "has no time zone"),
        (ZONED, pd.to_datetime(ISO), "has no time zone"),
        (ISO, ZONED, "has a time zone"),
        (ISO, pd.to_datetime(ZONED), "has a time zone"),
        (WAITS, [3918], "3918 is a bare number"),
        ([3918, 4493], WAITS, "is not a number"),
        ([3918, 4493], pd.to_timedelta(WAITS), "is not a number"),
        ([1.5, 2], [1, "dear"], "row 2, column 'a': 'dear' is not a number"),
        ([1.5, 2, 3, 4, "unknown"], ["1,5", "2,5"], "'1,5' is not a number"),
        ([1.5, 2], [1, -np.inf], "row 2, column 'a': infinity"),
    ],
)
@pytest.mark.parametrize("n_copies", [1, 20])
def test_what_cannot_mean_the_same_is_refused_with_the_cause(training, cells, message, n_copies):
    schema = Schema.infer(pd.DataFrame({"a": training}))
    with pytest.raises(ValueError, match=message):
        schema.read(pd.concat([pd.DataFrame({"a": cells})] * n_copies))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["02/01/1970", "03/01/1970"], "whether the day or the month comes first"),
        (["13/01/1970", "01/13/1970"], "row 2, .* has the month first"),
        ([1.0, np.inf], "row 2, column 'a': infinity"),
        ([1j, 2], "Complex"),
        ([[1], [2]], "must be a string, a number"),
    ],
)
def test_doubtful_training_columns_are_refused(cells, message):
    with pytest.raises((ValueError, TypeError), match=message):
        inferred(cells)


DOSE = RNG.permutation(100) + 1
REPEATS = RNG.integers(10, size=100)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("dose", DOSE, "numeric"),
        ("dose", np.sort(DOSE) + 0.5, "numeric"),
        ("n", np.cumsum(REPEATS + 1), "left out"),
        ("n", -np.sort(DOSE), "left out"),
        *((name, DOSE, "left out") for name in ("ID", "case_id", "PassengerId", "Unnamed: 0")),
        *((name, REPEATS, "id") for name in ("student_id", "userId", "userid", "Clothing ID")),
        *(
            (name, REPEATS, "numeric")
            for name in ("paid", "fixed acid", "width", "number of rooms")
        ),
        ("mail", [f"u{i}@example.org" for i in DOSE], "left out"),
        ("street", [f"s{i % 50}" for i in DOSE], "id"),
        ("code", [*map(str, DOSE[:70] % 35), *(f"V{i % 15}" for i in DOSE[70:])], "id"),
        ("one", [1] * 100, "left out"),
        ("none", [None] * 100, "left out"),
    ],
)
def test_ids_are_told_from_numbers(name, cells, kind):
    assert inferred(cells, name)[0].kind == kind


def test_the_user_overrules_the_kinds():
    assert inferred(np.sort(DOSE), "id", numeric=["id"])[0].kind == "numeric"
    assert inferred(REPEATS, "user_id", numeric=[0])[0].kind == "numeric"
    assert inferred(pd.Categorical([30, 10]), numeric="a")[1].tolist() == [30, 10]
    assert inferred([7, 3, 7], categorical="a")[0].categories.names == ["3", "7"]
    assert inferred(["02/01/1970", "03/01/1970"], categorical=["A"])[0].kind == "categorical"
    assert (
        inferred(pd.Categorical(["b", "a"], ordered=True), categorical=[0])[0].kind == "categorical"
    )
    assert inferred(["good", "bad"], text=["a"])[0].kind == "text"
    for options, message in [
        ({"text": ["b"]}, "text lists 'b'"),
        ({"numeric": [-1]}, "numeric lists -1"),
        ({"numeric": "a"}, "'x' is not a number, nor is any"),
        ({"text": "a", "categorical": "a"}, "categorical and text both list 'a'"),
    ]:
        with pytest.raises(ValueError, match=message):
            inferred(["x", "y"], **options)


def test_long_ids_are_not_rounded():
    ids = pd.array([2**60, 2**60 + 1, None] * 5, "Int64")
    column, numbers = inferred(ids, "user_id")
    assert column.categories.stored == (2**60, 2**60 + 1)
    np.testing.assert_array_equal(numbers[:3], [0, 1, NAN])


def test_columns_are_found_by_name_or_else_by_position():
    frame = pd.DataFrame({"T": [1.0, 2.0], "t": [3.0, 5.0], "Big one": [0.0, 9.0], "same": 1})
    schema = Schema.infer(frame)
    expected = [[1, 3, 0], [2, 5, 9]]
    renamed = frame.rename(columns={"Big one": "big  ONE"}).drop(columns="same")
    for X in frame.iloc[:, ::-1].assign(more=1), renamed, frame.to_numpy():
        assert schema.read(X).numbers[:, :3].tolist() == expected
    with pytest.raises(ValueError, match="no column 't', which the model needs"):
        schema.read(frame.drop(columns="t"))
    with pytest.raises(ValueError, match="X has 2 features"):
        schema.read(np.ones((2, 2)))
    with pytest.raises(ValueError, match="more than one column named 'T'"):
        schema.read(frame[["T", "T", "t", "Big one"]])


def test_a_file_is_named_with_its_own_row_numbers():
    frame = pd.DataFrame({"a": ["1", "dear"]}, index=[7, 9])
    frame.attrs["source"] = "new.csv"
    with pytest.raises(ValueError, match=r"new\.csv, row 9, column 'a'"):
        Schema.infer({"a": [1.5, 2]}).read(frame)


def test_a_number_that_means_no_value_is_blank_in_a_typed_column():
    values = Schema((Numeric("a", ("-999", "gone")),)).read({"a": [-999, 1]})
    np.testing.assert_array_equal(values.column(0), [NAN, 1])


def test_a_saved_notation_reads_units_and_grouped_digits():
    schema = Schema((Numeric("a", decimal=".", unit="$"), Numeric("b", ("gone",), decimal=",")))
    frame = pd.DataFrame({"a": ["$1,200.5", "-$3", " 12 "], "b": ["1.200", "1,5", "Gone"]})
    np.testing.assert_array_equal(
        schema.read(frame).numbers, [[1200.5, 1200], [-3, 1.5], [12, NAN]]
    )


TRAINING = pd.DataFrame(
    {
        "ratio": RNG.random(300),
        "percent": RNG.normal(50, 10, 300),
        "income": RNG.lognormal(10, 1, 300),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(100, size=300), "D"),
        "shop": RNG.choice(["east", "west"], 300),
        "user": [f"u{i}" for i in RNG.integers(100, size=300)],
    }
)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ratio": TRAINING["ratio"] * 100}, "hold: 'ratio' ran from about 0"),
        ({"percent": TRAINING["percent"] / 100}, "hold: 'percent' ran from"),
        ({"ratio": NAN, "shop": None}, "'ratio' is mostly blank; 'shop' is mostly blank"),
        ({"day": pd.Timestamp("1970-01-01")}, "'day' ran from about 2020-01"),
        ({"shop": "north"}, "'shop' has an unseen category in 300 rows, such as 'north'"),
    ],
)
def test_a_table_far_from_the_training_rows_warns_once(changes, message):
    schema = Schema.infer(TRAINING)
    changed = TRAINING.assign(**changes)
    drift = Drift()
    for start in range(0, 300, 100):
        schema.read(changed[start : start + 100], drift)
    for warn in drift.warn, lambda: schema.read(changed):
        with pytest.warns(UserWarning, match=message) as caught:
            warn()
        assert [warning.filename for warning in caught] == [__file__]


def test_ordinary_rows_new_ids_and_later_dates_do_not_warn():
    schema = Schema.infer(TRAINING[:200])
    new = TRAINING[200:].assign(user="new", day=pd.Timestamp("2021-01-01"))
    with warnings.catch_warnings(action="error"):
        for rows in new, new.nlargest(15, "ratio"), *(new[i : i + 1] for i in range(100)):
            schema.read(rows)


def test_counts_equal_repeated_rows():
    counts = np.random.default_rng(1).integers(4, size=300)
    counted = Schema.infer_and_read(TRAINING, counts=counts)
    repeated = Schema.infer_and_read(TRAINING.loc[TRAINING.index.repeat(counts)])
    numbers = counted.numbers.repeat(counts, axis=0)
    np.testing.assert_array_equal(np.maximum(numbers, -1), np.maximum(repeated.numbers, -1))
    np.testing.assert_array_equal(counted.schema.profile.typical, repeated.schema.profile.typical)


def test_rows_can_be_mixed_between_tables():
    frame = pd.DataFrame({"x": [1, 2, "none given", 4], "note": ["a b", "c", None, "d"]})
    schema = Schema.infer(frame, text=["note"], numeric=["x"])
    both = Values.concatenate([schema.read(frame[:2]), schema.read(frame[2:])])

    def cells(values):
        texts = [*values.documents[1].texts, None]
        notes = [texts[int(code)] for code in np.nan_to_num(values.column(1), nan=-1)]
        return values.words[0].tolist(), notes

    assert cells(both) == ([-1, -1, 0, -1], ["a b", "c", None, "d"])
    assert cells(both.gather(np.array([[2, 3], [0, 2]]))) == ([0, -1], ["d", None])
    assert cells(both.with_column(1, schema.read(frame[3:])))[1] == ["d"] * 4
    typical = both.with_column(0, schema.typical_row())
    assert typical.column(0).tolist() == [2] * 4 and not typical.words


def test_a_sparse_matrix_stays_sparse():
    X = sparse.csr_array(np.array([[0, 1, 0], [0, 0, 2.5]]))
    values = Schema.infer_and_read(X, names=["3", "8", "9"])
    assert sparse.issparse(values.numbers) and values.column(2).tolist() == [0, 2.5]
    assert values.schema.left_out == {"3": "is constant"}
    with pytest.raises(ValueError, match="row 2, column '9': infinity"):
        values.schema.read(X.multiply([1, 1, np.inf]))
