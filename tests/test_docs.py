"""The manual's code runs, and the names that it gives exist. The site's build checks its links."""

import pkgutil
import re
import shlex
import shutil
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import advord
from advord._cli.main import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
HAS_TORCH = find_spec("torch") is not None


def read(page):
    return page.read_text(encoding="utf-8")


def code_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", read(page), re.DOTALL | re.MULTILINE)


@pytest.fixture
def in_a_clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [*filter(code_blocks, PAGES)], ids=lambda page: page.name)
def test_the_code_runs(page, in_a_clone):
    if page.name == "torch.md" and not HAS_TORCH:
        pytest.skip("needs torch")
    plt.switch_backend("agg")
    namespace = {}
    for block in code_blocks(page):
        exec(compile(block, page.name, "exec"), namespace)
    plt.close("all")


def test_the_readmes_commands_run(in_a_clone):
    for command in re.findall(r"^advord ((?:fit|predict) .*)", read(PAGES[0]), re.MULTILINE):
        assert main(shlex.split(command)) == 0
    assert read(Path("predictions.csv")).startswith("prediction,p_poor,")


@each_page
def test_the_names_exist(page):
    for name in re.findall(r"`(advord(?:\.\w+)+)`", read(page)):
        if HAS_TORCH or not name.startswith("advord.torch"):
            pkgutil.resolve_name(name)
    for path, test in re.findall(r"\]\(([\w./]+\.py)#(\w+)\)", read(page)):
        assert re.search(rf"^(def|class) {test}\b", read(page.parent / path), re.MULTILINE), test


def test_the_reference_lists_every_public_name():
    modules = ["advord", *(f"advord.{name}" for name in advord._MODULES)]
    reference = read(ROOT / "docs" / "api.md")
    for module in modules:
        if HAS_TORCH or module != "advord.torch":
            for name in import_module(module).__all__:
                assert re.search(rf"[~` ]{module}\.{name}\b", reference), name


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in read(PAGES[0]) for page in PAGES[1:])
