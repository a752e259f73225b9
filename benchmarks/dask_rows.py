"""The ordinal model on rows that are made on the workers: passes, bytes and the client's memory.

Run it as ``python -m benchmarks.dask_rows``. It starts a cluster of two processes on loopback.
"""

import argparse
import pickle
import resource
import sys
import tempfile
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from scipy.stats import norm

from advord import AdversarialOrdinalClassifier

NOISE = 0.5  # beside a signal of unit variance
# By default Dask has glibc give back every freed array, so each block faults its pages in anew.
KEEP_FREED_MEMORY = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}


def partition(seed, n_rows, n_columns, n_classes, log):
    """Uniform columns of unit variance, and equally common labels. Each call is logged."""
    with open(log, "ab") as calls:
        calls.write(b".")
    random = np.random.default_rng([1, seed])
    X = random.random((n_rows, n_columns))
    X -= 0.5
    X *= np.sqrt(12)
    direction = np.random.default_rng(0).normal(size=n_columns)
    latent = X @ direction / np.linalg.norm(direction) + NOISE * random.normal(size=n_rows)
    cuts = norm.ppf(np.arange(1, n_classes) / n_classes, scale=np.hypot(1, NOISE))
    return X, np.searchsorted(cuts, latent)


def table(options, log):
    """X and y, which are never stored: every pass makes each partition again."""
    n_rows, shape = options.partition, (options.partition, options.columns)
    parts = [
        dask.delayed(partition)(seed, *shape, options.classes, str(log))
        for seed in range(options.rows // n_rows)
    ]
    X = da.concatenate([da.from_delayed(part[0], shape, np.float64) for part in parts])
    return X, da.concatenate([da.from_delayed(part[1], (n_rows,), np.intp) for part in parts])


def measured_fit(client, options, temperature, log):
    X, y = table(options, log)
    received = []

    def counting(graph, keys, **settings):
        results = client.get(graph, keys, **settings)
        sizes = []
        rest = pickle.dumps(results, 5, buffer_callback=lambda one: sizes.append(one.raw().nbytes))
        received.append(len(rest) + sum(sizes))
        return results

    def seconds():
        return sum(client.run(time.process_time).values()), time.process_time(), time.monotonic()

    model = AdversarialOrdinalClassifier(
        features=options.features, temperature=temperature, row_budget=options.budget
    )
    before = seconds()
    with dask.config.set(scheduler=counting):
        model.fit(X, y)
    workers, own, wall = np.subtract(seconds(), before)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "temperature": temperature,
        "gap": f"{model.duality_gap_:.1e}",
        "passes, as partitions made over partitions": f"{log.stat().st_size / X.npartitions:.2f}",
        "gap after each pass": " ".join(f"{gap:.0e}" for gap in model.gap_history_),
        "MB received in each round": " ".join(f"{size / 1e6:.3f}" for size in received),
        "client's peak MB so far": peak // (10**6 if sys.platform == "darwin" else 10**6 / 1024),
        "workers' CPU seconds": round(workers),
        "client's CPU seconds": round(own),
        "seconds": round(wall),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--columns", type=int, default=50)
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--partition", type=int, default=200_000, help="rows in each")
    parser.add_argument("--budget", type=int, help="the estimator's row_budget")
    parser.add_argument("--features", default="threshold")
    parser.add_argument("--temperatures", type=float, nargs="+", default=[1.0, 0.0])
    options = parser.parse_args()
    with (
        dask.config.set(KEEP_FREED_MEMORY),
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
        ) as cluster,
        Client(cluster) as client,
    ):
        for number, temperature in enumerate(options.temperatures):
            figures = measured_fit(client, options, temperature, Path(folder, f"{number}.log"))
            print(
                *(f"{name}: {value}" for name, value in figures.items()), "", sep="\n", flush=True
            )


if __name__ == "__main__":
    main()
