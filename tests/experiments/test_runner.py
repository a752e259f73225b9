import warnings
from dataclasses import replace

import numpy as np
import pytest
from joblib import parallel_config
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from advord._experiments import report, runner
from advord._experiments.runner import (
    Experiment,
    MissingDataError,
    Outcome,
    Published,
    Table,
    run_experiment,
)


class Toy:
    """An experiment that logs its work, and can be interrupted."""

    def __init__(self):
        self.data = {"a": np.array([1.0]), "b": np.array([2.0])}
        self.calls, self.interrupt_at = [], None
        self.experiment = Experiment(
            name="toy",
            tables=(Table("Loss", ("a", "b", "absent"), ("good", "bad")),),
            published={("a", "good"): Published(1.25), ("absent", "good"): Published(7.5)},
            n_splits=3,
            higher_is_better=False,
            load=self.load,
            tune=self.tune,
            evaluate=self.evaluate,
            digits=2,
            show_times=False,
        )

    def load(self, name, folder, seed):
        if name not in self.data:
            raise MissingDataError("It is lost.")
        return self.data[name]

    def tune(self, data, model, seed):
        self.calls.append("tune")
        return {"penalty": 10 * (model == "bad")}

    def evaluate(self, data, model, split, seed, settings):
        if len(self.calls) == self.interrupt_at:
            raise KeyboardInterrupt
        self.calls.append("fit")
        if model == "bad" and split == 0:
            warnings.warn("short", ConvergenceWarning, stacklevel=1)
        return Outcome(data[0] + split + seed + settings["penalty"], 0.5)

    def run(self, **options):
        self.calls.clear()
        return run_experiment(self.experiment, **options)


def test_an_interrupted_run_resumes_where_it_stopped(tmp_path):
    toy = Toy()
    expected = report.records(toy.run())
    assert toy.calls == ["tune"] * 4 + ["fit"] * 12
    toy.interrupt_at = 9
    with pytest.raises(KeyboardInterrupt):
        toy.run(cache=tmp_path)
    toy.interrupt_at = None
    assert report.records(toy.run(cache=tmp_path)) == expected
    assert toy.calls == ["fit"] * 7
    assert report.records(toy.run(cache=tmp_path)) == expected
    assert toy.calls == []


def test_the_cache_serves_nothing_of_other_data_seeds_or_code(tmp_path, monkeypatch):
    toy = Toy()
    toy.run(cache=tmp_path)
    toy.data["a"] = np.array([5.0])
    assert toy.run(cache=tmp_path).cells["a", "good"].mean == 6
    assert len(toy.calls) == 8
    assert toy.run(cache=tmp_path, seed=1).cells["a", "good"].mean == 7
    monkeypatch.setattr(runner, "_code_hash", lambda: "another version")
    toy.run(cache=tmp_path)
    assert len(toy.calls) == 16


@pytest.mark.parametrize("damage", ["", '{"name": ', "[]", '{"name": "other", "result": {}}'])
def test_damaged_entries_are_computed_again(tmp_path, damage):
    toy = Toy()
    expected = report.records(toy.run(cache=tmp_path))
    for path in tmp_path.rglob("*.pkl"):
        path.write_text(damage)
    assert report.records(toy.run(cache=tmp_path)) == expected
    assert len(toy.calls) == 16


def test_two_processes_give_the_results_of_one(tmp_path):
    def evaluate(data, model, split, seed, settings):
        return Outcome(np.random.default_rng([seed, split, len(model)]).random(), 0.0)

    experiment = replace(
        Toy().experiment, load=lambda name, folder, seed: name, tune=None, evaluate=evaluate
    )
    one, two = (report.records(run_experiment(experiment, n_jobs=n)) for n in (1, 2))
    assert one == two
    run_experiment(experiment, n_jobs=2, cache=tmp_path)
    kept = run_experiment(replace(experiment, evaluate=None), cache=tmp_path)
    assert report.records(kept) == one


def test_subsets():
    toy = Toy()
    assert list(toy.run(datasets=["B"], models=["good"]).cells) == [("b", "good")]
    with pytest.raises(ValueError, match=r"no model 'best' here\. Choose from: good, bad"):
        toy.run(models=["best"])
    with pytest.raises(MissingDataError):
        toy.run(datasets=["a", "absent"])
    assert toy.calls == []


def test_markdown():
    text = report.as_markdown(Toy().run())
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    assert ["a", "**2.00** ± 0.58", "1.25", "12.00 ± 0.58 !", ""] in rows
    assert ["absent", "not run", "7.50", "not run", ""] in rows
    assert ["average of 2", "2.50", "", "12.50", ""] in rows
    assert ["times bold", "2", "", "0", ""] in rows
    assert "! means that a fit missed its tolerance" in text
    assert "Not run: absent. It is lost." in text


def test_bold_marks_agree_with_scipy():
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(50):
        best = rng.normal(size=8)
        noise = rng.normal(size=8)
        other = best - 0.8 + noise - noise.mean()
        tied = stats.ttest_rel(best, other).pvalue >= 0.05
        marks = report.among_best({"a": best, "b": other, "c": best}, higher_is_better=True)
        assert marks == ({"a", "b", "c"} if tied else {"a", "c"})
        verdicts.add(tied)
    assert verdicts == {True, False}


def load_name(name, folder, seed):
    return name


def evaluate_length(data, *_):
    return Outcome(float(len(data)), 0.0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_joblibs_multiprocessing_back_end_gives_the_same_results(tmp_path):
    experiment = replace(Toy().experiment, load=load_name, tune=None, evaluate=evaluate_length)
    with parallel_config(backend="multiprocessing"):
        results = run_experiment(experiment, n_jobs=2, cache=tmp_path)
    assert report.records(results) == report.records(run_experiment(experiment))
