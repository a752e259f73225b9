"""An output replaces only its own kind, has the format of its name, and leaves nothing behind."""

import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from tests.io.files import workbook

FIT = "fit flats.csv --target grade --order low,mid,high --model ordinal --folds 2"
PREDICT = "predict m.advord flats.csv"


@pytest.fixture
def model(run, flats):
    assert run(f"{FIT} --out m.advord").status == 0


def test_a_model_replaces_only_a_model(run, model):
    assert run(f"{FIT} --out m.advord").status == 0
    for content in b"a,b\n1,2\n", workbook(data=[["a"]]), b"prediction\nlow\n":
        Path("other").write_bytes(content)
        refusal = run(f"{FIT} --out other")
        assert refusal.status == 1 and "--force" in refusal.err
        assert Path("other").read_bytes() == content
    assert run(f"{FIT} --out other --force").status == 0
    assert Path("other").read_bytes() == Path("m.advord").read_bytes()


@pytest.mark.parametrize("name", ["p.csv", "p.tsv", "p"])
def test_predictions_replace_predictions(run, model, name):
    Path(name).touch()
    for options in "--keep town,price --proba", "", "--keep town":
        assert run(f"{PREDICT} --out {name} {options}").status == 0
    table = pd.read_csv(name, sep="\t" if name == "p.tsv" else ",")
    assert list(table) == ["town", "prediction"] and len(table) == 120


@pytest.mark.parametrize(
    "content",
    [b"a,b\n1,2\n", b"prediction,checked\nlow,yes\n", b"match,prediction\n1,2\n", b"\0\xff"],
)
def test_predictions_replace_nothing_else(run, model, content):
    Path("p.csv").write_bytes(content)
    refusal = run(f"{PREDICT} --out p.csv")
    assert refusal.status == 1 and "--force" in refusal.err
    assert Path("p.csv").read_bytes() == content
    assert run(f"{PREDICT} --out p.csv --force").status == 0
    assert len(pd.read_csv("p.csv")) == 120


def test_not_even_force_replaces_the_input(run, model, monkeypatch):
    before = Path("flats.csv").read_bytes()
    with open("flats.csv") as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        for command in PREDICT, "predict m.advord -", FIT.replace("flats.csv", "-"):
            assert "the same file" in run(f"{command} --out flats.csv --force").err
    assert Path("flats.csv").read_bytes() == before


@pytest.mark.parametrize("suffix", ["xlsx", "XLSX", "parquet", "json", "csv.gz", "png"])
def test_a_name_may_not_promise_another_format(run, flats, suffix):
    for command in FIT, PREDICT:
        assert "Give a name that ends in" in run(f"{command} --out o.{suffix} --force").err
    assert not Path(f"o.{suffix}").exists()


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_a_plot_replaces_only_its_like(run, flats, suffix):
    from matplotlib.figure import Figure

    from advord._cli.output import check_output, plot
    from advord._storage.atomic import save_figure

    Figure().savefig(name := f"f.{suffix}")
    assert "--force" in run(f"{FIT} --plot {name}").err
    save_figure(Figure(), name, "fit")
    check_output("--plot", name, plot("fit"), force=False)
    with pytest.raises(ValueError, match="--force"):
        check_output("--plot", name, plot("effects"), force=False)


def test_control_characters_leave_a_picture_valid(tmp_path):
    from matplotlib.figure import Figure

    from advord.plots._style import label_text

    figure = Figure()
    figure.suptitle(label_text("a\x01b\x0b\uffff--"))
    figure.savefig(tmp_path / "f.svg")
    assert ElementTree.parse(tmp_path / "f.svg").getroot().tag.endswith("svg")


def test_only_a_cell_that_starts_a_formula_is_marked(run, model, flats):
    plain = ["-", "+", "--", "+/-", "-1,5", "-5%", "+3"]
    formulas = ["-ve", "=1", "+A1", "@a", "-1-2"]
    flats[:12].assign(note=plain + formulas).to_csv("t.csv", index=False)
    run("predict m.advord t.csv --keep note --out p.csv")
    assert pd.read_csv("p.csv")["note"].tolist() == plain + [f"'{cell}" for cell in formulas]


@pytest.mark.skipif(sys.platform == "win32", reason="no signal can be caught there")
def test_a_terminated_command_leaves_no_draft(model):
    Path("p.csv").write_text("prediction\nlow\n")
    command = [sys.executable, "-m", "advord", "predict", "m.advord", "-", "--out", "p.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        while process.poll() is None and not list(Path().glob(".advord-*")):
            time.sleep(0.02)
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not list(Path().glob(".advord-*")) and Path("p.csv").read_text() == "prediction\nlow\n"
