"""Clarabel and OSQP: their optima, Ctrl-C, errors and threads."""

import csv
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cvxpy as cp
import numpy as np
import osqp
import pytest
from scipy import sparse

import advord
from tests.data import ordinal_set, paper_model, ratings

X, y = ratings(n=60)
HARD, SOFT = (
    list(csv.DictReader(Path(__file__).with_name(name).read_text().splitlines()))
    for name in ("optima.csv", "soft-optima.csv")
)
# benchmarks/convex_optima.py runs every row.
QUICK = [(row, "osqp") for row in HARD[2::7]] + [
    (row, "clarabel")
    for row in SOFT
    if row["features"] == "threshold" or row["dataset"] == "diabetes"
]


def fit_reference(row, solver):
    names = "C", "gamma", "intercept_penalty", "temperature"
    model = paper_model(features=row["features"], kernel=row["kernel"], solver=solver)
    model.set_params(**{name: float(row[name]) for name in names if row.get(name)})
    model.set_params(fit_intercept=row.get("fit_intercept") != "False")
    return model.fit(*ordinal_set(row["dataset"]))


@pytest.mark.parametrize(("row", "solver"), QUICK, ids=["-".join(row.values()) for row, _ in QUICK])
@pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")
def test_reference_optima(row, solver):
    model = fit_reference(row, solver)
    assert model.objective_ == pytest.approx(float(row["objective"]), rel=2e-6)


@pytest.mark.parametrize("features", ["threshold", "multiclass"])
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (X, {"C": 1e-6}),
        (X, {"C": 4096}),
        (X, {"C": 256, "kernel": "rbf"}),
        (X + 2000, {"loss": "squared"}),
        (X * [1e4, 1, 1, 1], {"loss": advord.WeightedAbsolute(3, 1, [0, 1, 2, 5])}),
        (sparse.csr_array(X + 1), {"class_weight": {0: 30}}),
    ],
)
def test_osqp_reaches_the_optimum(features, rows, options):
    model = paper_model(features=features, **options)
    expected = model.fit(rows, y).objective_
    model.set_params(solver="osqp").fit(rows, y)
    assert model.objective_ == pytest.approx(expected, rel=2e-6)


@pytest.mark.skipif(sys.platform == "win32", reason="OSQP traps the console's event there")
@pytest.mark.parametrize(
    "call",
    [
        lambda: paper_model(solver="osqp").fit(X, y),
        lambda: advord.solve_game(X, y, method="lp", solver="OSQP"),
    ],
    ids=["fit", "game"],
)
def test_ctrl_c_inside_osqp_is_a_keyboard_interrupt(call, monkeypatch):
    solve = osqp.OSQP.solve

    def interrupted(self, **options):
        self.update_settings(max_iter=10**9, check_termination=0, time_limit=20)
        timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
        timer.start()
        result = solve(self, **options)
        timer.join()
        return result

    monkeypatch.setattr(osqp.OSQP, "solve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        call()


def test_an_error_in_setting_up_osqp_surfaces(monkeypatch):
    def fail(*args, **options):
        raise MemoryError("no room")

    monkeypatch.setattr(osqp.OSQP, "setup", fail)
    with pytest.raises(MemoryError, match="no room"):
        paper_model(solver="osqp").fit(X, y)
    with pytest.raises(cp.SolverError, match="no room"):
        advord.solve_game(X, y, method="lp", solver="OSQP")


@pytest.mark.parametrize("solver", ["clarabel", "osqp"])
def test_fits_in_threads_leave_the_warning_filters_alone(solver, monkeypatch):
    paper_model(solver=solver).fit(X, y)  # imports add filters of their own
    added = []
    monkeypatch.setattr(warnings, "filterwarnings", lambda *args, **kw: added.append((args, kw)))
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(lambda _: paper_model(solver=solver).fit(X, y), range(6)))
    assert not added
    assert np.ptp([model.objective_ for model in models]) == 0


def test_an_inexact_answer_gives_our_warning_alone():
    with pytest.warns() as caught:
        paper_model(solver="clarabel", max_iter=3).fit(X, y)
    assert [warning.category.__name__ for warning in caught] == ["ConvergenceWarning"]
