"""Problems whose shape is hard: repeated rows, sparse identifiers, many levels, uneven costs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from advord import AdversarialOrdinalClassifier as Ours
from advord import WeightedAbsolute
from benchmarks.harness import measure, show, synthetic


def _dense(n_rows: int, width: int, n_classes: int) -> tuple[Any, ...]:
    X = np.random.default_rng(0).normal(size=(n_rows, width))
    return X, synthetic(X, X.sum(axis=1), n_classes, n_rows).y


def _raters_and_items(
    n_rows: int = 55_000, n_raters: int = 3000, n_items: int = 1000
) -> tuple[Any, ...]:
    """One-hot identifiers, of which the k-th is drawn in proportion to one over the root of k."""
    rng, columns = np.random.default_rng(0), []
    for first, count in (0, n_raters), (n_raters, n_items):
        shares = np.arange(1, count + 1) ** -0.5
        columns.append(first + rng.choice(count, n_rows, p=shares / shares.sum()))
    entries = np.ones(2 * n_rows), np.column_stack(columns).ravel(), 2 * np.arange(n_rows + 1)
    X = sparse.csr_array(entries, shape=(n_rows, n_raters + n_items))
    return X, synthetic(X, X @ rng.normal(size=X.shape[1]), 5, n_rows).y


def _survey() -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """6,000 answers of a few kinds, as rows and as weighted kinds."""
    X = np.random.default_rng(0).integers(3, size=(6000, 2)).astype(np.float64)
    y = synthetic(X, X @ [1.0, 0.6], 4, len(X)).y
    kinds, counts = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    return (X, y), (kinds[:, :-1], kinds[:, -1], counts)


def main() -> None:
    gaps: list[float] = []

    def fit(*rows: Any, **options: Any) -> Callable[[], None]:
        return lambda: gaps.append(Ours(**{"temperature": 0} | options).fit(*rows).duality_gap_)

    ids, (answers, kinds), thirty = _raters_and_items(), _survey(), _dense(20_000, 10, 30)
    uneven = WeightedAbsolute(
        under=3, values=np.random.default_rng(0).uniform(0.3, 1.7, 30).cumsum()
    )
    pairs = {
        ("RBF on 6,000 survey rows", f"Their {len(kinds[0])} kinds, weighted"): [
            fit(*rows, kernel="rbf") for rows in (answers, kinds)
        ],
        ("Multiclass on one-hot raters and items, 55,000 x 4,000, K = 5", "Threshold features"): [
            fit(*ids, features="multiclass"),
            fit(*ids),
        ],
        ("5,000 x 10, K = 1,000", "K = 50"): [fit(*_dense(5000, 10, K)) for K in (1000, 50)],
    }
    for temperature in 0, 1:
        name = f"`WeightedAbsolute`, 20,000 x 10, K = 30, temperature {temperature}"
        pairs[name, "The absolute loss"] = [
            fit(*thirty, loss=loss, temperature=temperature) for loss in (uneven, "absolute")
        ]
    rows = []
    for (name, other), fits in pairs.items():
        first, second = (cost.seconds for cost in measure(*fits))
        gap, gaps[:] = max(gaps), []
        rows.append(
            [name, f"{first:.3g}", other, f"{second:.3g}", f"{first / second:.1f}", f"{gap:.0e}"]
        )
    show(
        "Hard shapes, at temperature 0 unless stated",
        ["Problem", "Seconds", "Beside", "Seconds", "Ratio", "Larger gap"],
        rows,
    )
