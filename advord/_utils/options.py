"""Name an option in a message as its reader would type it.

A message says ``option("C")`` and never spells the option itself. Python's spelling is the default,
and the command line puts its own in place while it runs.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

# From an option's name and its value, or None for no value, to the words for it. The result is None
# if this reader has no such option.
Spelling: TypeAlias = Callable[[str, object], str | None]


def _as_argument(name: str, value: object) -> str:
    return name if value is None else f"{name}={value!r}"


# Not a context variable, which a worker thread would not inherit.
_spellings: list[Spelling] = [_as_argument]


def option(name: str, value: object = None) -> str:
    """``option("kernel", "rbf")`` is ``kernel='rbf'``, or ``--kernel rbf`` on the command line."""
    return _spellings[-1](name, value) or _as_argument(name, value)


def is_offered(name: str) -> bool:
    """Whether the reader can set this option, so that a message may advise it."""
    return _spellings[-1](name, None) is not None


def in_python() -> bool:
    """Whether the reader wrote the call, and so prepared the columns and can use any class."""
    return len(_spellings) == 1


@contextmanager
def spelled_by(spelling: Spelling) -> Iterator[None]:
    _spellings.append(spelling)
    try:
        yield
    finally:
        _spellings.pop()
