"""``python -m benchmarks.defaults``: the ordinal models at their defaults, beside the paper's."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone

import advord
from advord import AdversarialOrdinalClassifier as Ordinal
from benchmarks.harness import Split, show
from benchmarks.ratings_data import encoded, protocol_splits

_MODELS = {
    "Linear": Ordinal(),
    "RBF": Ordinal(kernel="rbf"),
    "Search": advord.AdversarialOrdinalClassifierCV(),
    "Constrained": advord.ConstrainedOrdinalClassifier(),
    "Linear at 0": Ordinal(temperature=0),
}
_NO_WEIGHT = 1e-3  # scores that span less than this are a constant's


def _figures(split: Split) -> dict[str, float]:
    levels = np.arange(max(split.y.max(), split.y_test.max()) + 1)
    median = np.quantile(split.y, 0.5, method="inverted_cdf")
    figures = {}
    for name, template in _MODELS.items():
        model = clone(template).set_params(classes=levels).fit(split.X, split.y)
        figures[name] = split.error(model) / np.abs(split.y_test - median).mean()
        steps = np.diff(model.potentials(split.X), axis=1)
        figures[f"Zero weights: {name}"] = float(np.ptp(steps, axis=0).max() < _NO_WEIGHT)
    return figures


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)  # the table shows which models are constants
    trials = [
        {"Table": name, **_figures(encoded(raw))} for name, _, raw in protocol_splits("small")
    ]
    means = pd.DataFrame(trials).groupby("Table").mean()
    zeros = means.filter(like="Zero weights")
    errors = means.drop(columns=zeros.columns)
    errors.loc["**Mean**"] = errors.mean()
    rows = [[str(name), *(f"{value:.3f}" for value in row)] for name, row in errors.iterrows()]
    notes = [f"- {name}: {', '.join(zeros.index[zeros[name] > 0]) or 'none'}" for name in zeros]
    show("MAE over that of a constant", ["Table", *errors], rows, *notes)


if __name__ == "__main__":
    main()
