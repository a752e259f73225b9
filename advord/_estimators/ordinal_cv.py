"""The adversarial ordinal classifier, with C and gamma chosen by cross-validation."""

import warnings
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring

from advord._estimators.adversarial import AdversarialClassifier
from advord._estimators.diagnostics import check_fit, check_range_of_C, check_search
from advord._estimators.fitted import with_model
from advord._estimators.ordinal import AdversarialOrdinalClassifier
from advord._ordinal.model import Model
from advord._training.path import fit_path
from advord._training.search import Scoring, Search, make_folds, own_score
from advord._utils.kernels import as_given
from advord._utils.typing import Floats, Labels, Matrix
from advord._utils.validation import check_number, refuse_dask, unchanged_on_failure

_SEARCH_A_SAMPLE = (
    "After a search on a sample, AdversarialOrdinalClassifier can train on all rows where they "
    "are, at C_ times the sample's share of the rows."
)


@dataclass(eq=False, repr=False, kw_only=True)
class AdversarialOrdinalClassifierCV(AdversarialClassifier):
    """The ordinal classifier, with its C and its kernel's width chosen by cross-validation.

    It is an ``AdversarialOrdinalClassifier`` at the best point, and has that class's attributes
    beside those listed here. The search builds one Gram matrix for each gamma, and starts each fit
    from the one at the C below.

    Parameters
    ----------
    Cs, gammas : list of float, optional
        The values to try. One that is left out is searched as the paper does, in two stages: a
        coarse grid, then a finer one around its best point. The default Cs scale with the loss,
        and go on upward while the score rises. Gamma concerns "rbf", "laplacian" and "poly" only.
    cv : int, splitter or list of splits, default=5
        An int gives stratified folds that keep a group, or a row and its copies, together. A class
        may be rarer than the folds.
    scoring : str or callable, optional
        Any scikit-learn scorer. The default is minus the ranked probability score; or at
        temperature 0, that of ``score``, minus the mean loss.
    n_jobs : int, optional
        The number of joblib workers; -1 for all cores.
    verbose : bool, default=False
        Show a progress bar.
    features, kernel, degree, coef0, loss, actions, temperature, fit_intercept, intercept_penalty
        The model, as in :class:`AdversarialOrdinalClassifier`.
    classes, class_weight, solver, tol, max_iter, n_landmarks, random_state
        Its labels and its training, likewise.

    Attributes
    ----------
    C_ : float
    gamma_ : float or None
    best_score_ : float
        The highest mean score. It was chosen for being highest, so it flatters the model.
    cv_results_ : dict of arrays
        As ``GridSearchCV`` has it, without the times, and with each point's ``max_duality_gap``.

    References
    ----------
    Fathony, Bashiri and Ziebart (2017). Adversarial surrogate losses for ordinal regression. NIPS.

    Examples
    --------
    >>> from advord import AdversarialOrdinalClassifierCV
    >>> X, y = [[0], [1], [2], [3], [4], [5]] * 5, [1, 2, 3, 3, 2, 1] * 5
    >>> search = AdversarialOrdinalClassifierCV(kernel="rbf", Cs=[10], gammas=[0.01, 1]).fit(X, y)
    >>> search.gamma_, search.predict([[0], [2], [4]]).tolist()
    (1.0, [1, 3, 2])
    """

    Cs: Any = None
    gammas: Any = None
    cv: Any = 5
    scoring: Any = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, then train on all rows.

        Parameters
        ----------
        X : matrix of shape (n, d)
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional
            It weighs the fits and their scores.
        groups : array of shape (n,), optional
            Rows of one subject, which stay in one fold. A splitter gets them as they are.

        Returns
        -------
        self
        """
        refuse_dask(self, X, y, sample_weight, groups, advice=_SEARCH_A_SAMPLE)
        with unchanged_on_failure(self):
            data, spec = self.__advord_task__(X, y, sample_weight)
            grids = _checked_grid("Cs", self.Cs), _checked_grid("gammas", self.gammas)
            folds = make_folds(self.cv, data, groups)
            quiet = replace(spec, verbose=False)
            scoring = self._scoring(is_weighted=bool((data.sample_weight != 1).any()))
            search = Search(data, quiet, folds, self.n_jobs, bool(self.verbose), scoring=scoring)
            search.run(*grids)
            check_search(search)
            if self.Cs is not None:
                check_range_of_C(search)
            best = search.best
            self.cv_results_ = search.cv_results_
            self.C_ = best.C
            self.gamma_ = best.gamma if search.has_gamma else None
            self.best_score_ = float(best.scores.mean())
            (model,) = fit_path(data, search.spec_at(best.gamma), [best.C])
            self._model = replace(model, warm_start=None)
            check_fit(model, data, spec, best.C)
        return self

    def _scoring(self, is_weighted: bool) -> Scoring:
        if self.scoring is None:
            return own_score
        if not (isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(
                "scoring must be None, the name of a scikit-learn scorer, or a function of "
                f"(estimator, X, y); got {self.scoring!r}."
            )
        plain = AdversarialOrdinalClassifier()
        shared = plain.get_params().keys() & self.get_params().keys()
        plain.set_params(**{name: getattr(self, name) for name in shared})
        scorer = check_scoring(plain, self.scoring)
        if is_weighted and not _takes_weights(scorer):
            warnings.warn(
                f"The scoring {scorer} does not support sample_weight, so the weights bear on the "
                "fits and not on their scores.",
                stacklevel=3,
            )
            is_weighted = False
        return partial(_as_scikit_learn_scores, scorer, plain, is_weighted)


def _takes_weights(scorer: Any) -> bool:
    """As ``GridSearchCV`` decides it. A scorer from ``make_scorer`` is judged by its metric."""
    function = getattr(scorer, "_score_func", scorer)
    return "sample_weight" in signature(function).parameters


def _as_scikit_learn_scores(
    scorer: Any,
    plain: Any,
    is_weighted: bool,
    model: Model,
    X: Matrix,
    labels: Labels,
    weights: Floats,
) -> float:
    weighted = {"sample_weight": weights} if is_weighted else {}
    score = float(scorer(with_model(copy(plain), model), as_given(X), labels, **weighted))
    if np.isnan(score):
        raise ValueError("scoring gave NaN on a fold. Use fewer folds, or another scorer.")
    return score


def _checked_grid(name: str, values: Any) -> list[float] | None:
    if values is None:
        return None
    if np.ndim(values) != 1 or not len(values):
        raise ValueError(f"{name} must be a list of positive numbers, or None; got {values!r}.")
    for value in values:
        check_number(f"Each of {name}", value)
    return list(dict.fromkeys(map(float, values)))
