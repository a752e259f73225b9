"""``--weights`` against repeated rows, and ``--groups`` against a leak."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import advord
from advord._workflow.folds import Sample

COUNTS = pd.read_csv(Path(__file__).with_name("cases") / "counts.csv")


def both_ways(run, table, options):
    """The reports for a table with counts, and for its rows repeated."""
    table.to_csv("counts.csv", index=False)
    table.loc[table.index.repeat(table["count"])].drop(columns="count").to_csv("r.csv", index=False)
    command = f"--target grade --json {options}"
    counted = run(f"fit counts.csv {command} --weights count --out counts")
    return counted.json, run(f"fit r.csv {command} --out repeated").json


@pytest.mark.parametrize(
    "options", ["", "--temperature 1 --tune --folds 2", "--bins 2 --model auc"]
)
def test_a_frequency_table_gives_the_report_of_its_observations(run, options):
    counted, repeated = both_ways(run, COUNTS, options)
    assert counted["total_weight"] == repeated["rows"] and counted["weights_are_counts"]
    assert counted["confusion"] == repeated["confusion"]
    for key in "cv_error", "baseline_error", "objective":
        assert counted[key] == pytest.approx(repeated[key], rel=1e-5)
    assert counted["parameters"] == pytest.approx(repeated["parameters"])
    assert counted["columns"]["count"] == "left out: the rows' weights"


@pytest.mark.parametrize("options", ["--bins 3 --kernel rbf --balanced", "--bins 2 --model error"])
def test_weights_reach_the_bins_the_preprocessing_and_the_model(run, flats, options):
    counts = np.random.default_rng(0).integers(0, 3, 120) * np.where(flats.area > 0, 5, 1)
    table = flats.assign(count=counts, grade=flats.price + 900 * flats.area.fillna(0))
    table.loc[counts == 0, "town"] = "Chur"
    counted, repeated = both_ways(run, table, options)
    assert counted["bin_edges"] == repeated["bin_edges"] and not counted["weights_are_counts"]
    assert counted["objective"] == pytest.approx(repeated["objective"], rel=1e-5)
    one, other = (advord.load(name).transform(flats) for name in ("counts", "repeated"))
    np.testing.assert_allclose(one, other, atol=1e-12)
    weighted = run("evaluate counts counts.csv --weights count --json").json
    assert weighted["confusion"] == run("evaluate counts r.csv --json").json["confusion"]


def test_a_subject_is_never_scored_by_a_model_that_saw_it(run):
    rng = np.random.default_rng(0)
    subjects = pd.DataFrame(rng.normal(size=(40, 4))).add_prefix("x")
    subjects = subjects.assign(who=[f"s{i}" for i in range(40)], y=rng.integers(0, 3, 40))
    subjects.loc[subjects.index.repeat(4)].to_csv("t.csv", index=False)
    command = "fit t.csv --target y --kernel rbf --gamma 4 -C 8 --folds 3 --json"
    leaking, grouped = run(f"{command} --ignore who").json, run(f"{command} --groups who").json
    assert leaking["cv_error"] < 0.2 and grouped["cv_error"] > 0.5
    assert grouped["groups"] == 40


def test_the_folds_inside_a_fold_keep_groups_whole_too():
    groups, ranks = np.random.default_rng(0).integers(0, [[30], [3]], (2, 200))
    for kept, held in Sample(np.arange(200), ranks, np.ones(200), groups).split(4, 0):
        assert not set(groups[kept.rows]) & set(groups[held.rows])
        inner = kept.deal(3, 0).splits
        assert len(inner) == 3
        for train, test in inner:
            assert not set(groups[kept.rows[train]]) & set(groups[kept.rows[test]])


def test_the_search_of_a_binary_model_takes_weights_and_groups(run, flats):
    table = flats.assign(grade=flats.grade == "high", w=0.5 + flats.index % 3, g=flats.index // 4)
    table.to_csv("t.csv", index=False)
    options = "--model error --tune --n-components 1 --folds 2 --weights w --groups g --balanced"
    report = run(f"fit t.csv --target grade --json {options}").json
    assert np.sum(report["confusion"]) == report["total_weight"] == 180
    assert report["cv_error"] < report["baseline_error"]


@pytest.mark.parametrize("scale", [1, 10**9])
def test_folds_share_out_every_observation_once(scale):
    weights = scale * np.array([1.0, 40, 7, 300])
    sample = Sample(np.arange(4), np.array([0, 1, 0, 1]), weights, are_counts=True)
    held_out = np.zeros(4)
    for kept, held in sample.split(5, 0):
        held_out[held.rows] += held.weights
        assert kept.weights.sum() + held.weights.sum() == weights.sum()
        assert held.weights.sum() == pytest.approx(weights.sum() / 5, rel=0.02)
    assert (held_out == weights).all()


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
        (2, "--groups w", "too few groups"),
        (1, "--weights grade", "--weights names the target"),
        (1, "--weights w --groups W", "--groups names the weights"),
        (1, "--weights v", "has no column 'v' for --weights"),
        (1, "--groups town --tune", "--tune needs at least three groups"),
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
