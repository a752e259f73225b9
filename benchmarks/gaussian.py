"""The Gaussian models: accuracy and AUC on the real sets, and the cost of a large fit.

Run as ``python -m benchmarks.gaussian [linear] [kernel] [cost]``. ADVORD_DATA names the data
folder.
"""

import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from advord import GaussianAUCClassifier, GaussianErrorClassifier
from advord._experiments.runner import MissingDataError
from advord._experiments.slides import AUC_REAL, read_real_set
from advord._utils.typing import Floats, Ints
from advord.datasets import make_gaussian_classes
from advord.exceptions import DegenerateModelWarning
from benchmarks.harness import DATA, markdown_table

NOT_USED = ("mnist", "gisette")
REPEATS = 5
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
LARGE = 10_000  # rows; beyond this SVC is slow, and one fold is precise enough


def linear() -> str:
    """Five-fold means. Our models get the columns unscaled, and logistic regression scaled."""
    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    columns = {
        "Accuracy": (GaussianErrorClassifier(), "accuracy"),
        "Accuracy, no refit": (GaussianErrorClassifier(refit_intercept=False), "accuracy"),
        "Accuracy, 16 components": (GaussianErrorClassifier(n_components=16), "accuracy"),
        "Accuracy, logistic": (logistic, "accuracy"),
        "AUC": (GaussianAUCClassifier(), "roc_auc"),
        "AUC, 16 components": (GaussianAUCClassifier(n_components=16), "roc_auc"),
        "AUC, logistic": (logistic, "roc_auc"),
    }
    means = {
        name: [
            cross_val_score(model, X, y, cv=FOLDS, scoring=scoring).mean()
            for model, scoring in columns.values()
        ]
        for name, X, y in _real_sets()
    }
    return _with_mean(list(columns), means)


def kernel() -> str:
    """RBF, all at their defaults on standardised columns. Five folds, or one of a large set."""
    means = {}
    for name, X, y in _real_sets():
        folds = list(FOLDS.split(X, y))[: 1 if len(y) > LARGE else None]
        means[name] = np.mean([_beside_svc(X, y, *fold) for fold in folds], axis=0)
    header = ["Accuracy", "Accuracy, SVC", "AUC", "AUC, SVC", "AUC model's seconds", "SVC's"]
    return _with_mean(header, means)


def _beside_svc(X: Floats, y: Ints, train: Ints, test: Ints) -> list[float]:
    X = StandardScaler().fit(X[train]).transform(X)
    ranker = GaussianAUCClassifier(kernel="rbf")
    svc = SVC()
    times = []
    while len(times) < REPEATS and np.sum(times) < 2:  # short fits are timed again
        times.append([_seconds(partial(model.fit, X[train], y[train])) for model in (ranker, svc)])
    svc_scores = svc.decision_function(X[test])
    return [
        GaussianErrorClassifier(kernel="rbf").fit(X[train], y[train]).score(X[test], y[test]),
        accuracy_score(y[test] > 0, svc_scores > 0),
        ranker.score(X[test], y[test]),
        roc_auc_score(y[test], svc_scores),
        *np.min(times, axis=0),
    ]


def _real_sets() -> Iterator[tuple[str, Floats, Ints]]:
    for name in AUC_REAL:
        if name not in NOT_USED:
            data = read_real_set(name, DATA)
            yield f"{name} ({len(data.y):,} rows)", data.X.toarray(), data.y


def _with_mean(header: list[str], figures: dict[str, Sequence[float]]) -> str:
    figures["mean"] = np.mean(list(figures.values()), axis=0)
    rows = [[name, *(f"{value:.4f}" for value in row)] for name, row in figures.items()]
    return markdown_table(["Data set", *header], rows)


def cost() -> str:
    """A fit on 1,000,000 x 50 against one ``X.T @ X``, timed in turn; the best of each counts."""
    X, y, _, _ = make_gaussian_classes(1_000_000, 50, random_state=0)
    rows = []
    for model in (GaussianErrorClassifier(), GaussianAUCClassifier()):
        fit = partial(model.fit, X, y)
        times = [(_seconds(lambda: X.T @ X), _seconds(fit)) for _ in range(REPEATS)]
        product, whole = np.min(times, axis=0)
        tracemalloc.start()
        fit()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        figures = f"{whole:.2f} s", f"{whole / product:.1f}", f"{peak / X.nbytes:.2f}"
        rows.append([type(model).__name__, *figures])
    return markdown_table(["Model", "Fit", "Fit / `X.T @ X`", "Extra memory / X"], rows)


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main(parts: Sequence[str] = ()) -> None:
    """Print the named tables, or all."""
    tables = {"linear": linear, "kernel": kernel, "cost": cost}
    if not set(parts) <= set(tables):
        raise SystemExit(__doc__)
    print(f"From `{' '.join(['python -m benchmarks.gaussian', *parts])}`, on one thread.\n")
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", DegenerateModelWarning)  # some sets have no linear signal
        for part in parts or tables:
            try:
                table = tables[part]()
            except MissingDataError:
                table = "Not measured: set ADVORD_DATA to a folder of the 17 sets."
            print(f"### {part}\n\n{tables[part].__doc__}\n\n{table}\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
