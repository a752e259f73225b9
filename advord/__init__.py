"""Train classifiers on the loss that matters, and prove the answer.

Names load on first use, because scikit-learn, cvxpy and numba each take seconds to import.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

__version__ = "0.2.0"

_HOMES = {
    "Abstain": "_ordinal.losses",
    "AdversarialOrdinalClassifier": "_estimators.ordinal",
    "AdversarialOrdinalClassifierCV": "_estimators.ordinal_cv",
    "AutoOrdinalClassifier": "_estimators.auto",
    "ClassMoments": "_gaussian.moments",
    "ConstrainedOrdinalClassifier": "_estimators.constrained",
    "F_AUC": "_gaussian.objectives",
    "F_error": "_gaussian.objectives",
    "GaussianAUCClassifier": "_estimators.gaussian",
    "GaussianErrorClassifier": "_estimators.gaussian",
    "TableEncoder": "_estimators.table_encoder",
    "WeightedAbsolute": "_ordinal.losses",
    "check_consistency": "_games",
    "derive_surrogate": "_games",
    "explain": "_inspection.shapley",
    "load": "_storage.model_file",
    "marginal_effects": "_inspection.effects",
    "read_table": "_io.tables",
    "save": "_storage.model_file",
    "solve_game": "_games",
    "surrogate_loss": "_games",
    "verify_formula": "_games",
    "verify_games": "_games",
}
_MODULES = ("baselines", "datasets", "exceptions", "metrics", "modeling", "plots", "torch")

__all__ = [
    "F_AUC",
    "Abstain",
    "AdversarialOrdinalClassifier",
    "AdversarialOrdinalClassifierCV",
    "AutoOrdinalClassifier",
    "ClassMoments",
    "ConstrainedOrdinalClassifier",
    "F_error",
    "GaussianAUCClassifier",
    "GaussianErrorClassifier",
    "TableEncoder",
    "WeightedAbsolute",
    "check_consistency",
    "derive_surrogate",
    "explain",
    "load",
    "marginal_effects",
    "read_table",
    "save",
    "solve_game",
    "surrogate_loss",
    "verify_formula",
    "verify_games",
]

if _TYPE_CHECKING:
    from advord._estimators.auto import AutoOrdinalClassifier
    from advord._estimators.constrained import ConstrainedOrdinalClassifier
    from advord._estimators.gaussian import GaussianAUCClassifier, GaussianErrorClassifier
    from advord._estimators.ordinal import AdversarialOrdinalClassifier
    from advord._estimators.ordinal_cv import AdversarialOrdinalClassifierCV
    from advord._estimators.table_encoder import TableEncoder
    from advord._games import (
        check_consistency,
        derive_surrogate,
        solve_game,
        surrogate_loss,
        verify_formula,
        verify_games,
    )
    from advord._gaussian.moments import ClassMoments
    from advord._gaussian.objectives import F_AUC, F_error
    from advord._inspection.effects import marginal_effects
    from advord._inspection.shapley import explain
    from advord._io.tables import read_table
    from advord._ordinal.losses import Abstain, WeightedAbsolute
    from advord._storage.model_file import load, save


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(_import_module(f"advord.{_HOMES[name]}"), name)
    if name in _MODULES:
        return _import_module(f"advord.{name}")
    raise AttributeError(f"module 'advord' has no attribute {name!r}")


def __dir__() -> list[str]:
    # Tools that walk dir() would otherwise trip over the modules that need an extra.
    return [*__all__, *(name for name in _MODULES if name not in ("plots", "torch"))]
