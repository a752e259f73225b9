"""``python -m benchmarks.honesty``: what ``advord fit`` prints, beside what new rows give.

The tables are seeded, and their rows are copies, repeated subjects or weighted observations.
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import advord
from advord._io.options import ReadOptions
from advord._workflow.labelled import FitOptions
from advord._workflow.saved_model import SavedModel, evaluate_table
from advord._workflow.training import fit_table
from benchmarks.harness import show

_ROWS = 300
_NEW_ROWS = 3000
_CUTS = [-1.8, -0.6, 0.6, 1.8]
MODELS: dict[str, dict[str, Any]] = {
    "auto": {"model": "auto"},
    "ordinal": {"model": "ordinal"},
    "rbf": {"model": "ordinal", "parameters": {"kernel": "rbf", "C": 30.0, "gamma": 1.0}},
    "error": {"model": "error"},
    "auc": {"model": "auc"},
}


def _table(X: Any, noise: Any) -> pd.DataFrame:
    grade = np.digitize(X[:, 0] + 0.5 * X[:, 1] + noise, _CUTS)
    return pd.DataFrame(X.round(3)).add_prefix("x").assign(grade=grade)


def copies(share: float, is_coarse: bool, rng: np.random.Generator, n: int) -> pd.DataFrame:
    """``share`` of the training rows are copies, shuffled in."""
    n_distinct = round(n * (1 - share)) if n == _ROWS else n
    X = rng.normal(size=(n_distinct, 4))
    table = _table(X.round() if is_coarse else X, rng.normal(size=n_distinct))
    rows = np.append(np.arange(n_distinct), rng.integers(n_distinct, size=n - n_distinct))
    return table.iloc[rng.permutation(rows)]


def subjects(each: int, drift: float, varies: bool, rng: np.random.Generator, n: int) -> Any:
    """``drift`` is the share of the columns' variance that lies within a subject."""
    who = np.arange(n) // (each if n == _ROWS else 1)
    steady = np.sqrt(1 - drift) * rng.normal(size=(n, 4))[who]
    X = steady + np.sqrt(drift) * rng.normal(size=(n, 4))
    noise = rng.normal(size=n)[who] + varies * 0.6 * rng.normal(size=n)
    table = _table(X, noise).assign(who=[f"S{n}-{index}" for index in who])
    if not varies:
        table["grade"] = _table(steady, noise).grade
    return table.iloc[rng.permutation(n)]


def weighted(rng: np.random.Generator, n: int) -> pd.DataFrame:
    X = rng.integers(-1, 2, size=(n, 3)).astype(float)
    return _table(X, rng.normal(size=n)).assign(weight=rng.integers(300, 3000, size=n))


TABLES: dict[str, Callable[[np.random.Generator, int], pd.DataFrame]] = {
    "25% copies": partial(copies, 0.25, False),
    "60% copies": partial(copies, 0.6, False),
    "50% copies, coarse columns": partial(copies, 0.5, True),
    "3 rows a subject, one label": partial(subjects, 3, 0.002, False),
    "8 rows, labels vary": partial(subjects, 8, 0.002, True),
    "20 rows, one label": partial(subjects, 20, 0.002, False),
    "5 rows, one label, columns vary": partial(subjects, 5, 0.7, False),
    "20 rows, labels and columns vary": partial(subjects, 20, 0.7, True),
    "survey weights": weighted,
}


def _trial(name: str, model: str, seed: int, folder: Path) -> list[float]:
    rng = np.random.default_rng(seed)
    for file, n in ("old.csv", _ROWS), ("new.csv", _NEW_ROWS):
        table = TABLES[name](rng, n)
        if model in ("error", "auc"):
            table["grade"] = table["grade"] > 1
        table.to_csv(folder / file, index=False)
    weights = "weight" if "weight" in table else None
    options = FitOptions(target="grade", weights=weights, jobs=1, quiet=True, **MODELS[model])
    fit = fit_table(str(folder / "old.csv"), options)
    advord.save(fit.model, folder / "m")
    new = evaluate_table(SavedModel.open(folder / "m"), str(folder / "new.csv"), ReadOptions())
    coverages = [one.get("interval", {}).get("coverage", np.nan) for one in (fit.report, new)]
    return [fit.report["cv_error"], new["error"], *coverages]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.honesty", description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), metavar="MODEL")
    parser.add_argument("--seeds", type=int, default=8)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    header = "Table", "Printed", "New rows", "Spread of the difference", "Printed coverage", "New"
    for model in args.models:
        rows = []
        for name in TABLES:
            with tempfile.TemporaryDirectory() as folder:
                trials = np.array([_trial(name, model, s, Path(folder)) for s in range(args.seeds)])
            means = trials.mean(axis=0)
            spread = np.std(trials[:, 0] - trials[:, 1], ddof=1)
            rows.append([name, *(f"{x:.3f}" for x in (*means[:2], spread, *means[2:]))])
        show(f"Errors of the model {model}, over {args.seeds} seeds", header, rows)


if __name__ == "__main__":
    main()
