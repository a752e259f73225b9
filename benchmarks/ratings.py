"""Fits on the rating tables, beside skordinal's."""

import warnings
from functools import partial
from typing import Any

from skordinal.classifiers import REDSVM, LogisticAT

from advord import AdversarialOrdinalClassifier as Ours
from advord.exceptions import DegenerateModelWarning
from benchmarks.harness import geometric_mean, measure, show
from benchmarks.ratings_data import encoded, rating_tables

_KERNEL_ROWS = 4000


def linear() -> None:
    ours = {"Temperature 0": Ours(temperature=0), "Temperature 1": Ours(temperature=1.0)}
    _compare("Rating tables, linear", LogisticAT(), ours, None)


def kernel() -> None:
    ours = {"The default": Ours(kernel="rbf"), "Temperature 0": Ours(kernel="rbf", temperature=0)}
    _compare("Rating tables, RBF kernel", REDSVM(), ours, _KERNEL_ROWS)


def _compare(title: str, peer: Any, ours: dict[str, Ours], cap: int | None) -> None:
    peer_name, rows, gap = type(peer).__name__, [], 0.0
    ratios: dict[str, dict[str, float]] = {label: {} for label in ours}
    for table in rating_tables():
        data = encoded(table.split(cap=cap))
        with warnings.catch_warnings(action="ignore", category=DegenerateModelWarning):
            theirs, *costs = measure(
                *(partial(one.fit, data.X, data.y) for one in (peer, *ours.values()))
            )
        row = [table.name, "{:,} x {}".format(*data.X.shape), f"{1e3 * theirs.seconds:.1f}"]
        for (label, model), cost in zip(ours.items(), costs, strict=True):
            ratios[label][table.name] = ratio = theirs.seconds / cost.seconds
            row += [f"{1e3 * cost.seconds:.1f}", f"{ratio:.1f}"]
            gap = max(gap, model.duality_gap_)
        rows.append(row)
    header = ["Table", "Size", f"{peer_name}, ms"]
    header += [cell for label in ours for cell in (f"{label}, ms", "Times faster")]
    notes = [
        f"- {label}: {geometric_mean(list(by_table.values())):.1f} times faster than {peer_name} "
        f"(geometric mean of {len(by_table)}), and at least {min(by_table.values()):.1f} times."
        for label, by_table in ratios.items()
    ]
    show(title, header, rows, *notes, f"- The largest certified gap is {gap:.0e}.")
