"""A search for C and gamma that is quick enough to repeat inside every fold."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

from tqdm import tqdm

from advord._estimators.ordered import TrainingData
from advord._estimators.ordinal_cv import AdversarialOrdinalClassifierCV
from advord._estimators.search import Cell, make_folds, score_grid
from advord._kernels import Kernel

# A point (i, j) is C = 4^i and gamma = 4^j times "scale".
_STEP = 4.0
_C_POWERS, _GAMMA_POWERS = range(-3, 7), range(-5, 4)
_START = (1, -1)
# Fine structure gives no slope to climb near the start, so one narrow kernel is always tried.
_SCOUT = (0, 2)


class ClimbingSearch(AdversarialOrdinalClassifierCV):
    """Score a point's neighbours on the grid, and move to the best until none is better.

    A full grid spends nearly all its time where both C and gamma are large. On noisy data those
    fits are the slowest and among the worst, and a climb never reaches them. It relies on the
    columns being standardised. ``Cs`` or ``gammas``, if given, holds one value, which stays fixed.
    """

    after_step: Callable[[], Any]

    def _search(self, data: TrainingData, groups: Any) -> list[Cell]:
        if self.kernel == "linear":  # the full search is quick already
            return super()._search(data, groups)
        base, folds = self._resolve_kernel(data, "scale"), make_folds(self.cv, data, groups)
        Cs = {_START[0]: self.Cs[0]} if self.Cs else {i: _STEP**i for i in _C_POWERS}
        gammas = {j: base.gamma * _STEP**j for j in _GAMMA_POWERS}
        if self.gammas:
            gammas = {_START[1]: self._resolve_kernel(data, self.gammas[0]).gamma}
        places = {(Cs[i], gammas[j]): (i, j) for i, j in product(Cs, gammas)}
        cells: dict[tuple[int, int], Cell] = {}
        best = _START
        while True:
            grid: dict[Kernel, list[float]] = {}
            for (C, gamma), (i, j) in places.items():
                is_near = max(abs(i - best[0]), abs(j - best[1])) <= 1
                if (is_near or (i, j) == _SCOUT) and (i, j) not in cells:
                    grid.setdefault(replace(base, gamma=gamma), []).append(C)
            if not grid:
                return list(cells.values())
            for cell in score_grid(self, data, folds, grid, self.n_jobs, tqdm(disable=True)):
                cells[places[cell.C, cell.kernel.gamma]] = cell
            self.after_step()
            # On a plateau, where every model predicts the median, the way out is a closer fit.
            scores = {place: round(cell.scores.mean(), 12) for place, cell in cells.items()}
            is_flat = len(set(scores.values())) == 1
            best = max(scores) if is_flat else max(scores, key=scores.__getitem__)
