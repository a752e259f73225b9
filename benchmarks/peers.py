"""Our fits beside other libraries' and beside our own cvxpy models."""

from functools import partial
from itertools import product
from typing import Any

from mord import LogisticAT as MordAT
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from skordinal.classifiers import REDSVM, SVOR, LogisticAT

from advord import AdversarialOrdinalClassifier, modeling
from benchmarks.harness import Split, geometric_mean, measure, ordinal_set, show

Ours = partial(AdversarialOrdinalClassifier, temperature=0)  # the paper's model
_LINEAR_SETS = {"abalone": 2923, "computer-eqfreq": 5734, "calhousing-eqfreq": 14447}
_HEADER = ["Data", "Model", "Seconds", "Peak MB", "Times ours", "Gap", "Held-out MAE"]


def linear() -> None:
    """Timed on all rows. The error is that of another fit, on the paper's share of them."""
    groups = {
        "Linear, threshold features, C = 1": {
            "advord": Ours(),
            "mord LogisticAT": MordAT(),
            "skordinal LogisticAT": LogisticAT(),
        },
        "Linear, multiclass features, C = 1": {
            "advord": Ours(features="multiclass"),
            "scikit-learn LogisticRegression": LogisticRegression(tol=1e-6, max_iter=5000),
        },
    }
    for title, models in groups.items():
        table = _Comparison()
        for name, n_train in _LINEAR_SETS.items():
            table.add(name, models, ordinal_set(name), ordinal_set(name, n_train))
        table.show(title)


def kernel() -> None:
    """Gram matrix included. SVOR takes minutes on abalone above C = 1, and is left out there."""
    table = _Comparison()
    for name, n_train in ("stocks", 665), ("abalone", 2923):
        data = ordinal_set(name, n_train)
        for power, C in product((-9, -3), (1.0, 64.0, 512.0)):
            options: dict[str, Any] = {"C": C, "kernel": "rbf", "gamma": 2.0**power}
            models = {"advord": Ours(**options), "REDSVM": REDSVM(**options)}
            if name == "stocks" or C == 1:
                models["SVOR"] = SVOR(**options)
            table.add(f"{name}, gamma 2^{power}, C {C:g}", models, data)
    table.show("RBF kernel, threshold features")


def cvxpy() -> None:
    """The same objective on both sides, so the two values should agree."""
    rows, shared = [], {"fit_intercept": True, "intercept_penalty": 1e-4}
    abalone, stocks = ordinal_set("abalone"), ordinal_set("stocks", 665)
    cases = [(abalone, "abalone, linear", "threshold", 1.0)]
    for features, C in product(("threshold", "multiclass"), (1.0, 64.0)):
        cases.append((stocks, "stocks, RBF 2^-3", features, C))

    def by_cvxpy(data: Split, options: dict[str, Any], values: list[float]) -> None:
        if data is abalone:
            values.append(modeling.primal_problem(data.X, data.y, **options).problem.solve())
        else:
            gram = rbf_kernel(data.X, gamma=2**-3)
            values.append(modeling.dual_qp(gram, data.y, **options).problem.solve())

    for data, name, features, C in cases:
        model = Ours(
            C, features=features, kernel="rbf" if data is stocks else "linear", gamma=2**-3
        )
        values: list[float] = []
        oracle = partial(by_cvxpy, data, {"C": C, "features": features, **shared}, values)
        ours, theirs = measure(partial(model.fit, data.X, data.y), oracle)
        ratio, difference = theirs.seconds / ours.seconds, abs(model.objective_ / values[0] - 1)
        figures = [f"{ratio:.0f}", f"{model.duality_gap_:.0e}", f"{difference:.0e}"]
        rows.append([f"{name}, {features}, C {C:g}", *ours.cells(), *theirs.cells(), *figures])
    header = ["Problem", "Seconds", "Peak MB", "cvxpy seconds", "cvxpy MB", "Times ours", "Gap"]
    show("Against cvxpy and Clarabel", [*header, "Objectives differ by"], rows)


class _Comparison:
    """A table in which the first model of each group is ours."""

    def __init__(self) -> None:
        self._rows: list[list[str]] = []
        self._ratios: dict[str, list[float]] = {}

    def add(
        self, name: str, models: dict[str, Any], data: Split, split: Split | None = None
    ) -> None:
        costs = measure(*(partial(model.fit, data.X, data.y) for model in models.values()))
        for (label, model), cost in zip(models.items(), costs, strict=True):
            ratio = cost.seconds / costs[0].seconds
            self._ratios.setdefault(label, []).append(ratio)
            gap = (
                f"{model.duality_gap_:.0e}"
                if isinstance(model, AdversarialOrdinalClassifier)
                else ""
            )
            error = data.error(model) if split is None else split.refit_error(model)
            self._rows.append([name, label, *cost.cells(), f"{ratio:.1f}", gap, f"{error:.3f}"])
            name = ""

    def show(self, title: str) -> None:
        notes = [
            f"- {label} takes {geometric_mean(ratios):.1f} times as long (geometric mean of "
            f"{len(ratios)}), and at least {min(ratios):.1f} times."
            for label, ratios in list(self._ratios.items())[1:]
        ]
        show(title, _HEADER, self._rows, *notes)
