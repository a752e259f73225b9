"""Write the tables of docs/model-format.md from the annotations of the stored values.

python -m tests.storage.format_page
"""

import dataclasses
import types
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec

from advord._ordinal.losses import STORED_LOSSES, Loss
from advord._storage import kinds
from advord._utils.kernels import KERNELS, Kernel
from advord._utils.stored import AnyOf, FloatsOrNaN, subclasses
from advord._utils.typing import Floats, Ints, Labels, Matrix

PAGE = Path(__file__).resolve().parents[2] / "docs" / "model-format.md"
MARKER = "<!-- The rest is written by python -m tests.storage.format_page -->\n"
PLAIN = {
    Floats: "floats",
    FloatsOrNaN: "floats or NaN",
    Ints: "integers",
    Labels: "labels",
    Matrix: "matrix",
    Any: "any",
    type(None): "null",
}
SECTIONS = {
    "_storage": "Kinds",
    "_ordinal": "Ordinal models",
    "_gaussian": "Gaussian models",
    "_ensemble": "The automatic model",
    "_columns": "Columns",
    "_io": "Training files",
    "_utils": "Scales and kernels",
}


def describe(annotation, found):
    """The annotation in words. The classes that it names are added to ``found``."""
    origin = get_origin(annotation)
    parts = [part for part in get_args(annotation) if part is not ...]
    if annotation in PLAIN:
        return PLAIN[annotation]
    if origin in (Union, types.UnionType):
        return " or ".join(describe(part, found) for part in parts)
    if origin is Literal:
        return " or ".join(f"`{part}`" for part in parts)
    if origin is AnyOf:
        options = KERNELS.values() if parts[0] is Kernel else subclasses(parts[0])
        for kind in filter(is_ours, options):
            describe(kind, found)
        return f"any {parts[0].__name__}"
    if origin in (list, tuple):
        return f"[{', '.join(describe(part, found) for part in parts)}]"
    if origin is dict:
        return f"{describe(parts[1], found)} by name"
    if origin is not None:
        return "booleans"
    if issubclass(annotation, Loss):
        return "loss"
    if has_fields(annotation) and annotation not in found:
        found[annotation] = ""
        found[annotation] = row(annotation, found)
    return annotation.__name__


def is_ours(kind):
    return kind.__module__.startswith("advord.")


def has_fields(kind):
    return issubclass(kind, msgspec.Struct) or dataclasses.is_dataclass(kind)


def row(kind, found):
    """A struct lists only what it adds to the struct that it extends."""
    hints = get_type_hints(kind)
    base = kind.__mro__[1]
    name = kind.__name__
    tag = ""
    if issubclass(kind, msgspec.Struct):
        names = kind.__struct_fields__
        tag = f"`{kind.__struct_config__.tag}`" * (kind.__struct_config__.tag != name)
        if base.__struct_fields__:
            name += f" ({describe(base, found)})"
            inherited = get_type_hints(base)
            names = [field for field in names if inherited.get(field) != hints[field]]
    else:
        names = [field.name for field in dataclasses.fields(kind)]
    fields = "; ".join(f"`{field}`: {describe(hints[field], found)}" for field in names)
    return f"| {name} | {tag} | {fields} |"


def tables():
    found = {}
    for root in AnyOf[kinds.Estimator], kinds.Table, kinds.Pipeline:
        describe(root, found)
    lines = []
    for folder, title in SECTIONS.items():
        rows = [text for kind, text in found.items() if kind.__module__.split(".")[1] == folder]
        lines += [f"\n### {title}\n", "| Value | `type` | Fields |", "| --- | --- | --- |"]
        lines += sorted(rows)
    lines += ["\n### Losses\n", "| `name` | `fields` |", "| --- | --- |"]
    for name, kind in sorted(STORED_LOSSES.items()):
        hints = get_type_hints(kind.from_fields)
        own = [field for field in hints if field not in ("n_classes", "return")]
        fields = "; ".join(f"`{field}`: {describe(hints[field], found)}" for field in own)
        lines += [f"| `{name}` | {fields} |"] * is_ours(kind)
    return "\n".join(lines) + "\n"


def current_page():
    return PAGE.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER + tables()


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
