"""Tables 3 and 4 of Fathony, Bashiri and Ziebart (2017), by the protocol of their section 4.1.

Every model, ours included, goes through the one search below, on the same folds and grids.
"""

import time
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from advord._estimators.ordinal import AdversarialOrdinalClassifier
from advord._experiments.fathony_data import N_SPLITS, OrdinalSet, load
from advord._experiments.fathony_published import SIZES, TABLE_3, TABLE_4
from advord._experiments.protocol import Experiment, Outcome, Table
from advord._training.search import KERNEL_CS, LAMBDAS, Candidate, Search
from advord.baselines import (
    AllThresholdClassifier,
    CostSensitiveClassifier,
    ImmediateThresholdClassifier,
    ReductionClassifier,
)

Setting: TypeAlias = dict[str, float]

# The intercept penalties follow the authors' code: none on a linear model's thresholds, and that
# of any other weight on the multiclass intercepts and in the kernel's Eq. (10).
_LINEAR = {
    "ALord-th": AdversarialOrdinalClassifier(temperature=0),
    "RED-th": ReductionClassifier(),
    "AT": AllThresholdClassifier(),
    "IT": ImmediateThresholdClassifier(),
    "ALord-mc": AdversarialOrdinalClassifier(
        features="multiclass", temperature=0, intercept_penalty=1.0
    ),
    "RED-mc": ReductionClassifier(features="multiclass"),
    "CSOSR": CostSensitiveClassifier(method="osr"),
    "CSOVO": CostSensitiveClassifier(method="ovo"),
    "CSOVA": CostSensitiveClassifier(method="ova"),
}
_GAUSSIAN = {
    "ALord-th": AdversarialOrdinalClassifier(kernel="rbf", temperature=0, intercept_penalty=1.0),
    "SVORIM": AllThresholdClassifier(kernel="rbf"),
    "SVOREX": ImmediateThresholdClassifier(kernel="rbf"),
}

_COARSE_GAMMAS = 2.0 ** np.arange(-12, 1, 3)
_N_FOLDS = 5


def tune(models: dict[str, Any], data: OrdinalSet, model: str, seed: int) -> Setting:
    """Two stages of five-fold cross-validation on the first split's training rows."""
    train = data.split(0)[0]
    X, y = StandardScaler().fit_transform(data.X[train]), data.y[train]
    estimator = clone(models[model]).set_params(classes=np.unique(data.y))
    rows, spec = estimator.__advord_task__(X, y, None)
    folds = list(KFold(_N_FOLDS, shuffle=True, random_state=seed).split(X))
    sizes, is_linear = [len(held_out) for _, held_out in folds], spec.basis.is_linear

    def least_error(candidates: list[Candidate]) -> Candidate:
        """The total error is a whole number, so ties are exact. The smoothest model wins one."""
        return min(candidates, key=lambda one: (np.rint(-one.scores @ sizes), one.gamma, one.C))

    coarse = (1 / LAMBDAS if is_linear else KERNEL_CS), _COARSE_GAMMAS
    best = Search(rows, spec, folds, per_weight=is_linear).in_two_stages(
        coarse=coarse, choose=least_error
    )
    return {"lambda": 1 / best.C} if is_linear else {"gamma": best.gamma, "C": best.C}


def evaluate(
    models: dict[str, Any], data: OrdinalSet, model: str, split: int, seed: int, setting: Setting
) -> Outcome:
    """The mean absolute error on one split, with the columns standardised on its training rows."""
    train, test = data.split(split)
    X = StandardScaler().fit(data.X[train]).transform(data.X)
    estimator = clone(models[model]).set_params(classes=np.unique(data.y))
    start = time.process_time()
    # The paper's lambda stands beside the mean loss.
    parameters = {"C": 1 / (setting["lambda"] * len(train))} if "lambda" in setting else setting
    estimator.set_params(**parameters).fit(X[train], data.y[train])
    seconds = time.process_time() - start
    return Outcome(-estimator.score(X[test], data.y[test]), seconds)


def _experiment(name: str, title: str, published: Any, models: dict[str, Any]) -> Experiment:
    datasets = tuple(dataset for dataset in SIZES if (dataset, "ALord-th") in published)
    return Experiment(
        name=name,
        tables=(Table(title, datasets, tuple(models)),),
        published=published,
        n_splits=N_SPLITS,
        higher_is_better=False,
        load=load,
        evaluate=partial(evaluate, models),
        tune=partial(tune, models),
        digits=3,
        show_times=False,
    )


ORDINAL = _experiment("ordinal", "Table 3: mean absolute error, linear models", TABLE_3, _LINEAR)
KERNEL = _experiment("kernel", "Table 4: mean absolute error, Gaussian kernel", TABLE_4, _GAUSSIAN)
