"""Real files through ``fit``, ``predict`` and ``evaluate``: the advice works, and is remembered."""

import csv
import io
import shlex
import shutil
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest

import advord
from advord._io import tables
from tests.io.files import CASES, workbook

SCALE = "--order Poor,Fair,Good,Great"


@pytest.fixture
def shell(run, tmp_path):
    """Run a command as a shell would cut it, among the sample files."""
    shutil.copytree(CASES, tmp_path, dirs_exist_ok=True)
    return lambda command: run("", *shlex.split(command))


@pytest.fixture
def fit(shell):
    return lambda arguments: shell(
        f"fit --target grade --model ordinal {arguments} --folds 2 --out m --json"
    )


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("headerless-mixed.csv --target 4", "--header-row 0"),
        ("headerless-repeats.csv --target 5", "--header-row 0"),
        ("spaces-no-header.0 --target 3", "--header-row 0"),
        ("three-header-rows.csv --target Q3", "--skip-rows 2"),
        (f"two-header-rows.csv --target Overall {SCALE}", "--header-row 1,2"),
        (f"dont-know.csv --target answer {SCALE}", "--na 'Not sure'"),
        ("multi-select.csv", "--categorical uses"),
    ],
)
def test_the_advice_works_and_need_not_be_given_again(shell, fit, arguments, advice):
    refusal = fit(arguments)
    assert refusal.status == 1 and advice in refusal.err
    report = fit(f"{arguments} {advice}").json
    assert report["rows"] + report["rows_without_label"] == 40
    assert {note for note in report["columns"].values() if "left out" in note} <= {
        "left out: an id"
    }
    file = arguments.split()[0]
    assert len(shell(f"predict m {file}").predictions) == 40
    assert shell(f"evaluate m {file} --json").json["rows"] == report["rows"]


@pytest.mark.parametrize("file", ["spaces.txt", "r-write-table.txt", "logs.arff", "percent.csv"])
def test_a_file_needs_no_option(shell, fit, file):
    report = fit(file).json
    assert report["rows"] == 40 and report["columns"]["girth"].startswith("number")
    assert len(shell(f"predict m {file}").predictions) == 40


def test_json_lines_train_and_predict(shell, fit):
    assert fit("reviews.jsonl").json["rows"] == 40
    pd.read_json("reviews.jsonl", lines=True).to_csv("t", index=False)
    assert shell("predict m reviews.jsonl").predictions == shell("predict m t").predictions


def test_a_code_for_no_answer_stops_the_fit(fit):
    assert "pass --na 99. To keep it, pass --order 1,2,3,4,99." in fit("code-99-label.csv").err
    assert fit("code-99-label.csv --na 99").json["levels"] == [1, 2, 3, 4]


def test_labels_come_back_as_they_were_typed(shell, fit):
    for low, high in ("01", "02"), ("-", "+"):
        Path("t").write_text("x,grade\n" + f"1.5,{low}\n2,{low}\n8,{high}\n9,{high}\n" * 3)
        fit("t")
        header, *rows = csv.reader(io.StringIO(shell("predict m t --proba").out))
        assert set(header[1:]) == {f"p_{low}", f"p_{high}"}
        assert [row[0] for row in rows[:4]] == [low, low, high, high]


def test_a_declared_order_is_the_scale(fit):
    rows = "".join(f"{n % 7},{['lo', 'mid', 'hi'][n % 3]}\n" for n in range(20))
    header = "@relation r\n@attribute x real\n@attribute grade {lo,mid,hi,unsure}\n@data\n"
    Path("t").write_text(header + rows + "1,unsure\n")
    report = fit("t --na unsure").json
    assert (report["levels"], report["rows_without_label"]) == (["lo", "mid", "hi"], 1)


def test_a_loaded_model_says_where_a_reading_option_goes(fit):
    fit("prices.csv")
    with pytest.raises(ValueError, match=r"(?s)na=\['lost'\].*read_table"):
        advord.load("m").predict(io.StringIO("item,price\nn0,900\nn0,lost\n"))


def test_the_model_remembers_the_decimal_mark(shell, fit):
    fit("comma-train.tsv --decimal ,")
    assert shell("predict m comma-new.tsv").predictions == ["3", "2"]
    Path("more.tsv").write_text(Path("comma-new.tsv").read_text() + "east\t900,5\n")
    assert shell("predict m more.tsv").predictions == ["3", "2", "1"]


def test_the_model_remembers_the_encoding_the_delimiter_and_the_sheet(shell, fit):
    rows = [
        ["вид", "x", "grade"],
        *([["ель", "дуб"][n % 2], n % 2 + n / 99, n % 2 + 1] for n in range(10)),
    ]
    text = "".join(":".join(map(str, row)) + "\n" for row in rows)
    Path("old").write_bytes(text.encode("cp1251"))
    Path("new").write_bytes(text.replace(":", ",").encode())
    fit("old --encoding cp1251 --delimiter :")
    for file in "old", "new":
        assert shell(f"predict m {file}").predictions == ["1", "2"] * 5
    Path("book").write_bytes(workbook(draft=rows[:3], final=rows))
    fit("book --sheet final")
    assert shell("predict m book").predictions == ["1", "2"] * 5


def test_a_later_file_without_the_extra_header_rows_loses_no_row(shell, fit):
    fit("three-header-rows.csv --target Q3 --skip-rows 2")
    expected = shell("predict m three-header-rows.csv")
    assert "Skipped 2 rows under the header" in expected.err
    advord.read_table("three-header-rows.csv", skip_rows=2).to_csv("tidy.csv", index=False)
    result = shell("predict m tidy.csv")
    assert (result.predictions, result.err) == (expected.predictions, "")


def test_data_above_the_header_is_no_title(fit):
    Path("t").write_text("elm,1.5,2\nkind,x,grade\n" + "ash,2.5,1\nelm,3.5,2\n" * 5)
    assert "row 1 looks like the data" in fit("t").err


@pytest.mark.parametrize("block_cells", [3, 1000])
def test_a_row_of_totals(shell, fit, monkeypatch, block_cells):
    fit("prices.csv")
    monkeypatch.setattr(tables, "BLOCK_CELLS", block_cells)
    refusal = shell("evaluate m prices-totals.csv")
    assert (refusal.status, refusal.out) == (1, "") and "row of totals" in refusal.err
    result = shell("predict m prices-totals.csv")
    assert len(result.predictions) == 41 and "row of totals" in result.err


def test_a_formula_without_a_value_matters_only_where_it_is_used(shell, fit):
    fit("prices.csv")
    assert "cell B2" in shell("predict m formulas-never-calculated.xlsx").err
    Path("t").write_bytes(workbook(data=[["item", "price", "tax"], ["n0", 900, "=B2/5"]]))
    assert shell("predict m t").predictions == ["1"]
    assert "cell C2" in shell("predict m t --keep tax").err


def test_every_label_is_listed_ready_to_paste(fit):
    message = fit("nine-bands.csv --target band").err
    order = shlex.split(message[message.index("--order") :])[1]
    report = fit(f"nine-bands.csv --target band --order {shlex.quote(order)}").json
    assert report["levels"] == [f"{n},000 to {n},999" for n in range(1, 10)]


def test_a_name_with_a_comma_is_accepted_as_it_is(shell, fit):
    name = "If so, why?"
    assert fit(f"comma-in-name.csv --ignore '{name}'").json["columns"][name] == "left out: ignored"
    assert fit(f"comma-in-name.csv --categorical 'girth,{name}'").status == 0
    header = shell(f"predict m comma-in-name.csv --keep '{name},girth'").out.splitlines()[0]
    assert header == f'"{name}",girth,prediction'


def test_kept_cells_stay_in_their_row_and_stay_text(shell, fit):
    fit("prices.csv")
    assert len(shell("predict m carriage-return.csv --keep note").out.splitlines()) == 3
    notes = ["ok\r=1+1", "a\n=1", "x;=1", "x\t=1", "\u200b=1", "\uff1d1", "\x1b[2J", "\u202eab"]
    pd.DataFrame({"note": notes, "item": "n0", "price": 900}).to_parquet("t")
    shell("predict m t --keep note --out p.csv")
    text = Path("p.csv").read_bytes().decode()
    kept = [row[0] for row in csv.reader(io.StringIO(text, newline=""))][1:]
    assert kept == [*notes[:4], "'\u200b=1", "'\uff1d1", *notes[6:]]
    assert '"x;=1"' in text and '"x\t=1"' in text
    assert not set(shell("predict m t --keep note").out) & set("\r\x1b\u202e")


def test_kept_ids_keep_their_digits(shell, fit):
    fit("prices.csv")
    ids = {"a": pd.array([2**53 + 1, None], "Int64"), "b": [Decimal(10**20 + 1), None]}
    pd.DataFrame({**ids, "item": "n0", "price": 900}).to_parquet("t")
    rows = shell("predict m t --keep a,b").out.splitlines()
    assert rows[1:] == [f"{2**53 + 1},{10**20 + 1},1", ",,1"]


@pytest.mark.parametrize("control", ["\x9b", "\u202e", "\x1b"])
def test_no_control_character_reaches_the_terminal(shell, control):
    rows = "".join(f"{n % 5},{control}k{n % 3},{control}g{n % 2}\n" for n in range(400))
    Path("t").write_text(f"x{control},kind,grade\n{rows}".replace("\n", " " * 90 + "\n"), "utf-8")
    commands = {
        "fit t --target grade --folds 2 --out m": 0,
        "predict m t --keep kind": 0,
        "evaluate m t": 0,
        f"fit {control}absent": 1,
        f"fit t --{control}": 2,
    }
    for command, status in commands.items():
        result = shell(command)
        assert result.status == status and control not in result.out + result.err


@pytest.mark.filterwarnings("default")
def test_a_fit_that_overflows_is_one_line(fit):
    result = fit("prices.csv -C 1e308")
    assert (result.status, result.out) == (1, "") and "overflow" in result.err


def test_a_log_gets_no_progress_bar(fit):
    result = fit("prices.csv --tune --bins 2 --model error")
    assert (result.status, result.err) == (0, "tuning 3 models\n")
