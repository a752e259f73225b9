"""The sources' protocols and printed figures, and the machinery that runs them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from advord._experiments.runner import Experiment

# Name: (module beside this one, its Experiment, a line for --help). Named, not imported, so that
# --help loads no heavy library.
EXPERIMENTS = {
    "ordinal": ("fathony", "ORDINAL", "absolute error of nine linear models (the paper's Table 3)"),
    "kernel": ("fathony", "KERNEL", "the same for three Gaussian-kernel models (its Table 4)"),
    "error": ("slides", "ERROR", "accuracy of F_error and logistic regression (the slides)"),
    "auc": ("slides", "AUC", "AUC of F_AUC and the pairwise hinge (the slides)"),
}


def find_experiment(name: str) -> "Experiment":
    module, attribute, _ = EXPERIMENTS[name]
    return getattr(import_module(f"{__name__}.{module}"), attribute)
