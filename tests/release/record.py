"""Record what a release promises: its signatures, attributes, flags and JSON keys, and pickles.

    python -m tests.release.record FOLDER

Run it once, on the commit that is released. A record is never written again.
"""

import argparse
import contextlib
import dataclasses
import inspect
import io
import json
import pickle
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import advord
from advord import baselines, metrics, modeling
from advord._cli.main import main
from tests.data import ratings

MODULES = ["baselines", "datasets", "exceptions", "metrics", "modeling", "plots"]
MODULES += ["torch"] * (find_spec("torch") is not None)
COMMANDS = ["fit", "predict", "evaluate", "demo", "game", "verify", "reproduce"]
WORDS = ["low", "mid", "high"]
# Keys under these are the user's own column names.
NAMED_BY_THE_USER = ("columns", "weights")


def parameters(function):
    listed = inspect.signature(function).parameters.values()
    return [
        f"{p.name} {p.kind.name} {'' if p.default is p.empty else repr(p.default)}" for p in listed
    ]


def signatures():
    found = {}
    for module in map(import_module, ["advord", *(f"advord.{name}" for name in MODULES)]):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            is_ours = value.__module__.startswith("advord")
            is_error = inspect.isclass(value) and issubclass(value, Exception)
            has_own = (
                is_ours and not is_error and (inspect.isclass(value) or inspect.isfunction(value))
            )
            found[path] = parameters(value) if has_own else []
            for member, method in inspect.getmembers(value) if inspect.isclass(value) else ():
                is_public = not member.startswith(("_", "set_")) and callable(method)
                if is_public and (getattr(method, "__module__", None) or "").startswith("advord"):
                    found[f"{path}.{member}"] = parameters(method)
    return found


def flags():
    found = {}
    for command in COMMANDS:
        parser = argparse.ArgumentParser()
        import_module(f"advord._cli.{command}").add_arguments(parser)
        for action in parser._actions:
            for flag in action.option_strings or [action.metavar or action.dest]:
                found[f"{command} {flag}"] = {
                    "default": repr(action.default),
                    "nargs": action.nargs,
                    "required": action.required,
                    "choices": list(action.choices or ()),
                }
    return found


def json_keys():
    X, y = ratings(n=60, d=2, K=3)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(grade=y, good=(y > 0).astype(int))
    ordinal, binary = "t.csv --target grade --ignore good", "t.csv --target good --ignore grade"
    commands = [
        f"fit {ordinal} --out ordinal.advord",
        f"fit {ordinal} --kernel poly --n-landmarks 9 --balanced",
        f"fit {binary} --model auc --out auc.advord",
        f"fit {binary} --model error",
        "evaluate ordinal.advord t.csv",
        "evaluate auc.advord t.csv",
        "game 0 1 0.5 --label 1",
        "reproduce ordinal --data . --datasets pyrimidines --models ALord-th --no-cache --jobs 1",
    ]
    found = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        table.to_csv("t.csv", index=False)
        X, y = ratings(n=74, d=2, K=5)
        pd.DataFrame(X).assign(label=y + 1).to_csv("pyrimidines.csv", index=False)
        for command in commands:
            with contextlib.redirect_stdout(io.StringIO()) as out:
                assert main([*command.split(), "--json"]) == 0, command
            found[command] = sorted(set(keys(json.loads(out.getvalue()))))
    return found


def keys(value, prefix=""):
    for item in value if isinstance(value, list) else ():
        yield from keys(item, prefix)
    for key, item in value.items() if isinstance(value, dict) else ():
        yield prefix + key
        if key not in NAMED_BY_THE_USER:
            yield from keys(item, f"{prefix}{key}.")


def sample_rows():
    """Training rows, their ranks, and new rows."""
    X, y = ratings(n=68, d=3, K=3)
    return X[:60].round(3), y[:60], X[60:].round(3)


def estimators():
    X, y, _ = sample_rows()
    ordinal, words = advord.AdversarialOrdinalClassifier, np.take(WORDS, y)
    search = advord.AdversarialOrdinalClassifierCV(Cs=[1, 8], gammas=[0.1], cv=2, kernel="rbf")
    refer = [[0, 3, 6], [1, 0, 3], [2, 1, 0], [0.7] * 3]
    of_ranks = {
        "rbf": ordinal(kernel="rbf", warm_start=True),
        "landmarks": ordinal(kernel="poly", n_landmarks=8, random_state=0),
        "squared": ordinal(loss="squared"),
        "zero_one": ordinal(loss="zero_one", features="multiclass", fit_intercept=False),
        "abstain": ordinal(9, features="multiclass", loss=advord.Abstain(0.4, "?")),
        "dear_abstain": ordinal(features="multiclass", loss=advord.Abstain(0.6)),
        "matrix": ordinal(9, features="multiclass", loss=refer, actions=["refer"]),
        "search": search,
        "grid_search": GridSearchCV(ordinal(), {"C": [1, 8]}, scoring=metrics.mae_scorer, cv=2),
        "all_threshold": baselines.AllThresholdClassifier(warm_start=True),
        "immediate_threshold": baselines.ImmediateThresholdClassifier(kernel="rbf"),
        "reduction": baselines.ReductionClassifier(features="multiclass"),
        "one_sided": baselines.CostSensitiveClassifier(),
        "one_versus_one": baselines.CostSensitiveClassifier(method="ovo"),
    }
    of_two = {
        "pairwise": baselines.PairwiseHingeClassifier(),
        "gaussian_error": advord.GaussianErrorClassifier(n_components=2),
        "gaussian_auc": advord.GaussianAUCClassifier(),
    }
    return {
        "pipeline": make_pipeline(StandardScaler(), ordinal(classes=WORDS)).fit(X, words),
        "sparse": ordinal(kernel="rbf").fit(sparse.csr_array(X), y + 1),
        "precomputed": ordinal(kernel="precomputed").fit(X @ X.T, y),
        **{name: model.fit(X, y) for name, model in of_ranks.items()},
        **{name: model.fit(X, y > 0) for name, model in of_two.items()},
    }


def answers(name, model):
    X, _, new = sample_rows()
    new = new @ X.T if name == "precomputed" else new
    return {
        "predictions": model.predict(new).tolist(),
        "scores": model.decision_function(new).tolist(),
    }


def attributes(models):
    """The public attributes of fitted estimators, and of what the functions return."""
    X, y, _ = sample_rows()
    results = {
        "solve_game": advord.solve_game([0, 1], 0),
        "verify_games": advord.verify_games([0, 1], 0),
        "game_lp": modeling.game_lp([0, 1], 0),
        "primal_problem": modeling.primal_problem(X, y),
        "dual_qp": modeling.dual_qp(X @ X.T, y),
    }
    return {
        name: [
            attribute
            for attribute in dir(value)
            if not attribute.startswith("_")
            and (attribute.endswith("_") or dataclasses.is_dataclass(value))
            and hasattr(value, attribute)
        ]
        for name, value in (models | results).items()
        if type(value).__module__.startswith("advord")
    }


def write_record(folder):
    folder.mkdir()
    models = estimators()
    record = {
        "signatures": signatures(),
        "flags": flags(),
        "json_keys": json_keys(),
        "attributes": attributes(models),
        "answers": {name: answers(name, model) for name, model in models.items()},
    }
    for part, entries in record.items():
        lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items()]
        (folder / f"{part}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    unfitted = {"unfitted": advord.AdversarialOrdinalClassifier(C=2)}
    (folder / "estimators.pickle").write_bytes(pickle.dumps(models | unfitted))


if __name__ == "__main__":
    write_record(Path(sys.argv[1]))
