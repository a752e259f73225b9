"""``python -m benchmarks [PART ...]``: time us and the peers in turn, in one process."""

import argparse
import sys
import time
from itertools import product

from threadpoolctl import threadpool_limits

from advord import AdversarialOrdinalClassifier
from benchmarks import baselines, gaussian, peers, ratings, scale, shapes
from benchmarks.harness import ordinal_set
from benchmarks.predict_start import predict_start

PARTS = {
    "ratings-linear": ratings.linear,
    "ratings-kernel": ratings.kernel,
    "linear": peers.linear,
    "kernel": peers.kernel,
    "cvxpy": peers.cvxpy,
    "large": scale.large,
    "shapes": shapes.main,
    "search": scale.search,
    "threads": scale.threads,
    "sag": scale.sag,
    "start": scale.start,
    "predict": predict_start,
    "baselines": baselines.main,
    "gaussian": gaussian.main,
}


def _compile() -> None:
    """Run every compiled loop once. A slow first run would use up its case's repeats."""
    data = ordinal_set("calhousing-eqfreq", 8000)
    for features, temperature in product(("threshold", "multiclass"), (0, 1)):
        model = AdversarialOrdinalClassifier(features=features, temperature=temperature)
        model.fit(data.X, data.y).set_params(kernel="rbf").fit(data.X[:200], data.y[:200])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    print("One thread, compiled code warm. The peers fit other losses, to their own tolerances.\n")
    _compile()
    with threadpool_limits(1):
        for part in parts:
            begun = time.perf_counter()
            PARTS[part]()
            print(f"{part} took {time.perf_counter() - begun:.0f} s", file=sys.stderr)


main()
