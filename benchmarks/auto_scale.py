"""``python -m benchmarks.auto_scale [ROWS ...]``: time and memory by rows, and for one new row."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import advord
from benchmarks.harness import Split, measure, show, synthetic

_TEST_ROWS = 5000
_SHOPS = 2000
_CALLS = 200


def _table(n_train: int) -> Split:
    """Ten numbers, one with blanks, and two text columns of 5 and 2,000 categories."""
    rng, n_rows = np.random.default_rng(0), n_train + _TEST_ROWS
    x = rng.normal(size=(n_rows, 10))
    region, shop = rng.integers(5, size=n_rows), rng.integers(_SHOPS, size=n_rows)
    signal = x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 2] * x[:, 3] + 0.4 * region
    signal += 0.7 * rng.normal(size=_SHOPS)[shop]
    x[rng.random(n_rows) < 0.1, 0] = np.nan
    frame = pd.DataFrame(x).add_prefix("x")
    frame = frame.assign(region=[f"r{i}" for i in region], shop=[f"s{i}" for i in shop])
    return synthetic(frame, signal, 5, n_train)


def _milliseconds(predict: Callable[[Any], Any], rows: pd.DataFrame) -> float:
    """The median CPU time of a call on one row."""
    seconds = []
    for index in range(_CALLS):
        row = rows[index : index + 1]
        start = time.process_time()
        predict(row)
        seconds.append(time.process_time() - start)
    return 1000 * float(np.median(seconds))


def _row(n_train: int, folder: Path) -> list[str]:
    data = _table(n_train)
    model = advord.AutoOrdinalClassifier()
    seconds = []

    def fit() -> None:
        start = time.process_time()
        model.fit(data.X, data.y)
        seconds.append(time.process_time() - start)

    (cost,) = measure(fit)
    advord.save(model, folder / "model.advord")
    loaded = advord.load(folder / "model.advord")
    return [
        f"{n_train:,}",
        f"{min(seconds):.0f}",
        f"{cost.megabytes:,.0f}",
        f"{data.error(loaded):.3f}",
        f"{_milliseconds(loaded.predict_proba, data.X_test):.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.auto_scale", description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[20_000, 200_000, 1_000_000])
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        advord.AutoOrdinalClassifier().fit([[0], [1]] * 20, [0, 1] * 20)  # imports are not timed
        rows = [_row(n_train, Path(folder)) for n_train in parser.parse_args().rows]
    header = ["Rows", "CPU seconds", "Added MB", "Test MAE", "One row, ms"]
    show("The automatic model by rows", header, rows)


if __name__ == "__main__":
    main()
