"""Bad input gives one line on standard error, a non-zero status, and no output."""

import os
from pathlib import Path

import pytest

from advord._io import tables


def csv(header, row, n=30):
    return "\n".join([header, *map(row, range(n))]) + "\n"


GOOD = csv("x,y", lambda i: f"{i % 29},{i // 10}")
WORDS = csv("x,y", lambda i: f"{i % 29},{'abc'[i // 10]}")


def assert_refused(run, command, message):
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    result = run(command)
    assert result.status != 0 and result.out == ""
    (line,) = result.err.splitlines()
    assert line.startswith("advord: error: ") and message in line
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, "", "t.csv: No such file"),
        ("", "", "t.csv is empty"),
        ("x,y\n", "", "no rows"),
        (GOOD + "1,2,3\n", "", "row 32 is ragged"),
        (csv("x,X,y", lambda i: f"{i},{i},{i % 2}"), "", "repeats the column name"),
        (GOOD.replace("7,0", "7,zero"), "", "row 9, column 'y': 'zero' is not a number"),
        (GOOD.replace("7,0", '"7,000",0'), "", "Pass --decimal"),
        (GOOD.replace("y", "rating"), "--target ratng", "Did you mean 'rating'?"),
        (csv("x,y", lambda i: f"{i},{i % 4 / 3}"), "", "--bins K"),
        (csv("x,y", lambda i: f"{i},{i * 1000}"), "", "--bins K"),
        (WORDS, "", "--order"),
        (WORDS, "--order a,b", "row 22, column 'y': the label 'c' is not one of the levels"),
        (WORDS, "--order a,b,a", "different levels"),
        (WORDS, "--order a,b,c --bins 3", "not allowed with"),
        (WORDS, "--model auc", "needs two classes"),
        (csv("x,y", lambda i: f"{i},1"), "", "only one class"),
        (csv("x,y", lambda i: f"{i},"), "", "no labels"),
        (csv("x,y", lambda i: f"{i % 29},{int(i == 0)}"), "-C 1", "too few rows"),
        (csv("x,y", lambda i: f"1,{i % 2}"), "", "no column to learn from"),
        (csv("x,y", lambda i: f"{i},{i % 2}"), "", "pass --numeric x"),
        (csv("x,y", lambda i: f"{i},id-{i}", 1001), "", "1,001 classes, and the limit is 1,000"),
        (GOOD, "--bins 1001", "the limit is 1,000"),
        (GOOD, "--ignore z", "no column 'z' for --ignore"),
        (GOOD, "--categorical z", "no column 'z' for --categorical"),
        (GOOD, "-C -1", "above 0"),
        (GOOD, "--kernel rbf --gamma wide", "gamma must be"),
        (GOOD, "--gamma 1", "needs --kernel rbf"),
        (GOOD, "--model auc -C 1", "does not apply"),
        (GOOD, "--folds 1", "at least 2"),
        (GOOD, "--encoding base64", "no text encoding"),
        (GOOD, "--out nowhere/m", "nowhere/m: No such file"),
        (GOOD, "--out t.csv", "would overwrite"),
        (GOOD, "--loss hinge", "--loss takes"),
        (GOOD, "--loss abstain", "needs --abstain-cost"),
        (GOOD, "--loss abstain --abstain-cost -1", "abstention cost"),
        (GOOD, "--loss squared --abstain-cost 0.2", "needs --loss abstain"),
        (GOOD, "--abstain-cost 0.2 --abstain-label 1", "is a level"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_fit(run, content, options, message):
    if content is not None:
        Path("t.csv").write_text(content)
    assert_refused(run, f"fit t.csv --target y --out m {options}", message)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,1\n1,0\n", "2 rows and 2 columns, but there are 3 levels"),
        ("0,1,2\n1,NaN,1\n2,1,0\n", "row 2, column '2': a cost is empty or NaN"),
        (",0,1,5\n0,0,1,2\n1,1,0,1\n2,2,1,0\n", "one row and one column for each"),
    ],
)
def test_loss_matrices(run, content, message):
    Path("t.csv").write_text(GOOD)
    Path("costs.csv").write_text(content)
    assert_refused(run, "fit t.csv --target y --loss costs.csv --out m", message)


@pytest.mark.parametrize(
    ("command", "content", "message"),
    [
        ("predict m new --out old", "z\n1\n", "no column 'x', which the model needs"),
        ("predict m new --out old", GOOD + "late,1\n", "row 32, column 'x'"),
        ("predict m new", GOOD + "late,1\n", "row 32, column 'x'"),
        ("predict m new --keep id", GOOD, "no column 'id' to keep"),
        ("predict m new --out new", GOOD, "would overwrite"),
        ("predict m new", "1 1:2 5:1\n", "indices outside 1 to 1"),
        ("predict new m", GOOD, "new is not an advord model file"),
        ("predict cut new --out p", GOOD, "cut is a truncated or damaged model file"),
        ("predict absent new --out p", GOOD, "absent: No such file"),
        ("evaluate m new", "x,z\n1,2\n", "no column 'y'"),
        ("evaluate m new", "x,y\n1,\n", "No row has a label"),
        ("evaluate m new", "x,y\n1,d\n", "the label 'd' is not one of the levels"),
    ],
    ids=lambda value: value[:24],
)
def test_predict_and_evaluate(run, monkeypatch, command, content, message):
    Path("t.csv").write_text(WORDS)
    run("fit t.csv --target y --order a,b,c --model ordinal --folds 2 --out m")
    Path("cut").write_bytes(Path("m").read_bytes()[:-30])
    Path("new").write_text(content)
    Path("old").write_text("prediction\nearlier\n")
    monkeypatch.setattr(tables, "BLOCK_CELLS", 20)  # so that rows are written before the bad one
    assert_refused(run, command, message)
