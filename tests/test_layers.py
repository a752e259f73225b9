"""Imports point downward, and nothing heavy loads before it is needed."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import advord

PACKAGE = Path(__file__).resolve().parents[1] / "advord"
LAYERS = [
    ["__main__", "_cli"],
    ["_experiments", "_workflow"],
    ["_storage", "datasets", "plots", "torch", "_inspection"],
    ["_io"],  # no model knows of files
    ["_estimators", "baselines"],
    ["_ensemble"],
    ["_training"],
    ["_games", "_solvers"],
    ["modeling"],
    ["_ordinal", "_gaussian", "_columns"],
    ["metrics"],
    ["_utils"],
    ["exceptions"],
]
DEPTHS = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
ONLY_IMPORTER = {"argparse": "_cli", "cvxpy": "modeling", "torch": "torch", "advord.torch": "torch"}
SOURCES = sorted(path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py")


def part_of(module):
    if home := advord._HOMES.get(module.removeprefix("advord.")):
        module = f"advord.{home}"
    parts = [part for part in DEPTHS if f"{module}.".startswith(f"advord.{part}.")]
    assert parts, f"{module} is in no layer"
    return parts[0]


def module_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


def is_ours(name):
    return name.partition(".")[0] == "advord" and name != "advord.__version__"


def imports(path):
    """Every imported name, in functions too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_imports_point_downward(path):
    own = part_of(module_of(path))
    for name in imports(path):
        for library, importer in ONLY_IMPORTER.items():
            assert own == importer or not f"{name}.".startswith(f"{library}.")
        if is_ours(name):
            other = part_of(name)
            assert DEPTHS[other] >= DEPTHS[own], name
            assert {own, other} != {"_ordinal", "_gaussian"}


def test_no_cycle_between_folders():
    graph = {part: set() for part in DEPTHS}
    for path in SOURCES:
        own = part_of(module_of(path))
        graph[own] |= {part_of(name) for name in imports(path) if is_ours(name)} - {own}
    assert set(TopologicalSorter(graph).static_order()) == set(DEPTHS)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import advord", "sklearn cvxpy numba matplotlib torch pandas"),
        (
            "from advord._cli.main import main\ntry: main(['--help'])\nexcept SystemExit: pass",
            "sklearn cvxpy numba matplotlib torch pandas",
        ),
        ("import advord; advord.surrogate_loss([0, 1], 0)", "sklearn cvxpy numba"),
        ("import advord; advord.surrogate_loss([0, 1], 0, loss=[[0, 1], [2, 0]])", "cvxpy numba"),
        ("from advord import *", "cvxpy numba matplotlib torch dask"),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, unwanted):
    check = f"{code}\nimport sys\nprint('loaded:', *set({unwanted.split()}) & set(sys.modules))"
    done = subprocess.run(
        [sys.executable, "-c", check],
        capture_output=True,
        text=True,
        cwd=PACKAGE.parent,
        check=True,
    )
    assert done.stdout.splitlines()[-1] == "loaded:"
