"""The Gaussian models: accuracy and AUC on the real sets, and the cost of a large fit.

Run as ``python -m benchmarks.gaussian [quality] [cost]``. ADVORD_DATA names the data folder.
"""

import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from advord import GaussianAUCClassifier, GaussianErrorClassifier
from advord._experiments.runner import MissingDataError
from advord._experiments.slides import AUC_REAL, read_real_set
from advord.datasets import make_gaussian_classes
from advord.exceptions import DegenerateModelWarning
from benchmarks.harness import DATA, markdown_table

NOT_USED = ("mnist", "gisette")
REPEATS = 5


def quality() -> str:
    """Five-fold means. Our models get the columns unscaled, and logistic regression scaled."""
    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    columns = {
        "Accuracy": (GaussianErrorClassifier(), "accuracy"),
        "Accuracy, 16 components": (GaussianErrorClassifier(n_components=16), "accuracy"),
        "Accuracy, logistic": (logistic, "accuracy"),
        "AUC": (GaussianAUCClassifier(), "roc_auc"),
        "AUC, 16 components": (GaussianAUCClassifier(n_components=16), "roc_auc"),
        "AUC, logistic": (logistic, "roc_auc"),
    }
    try:
        sets = {name: read_real_set(name, DATA) for name in AUC_REAL if name not in NOT_USED}
    except MissingDataError:
        return "Accuracy and AUC were not measured: set ADVORD_DATA to a folder of the 17 sets."
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    means = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DegenerateModelWarning)  # some sets have no linear signal
        for name, data in sets.items():
            X = data.X.toarray()
            means[name] = [
                cross_val_score(model, X, data.y, cv=folds, scoring=scoring).mean()
                for model, scoring in columns.values()
            ]
    means["mean"] = np.mean(list(means.values()), axis=0)
    rows = [[name, *(f"{value:.4f}" for value in row)] for name, row in means.items()]
    return markdown_table(["Data set", *columns], rows)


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
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main(parts: Sequence[str] = ()) -> None:
    """Print the named tables, or both."""
    tables = {"quality": quality, "cost": cost}
    if not set(parts) <= set(tables):
        raise SystemExit(__doc__)
    with threadpool_limits(1):
        for part in parts or tables:
            print(tables[part](), end="\n\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
