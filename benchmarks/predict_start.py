"""``python -m benchmarks.predict_start [COMMIT ...]``: the whole ``advord predict`` process.

It runs beside ``import pandas`` and beside any earlier commits, each on a model that it trained.
"""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import show

ROOT = Path(__file__).resolve().parents[1]
MODELS = {
    "Linear": "--model ordinal",
    "RBF kernel": "--model ordinal --kernel rbf",
    "Automatic": "--model auto",
    "Gaussian": "--model error --bins 2",
}
N_TRAINING_ROWS = 1600
N_LARGE_ROWS = 200_000
N_NUMBER_COLUMNS = 11
N_REPEATS = 5


def predict_start(commits: Sequence[str] = ()) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        trees = {"Now": ROOT} | {commit: _export(commit, folder) for commit in commits}
        _table(N_TRAINING_ROWS).to_csv(folder / "small.csv", index=False)
        _table(N_LARGE_ROWS).to_csv(folder / "large.csv", index=False)
        rows = []
        for model, flags in MODELS.items():
            fit = f"-m advord fit small.csv --target y --folds 2 --quiet {flags} --out".split()
            trained = {
                version: tree
                for version, tree in trees.items()
                if _cpu_seconds([*fit, f"{model}-{version}"], tree, folder, check=tree == ROOT)
            }
            tables = {"small.csv": N_TRAINING_ROWS}
            if model == "Linear":  # whose time is nearly all reading and writing
                tables["large.csv"] = N_LARGE_ROWS
            for table, n_rows in tables.items():
                runs = {"pandas": (["-c", "import pandas"], ROOT)} | {
                    version: (["-m", "advord", "predict", f"{model}-{version}", table], tree)
                    for version, tree in trained.items()
                }
                times = [
                    [_cpu_seconds(*run, folder) for run in runs.values()] for _ in range(N_REPEATS)
                ]
                least = dict(zip(runs, np.min(times, axis=0).tolist(), strict=True))
                ratios = [least["Now"] / least.get(one, np.nan) for one in ["pandas", *commits]]
                rows.append([model, f"{n_rows:,}", *(f"{x:.2f}" for x in [least["Now"], *ratios])])
    header = ["Model", "Rows", "CPU seconds", "Ratio to `import pandas`"]
    show("`advord predict`", header + [f"Ratio to {commit}" for commit in commits], rows)


def _table(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, N_NUMBER_COLUMNS)).round(3)
    y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n_rows), [-1.5, -0.5, 0.5, 1.5])
    X[rng.random(n_rows) < 0.05, -1] = np.nan
    town = rng.choice(["Bern", "Basel", "Zürich"], n_rows)
    return pd.DataFrame(X).add_prefix("x").assign(town=town, y=y)


def _export(commit: str, folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", commit, "advord"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / commit, filter="data")
    return folder / commit


def _cpu_seconds(arguments: list[str], tree: Path, folder: Path, check: bool = True) -> float:
    """0 if the process fails, as an earlier commit does for a model that it lacks."""
    # An installed package has its bytecode, so the first run may leave it for the others.
    cache = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    environment = os.environ | cache | {"PYTHONPATH": str(tree)}
    command = [sys.executable, *arguments]
    before = os.times()
    done = subprocess.run(command, cwd=folder, env=environment, check=check, capture_output=True)
    after = os.times()
    return 0.0 if done.returncode else sum(after[2:4]) - sum(before[2:4])


if __name__ == "__main__":
    predict_start(sys.argv[1:])
