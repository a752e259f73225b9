"""The adversarial surrogate of the absolute error, as the last layer of a PyTorch network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from advord._utils.optional import import_extra
from advord._utils.validation import check_choice, check_number

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "torch", "advord.torch")

__all__ = ["SurrogateLoss", "ThresholdHead", "surrogate_loss"]

_REDUCTIONS = ("mean", "sum", "none")


def surrogate_loss(
    input: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    temperature: float = 0.0,
) -> torch.Tensor:
    """``max_j (f_j + j) / 2 + max_l (f_l - l) / 2 - f_y``, Eq. (5), called as ``cross_entropy`` is.

    Parameters
    ----------
    input : tensor of shape (K,), (n, K) or (n, K, d1, ...)
        The potentials, lowest level first. The prediction is their ``argmax``.
    target : integer tensor of shape (), (n,) or (n, d1, ...)
        The true labels, as ranks from 0.
    weight : tensor of shape (K,), optional
        Multiplies the loss of each level's examples.
    ignore_index : int, default=-100
        A target that adds no loss and no gradient.
    reduction : {"mean", "sum", "none"}, default="mean"
        "mean" divides by the total weight of the targets that count.
    temperature : float, default=0.0
        Above 0, each maximum becomes ``temperature * logsumexp(. / temperature)``. The loss is then
        smooth, and its gradient is the predicted probabilities less the one-hot target.

    Returns
    -------
    tensor
        Of the type of ``input``, or float32 under autocast.
    """
    check_choice("reduction", reduction, _REDUCTIONS)
    check_number("temperature", temperature, strict=False)
    axis = _level_axis(input, target, weight)
    # Half precision cannot count the levels beyond 256, nor add up a large batch.
    potentials = input.to(torch.promote_types(input.dtype, torch.float32))
    # An offset changes no loss, and a large one would cost digits.
    potentials = potentials - potentials.detach().amax(axis, keepdim=True)
    ranks = torch.arange(input.shape[axis], dtype=potentials.dtype, device=input.device)
    ranks = _along_levels(ranks, input.ndim)
    up, down = (_maximum(potentials + shift, axis, temperature) for shift in (ranks, -ranks))

    # Cross-entropy is nll_loss(f - logsumexp(f)). The game's value takes the place of logsumexp.
    loss = torch.nn.functional.nll_loss(
        potentials - (up + down) / 2,
        target.long(),
        None if weight is None else weight.to(potentials.dtype),
        ignore_index=ignore_index,
        reduction=reduction,
    )
    if loss.dtype == input.dtype:
        return loss
    # Ask PyTorch which type its own losses have here: that depends on autocast and the device.
    # This loss is plain arithmetic, which every version has for every type.
    return loss.to(torch.nn.functional.l1_loss(zero := input.new_zeros(1), zero).dtype)


class SurrogateLoss(torch.nn.Module):
    """``max_j (f_j + j) / 2 + max_l (f_l - l) / 2 - f_y``, used as ``CrossEntropyLoss`` is.

    Parameters
    ----------
    weight, ignore_index, reduction, temperature
        As in :func:`surrogate_loss`. ``weight`` is a buffer, so it follows ``to`` and is part of
        ``state_dict``.
    """

    weight: torch.Tensor | None

    def __init__(
        self,
        weight: torch.Tensor | None = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        temperature: float = 0.0,
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, _REDUCTIONS)
        check_number("temperature", temperature, strict=False)
        self.register_buffer("weight", weight)
        self.ignore_index = ignore_index
        self.reduction = reduction
        self.temperature = temperature

    def forward(self, input: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """The loss of the potentials for the ranks.

        Parameters
        ----------
        input, target : tensor
            As in :func:`surrogate_loss`.

        Returns
        -------
        tensor
        """
        return surrogate_loss(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            temperature=self.temperature,
        )


class ThresholdHead(torch.nn.Module):
    """``f_j = j s + sum_{k >= j} theta_k`` for ``j = 1..K``: Eq. (6), with a network's score ``s``.

    Parameters
    ----------
    n_classes : int
        K, the number of levels.
    device, dtype : optional
        Those of the thresholds. The potentials are at least float32 whatever this is.

    Attributes
    ----------
    thresholds : parameter of shape (K - 1,)
        The scores at which one level gives way to the next. They start one apart, around zero.
    """

    def __init__(self, n_classes: int, *, device: Any = None, dtype: Any = None) -> None:
        super().__init__()
        check_number("n_classes", n_classes, minimum=2, strict=False, integer=True)
        self.n_classes = int(n_classes)
        self.thresholds = torch.nn.Parameter(torch.empty(n_classes - 1, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Put the thresholds back where they start."""
        with torch.no_grad():
            self.thresholds.copy_(torch.arange(1, self.n_classes) - self.n_classes / 2)

    def forward(self, score: torch.Tensor) -> torch.Tensor:
        """The potentials of each score.

        Parameters
        ----------
        score : tensor of shape (n,), (n, 1) or (n, 1, d1, ...)

        Returns
        -------
        tensor of shape (n, K) or (n, K, d1, ...)
        """
        if score.ndim == 1:
            score = score[:, None]
        if score.ndim == 0 or score.shape[1] != 1:
            raise ValueError(
                "ThresholdHead takes one score an example, of shape (n,), (n, 1) or "
                f"(n, 1, d1, ...); got {tuple(score.shape)}. Put nn.Linear(width, 1) before it."
            )
        # Potentials grow as K squared, and half precision would round away their differences.
        thresholds = self.thresholds.to(torch.promote_types(self.thresholds.dtype, torch.float32))
        tails = torch.nn.functional.pad(thresholds.flip(0).cumsum(0).flip(0), (0, 1))
        slopes = torch.arange(1, self.n_classes + 1, dtype=tails.dtype, device=tails.device)
        return _along_levels(slopes, score.ndim) * score + _along_levels(tails, score.ndim)

    def extra_repr(self) -> str:
        return f"n_classes={self.n_classes}"


def _maximum(values: torch.Tensor, axis: int, temperature: float) -> torch.Tensor:
    if not temperature:
        return values.amax(axis, keepdim=True)
    return temperature * (values / temperature).logsumexp(axis, keepdim=True)


def _along_levels(values: torch.Tensor, ndim: int) -> torch.Tensor:
    """K values, shaped to broadcast against (K,), (n, K) or (n, K, d1, ...)."""
    return values.reshape(-1, *[1] * (ndim - 2))


def _level_axis(input: torch.Tensor, target: torch.Tensor, weight: torch.Tensor | None) -> int:
    """Check types and shapes. No value is read, because that would wait for the device."""
    if not (isinstance(input, torch.Tensor) and input.is_floating_point()):
        raise TypeError("input must be a tensor of floating-point potentials.")
    if not isinstance(target, torch.Tensor) or target.is_floating_point() or target.is_complex():
        raise TypeError("target must be a tensor of integer ranks that count from 0.")
    axis, shape = int(input.ndim > 1), tuple(input.shape)
    if not shape or shape[axis] < 2:
        raise ValueError(
            f"input must have shape (K,), (n, K) or (n, K, d1, ...), with K >= 2; got {shape}. "
            "ThresholdHead turns one score into K potentials."
        )
    if target.shape != (expected := shape[:axis] + shape[axis + 1 :]):
        raise ValueError(
            f"For input of shape {shape}, target must have shape {expected}; got "
            f"{tuple(target.shape)}."
        )
    if weight is not None and getattr(weight, "shape", None) != (shape[axis],):
        raise ValueError(
            f"weight must be a tensor with one entry for each of {shape[axis]} levels."
        )
    return axis
