"""``advord derive``, and ``advord game`` in fractions or at a temperature."""

import json
from fractions import Fraction

import pytest

import advord
from advord._cli.main import main
from advord._io.loss_matrix import read_loss_matrix


def answer(capsys, command):
    assert main([*command.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_an_exact_game_reads_fractions_and_decimals_as_written(capsys):
    assert answer(capsys, "game 0.1 -1/3 --label 1 --exact") == {
        "value": "43/60",
        "lp_value": "43/60",
        "predictor": ["43/60", "17/60"],
        "adversary": ["1/2", "1/2"],
        "max_error": "0",
        "ok": True,
    }
    assert main(["game", "0", "-1/3", "--label", "0", "--exact", "--abstain-cost", "0.3"]) == 0
    printed = capsys.readouterr().out
    assert "value 1/5, proved" in printed
    assert ["1", "-1/3", "0", "3/10"] in [line.split() for line in printed.splitlines()]


def test_a_game_at_a_temperature(capsys):
    value = answer(capsys, "game 0 -1/2 1 --label 1 --temperature 2")["value"]
    assert value == advord.surrogate_loss([0, -0.5, 1], 1, temperature=2)


@pytest.mark.parametrize(
    "text",
    [
        "0,1/3\n0.10000000000000000001,0\n",
        "0/1 1/3\n0.10000000000000000001 0\n",
        ";low;high\nlow;0;1 / 3\nhigh;0,10000000000000000001;0\n",
    ],
)
def test_a_file_of_costs_is_read_exactly(text, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "costs.csv").write_text(text)
    third, tenth = Fraction(1, 3), Fraction(1, 10) + Fraction(1, 10**20)
    value = str(third * tenth / (third + tenth))
    assert answer(capsys, "game 0 0 --label 0 --exact --loss costs.csv")["value"] == value
    assert answer(capsys, "derive --loss costs.csv")["offsets"] == ["0", "0", value]
    assert read_loss_matrix("costs.csv").costs.tolist() == [[0, 1 / 3], [0.1, 0]]


def test_derive_prints_the_formula_and_the_verdict(capsys):
    assert main(["derive", "--loss", "squared", "--classes", "3"]) == 0
    printed = capsys.readouterr().out
    assert "(3*f[0] + f[2] + 4) / 4," in printed
    assert "is not Fisher consistent" in printed
    derived = answer(capsys, "derive --classes 2")
    assert derived["corners"] == [["1", "0"], ["0", "1"], ["1/2", "1/2"]]
    assert derived["consistent"] is True
    assert derived["regret_constant"] == "2"
    assert answer(capsys, "derive --classes 3 --loss squared")["regret_constant"] == "inf"
    assert answer(capsys, "derive --classes 2 --abstain-cost 1/3")["bayes_actions"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("derive", "--classes 4"),
        ("derive --classes 1", "at least 2"),
        ("derive --classes 5000", "too large"),
        ("game 0 1 --label 0 --exact --temperature 1", "needs temperature 0"),
        ("game 0 nan --label 0 --exact", "NaN"),
        ("game 0 1e999 --label 0", "infinity"),
    ],
)
def test_refusals(command, message, capsys):
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err


def test_a_zero_denominator_is_a_wrong_command_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["game", "0", "1/0", "--label", "0"])
    assert "invalid number value: '1/0'" in capsys.readouterr().err
