"""Counts against repeated rows, weights in any unit, and groups against a leak."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import advord

COUNTS = pd.read_csv(Path(__file__).with_name("cases") / "counts.csv")


def both_ways(run, table, options):
    """The reports for a table with counts, and for its rows repeated."""
    table.to_csv("counts.csv", index=False)
    table.loc[table.index.repeat(table["count"])].drop(columns="count").to_csv("r.csv", index=False)
    command = f"--target grade --json {options}"
    counted = run(f"fit counts.csv {command} --counts count --out counts")
    return counted.json, run(f"fit r.csv {command} --out repeated").json


@pytest.mark.parametrize(
    "options", ["", "--temperature 0", "--tune --folds 2", "--bins 2 --model auc"]
)
def test_a_frequency_table_gives_the_report_of_its_observations(run, options):
    counted, repeated = both_ways(run, COUNTS, options)
    assert counted["observations"] == repeated["rows"]
    assert counted["confusion"] == repeated["confusion"]
    for key in "cv_error", "baseline_error", "objective":
        assert counted[key] == repeated[key]
    assert counted["parameters"] == repeated["parameters"]
    assert counted["columns"]["count"] == "left out: the rows' counts"


@pytest.mark.parametrize("options", ["--bins 3 --kernel rbf --balanced", "--bins 2 --model error"])
def test_counts_reach_the_bins_the_preprocessing_and_the_model(run, flats, options):
    counts = np.random.default_rng(0).integers(0, 3, 120) * np.where(flats.area > 0, 5, 1)
    table = flats.assign(count=counts, grade=flats.price + 900 * flats.area.fillna(0))
    table.loc[counts == 0, "town"] = "Chur"
    counted, repeated = both_ways(run, table, options)
    assert counted["bin_edges"] == repeated["bin_edges"]
    assert counted["objective"] == pytest.approx(repeated["objective"], rel=1e-5)
    one, other = (advord.load(name).transform(flats) for name in ("counts", "repeated"))
    np.testing.assert_allclose(one, other, atol=1e-12)
    weighted = run("evaluate counts counts.csv --counts count --json").json
    assert weighted["confusion"] == run("evaluate counts r.csv --json").json["confusion"]


def test_a_subject_is_never_scored_by_a_model_that_saw_it(run):
    rng = np.random.default_rng(0)
    subjects = pd.DataFrame(rng.normal(size=(40, 4))).add_prefix("x")
    subjects = subjects.assign(who=[f"s{i}" for i in range(40)], y=rng.integers(0, 3, 40))
    visits = subjects.loc[subjects.index.repeat(4)]
    visits.assign(x0=visits.x0 + 0.01 * rng.normal(size=160)).to_csv("t.csv", index=False)
    command = "fit t.csv --target y --kernel rbf --gamma 4 -C 8 --folds 3 --json"
    ignored, grouped = run(f"{command} --ignore who").json, run(f"{command} --groups who").json
    assert ignored["cv_error"] == grouped["cv_error"] > 0.5
    assert (grouped["groups"], ignored["subject"]) == (40, "who")
    found = run(command).json
    assert found["subject"] == "who" and found["groups"] == 40
    assert found["known_subjects"]["error"] < 0.2 < 0.5 < found["cv_error"]
    text = run(command.removesuffix(" --json")).out
    assert all(words in text for words in ("'who' names", "for new subjects", "of known subjects"))


@pytest.mark.parametrize("options", ["--tune", "--bins 2 --model error"])
def test_only_the_ratios_of_weights_matter(run, options):
    reports = []
    for unit in 1, 1e-3:
        COUNTS.assign(count=unit * COUNTS["count"]).to_csv("t.csv", index=False)
        report = run(f"fit t.csv --target grade --weights count --folds 2 --json {options}").json
        reports.append(report | {"total_weight": None})
    assert reports[0] == reports[1]


def test_the_search_of_a_binary_model_takes_weights_and_groups(run, flats):
    table = flats.assign(grade=flats.grade == "high", w=0.5 + flats.index % 3, g=flats.index // 4)
    table.to_csv("t.csv", index=False)
    options = "--model error --tune --n-components 1 --folds 2 --weights w --groups g --balanced"
    report = run(f"fit t.csv --target grade --json {options}").json
    assert report["total_weight"] == 180 and np.sum(report["confusion"]) == pytest.approx(120)
    assert report["cv_error"] < report["baseline_error"]


def test_weights_that_are_all_zero_are_refused(run, flats):
    flats.assign(w=0).to_csv("t.csv", index=False)
    assert "column 'w' is zero" in run("fit t.csv --target grade --weights w").err


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        (-1, "--weights w", "row 4, column 'w': a weight cannot be negative"),
        (None, "--weights w", "row 4, column 'w' is empty. Give the row a weight"),
        (None, "--groups w", "row 4, column 'w' is empty, and every row needs a group"),
        (1, "--groups w", "only one group"),
        (2, "--groups w --model ordinal", "too few groups"),
        (1.5, "--counts w", "row 4, column 'w': a count must be a whole number"),
        (1e18, "--counts w", "the counts sum to over"),
        (1, "--weights grade", "--weights names the target"),
        (1, "--weights w --groups W", "--groups names the weights"),
        (1, "--weights v", "has no column 'v' for --weights"),
        (1, "--groups town --tune", "--tune needs two groups in each fold's training"),
    ],
)
def test_refusals(run, flats, cell, options, message):
    flats.assign(w=[1, 1, cell, *[1] * 117]).to_csv("t.csv", index=False)
    result = run(f"fit t.csv --target grade --order low,mid,high {options}")
    assert result.status == 1 and message in result.err


@pytest.mark.parametrize(("weight", "total"), [("1,5", 3), ("1.500", 3000)])
def test_evaluate_reads_weights_with_the_decimal_mark_of_the_file(run, weight, total):
    Path("t.csv").write_text("x;y\n" + "0,5;1\n2,5;2\n" * 5)
    Path("new.csv").write_text(f"x;y;w\n1;1;{weight}\n3;2;{weight}\n")
    assert run("fit t.csv --target y --out m").status == 0
    assert run("evaluate m new.csv --weights w --json").json["total_weight"] == total
