"""The models that the automatic model is compared with.

Each is fitted on encoded rows, on labels from 0 with no gaps, and with a seed.
"""

from typing import Any

import numpy as np
from catboost import CatBoostClassifier
from ogboost import GradientBoostingOrdinal
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, KFold
from skordinal.classifiers import LogisticAT

from advord._utils.typing import Floats, Ints


def catboost(X: Floats, y: Ints, seed: int) -> Any:
    settings = {
        "loss_function": "MultiClass",
        "classes_count": int(y.max()) + 1,
        "depth": 6,
        "learning_rate": 0.05,
        "border_count": 128,
        "random_seed": seed,
        "thread_count": 1,
        "verbose": False,
        "allow_writing_files": False,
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


PEERS = {"CatBoost": catboost, "Forest": forest, "OGBoost": ogboost, "LogisticAT": logistic_at}
