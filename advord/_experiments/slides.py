"""The four tables of Ghanbari and Scheinberg's slides: figures, data and five-fold protocol."""

import time
import warnings
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import StandardScaler

from advord._estimators.gaussian import GaussianAUCClassifier, GaussianErrorClassifier
from advord._experiments.runner import Experiment, MissingDataError, Outcome, Published, Table
from advord._utils.typing import Ints, Matrix
from advord.baselines import LogisticRegression, PairwiseHingeClassifier
from advord.datasets import GaussianClasses, make_gaussian_classes

_Rows = dict[str, tuple[float, ...]]

# Slide 24: F_error with exact moments, F_error, F_log.
ERROR_ARTIFICIAL: _Rows = {
    "data1": (0.9965, 0.25, 0.9907, 1.04, 0.9897, 3.86),
    "data2": (0.9905, 0.26, 0.9806, 0.86, 0.9557, 13.72),
    "data3": (0.9884, 0.03, 0.9745, 1.28, 0.9537, 15.79),
    "data4": (0.9935, 0.63, 0.9791, 5.51, 0.9782, 10.03),
    "data5": (0.9899, 5.68, 0.9716, 10.86, 0.9424, 28.29),
    "data6": (0.9904, 0.83, 0.9670, 5.18, 0.9291, 25.47),
    "data7": (0.9945, 4.79, 0.9786, 32.75, 0.9697, 43.20),
    "data8": (0.9901, 9.96, 0.9290, 119.64, 0.9263, 104.94),
    "data9": (0.9899, 1.02, 0.9249, 68.91, 0.9264, 123.85),
}
# Slide 26: F_error, F_log.
ERROR_REAL: _Rows = {
    "fourclass": (0.8782, 0.02, 0.8800, 0.12),
    "svmguide1": (0.9735, 0.42, 0.9506, 0.28),
    "diabetes": (0.8832, 1.04, 0.8839, 0.13),
    "shuttle": (0.8920, 0.01, 0.9301, 4.05),
    "vowel": (0.9809, 0.91, 0.9826, 0.11),
    "magic04": (0.8867, 0.66, 0.8925, 1.75),
    "poker": (0.9897, 0.17, 0.9897, 10.96),
    "letter": (0.9816, 0.01, 0.9894, 4.51),
    "segment": (0.9316, 0.17, 0.9915, 0.36),
    "svmguide3": (0.9118, 0.39, 0.8951, 0.17),
    "ijcnn1": (0.9512, 0.01, 0.9518, 4.90),
    "german": (0.8780, 1.09, 0.8826, 0.62),
    "landsat": (0.9532, 0.01, 0.9501, 3.30),
    "sonar": (0.8926, 0.49, 0.8774, 0.92),
    "a9a": (0.9193, 0.98, 0.9233, 11.45),
    "w8a": (0.9851, 0.36, 0.9876, 24.16),
    "mnist": (0.9909, 3.79, 0.9938, 136.83),
    "colon-cancer": (0.9364, 15.92, 0.8646, 1.20),
    "gisette": (0.9782, 310.72, 0.9706, 136.71),
}
# Slide 28: F_AUC with exact moments, F_AUC, F_hinge.
AUC_ARTIFICIAL: _Rows = {
    "data1": (0.9972, 0.01, 0.9941, 0.23, 0.9790, 5.39),
    "data2": (0.9963, 0.01, 0.9956, 0.22, 0.9634, 159.23),
    "data3": (0.9965, 0.01, 0.9959, 0.24, 0.9766, 317.44),
    "data4": (0.9957, 0.02, 0.9933, 0.83, 0.9782, 23.36),
    "data5": (0.9962, 0.02, 0.9951, 0.80, 0.9589, 110.26),
    "data6": (0.9962, 0.02, 0.9949, 0.82, 0.9470, 275.06),
    "data7": (0.9965, 0.08, 0.9874, 4.61, 0.9587, 28.31),
    "data8": (0.9966, 0.07, 0.9929, 4.54, 0.9514, 104.16),
    "data9": (0.9962, 0.08, 0.9932, 4.54, 0.9463, 157.62),
}
# Slide 29: F_AUC, F_hinge.
AUC_REAL: _Rows = {
    "fourclass": (0.8362, 0.01, 0.8362, 6.81),
    "svmguide1": (0.9717, 0.06, 0.9863, 35.09),
    "diabetes": (0.8311, 0.03, 0.8308, 12.48),
    "shuttle": (0.9872, 0.11, 0.9861, 2907.84),
    "vowel": (0.9585, 0.12, 0.9765, 2.64),
    "magic04": (0.8382, 0.11, 0.8419, 1391.29),
    "poker": (0.5054, 0.11, 0.5069, 1104.56),
    "letter": (0.9830, 0.12, 0.9883, 121.49),
    "segment": (0.9948, 0.21, 0.9992, 4.23),
    "svmguide3": (0.8013, 0.34, 0.7877, 23.89),
    "ijcnn1": (0.9269, 0.08, 0.9287, 2675.67),
    "german": (0.7938, 0.14, 0.7919, 32.63),
    "landsat": (0.7587, 0.43, 0.7458, 193.46),
    "sonar": (0.8214, 0.88, 0.8456, 2.15),
    "a9a": (0.9004, 0.92, 0.9027, 15667.87),
    "w8a": (0.9636, 0.54, 0.9643, 5353.23),
    "mnist": (0.9943, 0.64, 0.9933, 28410.2393),
    "colon-cancer": (0.8942, 2.50, 0.8796, 0.05),
    "gisette": (0.9957, 31.32, 0.9858, 3280.38),
}
N_FOLDS = 5

# Slide 23: the number of columns, the positive share, and the share of outliers.
_ARTIFICIAL = {
    "data1": (500, 0.05, 0.0),
    "data2": (500, 0.35, 0.05),
    "data3": (500, 0.5, 0.1),
    "data4": (1000, 0.15, 0.0),
    "data5": (1000, 0.4, 0.05),
    "data6": (1000, 0.5, 0.1),
    "data7": (2500, 0.1, 0.0),
    "data8": (2500, 0.35, 0.05),
    "data9": (2500, 0.5, 0.1),
}
_ARTIFICIAL_ROWS = 5000
_ENDINGS = [kind + packing for kind in (".libsvm", ".txt", "") for packing in ("", ".gz", ".bz2")]
# Each model's own ``score`` is its table's measure: accuracy or AUC.
_ON_MOMENTS = {
    "F_error": GaussianErrorClassifier(refit_intercept=False),
    "F_AUC": GaussianAUCClassifier(),
}
_BASELINES = {
    "F_log": LogisticRegression(max_iter=5000),
    "F_hinge": PairwiseHingeClassifier(tol=1e-3),
}
_EXACT = "-exact"
_CS = np.logspace(-5, 2, 8)
_INNER_FOLDS = 3
_SEARCH_ITERATIONS = 500
_CLEARLY_WORSE = 0.002
_SPARSE_BELOW = 0.2  # the share of non-zero entries


def by_cell(rows: _Rows, models: tuple[str, ...]) -> dict[tuple[str, str], Published]:
    return {
        (dataset, model): Published(mean, seconds)
        for dataset, row in rows.items()
        for model, mean, seconds in zip(models, row[::2], row[1::2], strict=True)
    }


@dataclass(frozen=True)
class Recipe:
    """All that determines an artificial set. It is far smaller to send to a worker."""

    n_features: int
    positive_share: float
    flip: float
    seed: tuple[int, int]


@dataclass(frozen=True, eq=False)
class RealSet:
    """Sparse rows, and labels of -1 and +1."""

    X: Matrix
    y: Ints


@lru_cache(maxsize=1)  # a worker meets each set many times running
def draw(recipe: Recipe) -> GaussianClasses:
    return make_gaussian_classes(
        _ARTIFICIAL_ROWS,
        recipe.n_features,
        priors=(1 - recipe.positive_share, recipe.positive_share),
        flip=recipe.flip,
        random_state=np.random.RandomState(recipe.seed),
    )


def load(name: str, folder: Path | None, seed: int) -> Recipe | RealSet:
    if name in _ARTIFICIAL:
        return Recipe(*_ARTIFICIAL[name], seed=(seed, list(_ARTIFICIAL).index(name)))
    if folder is None:
        raise MissingDataError(
            "The real sets need --data, a folder of LIBSVM files; docs/reproduction-slides.md "
            "says where each comes from."
        )
    if not any(_find(other, folder) for other in AUC_REAL):
        raise ValueError(
            f"{folder} holds none of the slides' real sets; expected files such as {name}.libsvm."
        )
    return read_real_set(name, folder)


def read_real_set(name: str, folder: Path) -> RealSet:
    if (path := _find(name, folder)) is None:
        raise MissingDataError(
            "The data folder has no file NAME.libsvm, NAME.txt or NAME, plain, .gz or .bz2."
        )
    try:
        X, labels = load_svmlight_file(str(path))
    except (ValueError, OSError, EOFError) as error:
        raise ValueError(f"{path} is not a readable LIBSVM file: {error}") from error
    classes, counts = np.unique(labels, return_counts=True)
    if len(classes) != 2:
        raise ValueError(
            f"{path} has {len(classes)} labels, not 2. Relabel it as +1 and -1; "
            "docs/reproduction-slides.md says which class is positive."
        )
    if counts.min() < N_FOLDS:
        raise ValueError(f"{path} needs at least {N_FOLDS} rows of each class, one for each fold.")
    return RealSet(X, np.where(labels == classes[1], 1, -1))


def _find(name: str, folder: Path) -> Path | None:
    """The set's file, in the folder or in a folder ``binary`` inside it."""
    paths = (one / (name + end) for one in (folder, folder / "binary") for end in _ENDINGS)
    return next(filter(Path.is_file, paths), None)


def evaluate(
    data: Recipe | RealSet, model: str, split: int, seed: int, settings: dict[str, Any]
) -> Outcome:
    """Train on four folds, with any flipped labels, and score on the fifth, with true labels."""
    if isinstance(data, Recipe):
        X, y, y_clean, moments = draw(data)
    else:
        X = data.X
        y = y_clean = data.y
        moments = None
        if X.nnz >= _SPARSE_BELOW * X.shape[0] * X.shape[1]:
            X = X.toarray()
    folds = StratifiedKFold(N_FOLDS, shuffle=True, random_state=seed)
    train, test = list(folds.split(X, y_clean))[split]
    X_train = X[train]
    X_test = X[test]
    if model in _BASELINES:
        scaler = StandardScaler(with_mean=not sparse.issparse(X)).fit(X_train)
        X_train = scaler.transform(X_train)
        X_test = scaler.transform(X_test)
        estimator = _tuned(_BASELINES[model], X_train, y[train], seed)
    else:
        estimator = clone(_ON_MOMENTS[model.removesuffix(_EXACT)])
    if model.endswith(_EXACT):
        fit = partial(estimator.fit_moments, moments)
    else:
        fit = partial(estimator.fit, X_train, y[train])
    start = time.process_time()
    fit()
    seconds = time.process_time() - start
    return Outcome(estimator.score(X_test, y_clean[test]), seconds)


def _tuned(baseline: Any, X: Matrix, y: Ints, seed: int) -> Any:
    """Choose C within these training rows: any other fold's training rows hold our test rows.

    Large values of C are by far the slowest, so the search climbs, and ends once two values
    running score clearly below the best.
    """
    folds = StratifiedKFold(_INNER_FOLDS, shuffle=True, random_state=seed)
    scores: list[float] = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # only the fit that is scored counts
        for C in _CS:
            trial = clone(baseline).set_params(C=C, max_iter=_SEARCH_ITERATIONS)
            scores.append(cross_val_score(trial, X, y, cv=folds, error_score="raise").mean())
            if max(scores[-2:]) < max(scores) - _CLEARLY_WORSE:
                break
    return clone(baseline).set_params(C=_CS[np.argmax(scores)])


def _experiment(
    name: str, measure: str, models: tuple[str, str], artificial: Any, real: Any
) -> Experiment:
    with_exact = (models[0] + _EXACT, *models)
    return Experiment(
        name=name,
        tables=(
            Table(f"{measure} on artificial data", tuple(artificial), with_exact),
            Table(f"{measure} on real data", tuple(real), models),
        ),
        published=by_cell(artificial, with_exact) | by_cell(real, models),
        n_splits=N_FOLDS,
        higher_is_better=True,
        load=load,
        evaluate=evaluate,
    )


ERROR = _experiment("error", "Accuracy", ("F_error", "F_log"), ERROR_ARTIFICIAL, ERROR_REAL)
AUC = _experiment("auc", "AUC", ("F_AUC", "F_hinge"), AUC_ARTIFICIAL, AUC_REAL)
