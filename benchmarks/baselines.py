"""SVORIM and SVOREX beside skordinal's ``SVOR``, which wraps Chu and Keerthi's own C code.

Run as ``python -m benchmarks.baselines``. ADVORD_DATA names the data folder; without it, the sets
are downloaded. With the argument ``plain-ovo`` it instead runs ordinary one-versus-one by the
paper's protocol, beside the paper's CSOVO column, which takes a few minutes.
"""

import sys
import time
from collections.abc import Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from advord._experiments.fathony import N_SPLITS, SIZES, TABLE_3, evaluate, load, tune
from advord._utils.optional import import_extra
from advord._utils.typing import Floats, Ints
from advord.baselines import (
    AllThresholdClassifier,
    CostSensitiveClassifier,
    ImmediateThresholdClassifier,
)
from advord.baselines._machine import Machine
from advord.baselines._ordinal import _hinges
from benchmarks.harness import DATA, markdown_table

FOLDER = DATA if DATA.is_dir() else None
MODELS = {
    "SVORIM": (AllThresholdClassifier, "implicit"),
    "SVOREX": (ImmediateThresholdClassifier, "explicit"),
}
DATASETS = ("autompg", "boston", "stocks")
CS = (1, 64, 1024)
GAMMA = 1 / 8
REPEATS = 3
# SVOR solves the problem with this added to the Gram matrix's diagonal, which shows at a large C.
SVOR_RIDGE = 1e-3


def compare(name: str, model: str, C: float) -> list[str]:
    """Both at their default tolerances, on the first split; timed in turn, and the best counts."""
    SVOR = import_extra("skordinal.classifiers", "benchmark", "This benchmark").SVOR
    data = load(name, FOLDER, seed=0)
    train, test = data.split(0)
    X, y = StandardScaler().fit(data.X[train]).transform(data.X), data.y
    kind, constraints = MODELS[model]
    ours = kind(C, kernel="rbf", gamma=GAMMA)
    theirs = SVOR(C=C, kernel="rbf", gamma=GAMMA, constraints=constraints)
    times = [[_seconds(one, X[train], y[train]) for one in (ours, theirs)] for _ in range(REPEATS)]
    our_time, their_time = np.min(times, axis=0)
    gram = rbf_kernel(X, X[train], gamma=GAMMA)
    ridged = kind(C, kernel="precomputed")
    ridged.fit(gram[train] + SVOR_RIDGE * np.eye(len(train)), y[train])
    mine, peer = ours.predict(X[test]), theirs.predict(X[test])
    return [
        *(name, model, f"{C:g}"),
        *(f"{(one == peer).sum()} of {len(test)}" for one in (mine, ridged.predict(gram[test]))),
        *(f"{np.abs(one - y[test]).mean():.3f}" for one in (mine, peer)),
        *(f"{our_time:.3f} s", f"{their_time:.3f} s", f"{their_time / our_time:.1f}"),
    ]


def _seconds(model: Any, X: Floats, y: Ints) -> float:
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def beside_svor() -> str:
    header = ["Data set", "Model", "C", "Same predictions", "With SVOR's ridge"]
    header += ["Our MAE", "SVOR's MAE", "Our fit", "SVOR's fit", "SVOR / ours"]
    return markdown_table(header, [compare(*case) for case in product(DATASETS, MODELS, CS)])


class PlainOneVersusOne(CostSensitiveClassifier):
    """CSOVO without its costs: each pair of levels is trained on its own rows only."""

    def _machines(self, n_classes: int) -> list[Machine]:
        self._is_pairwise = True
        pairs = combinations(np.eye(n_classes), 2)
        return [Machine(_hinges(2 * higher - 1, weights=lower + higher)) for lower, higher in pairs]


def plain_ovo() -> str:
    models, errors = {"plain": PlainOneVersusOne()}, {}
    for name in SIZES:
        data = load(name, FOLDER, seed=0)
        setting = tune(models, data, "plain", 0)
        scores = [evaluate(models, data, "plain", i, 0, setting).score for i in range(N_SPLITS)]
        errors[name] = np.mean(scores), TABLE_3[name, "CSOVO"].mean
    errors["average"] = np.mean(list(errors.values()), axis=0)
    rows = [[name, *(f"{error:.3f}" for error in pair)] for name, pair in errors.items()]
    return markdown_table(["Data set", "Plain one-versus-one", "The paper's CSOVO"], rows)


def main(arguments: Sequence[str] = ()) -> None:
    """Print the comparison with SVOR, or the one that the argument names."""
    if list(arguments) not in ([], ["plain-ovo"]):
        raise SystemExit(__doc__)
    with threadpool_limits(1):
        print(plain_ovo() if arguments else beside_svor())


if __name__ == "__main__":
    main(sys.argv[1:])
