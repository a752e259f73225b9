"""The rating tables: reading them, their protocol's splits, and the peers' encoding."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from advord._utils.typing import Ints
from benchmarks.harness import DATA, Split

_TRAINING_SHARE, _TEST_ROWS = 0.7, 3000
# The most training rows, the seeds, and the fewest rows of a table that takes part.
PROTOCOLS = {"small": (700, (0, 1), 0), "medium": (5000, (0,), 3000)}


@dataclass(frozen=True, eq=False)
class RatingTable:
    """Raw columns of numbers, text and empty cells, and each row's rank from 0."""

    name: str
    frame: pd.DataFrame
    y: Ints

    def split(self, seed: int = 0, cap: int | None = None, n_test: int = _TEST_ROWS) -> Split:
        """At most ``cap`` training rows, with the columns still raw."""
        rows = np.random.default_rng(seed).permutation(len(self.y))
        n_train = min(int(_TRAINING_SHARE * len(rows)), cap or len(rows))
        train, test = rows[:n_train], rows[n_train : n_train + n_test]
        return Split(self.frame.iloc[train], self.y[train], self.frame.iloc[test], self.y[test])


def rating_tables(folder: str = "ratings") -> Iterator[RatingTable]:
    paths = sorted((DATA / folder).glob("*.csv*"))
    if not paths:
        raise SystemExit(f"No tables in {DATA / folder}; set ADVORD_DATA.")
    for path in paths:
        frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
        y = frame.pop("label").to_numpy()
        yield RatingTable(path.name.partition(".")[0], frame, y)


def protocol_splits(protocol: str) -> Iterator[tuple[str, int, Split]]:
    """Each table's name, seed and raw split under one of ``PROTOCOLS``."""
    cap, seeds, fewest_rows = PROTOCOLS[protocol]
    for table in rating_tables():
        if len(table.y) >= fewest_rows:
            yield from ((table.name, seed, table.split(seed, cap)) for seed in seeds)


def encoded(raw: Split) -> Split:
    """Numbers filled with the median and standardised, and text one-hot, by the training rows."""
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            list(raw.X.select_dtypes("number")),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    X = np.ascontiguousarray(encoder.fit_transform(raw.X))
    return Split(X, raw.y, np.ascontiguousarray(encoder.transform(raw.X_test)), raw.y_test)
