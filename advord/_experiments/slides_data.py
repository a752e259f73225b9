"""The slides' data: nine artificial sets, and real sets read from LIBSVM files."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_file

from advord._experiments.protocol import MissingDataError
from advord._experiments.slides_published import AUC_REAL
from advord._utils.typing import Ints, Matrix
from advord.datasets._gaussian import GaussianClasses, make_gaussian_classes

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
    paths = (place / (name + end) for place in (folder, folder / "binary") for end in _ENDINGS)
    return next(filter(Path.is_file, paths), None)
