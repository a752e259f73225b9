import json
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import advord
from advord._cli.main import main
from tests.data import ratings
from tests.plots.reading import assert_legible, legend_texts

CONFUSION, REGIONS = "Predictions for held-out rows", "Decision regions and training rows"
GRADE = "--target grade --order low,mid,high"


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, ranks = ratings(n=90, d=2, K=3, noise=0.4)
    table = pd.DataFrame({"price": 9000 + 2000 * X[:, 0], "area": X[:, 1]})
    table.loc[3, "area"] = np.nan
    table["grade"] = np.take(["low", "mid", "high"], ranks)
    table["sold"] = np.where(ranks > 0, "early", "late")
    table.to_csv("flats.csv", index=False)
    return table


@pytest.fixture
def draw(table, pyplot, monkeypatch, capsys):
    """Fit with some options, and return the report and the picture's panels by title."""
    figures, savefig = [], pyplot.Figure.savefig

    def keep(figure, *args, **options):
        figures.append(figure)
        savefig(figure, *args, **options)

    monkeypatch.setattr(pyplot.Figure, "savefig", keep)

    def draw(options):
        assert main(f"fit flats.csv --json --folds 2 --plot p.png {options}".split()) == 0
        assert pyplot.imread("p.png").std() > 0
        panels = {ax.get_title(): ax for ax in figures[0].axes if ax.get_title()}
        return json.loads(capsys.readouterr().out), panels

    return draw


def test_an_ordinal_model_of_two_columns(draw, table):
    report, panels = draw(f"{GRADE} --ignore sold --temperature 0")
    assert list(panels) == [CONFUSION, REGIONS, "Loss along the score", "Convergence"]
    assert panels[CONFUSION].images[0].get_array().tolist() == report["confusion"]
    assert legend_texts(panels[REGIONS]) == ["high", "mid", "low"]
    low = table.loc[table["grade"] == "low", "price"]
    assert panels[REGIONS].lines[0].get_xdata() == pytest.approx(low)
    assert_legible(panels[REGIONS])


def test_a_tuned_model_shows_its_search(draw):
    _, panels = draw(f"{GRADE} --kernel rbf --tune --quiet")
    assert "gamma" in panels["Tuning"].get_xlabel() + panels["Tuning"].get_ylabel()
    assert_legible(panels["Tuning"])


def test_abstentions_have_a_column_and_no_row(draw):
    report, panels = draw(f"{GRADE} --features multiclass --loss abstain --abstain-cost 0.3")
    assert list(panels) == [CONFUSION, "Reliability on held-out rows", "Convergence"]
    ax = panels[CONFUSION]
    assert [int(text.get_text()) for text in ax.texts] == np.ravel(report["confusion"]).tolist()
    assert [text.get_text() for text in ax.get_xticklabels()] == ["low", "mid", "high", "abstain"]
    assert_legible(ax)


def test_a_gaussian_model_whose_order_is_not_the_alphabets(draw, table):
    _, panels = draw("--target sold --order late,early --ignore grade --model auc --out m.advord")
    assert "Scores of the training rows" in panels
    false_rate, true_rate = panels["ROC curve of the training rows"].lines[0].get_xydata().T
    model = advord.load("m.advord")
    auc = roc_auc_score(table["sold"], model.estimator.decision_function(model.transform(table)))
    assert np.trapezoid(true_rate, false_rate) == pytest.approx(auc)
    assert_legible(advord.plots.projected_scores(model, table, table["sold"]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--plot p.txt", "ends in .png"),
        ("--plot nowhere/p.png", "No such file"),
        ("--plot p.png --out p.png", "cannot write a model"),
        ("--plot p.png", 'pip install ".[plots]"'),
    ],
)
def test_refusals_come_before_the_table_is_read(tmp_path, monkeypatch, capsys, options, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(f"fit absent.csv {GRADE} {options}".split()) == 1
    assert words in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
