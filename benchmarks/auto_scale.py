"""``python -m benchmarks.auto_scale [ROWS ...]``: the automatic model's time and memory by rows."""

import argparse
import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from advord import AutoOrdinalClassifier
from benchmarks.harness import Split, measure, show, synthetic

_TEST_ROWS, _SHOPS = 5000, 2000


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


def _row(n_train: int) -> list[str]:
    data, model, seconds = _table(n_train), AutoOrdinalClassifier(), []

    def fit() -> None:
        start = time.process_time()
        model.fit(data.X, data.y)
        seconds.append(time.process_time() - start)

    (cost,) = measure(fit)
    return [
        f"{n_train:,}",
        f"{min(seconds):.0f}",
        f"{cost.megabytes:,.0f}",
        f"{data.error(model):.3f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.auto_scale", description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[20_000, 200_000])
    with threadpool_limits(1):
        rows = [_row(n_train) for n_train in parser.parse_args().rows]
    show("The automatic model by rows", ["Rows", "CPU seconds", "Added MB", "Test MAE"], rows)


if __name__ == "__main__":
    main()
