"""Link each public name in backticks to its reference page. A name without one is a warning."""

import inspect
import re
from functools import cache
from importlib import import_module

from docutils import nodes
from sphinx.addnodes import pending_xref

import advord

# A dotted name, which may be called.
NAME = re.compile(r"([A-Za-z_][\w.]*)(\(.*\))?", re.DOTALL)
# Alone, these are as often a parameter, a command or a plain word.
AMBIGUOUS = {"effects", "forest", "game", "load", "reliability", "save", "surrogate", "torch"}
# Methods that every estimator of its kind has, and the class that documents them.
METHODS = {
    "advord.AutoOrdinalClassifier": ["predict_interval"],
    "advord.AdversarialOrdinalClassifier": [
        "predict_cumulative",
        "predict_distribution",
        "predict_strategy",
    ],
    "advord.GaussianErrorClassifier": ["fit_moments", "partial_fit"],
}


@cache
def full_names():
    """From each way of writing a public name without the package, to the whole of it."""
    names = {method: f"{owner}.{method}" for owner in METHODS for method in METHODS[owner]}
    for module in advord._MODULES:
        if module == "torch":  # which the site's build does not install
            continue
        for name in import_module(f"advord.{module}").__all__:
            thing = getattr(import_module(f"advord.{module}"), name)
            if not inspect.isclass(thing) or thing.__module__.startswith("advord"):
                names[name] = names[f"{module}.{name}"] = f"advord.{module}.{name}"
    names |= {name: f"advord.{name}" for name in advord.__all__}
    return {name: whole for name, whole in names.items() if name not in AMBIGUOUS}


def target_of(code):
    if not (match := NAME.fullmatch(code)):
        return None
    name = match[1]
    if name.startswith("advord."):
        return None if "._" in name else name
    owner, _, member = name.partition(".")
    if name in full_names() or not member:
        return full_names().get(name)
    # A fitted attribute has no entry of its own: its class's page lists it.
    is_method = inspect.isroutine(getattr(getattr(advord, owner, None), member, None))
    return f"advord.{name}" if is_method and owner in advord.__all__ else full_names().get(owner)


def is_linkable(literal):
    node = literal
    while (node := node.parent) is not None:
        if isinstance(node, nodes.reference | nodes.title | pending_xref):
            return False
    return True


def link_names(app, doctree):
    if app.env.docname.startswith("docs/api/"):
        return
    for literal in list(doctree.findall(nodes.literal)):
        if is_linkable(literal) and (target := target_of(literal.astext())):
            link = pending_xref(
                refdoc=app.env.docname,
                refdomain="py",
                reftype="obj",
                reftarget=target,
                refwarn=True,
            )
            literal.replace_self(link)
            link += literal


def setup(app):
    app.connect("doctree-read", link_names)
