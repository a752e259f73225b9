"""The adversarial surrogate of the absolute error, as the last layer of a PyTorch network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from advord._utils.optional import import_extra
from advord._utils.validation import check_choice, check_number

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "torch", "advord.torch")

__all__ = ["SurrogateLoss", "ThresholdHead", "predict", "probabilities", "surrogate_loss"]

_REDUCTIONS = ("mean", "sum", "none")


def surrogate_loss(
    input: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    temperature: float = 1.0,
) -> torch.Tensor:
    """The adversarial surrogate of the absolute error, called as ``cross_entropy`` is.

    At temperature 0 it is Eq. (5), ``max_j (f_j + j) / 2 + max_l (f_l - l) / 2 - f_y``.

    Parameters
    ----------
    input : tensor of shape (K,), (n, K) or (n, K, d1, ...)
        The potentials, lowest level first.
    target : integer tensor of shape (), (n,) or (n, d1, ...)
        The true labels, as ranks from 0.
    weight : tensor of shape (K,), optional
        Multiplies the loss of each level's examples.
    ignore_index : int, default=-100
        A target that adds no loss and no gradient.
    reduction : {"mean", "sum", "none"}, default="mean"
        "mean" divides by the total weight of the targets that count.
    temperature : float, default=1.0
        Above 0, each maximum becomes ``temperature * logsumexp(. / temperature)``. The loss is then
        smooth, and its gradient is the predicted probabilities less the one-hot target.

    Returns
    -------
    tensor
        Of the type of ``input``, or float32 under autocast.
    """
    check_choice("reduction", reduction, _REDUCTIONS)
    check_number("temperature", temperature, strict=False)
    axis = _level_axis(input)
    _check_target(tuple(input.shape), axis, target, weight)
    potentials, *tilted = _tilted(input, axis)
    up, down = (_maximum(values, axis, temperature) for values in tilted)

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


def probabilities(input: torch.Tensor, *, temperature: float = 1.0) -> torch.Tensor:
    """Each level's probability, ``(softmax((f + j) / T) + softmax((f - j) / T)) / 2``.

    Parameters
    ----------
    input : tensor of shape (K,), (n, K) or (n, K, d1, ...)
        The potentials, lowest level first.
    temperature : float, default=1.0
        T, as in training. It must be above 0.

    Returns
    -------
    tensor of the same shape
        At least float32, and differentiable.
    """
    check_number("temperature", temperature)
    axis = _level_axis(input)
    _, up, down = _tilted(input, axis)
    return ((up / temperature).softmax(axis) + (down / temperature).softmax(axis)) / 2


def predict(input: torch.Tensor, *, temperature: float = 1.0) -> torch.Tensor:
    """The rank of least expected absolute error: the median of :func:`probabilities`.

    Parameters
    ----------
    input : tensor of shape (K,), (n, K) or (n, K, d1, ...)
        The potentials, lowest level first.
    temperature : float, default=1.0
        As in training. At 0 the prediction is the highest potential.

    Returns
    -------
    integer tensor of shape (), (n,) or (n, d1, ...)
    """
    check_number("temperature", temperature, strict=False)
    axis = _level_axis(input)
    if not temperature:
        return input.argmax(axis)
    _, up, down = _tilted(input.detach(), axis)
    # The median lies above level k where down's mass above k exceeds up's mass up to k. Both can
    # be too small to show in the mixed probabilities, so their logarithms are compared.
    below = (up / temperature).log_softmax(axis).logcumsumexp(axis)
    above = (down / temperature).log_softmax(axis).flip(axis).logcumsumexp(axis).flip(axis)
    n_cuts = input.shape[axis] - 1
    return (above.narrow(axis, 1, n_cuts) > below.narrow(axis, 0, n_cuts)).sum(axis)


class SurrogateLoss(torch.nn.Module):
    """The adversarial surrogate of the absolute error, used as ``CrossEntropyLoss`` is.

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
        temperature: float = 1.0,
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


def _tilted(input: torch.Tensor, axis: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """``f``, ``f_j + j`` and ``f_j - j``."""
    # Half precision cannot count the levels beyond 256, nor add up a large batch.
    potentials = input.to(torch.promote_types(input.dtype, torch.float32))
    # An offset changes no result, and a large one would cost digits.
    potentials = potentials - potentials.detach().amax(axis, keepdim=True)
    ranks = torch.arange(input.shape[axis], dtype=potentials.dtype, device=input.device)
    ranks = _along_levels(ranks, input.ndim)
    return potentials, potentials + ranks, potentials - ranks


def _maximum(values: torch.Tensor, axis: int, temperature: float) -> torch.Tensor:
    if not temperature:
        return values.amax(axis, keepdim=True)
    return temperature * (values / temperature).logsumexp(axis, keepdim=True)


def _along_levels(values: torch.Tensor, ndim: int) -> torch.Tensor:
    """K values, shaped to broadcast against (K,), (n, K) or (n, K, d1, ...)."""
    return values.reshape(-1, *[1] * (ndim - 2))


def _level_axis(input: torch.Tensor) -> int:
    """Check the type and shape. No value is read, because that would wait for the device."""
    if not (isinstance(input, torch.Tensor) and input.is_floating_point()):
        raise TypeError("input must be a tensor of floating-point potentials.")
    axis = int(input.ndim > 1)
    shape = tuple(input.shape)
    if not shape or shape[axis] < 2:
        raise ValueError(
            f"input must have shape (K,), (n, K) or (n, K, d1, ...), with K >= 2; got {shape}. "
            "ThresholdHead turns one score into K potentials."
        )
    return axis


def _check_target(
    shape: tuple[int, ...], axis: int, target: torch.Tensor, weight: torch.Tensor | None
) -> None:
    if not isinstance(target, torch.Tensor) or target.is_floating_point() or target.is_complex():
        raise TypeError("target must be a tensor of integer ranks that count from 0.")
    if target.shape != (expected := shape[:axis] + shape[axis + 1 :]):
        raise ValueError(
            f"For input of shape {shape}, target must have shape {expected}; got "
            f"{tuple(target.shape)}."
        )
    if weight is not None and getattr(weight, "shape", None) != (shape[axis],):
        raise ValueError(
            f"weight must be a tensor with one entry for each of {shape[axis]} levels."
        )
