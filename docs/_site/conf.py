"""Sphinx's settings. Its source is the whole clone, so that links work on GitHub and here alike."""

import re
import shutil
import sys
from pathlib import Path

from pygments.lexers.special import TextLexer

import advord

HERE = Path(__file__).parent
NAVIGATION = HERE / "navigation.md"
sys.path.insert(0, str(HERE))
MODULE_TARGET = r"""\g<0>
```{eval-rst}
.. py:module:: \1
.. currentmodule:: None
```
"""

project = "advord"
release = advord.__version__

root_doc = "README"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "docs/*.md",
    "docs/api/*.rst",
    "notebooks/*.md",
    "notebooks/*.ipynb",
]
exclude_patterns = [".*", "build", "advord", "benchmarks", "tests"]
templates_path = [str(HERE / "templates")]
extensions = [
    "myst_nb",
    "name_links",
    "numpydoc",
    "source_links",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",
    "sphinx_copybutton",
]

smartquotes = False
myst_enable_extensions = ["amsmath", "dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
nb_execution_mode = "off"

autodoc_mock_imports = ["torch"]
autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"advord {release}"
html_static_path = ["static"]
html_search_scorer = str(HERE / "scorer.js")
html_css_files = ["site.css"]
html_show_copyright = html_show_sourcelink = html_copy_source = False
copybutton_exclude = ".linenos, .gp, .go"


def add_navigation(app, docname, source):
    if docname == root_doc:
        app.env.note_dependency(NAVIGATION)
        source[0] += "\n" + NAVIGATION.read_text(encoding="utf-8")
    elif docname == "docs/equations":  # so that a search for an equation finds this page first
        numbers = sorted(set(re.findall(r"Eq\. \(\d+\)", source[0])))
        source[0] = "".join(f"```{{index}} ! {number}\n```\n" for number in numbers) + source[0]
    elif docname == "docs/api":
        source[0] = re.sub(r"^## (advord\.\w+)\n", MODULE_TARGET, source[0], flags=re.MULTILINE)
    elif docname == "notebooks/README":
        lessons = re.findall(r"^\| \[.*\]\((.*)\.ipynb\)", source[0], re.MULTILINE)
        source[0] += "\n```{toctree}\n:hidden:\n\n" + "\n".join(lessons) + "\n```\n"


def skip_generated_members(app, what, name, member, skip, options):
    """scikit-learn's routing methods, and fitted attributes, which the class's docstring lists."""
    return name.endswith(("_request", "_")) or None


def keep_equation_numbers(app, what, name, member, options, lines):
    """A summary would otherwise end at the full stop of "Eq. (5)"."""
    lines[:] = [line.replace("Eq. (", "Eq.\\ \N{NO-BREAK SPACE}(") for line in lines]


def add_index_page(app, exception):
    if exception is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.add_lexer("csv", TextLexer)
    app.connect("autodoc-process-docstring", keep_equation_numbers)
    app.connect("source-read", add_navigation)
    app.connect("autodoc-skip-member", skip_generated_members)
    app.connect("build-finished", add_index_page)
