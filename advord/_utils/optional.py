"""Imports of the libraries that only an extra installs."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import ``module``, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module.partition('.')[0]}, which comes with advord's '{extra}' "
            f'extra. In a clone of advord, run: pip install ".[{extra}]"'
        ) from error
