"""A small raw table with every kind of column, whose labels follow a known rule."""

import numpy as np
import pandas as pd

LEVELS = ["poor", "fair", "good", "great"]
SIZES = ["small", "medium", "large"]


def raw_table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "price": rng.lognormal(size=n_rows).round(3),
            "noise": rng.normal(size=n_rows),
            "shop": rng.choice(["north", "south", "east"], n_rows),
            "size": pd.Categorical(rng.choice(SIZES, n_rows), SIZES, ordered=True),
            "code": pd.Categorical(rng.choice([10, 20, 30], n_rows)),
            "member": rng.random(n_rows) < 0.5,
            "day": pd.Timestamp("2021-03-01")
            + pd.to_timedelta(rng.integers(900, size=n_rows), "D"),
            "wait": pd.to_timedelta(rng.integers(5000, size=n_rows), "min"),
            "visits": pd.array(rng.integers(5, size=n_rows), "Int64"),
        }
    )
    score = (
        1.5 * np.log(frame["price"])
        + 1.5 * (frame["shop"] == "south")
        + 0.8 * frame["size"].cat.codes
        + 0.5 * rng.normal(size=n_rows)
    )
    for name in "shop", "size", "code", "day", "visits":
        frame[name] = frame[name].mask(rng.random(n_rows) < 0.05)
    return frame, np.take(LEVELS, np.digitize(score, [0, 1.3, 2.6]))
