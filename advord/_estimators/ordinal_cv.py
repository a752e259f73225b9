"""The adversarial ordinal classifier, with C and gamma chosen by cross-validation."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from advord._estimators.adversarial import AdversarialClassifier
from advord._estimators.diagnostics import check_fit, check_search
from advord._training.path import fit_path
from advord._training.search import Search, make_folds
from advord._validation import check_number, unchanged_on_failure


@dataclass(eq=False, repr=False, kw_only=True)
class AdversarialOrdinalClassifierCV(AdversarialClassifier):
    """An ``AdversarialOrdinalClassifier`` at the C and gamma with the best cross-validated score.

    The search builds one Gram matrix for each gamma, and starts each fit from the one at the C
    below. The score is that of ``score``: minus the mean absolute error, or minus the mean of
    another loss. The other parameters and attributes are those of the plain classifier.

    Parameters
    ----------
    Cs, gammas : list of float, optional
        The values to try. One that is left out is searched as the paper does, in two stages: a
        coarse grid, then a finer one around its best point. Gamma concerns "rbf" and "poly" only.
    cv : int, splitter or list of splits, default=5
        An int gives stratified folds, without shuffling. A class may be rarer than the folds.
    n_jobs : int, optional
        The number of joblib workers; -1 for all cores.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    C_ : float
    gamma_ : float or None
    best_score_ : float
        The highest mean score. It was chosen for being highest, so it flatters the model.
    cv_results_ : dict of arrays
        As ``GridSearchCV`` has it, without the times, and with each point's ``max_duality_gap``.
    """

    Cs: Any = None
    gammas: Any = None
    cv: Any = 5
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, then train on all rows. ``sample_weight`` weighs the fits and their scores."""
        with unchanged_on_failure(self):
            data, spec = self.__advord_task__(X, y, sample_weight)
            grids = _checked_grid("Cs", self.Cs), _checked_grid("gammas", self.gammas)
            folds, quiet = make_folds(self.cv, data, groups), replace(spec, verbose=False)
            search = Search(data, quiet, folds, self.n_jobs, bool(self.verbose))
            search.in_two_stages(*grids)
            check_search(search)
            best, self.cv_results_ = search.best, search.cv_results_
            self.C_, self.gamma_ = best.C, best.gamma if search.has_gamma else None
            self.best_score_ = float(best.scores.mean())
            (model,) = fit_path(data, search.spec_at(best.gamma), [best.C])
            self._model = replace(model, warm_start=None)
            check_fit(model, data, spec)
        return self


def _checked_grid(name: str, values: Any) -> list[float] | None:
    if values is None:
        return None
    if np.ndim(values) != 1 or not len(values):
        raise ValueError(f"{name} must be a list of positive numbers, or None; got {values!r}.")
    for value in values:
        check_number(f"Each of {name}", value)
    return list(dict.fromkeys(map(float, values)))
