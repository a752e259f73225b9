"""From a table to a matrix: a ``Schema`` reads ``Values``, which an ``Encoder`` encodes."""

from importlib import import_module
from pkgutil import iter_modules

# Kinds and encoders are found as subclasses, so a new file here needs no entry anywhere else.
for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
