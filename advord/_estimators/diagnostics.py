"""Warn of a fit that missed its tolerance or learnt nothing. ``fit`` calls these directly."""

import math
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from advord._ordinal.model import LinearScores, Model, OrdinalModel
from advord._ordinal.origin import moved
from advord._training.path import Spec, TrainingData
from advord._training.search import Search
from advord._utils.memory import take_rows
from advord._utils.options import in_python, option
from advord._utils.typing import Floats, Ints, Matrix
from advord.exceptions import DegenerateModelWarning

_PROBES = 32  # rows, on which nearly every model already differs
_FLAT = 1e-2  # scores that vary by less than this share of what C allows count as constant


def check_fit(
    model: Model,
    data: TrainingData,
    spec: Spec,
    C: float,
    suspect: str | None = None,
    takes_kernel: bool = True,
) -> None:
    """``suspect`` is a likelier cause of a constant model than any that ``why_constant`` knows."""
    if not model.certificate.converged:
        gap = model.certificate.duality_gap
        _warn_unconverged(f"The fit stopped at a duality gap of {gap:.2g}", spec)
    if problem := why_constant(model, data, C, suspect, takes_kernel):
        warnings.warn(problem, DegenerateModelWarning, stacklevel=3)


def check_search(search: Search) -> None:
    gaps = np.concatenate([candidate.gaps for candidate in search.tried.values()])
    if missed := np.count_nonzero(gaps > search.spec.tol):
        what = f"{missed} of the search's {len(gaps)} fits stopped at a duality gap"
        _warn_unconverged(f"{what} of up to {gaps.max():.2g}", search.spec)


def check_range_of_C(search: Search) -> None:
    if search.is_still_rising:
        warnings.warn(
            f"The search's best point has its largest C, {search.best.C:.3g}, and the score is "
            "still rising there. Try larger values of C.",
            stacklevel=3,
        )


def why_constant(
    model: Model,
    data: TrainingData,
    C: float,
    suspect: str | None = None,
    takes_kernel: bool = True,
) -> str | None:
    """If the model gives every training row one answer: that, with the remedy for its cause."""
    loss = model.loss
    n_answers = loss.n_level_actions or loss.n_actions  # the later actions abstain
    rows, weights = data.weighted_rows
    if _vary(model.decide(data.X[_spread_over(rows)]), n_answers):
        return None
    ranks = data.ranks[rows]
    ends = ((ranks == end).nonzero()[0] for end in (ranks.min(), ranks.max()))
    probes = rows[np.concatenate([_spread_over(end) for end in ends])]
    if _vary(model.decide(data.X[probes]), n_answers):
        return None
    actions = model.decide(X := take_rows(data.X, rows))
    if actions.min() >= n_answers:
        return (
            "The model abstains on every training row. Raise the cost of abstaining, or "
            f"{option('C')}."
        )
    if np.ptp(actions):
        return None
    what = (
        f"The model predicts {loss.action_names(model.scale)[actions[0]]!r} for every training row"
    )
    if suspect:
        return f"{what}: {suspect}"
    gram = _gram(model, data.X, np.union1d(probes, _spread_over(rows)))
    variance = gram.diagonal().mean() - gram.mean()
    # The scores of a model that is held back by its penalty alone vary by about this much.
    allowed = min(model.game.unit, C * weights.sum() * variance)
    spread = np.ptp(model.terms(X)[0], axis=0).max()
    standardise = " and standardise the columns" * in_python()
    if not variance > 1e-14 * gram.diagonal().mean():
        remedy = f"the rows look alike to it. Check that they vary{standardise}."
    elif spread > _FLAT * allowed or not model.certificate.converged:
        remedy = (
            "its scores vary too little to change a decision. Raise "
            f"{option('C')}{standardise}, or use {option('class_weight', 'balanced')} if one level "
            "outnumbers the rest."
        )
    else:
        remedy = _why_no_weights(model)
        if takes_kernel and isinstance(model.scores, LinearScores):
            remedy += f" Try {option('kernel', 'rbf')} if the levels follow no linear trend."
    return f"{what}: {remedy}"


def _why_no_weights(model: Model) -> str:
    if model.game.temperature:
        return "it found no trend in the columns."
    if not isinstance(model, OrdinalModel):
        return f"its optimum has no weights. Try {option('class_weight', 'balanced')}."
    return (
        "at temperature 0 the optimum is degenerate on these labels, and its weights are zero at "
        f"any C. Use {option('temperature', 'auto')}, which is the default."
    )


def _spread_over(rows: Ints) -> Ints:
    return rows[:: math.ceil(len(rows) / _PROBES)]


def _vary(actions: Ints, n_answers: int) -> bool:
    """Whether the actions differ, and one at least is no abstention."""
    return bool(min(n_answers, actions.max()) > actions.min())


def _gram(model: Model, X: Matrix, rows: Ints) -> Floats:
    """The kernel between these rows, measured from the origin that the model was trained at."""
    if model.origin is not None:
        X, rows = moved(X[rows], model.origin.point), np.arange(len(rows))
    return model.scores.kernel.gram(X, rows)


def _warn_unconverged(what: str, spec: Spec) -> None:
    message = f"{what}, above tol={spec.tol:g}. {spec.remedy}"
    warnings.warn(message, ConvergenceWarning, stacklevel=4)
