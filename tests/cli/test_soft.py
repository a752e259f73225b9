"""Temperatures, weighted losses, probabilities, and a model that has learnt nothing."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_predict

import advord
from tests.cli.test_fit import RANKS, own_folds, pipeline


@pytest.fixture
def noisy(run):
    """Labels with a clear trend, whose median is the same for every row."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    y = np.where(rng.random(600) < 0.75, 1, 2 * (x + rng.normal(size=600) > 0))
    pd.DataFrame({"x": x, "y": y}).to_csv("t.csv", index=False)


def test_probabilities_and_their_score_match_an_independent_pipeline(run, fit, flats):
    report = fit("--temperature 2 --kernel laplacian --gamma 0.2 --under 3 --values -1,0,4")
    loss, y = advord.WeightedAbsolute(3, 1, [-1, 0, 4]), flats.grade.map(RANKS).to_numpy()
    settings = {"temperature": 2, "kernel": "laplacian", "gamma": 0.2, "loss": loss}
    twin, folds = (
        pipeline(advord.AdversarialOrdinalClassifier(**settings)),
        own_folds(flats, y),
    )
    held_out = cross_val_predict(twin, flats, y, cv=folds, method="predict_proba")
    truth = y[:, None] <= np.arange(3)
    expected = ((held_out.cumsum(axis=1) - truth) ** 2).sum(axis=1).mean()
    assert report["ranked_probability_score"] == pytest.approx(expected, rel=1e-3)
    assert report["baseline_ranked_probability_score"] == pytest.approx(4 / 9)

    written = pd.read_csv(io.StringIO(run("predict m.advord flats.csv --proba --keep town").out))
    assert list(written) == ["town", "prediction", "p_low", "p_mid", "p_high"]
    probabilities = written.iloc[:, 2:].to_numpy()
    np.testing.assert_allclose(probabilities, twin.fit(flats, y).predict_proba(flats), atol=1e-3)
    assert written.prediction.map(RANKS).tolist() == twin.predict(flats).tolist()
    cumulative = advord.load("m.advord").predict_cumulative(flats)
    np.testing.assert_allclose(cumulative, probabilities.cumsum(axis=1))
    score = run("evaluate m.advord flats.csv --json").json["ranked_probability_score"]
    assert score == pytest.approx(((cumulative - truth) ** 2).sum(axis=1).mean())


def test_a_label_that_training_never_saw_still_has_a_score(run, flats):
    table = flats.assign(grade=flats.grade.map(RANKS))
    table.to_csv("t.csv", index=False)
    assert run("fit t.csv --target grade --temperature 1 --out m").status == 0
    table.assign(grade=table.grade.replace(2, 4)).to_csv("later.csv", index=False)
    before, after = (run(f"evaluate m {name}.csv --json").json for name in ("t", "later"))
    assert after["ranked_probability_score"] == pytest.approx(before["ranked_probability_score"])
    assert after["error"] == pytest.approx(before["error"] + 2 / 3)


@pytest.mark.parametrize(("options", "value"), [("", 3), ("--exact", "3")])
def test_the_game_takes_the_weighted_loss(run, options, value):
    command = f"game 0 0 0 --label 0 --under 3 --values 0,1,4 --json {options}"
    assert run(command).json["value"] == value


@pytest.mark.parametrize("tune", ["", "--tune --quiet"])
def test_a_model_that_learnt_nothing_says_so_once_and_ranks_no_weights(run, noisy, tune):
    result = run(f"fit t.csv --target y --temperature 0 {tune}")
    (warning,) = result.err.splitlines()
    assert warning.endswith(
        "Use --temperature auto, which is the default. "
        "Try --kernel rbf if the levels follow no linear trend."
    )
    assert "This model has learnt nothing. The model predicts 1 for every" in result.out
    assert "never predicts for a training row: 0, 2." in result.out
    assert "Weights" not in result.out


def test_a_temperature_gives_that_table_weights(run, noisy):
    hard = run("fit t.csv --target y --temperature 0 --json --out m").json
    assert "--temperature auto" in hard["degenerate"] and hard["never_predicted"] == [0, 2]
    assert "Weights: all are zero" in run("show m").out
    result = run("fit t.csv --target y --model ordinal")
    assert "learnt nothing" not in result.out and re.search(r"x +\+0\.[1-9]", result.out)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--temperature 1 -C 1e-4", "Raise -C, or use --balanced"),
        ("--abstain-cost 0.01 -C 1", "Raise the cost of abstaining, or -C."),
        ("--temperature 1 --loss squared", "use --temperature 0, or in a fit --temperature auto"),
        ("--values 1,2", "declare them all with --order"),
        ("--bins 2 --model error", "set --balanced or use --model auc."),
        ("--values 3,2,1", "--values must rise from the lowest level on"),
        ("--under 0", "--under must be a finite number > 0"),
        ("--over 2 --loss squared", "--over needs --loss absolute, not squared"),
        ("--temperature -1", "--temperature must be"),
        ("--temperature 1 --model auto", "--temperature does not apply"),
        ("--tune --model auto", "--tune does not apply"),
        ("--loss kappa -C 1", "needs --model auto"),
        ("--increasing x --kernel rbf", "needs --model auto"),
        ("--increasing x --decreasing X", "both name"),
        ("--increasing z", "--increasing or --decreasing"),
        ("--numeric x --text x", "--numeric and --text"),
    ],
)
def test_advice_names_flags_and_no_python(run, noisy, options, advice):
    message = run(f"fit t.csv --target y --folds 2 {options}").err
    assert advice in message
    assert not re.search(r"\w=|Classifier|advord\.|tandardise", message)


def test_a_zero_weight_is_named_and_not_ranked(run):
    rows = [(x, z, int(x > 1)) for x in range(4) for z in (0, 1)] * 3
    pd.DataFrame(rows, columns=["x", "z", "y"]).to_csv("t.csv", index=False)
    out = run("fit t.csv --target y --temperature 0").out
    assert "Zero to four decimals: 'z'" in out and not re.search(r"z +[+-]", out)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--proba", "default temperature"),
        ("--interval 0.9", "--model auto"),
        ("--interval 90", "0.9"),
    ],
)
def test_an_output_that_the_model_lacks_is_refused(run, fit, options, message):
    fit("--folds 2 --temperature 0")
    result = run(f"predict m.advord flats.csv --out p.csv {options}")
    assert result.status == 1 and message in result.err and not Path("p.csv").exists()


def test_a_kept_column_cannot_share_a_name_with_a_probability(run, fit, flats):
    fit("--folds 2 --temperature 1")
    flats.assign(P_low=1).to_csv("t.csv", index=False)
    assert "its own" in run("predict m.advord t.csv --proba --keep P_low").err
    assert run("show m.advord --json").json["has_probabilities"]


def test_the_plot_has_the_reliability_of_held_out_rows(run, fit):
    pytest.importorskip("matplotlib")
    fit("--folds 2 --temperature 1 --plot p.svg")
    assert "Reliability on held-out rows" in Path("p.svg").read_text()
