"""The options of ``advord fit`` that choose the model."""

import argparse
from typing import Any

from advord._cli.loss_option import add_loss_arguments

# An option that is left at None takes the estimator's own default.
_ORDINAL = ("features", "kernel", "C", "gamma", "degree", "coef0", "n_landmarks", "temperature")
_GAUSSIAN = ("shrinkage", "n_components")
_LOSS = ("loss", "abstain_cost", "abstain_label", "under", "over", "values")
PARAMETERS = _ORDINAL + _GAUSSIAN
_OPTIONS_OF = {"ordinal": _ORDINAL + _LOSS, "auto": _LOSS, "error": _GAUSSIAN, "auc": _GAUSSIAN}
_KERNELS_FOR = {
    "gamma": ("rbf", "laplacian", "poly"),
    "n_landmarks": ("rbf", "laplacian", "poly"),
    "degree": ("poly",),
    "coef0": ("poly",),
}


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the choice of model, its parameters, and the search."""
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model",
        choices=tuple(_OPTIONS_OF),
        default="ordinal",
        help="ordinal: the paper's model of ordered levels (the default); auto: the most accurate "
        "one, which tunes itself; error, auc: two classes, by error rate or by AUC",
    )
    group.add_argument(
        "--tune",
        action="store_true",
        help="search for C and gamma, or shrinkage and components, except any that you set",
    )
    group.add_argument(
        "--folds", type=int, default=5, metavar="N", help="for the error's estimate (default: 5)"
    )
    group.add_argument("--balanced", action="store_true", help="give each class the same weight")
    group.add_argument("--seed", type=int, default=0, help="for the folds and the model")
    group.add_argument(
        "--jobs",
        type=int,
        default=-1,
        metavar="N",
        help="threads of a search (default: one a core)",
    )
    group = parser.add_argument_group("ordinal model")
    group.add_argument("--features", choices=("threshold", "multiclass"), help="the feature map")
    group.add_argument(
        "--kernel", choices=("linear", "rbf", "laplacian", "poly"), help="default: linear"
    )
    group.add_argument("-C", "--C", type=float, help="larger fits more closely (default: 1)")
    group.add_argument("--gamma", type=number_or_word, help="a number, or scale (the default)")
    group.add_argument("--degree", type=int, help="of the poly kernel (default: 3)")
    group.add_argument("--coef0", type=float, help="of the poly kernel (default: 1)")
    group.add_argument(
        "--n-landmarks", type=int, metavar="M", help="approximate the kernel, for many rows"
    )
    group.add_argument(
        "--temperature",
        type=float,
        metavar="T",
        help="above 0, the soft game, which gives probabilities and suits noisy ratings; try 1",
    )
    add_loss_arguments(parser)
    group = parser.add_argument_group("error and AUC models")
    group.add_argument("--shrinkage", type=number_or_word, help="0 to 1, or auto (the default)")
    group.add_argument("--n-components", type=int, metavar="N", help="most Gaussians a class")


def number_or_word(text: str) -> float | str:
    """The estimator judges the word."""
    try:
        return float(text)
    except ValueError:
        return text


def given(args: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    """Those of the options that the user set."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def check_model_arguments(args: argparse.Namespace) -> None:
    """Refuse an option that would have no effect, before the file is read."""
    for name in given(args, PARAMETERS + _LOSS):
        if name not in _OPTIONS_OF[args.model]:
            raise ValueError(f"{_flag(name)} does not apply to --model {args.model}.")
    if args.tune and args.model == "auto":
        raise ValueError("--tune does not apply to --model auto, which always tunes itself.")
    for name in given(args, tuple(_KERNELS_FOR)):
        if args.kernel not in _KERNELS_FOR[name]:
            raise ValueError(f"{_flag(name)} needs --kernel {' or '.join(_KERNELS_FOR[name])}.")
    if args.C is not None and not 0 < args.C < float("inf"):
        raise ValueError(f"-C must be a finite number above 0; got {args.C:g}.")
    if args.temperature is not None and not 0 <= args.temperature < float("inf"):
        raise ValueError(
            f"--temperature must be a finite number from 0 up; got {args.temperature:g}."
        )
    if args.folds < 2:
        raise ValueError(f"--folds must be at least 2; got {args.folds}.")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
