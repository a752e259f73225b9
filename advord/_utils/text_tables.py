"""Tables as text, for a terminal or for Markdown."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest


def text_table(
    rows: Iterable[Sequence[str]], *, n_left: int = 0, widths: Sequence[int] = (), gap: str = ""
) -> str:
    """Columns of at least these widths, flush right after the first ``n_left``."""
    return "\n".join(gap.join(row).rstrip() for row in _padded(rows, n_left, widths))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Padded, so that it also reads well in a terminal."""
    top, *body = _padded([header, *rows], len(header), [3] * len(header))
    rule = ["-" * len(cell) for cell in top]
    return "\n".join(f"| {' | '.join(row)} |" for row in (top, rule, *body))


def _padded(
    rows: Iterable[Sequence[str]], n_left: int, widths: Sequence[int]
) -> list[Sequence[str]]:
    columns = []
    for place, column in enumerate(zip_longest(*rows, fillvalue="")):
        width = max([*map(len, column), *widths[place : place + 1]])
        pad = str.ljust if place < n_left else str.rjust
        columns.append([pad(cell, width) for cell in column])
    return list(zip(*columns, strict=True))
