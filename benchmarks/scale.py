"""Large problems, the search, threads, SAG, and the cost of starting."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize
from threadpoolctl import ThreadpoolController

from advord import AdversarialOrdinalClassifier as Ours
from advord import AdversarialOrdinalClassifierCV
from benchmarks.harness import Cost, Split, measure, ordinal_set, show, synthetic

_HELD_OUT = 20_000


def _dense(n_rows: int, width: int, n_classes: int, *, curved: bool = False) -> Split:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + _HELD_OUT, width))
    signal = X @ rng.normal(size=width) / np.sqrt(width)
    return synthetic(X, signal + X[:, 0] * X[:, 1] / 2 if curved else signal, n_classes, n_rows)


def _sparse(*, unit_length: bool) -> Split:
    rng, n_rows, width = np.random.default_rng(0), 100_000 + _HELD_OUT, 50_000
    columns = rng.integers(width, size=50 * n_rows, dtype=np.int32)
    starts = 50 * np.arange(n_rows + 1, dtype=np.int32)
    X = sparse.csr_array((rng.normal(size=50 * n_rows), columns, starts), shape=(n_rows, width))
    X.sum_duplicates()
    X = normalize(X) if unit_length else X
    return synthetic(X, X @ rng.normal(size=width), 5, 100_000)


def _row(name: str, model: Ours, data: Split, cost: Cost) -> list[str]:
    return [name, *cost.cells(), f"{model.duality_gap_:.0e}", f"{data.error(model):.3f}"]


def large() -> None:
    million, tenth = _dense(1_000_000, 50, 10), _dense(100_000, 50, 10)
    models = Ours(temperature=0), Ours(temperature=0)
    product, full, part = measure(
        partial(np.matmul, million.X.T, million.X),
        partial(models[0].fit, million.X, million.y),
        partial(models[1].fit, tenth.X, tenth.y),
    )
    rows = [
        _row("1,000,000 x 50, K = 10, temperature 0", models[0], million, full),
        _row("100,000 x 50, K = 10, temperature 0", models[1], tenth, part),
    ]
    note = (
        f"- The million rows take {full.seconds / product.seconds:.1f} times one `X.T @ X` "
        f"({product.seconds:.3g} s), {full.seconds / part.seconds:.1f} times the 100,000 rows, and "
        f"{full.megabytes * 1e6 / million.X.nbytes:.2f} of X in extra memory."
    )
    soft = Ours()
    (cost,) = measure(partial(soft.fit, million.X, million.y))
    rows.insert(0, _row("1,000,000 x 50, K = 10", soft, million, cost))
    del million
    others = {
        "Sparse 100,000 x 50,000, rows of unit length": (Ours(), _sparse(unit_length=True)),
        "The same, standard normal entries": (Ours(), _sparse(unit_length=False)),
        "RBF, 200,000 x 20, 500 landmarks": (
            Ours(kernel="rbf", n_landmarks=500, random_state=0),
            _dense(200_000, 20, 5, curved=True),
        ),
    }
    for name, (model, data) in others.items():
        rows.append(_row(name, model, data, *measure(partial(model.fit, data.X, data.y))))
    show("Large problems", ["Problem", "Seconds", "Peak MB", "Gap", "Held-out MAE"], rows, note)


def search() -> None:
    data, Cs, gammas = (
        ordinal_set("stocks", 665),
        2.0 ** np.arange(0, 13, 3),
        2.0 ** np.arange(-12, 1, 3),
    )
    searches: list[Any] = [
        AdversarialOrdinalClassifierCV(kernel="rbf", temperature=0, Cs=Cs, gammas=gammas),
        GridSearchCV(Ours(kernel="rbf", temperature=0), {"C": Cs, "gamma": gammas}),
    ]
    costs = measure(*(partial(one.fit, data.X, data.y) for one in searches))
    rows = [
        [
            type(one).__name__,
            *cost.cells(),
            f"{cost.seconds / costs[0].seconds:.1f}",
            f"{data.error(one):.3f}",
        ]
        for one, cost in zip(searches, costs, strict=True)
    ]
    apart = np.abs(np.subtract(*(one.cv_results_["mean_test_score"] for one in searches)))
    note = (
        f"- The mean scores differ at {np.count_nonzero(apart > 1e-12)} of {len(apart)} points, by "
        f"at most {apart.max():.4f}; one prediction is worth {1 / len(data.y):.4f}."
    )
    show(
        "A 5 x 5 search on stocks",
        ["Search", "Seconds", "Peak MB", "Times ours", "Held-out MAE"],
        rows,
        note,
    )


def threads() -> None:
    cases = {
        "1,000,000 x 50": (Ours(), _dense(1_000_000, 50, 10)),
        "The same at temperature 0": (Ours(temperature=0), _dense(1_000_000, 50, 10)),
        "10,000 x 20, exact RBF": (Ours(kernel="rbf"), _dense(10_000, 20, 5, curved=True)),
        "20,000 x 20, exact RBF": (Ours(kernel="rbf"), _dense(20_000, 20, 5, curved=True)),
        "50,000 x 20, 500 landmarks": (
            Ours(kernel="rbf", n_landmarks=500, random_state=0),
            _dense(50_000, 20, 5, curved=True),
        ),
    }

    def fit(model: Ours, data: Split, n_threads: int) -> None:
        with pools.limit(limits=n_threads):
            model.fit(data.X, data.y)

    rows, pools = [], ThreadpoolController()
    for name, (model, data) in cases.items():
        seconds = [
            cost.seconds for cost in measure(*(partial(fit, model, data, n) for n in (1, 2)))
        ]
        rows.append([name, *(f"{each:.3g}" for each in seconds), f"{seconds[0] / seconds[1]:.2f}"])
    show("Two threads against one", ["Problem", "One, seconds", "Two, seconds", "Speed-up"], rows)


def sag() -> None:
    rows = []
    for name, features in (
        ("boston", "threshold"),
        ("boston", "multiclass"),
        ("abalone", "threshold"),
    ):
        data = ordinal_set(name)
        optimum = Ours(features=features, temperature=0, tol=1e-9).fit(data.X, data.y).objective_
        for epochs in 100, 1000:
            model = Ours(
                features=features, temperature=0, solver="sag", max_iter=epochs, random_state=0
            )
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                (cost,) = measure(partial(model.fit, data.X, data.y))
            figures = f"{model.objective_ / optimum - 1:.0e}", f"{model.duality_gap_:.0e}"
            rows.append([f"{name}, {features}", str(epochs), f"{cost.seconds:.2g}", *figures])
    show("SAG, C = 1", ["Problem", "Epochs", "Seconds", "Above the optimum", "Certified gap"], rows)


def start() -> None:
    """Whole processes. Each kind of fit has a compilation cache of its own, which begins empty."""
    code = (
        "import advord, numpy as np; X = np.random.default_rng(0).normal(size=(99, 3)); "
        "advord.AdversarialOrdinalClassifier({}).fit(X, X.sum(axis=1).round())"
    )

    def seconds(cache: str, *arguments: str) -> float:
        environment, begun = os.environ | {"NUMBA_CACHE_DIR": cache}, time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments], env=environment, check=True, capture_output=True
        )
        return time.perf_counter() - begun

    commands = {
        "import advord": ("-c", "import advord"),
        "advord --help": ("-m", "advord", "--help"),
    }
    for options in "", "features='multiclass'", "temperature=0", "kernel='rbf'":
        commands[f"fit({options})"] = "-c", code.format(options)
    rows = []
    for name, arguments in commands.items():
        with tempfile.TemporaryDirectory() as cache:
            first, later = seconds(cache, *arguments), seconds(cache, *arguments)
        rows.append([f"`{name}`", f"{first:.2f}", f"{later:.2f}", f"{first / later:.1f}"])
    show("Starting", ["Process", "First, seconds", "Later, seconds", "Ratio"], rows)
