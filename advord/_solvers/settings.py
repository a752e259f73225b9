"""What every solver is told besides the problem."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tqdm import tqdm

from advord._ordinal.problem import Point

_LONG_FIT_SECONDS = 10.0  # about when a user begins to wonder


@dataclass(frozen=True, eq=False)
class Settings:
    """``max_iter`` counts the solver's own kind of iteration; None takes its default."""

    tol: float = 1e-6
    max_iter: int | None = None
    start: Point | None = None
    seed: int = 0
    verbose: bool = False

    @property
    def aimed_gap(self) -> float:
        """A little inside ``tol``, since the certificate has rounding of its own."""
        return 0.9 * self.tol


@dataclass
class Progress:
    """The relative gap at each iteration so far. ``open_bar`` is called at the time ``due``."""

    open_bar: Callable[[], tqdm] | None = None
    due: float = 0.0
    bar: tqdm | None = None
    gaps: list[float] = field(default_factory=list)

    def record(self, gap: float) -> None:
        self.gaps.append(gap)
        if self.bar is not None:
            self.bar.set_postfix_str(f"gap {gap:.1e}", refresh=False)
            self.bar.update()
        elif self.open_bar is not None and time.monotonic() >= self.due:
            self.bar = self.open_bar()


@contextmanager
def progress(settings: Settings, solver: str, unit: str) -> Iterator[Progress]:
    """A record of the gaps. It is shown if verbose, or on a terminal while a long fit lasts."""

    def open_bar() -> tqdm:
        shown = {} if settings.verbose else {"disable": None, "leave": False}
        return tqdm(desc=solver, unit=f" {unit}", initial=len(record.gaps), **shown)

    record = Progress(open_bar, time.monotonic() + _LONG_FIT_SECONDS)
    if settings.verbose:
        record.bar = open_bar()
    try:
        yield record
    finally:
        if record.bar is not None:
            record.bar.close()
