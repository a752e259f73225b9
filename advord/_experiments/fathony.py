"""Tables 3 and 4 of Fathony, Bashiri and Ziebart (2017), by the protocol of their section 4.1.

Every model, ours included, goes through the one search below, on the same folds and grids.
"""

import time
import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from advord._estimators.ordinal import AdversarialOrdinalClassifier
from advord._experiments.runner import Experiment, MissingDataError, Outcome, Published, Table
from advord._training.search import KERNEL_CS, LAMBDAS, Candidate, Search
from advord._utils.typing import Floats, Ints
from advord.baselines import (
    AllThresholdClassifier,
    CostSensitiveClassifier,
    ImmediateThresholdClassifier,
    ReductionClassifier,
)
from advord.datasets import BINNED, EQUAL_FREQUENCY, fetch_ordinal

# Training rows, test rows.
SIZES = {
    "diabetes": (30, 13),
    "pyrimidines": (51, 23),
    "triazines": (130, 56),
    "wisconsin": (135, 59),
    "machinecpu": (146, 63),
    "autompg": (274, 118),
    "boston": (354, 152),
    "stocks": (665, 285),
    "abalone": (2923, 1254),
    "bank": (5734, 2458),
    "computer": (5734, 2458),
    "calhousing": (14447, 6193),
}

# Each model's mean absolute errors, in the order of SIZES. Table 4 stops after stocks.
_LINEAR_ERRORS = {
    "ALord-th": "0.696 0.654 0.607 1.077 0.449 0.551 0.316 0.324 0.551 0.461 0.640 1.190",
    "RED-th": "0.715 0.678 0.683 1.067 0.456 0.550 0.304 0.317 0.547 0.460 0.635 1.183",
    "AT": "0.731 0.615 0.649 1.097 0.458 0.550 0.306 0.315 0.546 0.461 0.633 1.182",
    "IT": "0.827 0.626 0.654 1.175 0.467 0.617 0.298 0.324 0.571 0.461 0.683 1.225",
    "ALord-mc": "0.629 0.509 0.670 1.136 0.518 0.599 0.311 0.168 0.521 0.445 0.625 1.164",
    "RED-mc": "0.700 0.565 0.673 1.141 0.515 0.602 0.311 0.175 0.520 0.446 0.624 1.144",
    "CSOSR": "0.715 0.520 0.677 1.208 0.646 0.741 0.353 0.204 0.545 0.732 0.889 1.237",
    "CSOVO": "0.738 0.576 0.738 1.275 0.602 0.598 0.294 0.147 0.558 0.448 0.649 1.202",
    "CSOVA": "0.762 0.526 0.732 1.338 0.702 0.731 0.363 0.213 0.556 0.989 1.055 1.601",
}
_GAUSSIAN_ERRORS = {
    "ALord-th": "0.696 0.478 0.609 1.090 0.452 0.529 0.278 0.103",
    "SVORIM": "0.665 0.539 0.612 1.113 0.652 0.589 0.324 0.099",
    "SVOREX": "0.688 0.550 0.604 1.049 0.628 0.593 0.316 0.100",  # the first is printed as 0688
}
N_SPLITS = 20
_PARTS = ("train", "test")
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


def _by_cell(columns: dict[str, str]) -> dict[tuple[str, str], Published]:
    return {
        (dataset, model): Published(float(figure))
        for model, column in columns.items()
        for dataset, figure in zip(SIZES, column.split(), strict=False)
    }


TABLE_3 = _by_cell(_LINEAR_ERRORS)
TABLE_4 = _by_cell(_GAUSSIAN_ERRORS)


@dataclass(frozen=True, eq=False)
class OrdinalSet:
    """``orders`` has a row for each split: its training rows, then its test rows."""

    X: Floats
    y: Ints
    orders: Ints
    n_train: int

    def split(self, index: int) -> tuple[Ints, Ints]:
        return self.orders[index, : self.n_train], self.orders[index, self.n_train :]


def load(name: str, folder: Path | None, seed: int) -> OrdinalSet:
    """The folder may hold prepared CSV files, or the files that ``fetch_ordinal`` downloads."""
    stem = name + EQUAL_FREQUENCY * (name in BINNED)
    n_rows = sum(SIZES[name])
    if folder is not None and (path := _find(stem, folder)) is not None:
        X, y = _read_prepared(path, n_rows)
        orders = _read_splits(path.parent, SIZES[name]) if name == "diabetes" else None
    else:
        try:
            found = fetch_ordinal(stem, data_home=folder, download_if_missing=folder is None)
        except OSError as error:
            absent = "" if folder is None else f"{folder} has no {stem}.csv or {stem}.csv.gz, and "
            raise MissingDataError(f"{absent}{error}") from error
        X = found.data
        y = found.target
        orders = np.array([np.concatenate(s) for s in found.splits]) if "splits" in found else None
    if orders is None:
        random = np.random.RandomState([seed, list(SIZES).index(name)])
        orders = np.array([random.permutation(n_rows) for _ in range(N_SPLITS)])
    return OrdinalSet(X, y, orders, SIZES[name][0])


def _find(stem: str, folder: Path) -> Path | None:
    """The set's file, in the folder or in a folder ``ordinal`` inside it."""
    folders = folder, folder / "ordinal"
    paths = (one / (stem + ending) for one in folders for ending in (".csv", ".csv.gz"))
    # The download has a diabetes.csv too, which comes with diabetes.train and has no header.
    prepared = (path for path in paths if not path.with_name(f"{stem}.train").exists())
    return next(filter(Path.is_file, prepared), None)


def _read_prepared(path: Path, n_rows: int) -> tuple[Floats, Ints]:
    try:
        table = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2, encoding="utf-8")
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a readable table of numbers: {error}") from error
    if len(table) != n_rows or not np.isfinite(table).all() or (table[:, -1] % 1).any():
        raise ValueError(
            f"{path} must have a header and {n_rows:,} rows with no gaps, and a whole number as "
            f"each row's last value; it has {len(table):,} rows."
        )
    return np.ascontiguousarray(table[:, :-1]), table[:, -1].astype(np.intp)


def _read_splits(folder: Path, sizes: tuple[int, int]) -> Ints:
    if not (path := folder / "diabetes_splits.csv").is_file():
        raise MissingDataError(f"The authors' splits of diabetes are missing: {path}.")
    complaint = (
        f"{path} must have the columns split, part and row, and divide the rows {N_SPLITS} times "
        f"into {sizes[0]} of 'train' and {sizes[1]} of 'test'."
    )
    try:
        rows = pd.read_csv(path).groupby(["part", "split"])["row"]
        parts = [np.array([rows.get_group((part, i)) for i in range(N_SPLITS)]) for part in _PARTS]
    except (ValueError, KeyError) as error:
        raise ValueError(complaint) from error
    orders = np.hstack(parts)
    if tuple(part.shape[1] for part in parts) != sizes or (
        (np.sort(orders) != np.arange(sum(sizes))).any()
    ):
        raise ValueError(complaint)
    return orders.astype(np.intp)


def tune(models: dict[str, Any], data: OrdinalSet, model: str, seed: int) -> Setting:
    """Two stages of five-fold cross-validation on the first split's training rows."""
    train = data.split(0)[0]
    X = StandardScaler().fit_transform(data.X[train])
    y = data.y[train]
    estimator = clone(models[model]).set_params(classes=np.unique(data.y))
    rows, spec = estimator.__advord_task__(X, y, None)
    folds = list(KFold(_N_FOLDS, shuffle=True, random_state=seed).split(X))
    sizes = [len(held_out) for _, held_out in folds]
    is_linear = spec.basis.is_linear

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
