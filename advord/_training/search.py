"""Choose C and gamma by cross-validation, sharing all the work that can be shared."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, TypeAlias

import msgspec
import numpy as np
from joblib import delayed, effective_n_jobs
from scipy.stats import rankdata
from sklearn.model_selection import KFold, check_cv
from tqdm import tqdm

from advord._ordinal.model import Model
from advord._training.folds import group_codes, matrix_folds
from advord._training.path import Spec, TrainingData, fit_path
from advord._utils.kernels import Objects, as_given
from advord._utils.labels import cumulative
from advord._utils.parallel import results_as_they_come
from advord._utils.typing import Floats, Ints, Labels, Matrix
from advord.metrics import ranked_probability_score

Fold: TypeAlias = tuple[Ints, Ints]
# From a model and held-out rows, with their labels and weights, to a score; higher is better.
Scoring: TypeAlias = Callable[[Model, Matrix, Labels, Floats], float]

# The grids of the paper's section 4.1, with gamma relative to "scale" so that units do not matter.
LAMBDAS = 2.0 ** -np.arange(1, 14, 2)
KERNEL_CS = 2.0 ** np.arange(0, 13, 3)
_RELATIVE_GAMMAS = 2.0 ** np.arange(-9, 4, 3)
_LINEAR_REFINEMENT = 2.0 ** (np.arange(-3, 4) / 2)
_KERNEL_REFINEMENT = 2.0 ** np.arange(-2, 3)
_LEAST_RISE = 1e-3  # of the score; a smaller gain from the last step of C is a plateau
# Separable rows gain from every larger C, so the grid grows by this factor only a few times.
_EXTENSION = 4.0
_MOST_EXTENSIONS = 4


@dataclass(frozen=True, eq=False)
class Candidate:
    """One point of a grid, with a score and a certified gap for each fold."""

    C: float
    gamma: float
    scores: Floats
    gaps: Floats

    @property
    def mean_score(self) -> float:
        return float(f"{self.scores.mean():.11e}")  # so that the order of a sum cannot break a tie


def first_best(candidates: Iterable[Candidate]) -> Candidate:
    return max(candidates, key=lambda candidate: candidate.mean_score)


def own_score(model: Model, X: Matrix, labels: Labels, weights: Floats) -> float:
    """Minus the mean cost, or with a temperature, minus the ranked probability score."""
    if not model.game.temperature:
        return -model.mean_cost(X, labels, weights)
    forecast = cumulative(model.probabilities(X))
    levels = model.scale.levels
    return -ranked_probability_score(labels, forecast, classes=levels, sample_weight=weights)


@dataclass(eq=False)
class Search:
    """Scores points of C and gamma on folds, each point once. ``spec`` has the gamma "scale".

    With ``per_weight``, each fold divides C by its total weight: C is then the paper's 1 / lambda.
    """

    data: TrainingData
    spec: Spec
    folds: list[Fold]
    n_jobs: int | None = None
    verbose: bool = False
    per_weight: bool = False
    scoring: Scoring = own_score
    tried: dict[tuple[float, float], Candidate] = field(default_factory=dict)

    @property
    def best(self) -> Candidate:
        return first_best(self.tried.values())

    @property
    def is_still_rising(self) -> bool:
        """Whether the best point has the largest C, and clearly beats the others at its gamma."""
        best = self.best
        tried = self.tried.values()
        below = [one.mean_score for one in tried if one.gamma == best.gamma and one.C < best.C]
        is_largest = all(one.C <= best.C for one in tried)
        margin = _LEAST_RISE * abs(best.mean_score)
        return is_largest and best.mean_score - margin > max(below, default=np.inf)

    @property
    def has_gamma(self) -> bool:
        return "gamma" in self.spec.basis.kernel.parameters

    @property
    def cv_results_(self) -> dict[str, Any]:
        tried = self.tried.values()
        grid = {"C": np.array([candidate.C for candidate in tried])}
        if self.has_gamma:
            grid["gamma"] = np.array([candidate.gamma for candidate in tried])
        scores = np.array([candidate.scores for candidate in tried])
        rankings = rankdata([-candidate.mean_score for candidate in tried], method="min")
        gaps = np.array([candidate.gaps.max() for candidate in tried])
        return results_table(
            grid, scores.T, scores.mean(axis=1), scores.std(axis=1), rankings, gaps
        )

    def spec_at(self, gamma: float) -> Spec:
        basis = self.spec.basis
        kernel = msgspec.structs.replace(basis.kernel, gamma=gamma)
        return replace(self.spec, basis=replace(basis, kernel=kernel))

    def score(self, points: Iterable[tuple[float, float]]) -> list[Candidate]:
        """A task is one gamma on some folds: as many as leaves every worker something to do."""
        points = [(float(C), float(gamma)) for C, gamma in points]
        new = [point for point in points if point not in self.tried]
        folds = self.folds
        grid = {gamma: sorted(C for C, other in new if other == gamma) for _, gamma in new}
        n_workers = effective_n_jobs(self.n_jobs)
        n_parts = min(len(folds), -(-n_workers // max(len(grid), 1)))
        tasks = list(product(grid, np.array_split(range(len(folds)), n_parts)))
        results = {gamma: np.empty((len(Cs), len(folds), 2)) for gamma, Cs in grid.items()}
        name = "refining" if self.tried else "searching"
        total = len(new) * len(folds)
        with tqdm(desc=name, total=total, unit="fit", disable=not self.verbose) as bar:
            shared = (
                self.data,
                self.per_weight,
                self.scoring,
                bar.update if n_workers == 1 else None,
            )
            calls = (
                delayed(_score_paths)(self.spec_at(g), grid[g], [folds[i] for i in part], *shared)
                for g, part in tasks
            )
            done = results_as_they_come(calls, self.n_jobs)
            for (gamma, part), result in zip(tasks, done, strict=True):
                results[gamma][:, part] = result
                bar.update(result[..., 0].size * (n_workers > 1))
        for C, gamma in new:
            self.tried[C, gamma] = Candidate(C, gamma, *results[gamma][grid[gamma].index(C)].T)
        return [self.tried[point] for point in points]

    def run(self, Cs: Any = None, gammas: Any = None) -> None:
        """The two stages, and then larger Cs while the score rises, unless ``Cs`` are given."""
        self.in_two_stages(Cs, gammas)
        for _ in range(0 if Cs else _MOST_EXTENSIONS):
            if not self.is_still_rising:
                break
            self.score([(_EXTENSION * self.best.C, self.best.gamma)])

    def in_two_stages(
        self,
        Cs: Any = None,
        gammas: Any = None,
        *,
        coarse: tuple[Any, Any] | None = None,
        choose: Callable[[list[Candidate]], Candidate] = first_best,
    ) -> Candidate:
        """The paper's search of whichever is not given: a coarse grid, then a finer one."""
        gamma = self.spec.basis.kernel.gamma
        is_linear = self.spec.basis.is_linear
        gammas = gammas if self.has_gamma else [gamma]
        total = self.data.weighted_rows[1].sum()
        coarse_Cs, coarse_gammas = coarse or (
            self.spec.loss.unit * (1 / (LAMBDAS * total) if is_linear else KERNEL_CS),
            gamma * _RELATIVE_GAMMAS,
        )
        best = choose(self.score(product(Cs or coarse_Cs, gammas or coarse_gammas)))
        if Cs and gammas:
            return best
        factors = _LINEAR_REFINEMENT if is_linear else _KERNEL_REFINEMENT
        return choose(self.score(product(Cs or best.C * factors, gammas or best.gamma * factors)))


def make_folds(cv: Any, data: TrainingData, groups: Any) -> list[Fold]:
    """An integer keeps groups, subjects and copies together. Any other ``cv`` is obeyed."""
    splitter = check_cv(cv, data.ranks, classifier=True)
    splits = None
    if cv is None or isinstance(cv, int | np.integer):
        n_folds = splitter.get_n_splits()
        X = np.arange(len(data.X))[:, None] * 1.0 if isinstance(data.X, Objects) else data.X
        splits = matrix_folds(X, data.ranks, group_codes(groups, len(data.ranks)), n_folds)
        groups = None  # if they gave no folds, each is one row
        if np.bincount(data.ranks).max() < n_folds:  # no class is large enough to stratify
            splitter = KFold(n_folds, shuffle=True, random_state=0)
    with warnings.catch_warnings():
        # The scale is fixed already, so a class that a fold lacks does no harm.
        warnings.filterwarnings("ignore", message="The least populated class")
        warnings.filterwarnings("ignore", message="The number of unique classes")
        # On the ranks, which no splitter takes for a continuous target.
        splits = splits or list(splitter.split(as_given(data.X), data.ranks, groups))
    rows = np.arange(len(data.ranks))
    counted = data.weighted_rows[0]
    folds = [(rows[train], rows[test]) for train, test in splits]
    if not folds or not all(
        np.isin(a, counted).any() and data.sample_weight[b].any() for a, b in folds
    ):
        raise ValueError(
            "cv must give folds with some weight in both their parts; use fewer folds."
        )
    return folds


def results_table(
    grid: dict[str, Floats], by_fold: Floats, means: Any, spreads: Any, rankings: Any, gaps: Any
) -> dict[str, Any]:
    """``cv_results_``, as ``GridSearchCV`` has it."""
    points = zip(*(values.tolist() for values in grid.values()), strict=True)
    return {
        "params": [dict(zip(grid, point, strict=True)) for point in points],
        **{f"param_{name}": values for name, values in grid.items()},
        **{f"split{fold}_test_score": scores for fold, scores in enumerate(by_fold)},
        "mean_test_score": means,
        "std_test_score": spreads,
        "rank_test_score": rankings.astype(np.int32),
        "max_duality_gap": gaps,
    }


def _score_paths(
    spec: Spec,
    Cs: Sequence[float],
    folds: list[Fold],
    data: TrainingData,
    per_weight: bool,
    scoring: Scoring,
    tick: Callable[[], Any] | None,
) -> Floats:
    """The score and the gap, as (len(Cs), len(folds), 2)."""
    # The user's own scorer may read X, so it gets the rows themselves.
    basis, X = spec.basis.shared(data.X) if scoring is own_score else (spec.basis, data.X)
    spec = replace(spec, basis=basis)
    results = np.empty((len(Cs), len(folds), 2))
    for f, (train, test) in enumerate(folds):
        part = replace(data, X=X, fold=train)
        held_out = X[test], data.scale.levels[data.ranks[test]], data.sample_weight[test]
        divisor = part.weighted_rows[1].sum() if per_weight else 1.0
        for c, model in enumerate(fit_path(part, spec, np.divide(Cs, divisor))):
            results[c, f] = scoring(model, *held_out), model.certificate.duality_gap
            if tick is not None:
                tick()
    return results
