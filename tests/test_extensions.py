"""The kind of column and the member in contributing.md work, each from its one file."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
USE = """
import pandas as pd
import advord

rng = np.random.default_rng(0)
red, x = rng.integers(256, size=150), rng.normal(size=150)
X = pd.DataFrame({"paint": [f"#{value:02x}8040" for value in red], "x": x})
y = np.digitize(red / 128 + x**2, [1.2, 2.2])
assert advord.TableEncoder().fit(X).kinds_["paint"] == "colour"
model = advord.AutoOrdinalClassifier().fit(X, y)
assert Squares in map(type, model.__advord_model__().mixture.members)
advord.save(model, sys.argv[1])
assert (advord.load(sys.argv[1]).predict(X) == y).mean() > 0.9
"""


def test_the_examples_are_found_trained_and_stored(tmp_path):
    page = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```py\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    examples = [block for block in blocks if 'tag="' in block]
    # In a process of their own, since a subclass joins every later fit.
    command = [sys.executable, "-c", "\n".join(["import sys", *examples, USE]), tmp_path / "m"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)
    assert done.returncode == 0, done.stderr
