"""What every solver is told besides the problem."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tqdm import tqdm

from advord._ordinal.problem import Point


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
    """The relative gap at each iteration so far."""

    bar: tqdm | None = None
    gaps: list[float] = field(default_factory=list)

    def record(self, gap: float) -> None:
        self.gaps.append(gap)
        if self.bar is not None:
            self.bar.set_postfix_str(f"gap {gap:.1e}", refresh=False)
            self.bar.update()


@contextmanager
def progress(settings: Settings, solver: str, unit: str) -> Iterator[Progress]:
    """A record of the gaps, shown as it grows if the settings are verbose."""
    if settings.verbose:
        with tqdm(desc=solver, unit=f" {unit}") as bar:
            yield Progress(bar)
    else:
        yield Progress()
