"""Data, timing and memory for the benchmarks."""

import ctypes
import gc
import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler
from tabulate import tabulate

from advord._utils.typing import Floats, Ints

DATA = Path(os.environ.get("ADVORD_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
_REPEATS = 5
_ENOUGH_SECONDS = 4.0


@dataclass(frozen=True)
class Cost:
    """The best wall time of several runs, and the most that one run added to the process."""

    seconds: float
    megabytes: float

    def cells(self) -> list[str]:
        return [f"{self.seconds:.3g}", f"{self.megabytes:.0f}"]


@dataclass(frozen=True, eq=False)
class Split:
    X: Any
    y: Ints
    X_test: Any
    y_test: Ints

    def error(self, fitted: Any) -> float:
        return float(np.abs(fitted.predict(self.X_test) - self.y_test).mean())

    def refit_error(self, model: Any) -> float:
        return self.error(clone(model).fit(self.X, self.y))


def ordinal_set(name: str, n_train: int | None = None) -> Split:
    """Shuffled with seed 0 and standardised on the training rows, which are all by default."""
    paths = list((DATA / "ordinal").glob(f"{name}.csv*"))
    if not paths:
        raise SystemExit(f"No {name}.csv in {DATA / 'ordinal'}; set ADVORD_DATA.")
    table = np.random.default_rng(0).permutation(np.loadtxt(paths[0], delimiter=",", skiprows=1))
    X, y = table[:, :-1], np.unique(table[:, -1], return_inverse=True)[1]
    n_train = n_train or len(y)
    X = StandardScaler().fit(X[:n_train]).transform(X)
    return Split(X[:n_train], y[:n_train], X[n_train:], y[n_train:])


def synthetic(X: Any, signal: Floats, n_classes: int, n_train: int) -> Split:
    """Equal classes that follow ``signal`` plus half as much noise."""
    score = signal / signal.std() + 0.5 * np.random.default_rng(1).normal(size=len(signal))
    y = score.argsort().argsort() * n_classes // len(score)
    return Split(X[:n_train], y[:n_train], X[n_train:], y[n_train:])


def measure(*runs: Callable[[], Any]) -> list[Cost]:
    """Run each in turn, several times over, so that a slow spell of the machine hits them alike."""
    times: list[list[float]] = [[] for _ in runs]
    peaks = []
    for repeat in range(_REPEATS):
        for run, seconds in zip(runs, times, strict=True):
            if sum(seconds) > _ENOUGH_SECONDS:
                continue
            before = _reset_peak() if repeat == 0 else np.nan
            start = time.perf_counter()
            run()
            seconds.append(time.perf_counter() - start)
            if repeat == 0:
                peaks.append(_peak_megabytes() - before)
    return [Cost(min(seconds), peak) for seconds, peak in zip(times, peaks, strict=True)]


def geometric_mean(values: Sequence[float]) -> float:
    return float(np.exp(np.mean(np.log(values))))


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return tabulate(rows, header, "github", disable_numparse=True)


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[str]], *notes: str) -> None:
    print(f"### {title}\n\n{markdown_table(header, rows)}\n", *notes, "", sep="\n", flush=True)


def _reset_peak() -> float:
    """Restart the resident high-water mark, which also sees what C and numba allocate."""
    gc.collect()
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # or the run would reuse freed pages unseen
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:  # not Linux
        return np.nan
    return _peak_megabytes()


def _peak_megabytes() -> float:
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 / 1e6 if found else np.nan
