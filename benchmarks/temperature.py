"""``python -m benchmarks.temperature``: the tuned linear model, with and without a temperature."""

import warnings

import numpy as np
import pandas as pd

from advord import AdversarialOrdinalClassifierCV
from advord.metrics import mae, ranked_probability_score
from benchmarks.harness import Split, show
from benchmarks.ratings_data import encoded, protocol_splits


def _relative_errors(split: Split) -> dict[str, float]:
    y, levels = split.y_test, np.arange(max(split.y.max(), split.y_test.max()) + 1)
    hard, soft = (
        AdversarialOrdinalClassifierCV(temperature=temperature, classes=levels).fit(
            split.X, split.y
        )
        for temperature in (0, 1)
    )
    prior = np.tile((split.y[:, None] <= levels).mean(axis=0), (len(y), 1))
    median_error = mae(y, (prior < 0.5).sum(axis=1))
    forecasts = soft.predict_cumulative(split.X_test), prior
    score, prior_score = (ranked_probability_score(y, one, classes=levels) for one in forecasts)
    return {
        "MAE at 0": split.error(hard) / median_error,
        "MAE at 1": split.error(soft) / median_error,
        "RPS at 1": score / prior_score,
        "Largest weight at 0": np.abs(hard.coef_).max(),
        "Largest weight at 1": np.abs(soft.coef_).max(),
    }


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)  # the weights show which models are constants
    trials = [
        {"Table": name, **_relative_errors(encoded(raw))}
        for name, _, raw in protocol_splits("small")
    ]
    means = pd.DataFrame(trials).groupby("Table").mean()
    means.loc["**Mean**"] = means.mean()
    rows = [[str(name), *(f"{value:.3f}" for value in row)] for name, row in means.iterrows()]
    show("The tuned linear model, by temperature", ["Table", *means], rows)


if __name__ == "__main__":
    main()
