"""The models that the automatic model is compared with.

Each of ``PEERS`` is fitted on encoded rows, on labels from 0 with no gaps, and with a seed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from ogboost import GradientBoostingOrdinal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer
from skordinal.classifiers import LogisticAT

from advord._utils.typing import Floats, Ints

_CATBOOST = {
    "loss_function": "MultiClass",
    "depth": 6,
    "border_count": 128,
    "thread_count": 1,
    "verbose": False,
    "allow_writing_files": False,
}
_BOOSTING = {
    "learning_rate": 0.05,
    "max_iter": 1000,
    "max_leaf_nodes": 12,
    "early_stopping": True,
    "n_iter_no_change": 20,
    "random_state": 0,
}


def catboost(X: Floats, y: Ints, seed: int) -> Any:
    settings = _CATBOOST | {
        "classes_count": int(y.max()) + 1,
        "learning_rate": 0.05,
        "random_seed": seed,
    }
    held_out, kept = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) * 15 // 100])
    trial = CatBoostClassifier(iterations=2000, early_stopping_rounds=50, **settings)
    trial.fit(X[kept], y[kept], eval_set=(X[held_out], y[held_out]))
    return CatBoostClassifier(iterations=trial.get_best_iteration() + 1, **settings).fit(X, y)


def forest(X: Floats, y: Ints, seed: int) -> Any:
    model = RandomForestClassifier(200, min_samples_leaf=3, max_features=1 / 3, random_state=seed)
    return model.fit(X, y)


def ogboost(X: Floats, y: Ints, seed: int) -> Any:
    model = GradientBoostingOrdinal(
        n_estimators=1000,
        n_iter_no_change=20,
        validation_fraction=0.15,
        validation_stratify=bool(np.bincount(y).min() > 1),
        random_state=seed,
    )
    return model.fit(X, y)


def logistic_at(X: Floats, y: Ints, seed: int) -> Any:
    grid, folds = {"alpha": np.logspace(-2, 3, 6)}, KFold(3, shuffle=True, random_state=seed)
    return GridSearchCV(LogisticAT(), grid, scoring="neg_mean_absolute_error", cv=folds).fit(X, y)


def catboost_on_raw_columns(X: pd.DataFrame, y: Ints, text: list[str]) -> Callable[[Any], Floats]:
    """With its own handling of categories and text. Gives the function of a raw table."""
    words = list(X.select_dtypes(exclude="number"))
    settings = _CATBOOST | {
        "learning_rate": 0.1,
        "cat_features": [name for name in words if name not in text],
        "text_features": text or None,
    }

    def filled(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(**{name: table[name].fillna("").astype(object) for name in words})

    X = filled(X)
    held = np.arange(len(y)) % 7 == 0
    trial = CatBoostClassifier(iterations=2000, early_stopping_rounds=30, **settings)
    trial.fit(X[~held], y[~held], eval_set=(X[held], y[held]))
    model = CatBoostClassifier(iterations=trial.get_best_iteration() + 1, **settings).fit(X, y)
    return lambda table: model.predict_proba(filled(table))


def tfidf_logistic(X: pd.DataFrame, y: Ints, text: list[str]) -> Callable[[Any], Floats]:
    """Words and pairs, indicators and hats, with C from 1, 4 and 16 on a fifth of the rows."""
    numbers = list(X.select_dtypes("number"))
    hats = SplineTransformer(9, 1, knots="quantile", sparse_output=True)
    terms = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    encoder = make_column_transformer(
        *((terms, name) for name in text),
        (make_pipeline(SimpleImputer(strategy="median"), hats), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore"),
        sparse_threshold=1,
    )
    blanks = dict.fromkeys(text, "")
    search = GridSearchCV(
        LogisticRegression(max_iter=1000),
        {"C": [1, 4, 16]},
        scoring=make_scorer(ranked_error, response_method="predict_proba", greater_is_better=False),
        cv=ShuffleSplit(1, test_size=0.2, random_state=0),
    )
    model = make_pipeline(encoder, search).fit(X.fillna(blanks), y)
    return lambda table: model.predict_proba(table.fillna(blanks))


def ranked_error(y: Ints, probabilities: Floats) -> float:
    """The ranked probability score of labels from 0."""
    truth = y[:, None] <= np.arange(probabilities.shape[1])
    return float(((probabilities.cumsum(axis=1) - truth) ** 2).sum(axis=1).mean())


def monotone_boosting(X: Floats, y: Ints, signs: list[int]) -> Callable[[Floats], Ints]:
    """A monotone regression, rounded to the nearest level."""
    model = HistGradientBoostingRegressor(monotonic_cst=signs, **_BOOSTING).fit(X, y)
    return lambda rows: model.predict(rows).round().clip(y.min(), y.max())


def monotone_boosted_tails(X: Floats, y: Ints, signs: list[int]) -> Callable[[Floats], Ints]:
    """The median, from a monotone classifier for each threshold with 20 rows on each side."""
    sizes = np.bincount(y).cumsum()[:-1]
    models = [
        HistGradientBoostingClassifier(monotonic_cst=signs, **_BOOSTING).fit(X, y > level)
        for level in np.flatnonzero((sizes >= 20) & (sizes <= len(y) - 20))
    ]
    return lambda rows: np.count_nonzero(sizes < 20) + sum(one.predict(rows) for one in models)


PEERS = {"CatBoost": catboost, "Forest": forest, "OGBoost": ogboost, "LogisticAT": logistic_at}
