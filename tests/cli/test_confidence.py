"""The printed figures hold on new rows, although the training rows are not independent."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

CASES = Path(__file__).with_name("cases")
NARROW = "--kernel rbf --gamma 4 -C 100"  # a model that learns its rows by heart


def printed_and_later(run, name, later, options):
    printed = run(f"fit --target grade --folds 3 --out m --json {options}", f"{CASES / name}.csv")
    return printed.json, run("evaluate m --json", f"{CASES / later}.csv").json


# The tolerance is 2.5 standard errors of a mean of this many errors, which spread by about 0.7.
@pytest.mark.parametrize(
    ("name", "later", "options", "n_independent"),
    [
        ("visits", "visits-later", "", 60),
        ("visits", "visits-later", NARROW, 60),
        ("population-weights", "population-later", "--weights weight", 150),
    ],
)
def test_the_printed_error_is_that_of_new_rows(run, name, later, options, n_independent):
    printed, found = printed_and_later(run, name, later, options)
    assert printed["cv_error"] == pytest.approx(found["error"], abs=1.75 / n_independent**0.5)
    if "interval" in found:
        assert 0.85 < found["interval"]["coverage"] < 0.96
    assert printed["subject"] == ("patient" if name == "visits" else None)


@pytest.mark.parametrize("options", ["", NARROW])
def test_a_table_pasted_twice_has_the_figures_of_the_original(run, options):
    pd.read_csv(CASES / "pasted-twice.csv").drop_duplicates().to_csv("once.csv", index=False)
    command = f"fit --target grade --folds 3 --json {options}"
    once, twice = (run(command, str(f)).json for f in ("once.csv", CASES / "pasted-twice.csv"))
    assert (once["copies"], twice["copies"]) == (0, 200)
    assert twice["cv_error"] == pytest.approx(once["cv_error"], abs=0.02)
    if "interval" in once:
        assert twice["interval"]["coverage"] == pytest.approx(
            once["interval"]["coverage"], abs=0.01
        )


@pytest.mark.parametrize("model", ["error", "auc"])
@pytest.mark.parametrize("repeat", ["copies", "subjects"])
def test_a_binary_model_is_not_flattered(run, model, repeat):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 50))).add_prefix("x").assign(y=np.arange(60) % 2)
    table = table.loc[table.index.repeat(4)]
    if repeat == "subjects":
        table = table.assign(x0=rng.normal(size=240), who=[f"s{i}" for i in table.index])
    table.to_csv("t.csv", index=False)
    assert run(f"fit t.csv --target y --model {model} --json").json["cv_error"] > 0.33


def test_whole_weights_are_not_taken_for_counts(run):
    table = pd.read_csv(CASES / "population-weights.csv")
    outputs = []
    for divisor in 1, 1000:
        table.assign(weight=table.weight / divisor).to_csv("t.csv", index=False)
        report = run("fit t.csv --target grade --weights weight --out m --json").json
        outputs.append((report["cv_error"], run("predict m t.csv --proba --interval 0.9").out))
    assert outputs[0] == outputs[1]


def test_a_frequency_table_given_as_weights_gets_most_of_the_gain(run):
    gains = []
    for role in "--weights", "--counts":
        run(f"fit --target grade {role} count --out m", str(CASES / "counts.csv"))
        found = run("evaluate m --counts count --json", str(CASES / "counts.csv")).json
        gains.append(found["baseline_ranked_probability_score"] - found["ranked_probability_score"])
    assert gains[0] > 0.8 * gains[1] > 0


@pytest.mark.parametrize("options", ["", "--model ordinal"])
def test_three_groups_fill_two_folds(run, options):
    command = f"fit --target grade --groups subject --folds 2 --json {options}"
    report = run(command, str(CASES / "three-groups.csv")).json
    assert (report["groups"], report["folds"]) == (3, 2)


@pytest.mark.parametrize("model", ["auto", "ordinal"])
def test_the_order_of_the_columns_changes_no_figure(fit, flats, model):
    flats.iloc[:, ::-1].to_csv("reversed.csv", index=False)
    reports = [fit(f"--model {model}", file) for file in ("flats.csv", "reversed.csv")]
    assert reports[0]["confusion"] == reports[1]["confusion"]
    assert reports[0]["cv_error"] == pytest.approx(reports[1]["cv_error"])
