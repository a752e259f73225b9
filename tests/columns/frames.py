"""A frame with every kind of column."""

import numpy as np
import pandas as pd

_FILLERS = ["the", "dress", "was", "and", "it", "really", "colour", "fit", "this", "size", "so"]
_VERDICTS = [["awful", "poor"], ["okay", "plain"], ["great", "lovely"]]


def sentences(ranks, rng):
    """A review for each rank from 0 to 2, with two words that tell it."""
    words = ([*rng.choice(_FILLERS, 5), *rng.choice(_VERDICTS[rank], 2)] for rank in ranks)
    return [" ".join(rng.permutation(review)) for review in words]


def typed_frame(n_rows, seed=0):
    """The frame, and ranks from 0 to 2. Each column alone tells the rank."""
    rng = np.random.default_rng(seed)
    ranks = rng.integers(3, size=n_rows)
    level = ranks + rng.uniform(-0.2, 0.2, n_rows)
    moments = pd.Timestamp("2021-03-01") + pd.to_timedelta((300 * level).round(), "D")
    waits = pd.to_timedelta((300 * level + 100).round(), "min")
    extras = rng.choice(["", ";boat", ";taxi", ";boat;taxi"], n_rows)
    columns = {
        "number": level,
        "nullable": pd.array(np.where(rng.random(n_rows) < 0.03, None, ranks), "Int64"),
        "worded": [x if rank else "unknown" for x, rank in zip(level.tolist(), ranks, strict=True)],
        "cased": pd.Categorical(np.take(["Aa", "aa", "AA"], ranks)),
        "region": np.take(["NA", "EU", "#REF!"], ranks),
        "version": pd.Categorical(np.take(["1.10", "1.1", "1,234"], ranks)),
        "ordered": pd.Categorical.from_codes(ranks, ["small", "medium", "large"], ordered=True),
        "userId": np.take([[5, 1], [3, 6], [2, 4]], 2 * ranks + rng.integers(2, size=n_rows)),
        "date": moments,
        "zoned": moments.tz_localize("Asia/Tokyo"),
        "written": moments.strftime("%d-%b-%y"),
        "wait": waits,
        "clock": (pd.Timestamp(0) + waits).time,
        "ticks": np.char.add(np.take(["bike", "car", "train"], ranks), extras),
        "review": sentences(ranks, rng),
    }
    return pd.DataFrame(columns), ranks
