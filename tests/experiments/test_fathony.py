import argparse
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import KFold, cross_val_predict

from advord._cli import reproduce
from advord._experiments.fathony import KERNEL, ORDINAL, SIZES, OrdinalSet, load
from advord._experiments.runner import MissingDataError
from advord.baselines import AllThresholdClassifier
from tests.data import data_folder, ratings, standardise
from tests.datasets.server import serving_upstream


@pytest.fixture
def server(monkeypatch, tmp_path):
    with serving_upstream(monkeypatch, tmp_path) as running:
        yield running


def run(capsys, line, *more):
    parser = argparse.ArgumentParser()
    reproduce.add_arguments(parser)
    words = [*f"--jobs 1 --no-cache --json {line}".split(), *map(str, more)]
    assert reproduce.run(parser.parse_args(words)) == 0
    return json.loads(capsys.readouterr().out)


def small_set():
    X, y = ratings(70, 3, 4)
    return OrdinalSet(3 * X + 7, y, np.array([np.arange(70), np.arange(70)[::-1]]), 50)


def test_published_columns_average_to_the_papers_last_row():
    # The paper prints 0.613 for ALord-mc and 0.531 for the kernel, which its columns do not give.
    for experiment, averages in (
        (ORDINAL, [0.626, 0.633, 0.629, 0.661, 0.608, 0.618, 0.706, 0.652, 0.797]),
        (KERNEL, [0.529, 0.574, 0.566]),
    ):
        (table,) = experiment.tables
        cells = [[experiment.published[d, m].mean for m in table.models] for d in table.datasets]
        np.testing.assert_allclose(np.mean(cells, axis=0), averages, atol=6e-4)


@pytest.mark.parametrize("name", SIZES)
def test_splits_have_the_stated_sizes_and_a_download_gives_the_same(server, name):
    data = load(name, data_folder("ordinal").parent, 0)
    assert not server.requests
    assert len(np.unique(data.orders, axis=0)) == 20
    train, test = data.split(19)
    assert (len(train), len(test)) == SIZES[name]
    np.testing.assert_array_equal(np.union1d(train, test), np.arange(len(data.y)))
    for other in (load(name, None, 0), load(name, server.folder, 0)):
        np.testing.assert_equal(vars(other), vars(data))
    reseeded = load(name, data_folder("ordinal"), 1)
    assert np.array_equal(reseeded.orders, data.orders) == (name == "diabetes")


def test_the_search_is_two_stages_of_plain_cross_validation():
    data = small_set()
    X, y = standardise(data.X[:50]), data.y[:50]

    def error(lam):
        model, folds = (
            AllThresholdClassifier(1 / (40 * lam)),
            KFold(5, shuffle=True, random_state=3),
        )
        return np.abs(cross_val_predict(model, X, y, cv=folds) - y).sum()

    rough = min((2.0**-i for i in (1, 3, 5, 7, 9, 11, 13)), key=error)
    fine = min((rough * 2 ** (i / 2) for i in (3, 2, 1, 0, -1, -2, -3)), key=error)
    assert ORDINAL.tune(data, "AT", 3) == {"lambda": pytest.approx(fine)}


def test_the_search_never_reads_the_test_rows():
    data = small_set()
    hidden = replace(data, X=data.X.copy(), y=data.y.copy())
    hidden.X[50:], hidden.y[50:] = np.nan, 0
    assert ORDINAL.tune(hidden, "ALord-th", 0) == ORDINAL.tune(data, "ALord-th", 0)


def test_a_split_is_standardised_on_its_training_rows():
    data, setting = small_set(), {"C": 4.0, "gamma": 0.5}
    data.X[:20] *= 1.5
    X = (data.X - data.X[20:].mean(axis=0)) / data.X[20:].std(axis=0)
    model = AllThresholdClassifier(kernel="rbf", **setting).fit(X[20:], data.y[20:])
    error = np.abs(model.predict(X[:20]) - data.y[:20]).mean()
    assert KERNEL.evaluate(data, "SVORIM", 1, 0, setting).score == pytest.approx(error)


@pytest.mark.parametrize("name", ["ordinal", "kernel"])
def test_the_command_downloads_diabetes_and_lands_near_the_paper(server, capsys, name):
    (found,) = run(capsys, f"{name} --datasets diabetes --models ALord-th")
    assert len(server.requests) == 3
    assert (found["dataset"], found["model"], found["published"]) == ("diabetes", "ALord-th", 0.696)
    assert abs(found["mean"] - 0.696) < 2 * found["stderr"] < 0.1
    assert not found["unconverged"]


def test_missing_and_broken_data_are_explained(server, capsys, tmp_path):
    with pytest.raises(MissingDataError, match=r"no bank-eqfreq\.csv"):
        run(capsys, "ordinal --datasets bank --data", tmp_path)
    for text, complaint in (("a,label\n1,2\n", "950 rows"), ("a,label\nx,2\n", "not a readable")):
        (tmp_path / "stocks.csv").write_text(text)
        with pytest.raises(ValueError, match=complaint):
            load("stocks", tmp_path, 0)
    shutil.copy(data_folder("ordinal") / "diabetes.csv", tmp_path)
    with pytest.raises(MissingDataError, match="diabetes_splits"):
        load("diabetes", tmp_path, 0)
    (tmp_path / "diabetes_splits.csv").write_text("split,part,row\n0,train,1\n")
    with pytest.raises(ValueError, match="20 times"):
        load("diabetes", tmp_path, 0)
    assert not server.requests
    server.fault = "hang up"
    with pytest.raises(MissingDataError, match="put them in"):
        run(capsys, "kernel")
