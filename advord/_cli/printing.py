"""Print a command's report, as text or as JSON."""

import json
from collections.abc import Callable, Iterable, Sequence
from textwrap import indent
from typing import Any, TypeAlias

from advord._utils.words import printable

Report: TypeAlias = dict[str, Any]


def print_report(report: Report, as_text: Callable[[Report], list[str]], as_json: bool) -> None:
    """One JSON object, or the paragraphs that ``as_text`` makes of it."""
    if as_json:  # JSON has no infinity or NaN, so a number that overflowed becomes null
        print(json.dumps(json.loads(json.dumps(report), parse_constant=lambda _: None)))
    else:
        print(printable("\n\n".join(as_text(report))))


def aligned(title: str, rows: Iterable[Sequence[str]], *, n_left: int = 1) -> str:
    """An indented table under a title, if there is one."""
    from tabulate import tabulate  # slow to import, and a prediction prints no table

    rows = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    sides = ["left"] * min(n_left, max(map(len, rows), default=0))
    table = tabulate(rows, (), "plain", stralign="right", colalign=sides, disable_numparse=True)
    return f"{title}\n{indent(table, '  ')}".lstrip("\n")
