"""What to learn from a table, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from advord._io.options import ReadOptions


@dataclass(frozen=True, eq=False, kw_only=True)
class FitOptions:
    """The choices of ``fit_table``."""

    reading: ReadOptions = field(default_factory=ReadOptions)
    target: str | None = None  # a LIBSVM file needs none
    order: list[str] | None = None
    bins: int | None = None
    weights: str | None = None  # the names of these three columns
    counts: str | None = None
    groups: str | None = None
    ignore: Sequence[str] = ()
    model: str | None = None  # by default the automatic one, unless the labels have no order
    loss: Any = "absolute"  # a value for loss=, or a LossMatrix that is yet to meet the levels
    monotone: Mapping[str, int] = field(default_factory=dict)
    parameters: Mapping[str, Any] = field(default_factory=dict)  # a search leaves these fixed
    tune: bool = False
    folds: int | None = None  # by default five, and the automatic model's own number
    balanced: bool = False
    seed: int = 0
    jobs: int = -1
    quiet: bool = False
