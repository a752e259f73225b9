"""Damage the sample files in ways that keep them readable as ZIP and JSON, and open them.

    python -m tests.storage.fuzz -max_total_time=300

That needs atheris, which steers the choices by coverage. test_damaged_models.py runs a few seeded
rounds without it. A file must be refused with one printable ValueError, or give finite answers.
"""

import contextlib
import copy
import io
import json
import random
import re
import sys
import tempfile
import traceback
import warnings
import zipfile
from functools import cache
from pathlib import Path

import numpy as np

SAMPLES = sorted(Path(__file__).with_name("models").glob("v*/*.advord"))
NUMBERS = [
    0,
    1,
    -1,
    2,
    3,
    7,
    0.5,
    -0.5,
    1e-320,
    1e-300,
    1e300,
    -1.7e308,
    5000,
    2**31,
    2**63,
    10**400,
]
OTHERS = [None, True, False, "", "x", "\x1b[2J\n", "\ud800", [], {}, [[]], [None], {"type": "x"}]
CELLS = [0, 1, -1, 2, 1000, 1e-320, 1e154, 1.7e308, -1.7e308, np.inf, np.nan]
METHODS = ("predict", "predict_proba", "decision_function", "predict_interval")


@cache
def unpacked(path):
    """The JSON document, with its arrays in their places."""
    with zipfile.ZipFile(path) as file:

        def fetch(fields):
            return np.load(file.open(fields["$array"])) if "$array" in fields else fields

        return json.loads(file.read("model.json"), object_hook=fetch)


def pack(document, path):
    with zipfile.ZipFile(path, "w") as file:

        def store(array):
            name = f"{len(file.namelist())}.npy"
            np.save(content := io.BytesIO(), array)
            file.writestr(name, content.getvalue())
            return {"$array": name}

        file.writestr("model.json", json.dumps(document, default=store))


def slots(node):
    """Each list or object under ``node``, with each of its keys."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from slots(node[key])


@cache
def values_by_key():
    """What each field holds in any sample: the values most likely to get past the first check."""
    from advord._utils.stored import Stored, subclasses

    ours = [kind for kind in subclasses(Stored) if kind.__module__.startswith("advord.")]
    found = {"tags": sorted(kind.__struct_config__.tag for kind in ours)}
    for path in SAMPLES:
        for parent, key in slots(unpacked(path)["model"]):
            found.setdefault(key, []).append(parent[key])
    return found


def damaged_array(array, choose):
    def with_cells(where):
        changed = array.copy()
        with np.errstate(all="ignore"):
            changed.flat[where] = np.array(choose(CELLS)).astype(array.dtype)
        return changed

    rows = np.atleast_1d(array)
    changes = [
        lambda: with_cells(slice(None)),
        lambda: with_cells(slice(start := choose(range(array.size + 1)), start + 1)),
        lambda: array * choose([-1, 0, 1e-200, 1e200]),
        lambda: choose([rows[:0], rows[:1], rows[:-1], rows[::-1], rows[..., :0], rows[..., :1]]),
        lambda: choose([array[None], array.T, array.ravel(), np.concatenate([rows, rows])]),
        lambda: choose([np.array(1.0), np.empty((10**12, 0)), np.empty((0, 10**12))]),
        lambda: array.astype(choose([np.int64, np.float64])),
    ]
    with np.errstate(all="ignore"):
        return choose(changes)() if max(array.shape, default=0) < 10**6 else array


def damage(document, choose):
    """Change one place. ``choose`` picks an item of a sequence."""
    places = list(slots(document["model"]))
    arrays = [(parent, key) for parent, key in places if isinstance(parent[key], np.ndarray)]
    how = choose(["array", "array", "number", "other", "like", "like", "drop", "repeat", "move"])
    parent, key = choose(arrays if how == "array" and arrays else places)
    value = parent[key]
    if how == "drop":
        del parent[key]
    elif how == "repeat" and isinstance(parent, list):
        parent.insert(key, copy.deepcopy(value))
    elif key == "type" and how != "like":
        parent[key] = choose(values_by_key()["tags"])
    elif how == "like":
        parent[key] = copy.deepcopy(choose(values_by_key().get(key, OTHERS)))
    elif how == "move":
        other, its_key = choose(places)
        parent[key] = copy.deepcopy(other[its_key])
    elif isinstance(value, np.ndarray) and how != "other":
        parent[key] = damaged_array(value, choose)
    else:
        parent[key] = copy.deepcopy(choose(OTHERS if how == "other" else NUMBERS))


@contextlib.contextmanager
def clear_or_no_error():
    try:
        yield
    except ValueError as error:
        # NumPy's complaint about shapes means that the loader let a misfit through.
        *callers, frame = traceback.extract_tb(error.__traceback__)
        is_meant = frame.line.startswith("raise") and not re.search("numpy|scipy", frame.filename)
        # A pipeline that has lost its encoder is still whole, and scikit-learn refuses the text.
        if not (is_meant or any(caller.name == "check_array" for caller in callers)):
            raise
        # scikit-learn lists mismatched column names on several lines.
        assert str(error).isprintable() or "feature names should match" in str(error), ascii(error)


def one_round(choose, path):
    """Whether the damaged file opened."""
    import advord
    from advord._io.options import ReadOptions
    from advord._workflow.saved_model import SavedModel, describe_model, predict_table
    from tests.storage.samples import rows_for

    sample = choose(SAMPLES)
    document = copy.deepcopy(unpacked(sample))
    for _ in range(choose([1, 1, 1, 2, 3])):
        damage(document, choose)
    pack(document, path)
    with warnings.catch_warnings(action="ignore"):
        try:
            model = advord.load(path)
        except ValueError as error:
            assert str(error).startswith(str(path)) and str(error).isprintable()
            return False
        for method in METHODS:
            with clear_or_no_error():
                if hasattr(model, method):
                    assert_finite(getattr(model, method)(rows_for(sample, model)))
        with clear_or_no_error():
            rows = sample.with_name("rows.csv")
            saved = SavedModel.open(path)
            for _, output in predict_table(saved, rows, ReadOptions(), proba=True, coverage=0.9):
                for column in output.values():
                    assert_finite(column)
        with clear_or_no_error():
            describe_model(SavedModel.open(path))
        with clear_or_no_error():
            advord.save(model, path.with_suffix(".again"))
    return True


def assert_finite(answers):
    answers = np.asarray(answers)
    assert answers.dtype.kind != "f" or np.isfinite(answers).all()


def seeded_round(seed, path):
    return one_round(random.Random(seed).choice, path)


def main():
    import atheris

    with atheris.instrument_imports(include=["advord"]):
        import advord._storage.model_file
        import advord._workflow.saved_model  # noqa: F401

    def run(data):
        provider = atheris.FuzzedDataProvider(data)
        one_round(lambda items: items[provider.ConsumeIntInRange(0, len(items) - 1)], path)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.advord"
        atheris.Setup([*sys.argv, "-timeout=20", "-max_len=48", "-len_control=0"], run)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
