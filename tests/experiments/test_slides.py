import argparse
import csv
import json

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import StratifiedKFold, cross_val_score

from advord import GaussianAUCClassifier, GaussianErrorClassifier
from advord._cli import reproduce
from advord._cli.main import main
from advord._experiments import slides
from advord._experiments.slides import RealSet, Recipe
from tests.gaussian.samples import two_classes

X, y = two_classes(100, 3)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dump_svmlight_file(X, y, "sonar.libsvm", zero_based=False)
    parser = argparse.ArgumentParser()
    reproduce.add_arguments(parser)
    return lambda line: reproduce.run(parser.parse_args(f"--jobs 1 --cache kept {line}".split()))


@pytest.mark.parametrize(
    ("name", "model", "published"),
    [
        ("error", GaussianErrorClassifier(), {"F_error": 0.8926, "F_log": 0.8774}),
        ("auc", GaussianAUCClassifier(), {"F_AUC": 0.8214, "F_hinge": 0.8456}),
    ],
)
def test_figures_are_those_of_cross_validation(command, capsys, tmp_path, name, model, published):
    assert command(f"{name} --data . --datasets sonar --json --csv t.csv --markdown t.md") == 0
    printed = capsys.readouterr()
    ours, baseline = found = json.loads(printed.out)
    assert {record["model"]: record["published"] for record in found} == published
    scores = cross_val_score(model, X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0))
    assert ours["mean"] == pytest.approx(scores.mean())
    assert ours["stderr"] == pytest.approx(scores.std(ddof=1) / np.sqrt(5))
    assert baseline["mean"] == pytest.approx(ours["mean"], abs=0.06)
    assert "10/10" in printed.err
    rows = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert [float(row["mean"]) for row in rows] == [ours["mean"], baseline["mean"]]
    assert f"{ours['mean']:.4f}" in (tmp_path / "t.md").read_text(encoding="utf-8")


def test_a_changed_file_is_not_served_from_the_cache(command, capsys):
    means = []
    for labels in (y, np.roll(y, 1)):
        dump_svmlight_file(X, labels, "sonar.libsvm", zero_based=False)
        command("auc --data . --datasets sonar --models F_AUC --json")
        means.append(json.loads(capsys.readouterr().out)[0]["mean"])
    assert means[0] > means[1] + 0.1


def test_a_bad_seed_is_refused_by_its_flag(capsys):
    assert main(["reproduce", "auc", "--seed", "-1", "--no-cache"]) != 0
    assert "--seed" in capsys.readouterr().err


def test_artificial_sets_are_scored_on_true_labels():
    recipe = Recipe(n_features=10, positive_share=0.5, flip=0.2, seed=(0, 0))
    for model in ("F_AUC-exact", "F_AUC"):
        assert slides.evaluate(recipe, model, 0, 0, {}).score == pytest.approx(0.996, abs=0.005)


def test_the_search_for_C_sees_no_test_row(monkeypatch):
    seen = []
    monkeypatch.setattr(slides, "_tuned", lambda model, X, y, seed: seen.append(X) or model)
    test = next(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))[1]
    changed = X.copy()
    changed[test] += 100
    for rows in (X, changed):
        slides.evaluate(RealSet(sparse.csr_array(rows), y), "F_log", 0, 0, {})
    np.testing.assert_array_equal(*seen)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--datasets sonar", "need --data"),
        ("--data nowhere", "must be a folder"),
        ("--data . --datasets german", "Cannot run german"),
        ("--data kept", "none of the slides"),
        ("--data . --datasets letter", "3 labels"),
        ("--data . --datasets vowel", "vowel.txt is not a readable LIBSVM file"),
        ("--data . --datasets sonar --models F_AUC-exact", "No table"),
        ("--csv nowhere/t.csv", "Cannot write"),
        ("--cache sonar.libsvm", "--no-cache"),
    ],
)
def test_bad_input_is_refused_before_any_fit(command, tmp_path, line, message):
    dump_svmlight_file(X, np.arange(100) % 3, "letter")
    (tmp_path / "kept").mkdir()
    (tmp_path / "vowel.txt").write_text("a,b\n1,2\n")
    with pytest.raises((ValueError, OSError), match=message):
        command(f"auc {line}")
    assert not list(tmp_path.glob("kept/*"))
