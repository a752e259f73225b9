"""Every public callable documents its parameters and result, and its examples run."""

import doctest
import inspect
from importlib import import_module
from importlib.util import find_spec

import pytest
from numpydoc.docscrape import NumpyDocString

import advord

MODULES = [
    "advord",
    *(f"advord.{name}" for name in advord._MODULES if name != "torch" or find_spec("torch")),
]
# Hooks that scikit-learn and PyTorch call, and document.
HOOKS = {"extra_repr", "get_metadata_routing"}


def is_ours(thing):
    return str(getattr(thing, "__module__", None)).partition(".")[0] == "advord"


def public_callables():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isfunction(thing):
                yield f"{module.__name__}.{name}", thing
            elif inspect.isclass(thing) and is_ours(thing) and not issubclass(thing, Exception):
                yield name, thing
                for member, method in inspect.getmembers(thing, inspect.isroutine):
                    if is_ours(method) and not member.startswith("_") and member not in HOOKS:
                        yield f"{name}.{member}", method


CALLABLES = dict(public_callables())


def sections(name):
    # Not inspect.getdoc, which would accept a base class's text.
    return NumpyDocString(inspect.cleandoc(CALLABLES[name].__doc__ or ""))


@pytest.mark.parametrize("name", CALLABLES)
def test_parameters_and_result_are_documented(name):
    doc, signature = sections(name), inspect.signature(CALLABLES[name])
    listed = [part.strip(" *") for entry in doc["Parameters"] for part in entry.name.split(",")]
    assert doc["Summary"]
    assert sorted(listed) == sorted(signature.parameters.keys() - {"self"})
    if not inspect.isclass(CALLABLES[name]) and signature.return_annotation not in (None, "None"):
        assert doc["Returns"]


@pytest.mark.parametrize("name", [name for name in CALLABLES if hasattr(CALLABLES[name], "fit")])
def test_an_estimator_has_attributes_references_and_an_example(name):
    doc = sections(name)
    assert doc["Attributes"] and doc["References"]
    assert any(line.startswith(">>>") and f"{name}(" in line for line in doc["Examples"])


@pytest.mark.parametrize("name", [name for name in CALLABLES if sections(name)["Examples"]])
def test_the_examples_run(name):
    test = doctest.DocTestParser().get_doctest(CALLABLES[name].__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(test)
    assert attempted and not failed
