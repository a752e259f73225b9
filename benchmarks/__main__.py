"""``python -m benchmarks [PART ...]``: time us and the peers in turn, in one process."""

import argparse
import io
import sys
import time
from contextlib import redirect_stdout
from functools import partial
from itertools import product
from pathlib import Path

from threadpoolctl import threadpool_limits

from advord import AdversarialOrdinalClassifier
from benchmarks import baselines, gaussian, peers, processes, ratings, scale, shapes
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
    "exact": processes.exact,
}
# These take the folder of an earlier release.
RELEASE_PARTS = {
    "release-kernel": processes.release_kernel,
    "release-search": processes.release_search,
    "release-others": processes.release_others,
}
RESULTS = Path(__file__).with_name("results")


def _compile() -> None:
    """Run every compiled loop once. A slow first run would use up its case's repeats."""
    data = ordinal_set("calhousing-eqfreq", 8000)
    for features, temperature in product(("threshold", "multiclass"), (0, 1)):
        model = AdversarialOrdinalClassifier(features=features, temperature=temperature)
        model.fit(data.X, data.y).set_params(kernel="rbf").fit(data.X[:700], data.y[:700])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    names = ", ".join(PARTS | RELEASE_PARTS)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {names}")
    parser.add_argument("--release", type=Path, help="a checkout of an earlier release")
    arguments = parser.parse_args()
    runs = dict(PARTS)
    if arguments.release:
        if not (arguments.release / "advord").is_dir():
            parser.error(f"{arguments.release} holds no advord package")
        runs |= {name: partial(run, arguments.release) for name, run in RELEASE_PARTS.items()}
    parts = arguments.parts or runs
    if unknown := set(parts) - set(runs):
        parser.error(f"no such part, or it needs --release: {', '.join(sorted(unknown))}")
    print("One thread, compiled code warm. The peers fit other losses, to their own tolerances.\n")
    _compile()
    with threadpool_limits(1):
        for part in parts:
            begun = time.perf_counter()
            with redirect_stdout(io.StringIO()) as tables:
                runs[part]()
            print(tables.getvalue(), end="", flush=True)
            RESULTS.mkdir(exist_ok=True)
            heading = f"Written by `python -m benchmarks {part}`.\n\n"
            (RESULTS / f"{part}.md").write_text(heading + tables.getvalue().rstrip() + "\n")
            print(f"{part} took {time.perf_counter() - begun:.0f} s", file=sys.stderr)


main()
