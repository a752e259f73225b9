"""``python -m benchmarks.predict_start``: a whole ``advord predict`` beside importing pandas."""

import os
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd

from advord._cli.main import main
from benchmarks.harness import show

MODELS = {
    "Linear": "",
    "RBF kernel": "--kernel rbf",
    "Automatic": "--model auto",
    "Gaussian": "--model error --bins 2",
}
N_ROWS, N_COLUMNS, N_REPEATS = 1600, 11, 5


def predict_seconds() -> dict[str, float]:
    """The least CPU time of each process, over runs in turn. The first entry imports pandas."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, N_COLUMNS)).round(3)
    y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=N_ROWS), [-1.5, -0.5, 0.5, 1.5])
    commands = {"`import pandas`": ["-c", "import pandas"]}
    with tempfile.TemporaryDirectory() as folder:
        table = str(Path(folder, "table.csv"))
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(table, index=False)
        for name, options in MODELS.items():
            model = str(Path(folder, name))
            with redirect_stdout(StringIO()):
                flags = f"--target y --folds 2 --quiet {options}".split()
                main(["fit", table, "--out", model, *flags])
            commands[name] = ["-m", "advord", "predict", model, table]
        runs = [
            [_cpu_seconds(words, folder) for words in commands.values()] for _ in range(N_REPEATS)
        ]
    return dict(zip(commands, np.min(runs, axis=0).tolist(), strict=True))


def predict_start() -> None:
    seconds = predict_seconds()
    base = next(iter(seconds.values()))
    rows = [[name, f"{value:.2f}", f"{value / base:.2f}"] for name, value in seconds.items()]
    show(f"`advord predict` on {N_ROWS:,} rows", ["Process", "CPU seconds", "Ratio"], rows)


def _cpu_seconds(arguments: list[str], cache: str) -> float:
    # An installed package has its bytecode, so the first run may leave it for the others.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
    before = os.times()
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


if __name__ == "__main__":
    predict_start()
