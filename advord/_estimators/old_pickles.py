"""Bring the state of an estimator that the first release pickled up to date."""

from dataclasses import replace
from typing import Any

from advord._gaussian.model import Fit, GaussianModel
from advord._kernels import KERNELS, Custom
from advord._labels import Scale
from advord._ordinal.losses import Absolute, NamedLoss
from advord._ordinal.model import Convergence, KernelScores, LinearScores, OrdinalModel


def pop_model_fields(state: dict[str, Any]) -> dict[str, Any]:
    """What every ordered model has, taken out of the attributes that held it."""
    scale, numbers = state.pop("_scale"), dict(vars(state.pop("_kernel")))
    kind = numbers.pop("kind")
    kernel = Custom(function=kind) if callable(kind) else KERNELS[kind](**numbers)
    expansion = (state.pop(name, None) for name in ("support_", "support_vectors_", "dual_coef_"))
    outcome = ("objective_", "duality_gap_", "converged_", "n_iter_", "gap_history_")
    is_linear = kind == "linear"
    return {
        "scale": scale,
        "loss": Absolute(len(scale.levels)),
        "scores": LinearScores(state.pop("coef_"))
        if is_linear
        else KernelScores(kernel, *expansion),
        "offsets": state.pop("thresholds_" if "thresholds_" in state else "intercept_"),
        "certificate": Convergence(*(state.pop(name, None) for name in outcome)),
        "warm_start": state.pop("_last_point", None) or state.pop("_last_points", None),
    }


def pop_ordinal_model(state: dict[str, Any]) -> OrdinalModel:
    model = OrdinalModel(**pop_model_fields(state), features=state.pop("_features"))
    old = state.pop("_loss")
    loss = type(old)(old.n_classes) if isinstance(old, NamedLoss) else old
    loss.extra_actions = state.pop("_extra_actions")
    return replace(model, loss=loss)


def pop_gaussian_model(state: dict[str, Any]) -> GaussianModel:
    scale = Scale(state.pop("classes_"), declared=True) if "classes_" in state else None
    if state.pop("objective_", None) is None:
        return GaussianModel(state.pop("_summary"), scale)
    line = ("coef_", "intercept_", "_scores", "objective_history_", "gradient_norm_")
    outcome = map(state.pop, ("shrinkage_", "converged_", "n_iter_"))
    return GaussianModel(state.pop("_summary"), scale, Fit(*map(state.pop, line)), *outcome)
