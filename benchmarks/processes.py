"""Fits in processes of their own: beside an earlier release, and on 40,000 rows beside REDSVM."""

import os
import pickle
import select
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil

from benchmarks.harness import DATA, Split, geometric_mean, show
from benchmarks.ratings_data import RatingTable, encoded, rating_tables

_ROOT = Path(__file__).resolve().parents[1]
_ORDINAL = "advord.AdversarialOrdinalClassifier"
_SOFT_RBF = {"kernel": "rbf", "temperature": 1.0}
_FEWEST_ROWS = 2000
_MOST_ROWS = 4000
_SEARCH_ROWS = 2100
_SEARCH_TABLES = 2  # the earlier release takes over a minute on each
_WARMING_ROWS = 700  # enough to take the same compiled loops as a large fit
_ENOUGH_SECONDS = 0.3  # of repeats
_REPEATS = 7
_EXACT_ROWS = 40_000
_PATIENCE = 2  # times our seconds, after which REDSVM is stopped


class Timing(NamedTuple):
    cpu_seconds: float
    peak_bytes: float
    gap: float


class _Worker(subprocess.Popen):
    def fit(self, path: str, options: Any, X: Any, y: Any, limit: float = np.inf) -> Timing:
        """Raises ``TimeoutError`` once the process has run for ``limit`` CPU seconds."""
        pickle.dump((path, options, X, y), self.stdin)
        self.stdin.flush()
        while not select.select([self.stdout], [], [], 1.0)[0]:
            if psutil.Process(self.pid).cpu_times().user > limit:
                raise TimeoutError
        return Timing(*map(float, self.stdout.readline().split()))


@contextmanager
def _worker(root: Path) -> Iterator[_Worker]:
    settings = {"PYTHONPATH": str(root), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", _ROOT / "benchmarks" / "worker.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with _Worker(command, env=os.environ | settings, **pipes) as worker:
        try:
            yield worker
        finally:
            worker.kill()


def release_kernel(release: Path) -> None:
    cases = {"C = 32": _SOFT_RBF | {"C": 32}, "Multiclass": _SOFT_RBF | {"features": "multiclass"}}
    _compare("Soft RBF fits", release, _ORDINAL, cases, _tables(_FEWEST_ROWS, _MOST_ROWS))


def release_search(release: Path) -> None:
    tables = dict(list(_tables(_FEWEST_ROWS, _SEARCH_ROWS).items())[:_SEARCH_TABLES])
    _compare("The kernel search", release, f"{_ORDINAL}CV", {"Search": _SOFT_RBF}, tables)


def release_others(release: Path) -> None:
    cases = {
        "Linear, soft": {"temperature": 1.0},
        "Linear, temperature 0": {"temperature": 0.0},
        "RBF, temperature 0": {"temperature": 0.0, "kernel": "rbf"},
    }
    _compare("The linear models and the paper's", release, _ORDINAL, cases, _tables(0, 2000))


def exact() -> None:
    frame = pd.read_csv(
        DATA / "large" / "cces_ideology.csv.gz", keep_default_na=False, na_values=""
    )
    y = frame.pop("label").to_numpy()
    data = encoded(RatingTable("cces_ideology", frame, y).split(cap=_EXACT_ROWS))
    with _worker(_ROOT) as worker:
        worker.fit(_ORDINAL, _SOFT_RBF, data.X[:_WARMING_ROWS], data.y[:_WARMING_ROWS])
        ours = worker.fit(_ORDINAL, _SOFT_RBF, data.X, data.y)
    rows = [
        ["advord", f"{ours.cpu_seconds:.0f}", f"{ours.peak_bytes / 1e9:.2f}", f"{ours.gap:.0e}"]
    ]
    limit = _PATIENCE * ours.cpu_seconds
    with _worker(_ROOT) as worker:
        try:
            peer = worker.fit("skordinal.classifiers.REDSVM", {}, data.X, data.y, limit)
            rows.append(["REDSVM", f"{peer.cpu_seconds:.0f}", f"{peer.peak_bytes / 1e9:.2f}", ""])
        except TimeoutError:
            rows.append(["REDSVM", f"stopped, unfinished, at {limit:.0f}", "", ""])
    title = "An exact RBF fit of cces_ideology, {:,} x {}".format(*data.X.shape)
    show(title, ["Model", "CPU seconds", "The process's peak, GB", "Gap"], rows)


def _tables(fewest_rows: int, most_rows: int) -> dict[str, Split]:
    splits = {table.name: table.split(cap=most_rows) for table in rating_tables()}
    return {name: encoded(raw) for name, raw in splits.items() if len(raw.y) > fewest_rows}


def _compare(
    title: str, release: Path, path: str, cases: dict[str, Any], tables: dict[str, Split]
) -> None:
    rows = []
    ratios: dict[str, list[float]] = {label: [] for label in cases}
    gap = 0.0
    with _worker(release) as before, _worker(_ROOT) as now:
        for name, data in tables.items():
            row = [name, "{:,} x {}".format(*data.X.shape)]
            for label, options in cases.items():
                for worker in before, now:
                    worker.fit(_ORDINAL, options, data.X[:_WARMING_ROWS], data.y[:_WARMING_ROWS])
                runs: list[list[Timing]] = []
                while len(runs) < _REPEATS and sum(r[0][0] for r in runs) < _ENOUGH_SECONDS:
                    runs.append([each.fit(path, options, data.X, data.y) for each in (before, now)])
                old, new = np.array(runs)[..., 0].min(axis=0)
                gap = max(gap, runs[0][1].gap)
                ratios[label].append(old / new)
                row += [f"{old:.3g}", f"{new:.3g}", f"{old / new:.2f}"]
            rows.append(row)
    header = ["Table", "Size"]
    header += [
        cell for label in cases for cell in (f"{label}: before, s", "Now, s", "Times faster")
    ]
    notes = [
        f"- {label}: {geometric_mean(each):.2f} times as fast (geometric mean of {len(each)}), and "
        f"at least {min(each):.2f} times."
        for label, each in ratios.items()
    ]
    notes.append(f"- The largest certified gap is {gap:.0e}.")
    show(f"{title}, beside an earlier release", header, rows, *notes)
