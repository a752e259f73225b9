"""Warn of a fit that missed its tolerance or learnt nothing. ``fit`` calls these directly."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from advord._memory import take_rows
from advord._ordinal.model import Model
from advord._training.path import TrainingData
from advord.exceptions import DegenerateModelWarning

_REMEDIES = {
    "newton": "Standardise the columns, lower C, or raise max_iter.",
    "sag": "SAG has no guarantee on this loss: raise tol or max_iter, or use solver='newton'.",
}


def check_fit(model: Model, data: TrainingData, spec: Any) -> None:
    if not model.certificate.converged:
        gap = model.certificate.duality_gap
        _warn_unconverged(f"The fit stopped at a duality gap of {gap:.2g}", spec)
    if not model.loss.extra_actions:
        return
    if (model.decide(take_rows(data.X, data.weighted_rows[0])) >= model.loss.n_classes).all():
        warnings.warn(
            "The model abstains on every training row. Raise the cost of abstaining, raise C, "
            "or use features='multiclass'.",
            DegenerateModelWarning,
            stacklevel=3,
        )


def check_search(search: Any) -> None:
    gaps = np.concatenate([candidate.gaps for candidate in search.tried.values()])
    if missed := np.count_nonzero(gaps > search.spec.tol):
        what = f"{missed} of the search's {len(gaps)} fits stopped at a duality gap"
        _warn_unconverged(f"{what} of up to {gaps.max():.2g}", search.spec)


def _warn_unconverged(what: str, spec: Any) -> None:
    remedy = _REMEDIES.get(spec.solver, "Standardise the columns, lower C, or use solver='newton'.")
    warnings.warn(f"{what}, above tol={spec.tol:g}. {remedy}", ConvergenceWarning, stacklevel=4)
