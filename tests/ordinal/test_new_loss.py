"""The recipe of docs/contributing.md gives a loss that works everywhere."""

import json
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import advord
from advord import modeling
from advord._cli import fit  # noqa: F401 (it must list its options before the recipe adds one)
from advord._cli.main import main
from advord._ordinal.losses import NAMED_LOSSES, STATED_LOSSES, STORED_LOSSES
from tests.data import paper_model, ratings

PAGE = Path(__file__).resolve().parents[2] / "docs" / "contributing.md"
X, y = ratings(n=60, d=2)
ROOTS = np.sqrt(np.abs(np.arange(4)[:, None] - np.arange(4)))


@pytest.fixture(autouse=True)
def recipe():
    names = {}
    for block in re.findall(r"^```py\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE):
        if "advord._ordinal.losses" in block:
            exec(block, names)
    yield names
    del NAMED_LOSSES["square_root"], STORED_LOSSES["square_root"], STATED_LOSSES["Capped"]


def test_it_fits_scores_saves_and_loads(tmp_path):
    model = paper_model(loss="square_root", intercept_penalty=1).fit(X, y)
    assert model.objective_ == pytest.approx(
        modeling.primal_problem(X, y, loss=ROOTS).problem.solve(), rel=2e-6
    )
    advord.save(model, tmp_path / "m.advord")
    loaded = advord.load(tmp_path / "m.advord")
    assert loaded.score(X, y) == pytest.approx(-ROOTS[model.predict(X), y].mean())
    assert loaded.score(X, np.full(60, 9)) == pytest.approx(-np.sqrt(4 - model.predict(X)).mean())


def test_the_command_line_takes_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, columns=["a", "b"]).assign(grade=y).to_csv("t.csv", index=False)
    assert main(["fit", "t.csv", "--target=grade", "--loss=square-root", "--out=m.advord"]) == 0
    assert main(["game", "0", "1", "3", "--label=0", "--loss=square_root"]) == 0
    capsys.readouterr()
    assert main(["evaluate", "m.advord", "t.csv", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["metric"] == "mean root error in ranks"
    assert report["error"] == pytest.approx(
        ROOTS[advord.load("m.advord").predict("t.csv"), y].mean()
    )


def test_a_loss_with_parameters_gets_its_flags_and_its_stored_form(
    recipe, tmp_path, monkeypatch, capsys
):
    loss = recipe["Capped"](Fraction(4, 3))
    matrix = np.minimum(abs(np.arange(4, dtype=object)[:, None] - np.arange(4)), Fraction(4, 3))
    assert main(["derive", "--classes=4", "--cap=4/3"]) == 0
    assert str(advord.derive_surrogate(matrix)) in capsys.readouterr().out
    assert (
        paper_model(loss=loss).fit(X, y).objective_ == paper_model(loss=matrix).fit(X, y).objective_
    )
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, columns=["a", "b"]).assign(grade=y).to_csv("t.csv", index=False)
    command = "fit t.csv --target=grade --model=ordinal --loss=capped --cap=1.5 --out=m.advord"
    assert main(command.split()) == 0
    assert advord.load("m.advord").estimator.loss == recipe["Capped"](1.5)
    assert main(["game", "0", "1", "--label=0", "--loss=squared", "--cap=1"]) == 1
    assert "--cap needs --loss capped, not squared" in capsys.readouterr().err
