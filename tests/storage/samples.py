"""Write the sample model files that every later version must open.

    python -m tests.storage.samples FOLDER

Each model is trained on synthetic rows, and its answers for new rows go beside it. The files of a
released format version are never written again: a new version gets a new folder. The
folders that end in "columns" came from the last program of their format, on a table with missing
spellings, units, dates, durations, ids and rare categories.
"""

import contextlib
import io
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import advord
from advord._cli.main import main
from tests.data import ratings

WORDS = ["low", "mid", "high"]
COLUMNS = ["a", "b", "c"]
FAR = np.array([1.7e12, 0, 0])


def _estimators(X, y):
    ordinal = advord.AdversarialOrdinalClassifier
    auto = advord.AutoOrdinalClassifier
    words = np.take(WORDS, y)
    binary = y > 0
    frame = pd.DataFrame(X, columns=COLUMNS)
    table = _table(X, y)
    search = advord.AdversarialOrdinalClassifierCV(
        Cs=[1, 8], gammas=(0.1, 1.0), cv=KFold(2), kernel="rbf", n_landmarks=8, random_state=0
    )
    costs = [[0, 3, 6], [1, 0, 3], [2, 1, 0], [0.7] * 3]
    return {
        "ordinal_linear": ordinal(classes=WORDS, class_weight={"low": 2}).fit(frame, words),
        "ordinal_far": ordinal(temperature=0).fit(X + FAR, y),
        "ordinal_sparse_rbf": ordinal(kernel="rbf").fit(sparse.csr_array(X), y + 1),
        "ordinal_abstain": ordinal(loss=advord.Abstain(0.3, "?")).fit(X, y),
        "ordinal_matrix": ordinal(kernel="poly", loss=costs, actions=["refer"], temperature=0).fit(
            X, y
        ),
        "ordinal_soft": ordinal(
            kernel="laplacian", loss=advord.WeightedAbsolute(3, 1, [0, 1, 4]), temperature=2.0
        ).fit(X, y),
        "constrained": advord.ConstrainedOrdinalClassifier(
            constraints=lambda coef, theta: [coef >= -0.1]
        ).fit(X, y),
        "ordinal_search": search.fit(X, y),
        "auto": auto(classes=WORDS, text=["remark"]).fit(table, words),
        "auto_monotone": auto(monotone={"a": 1}, loss="kappa").fit(table.iloc[:, :4], y),
        "pipeline": make_pipeline(
            advord.TableEncoder(text=["remark"]), StandardScaler(with_mean=False), ordinal()
        ).fit(table, y),
        "gaussian_error": advord.GaussianErrorClassifier(n_components=2).fit(X, binary),
        "gaussian_auc": advord.GaussianAUCClassifier().partial_fit(frame, np.where(binary, 1, -1)),
        "gaussian_kernel": advord.GaussianAUCClassifier(
            kernel="rbf", n_landmarks=8, random_state=0
        ).fit(X, binary),
    }


def _table(X, y):
    """A column of each kind. Each patient has one label, and so is found to be the subject."""
    rows = np.arange(len(y))
    table = pd.DataFrame(X, columns=COLUMNS).assign(
        shop=np.where(rows % 40 == 1, "airport", np.take(["north", "south"], (y + rows // 3) % 2)),
        dose=np.where(rows % 9 == 2, "unknown", (X[:, 1] * 10).round().astype(str)),
        day=(np.datetime64("2020-01-01") + (X[:, 0] * 400).astype(int)).astype(str),
        wait=[f"{minutes} min" for minutes in 5 + rows * 7 % 50],
        patient=[f"p{level}{row // 12}" for row, level in enumerate(y)],
        remark=[f"{WORDS[level]} marks, visit {row % 30}" for row, level in enumerate(y)],
    )
    table.loc[::7, "b"] = np.nan
    return table


def write_samples(folder):
    folder.mkdir(parents=True)
    X, y = ratings(n=108, d=3, K=3)
    X, new_X = np.split(X.round(3), [100])
    y, new_y = np.split(y, [100])
    for name, model in _estimators(X, y).items():
        advord.save(model, folder / f"{name}.advord")
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        path = f"{scratch}/t.csv"
        _table(X, y).assign(grade=np.take(WORDS, y)).to_csv(path, index=False)
        command = ["fit", path, "--target=grade", "--order=low,mid,high", "--folds=2", "--quiet"]
        assert main([*command, f"--out={folder}/table.advord", "--model=ordinal"]) == 0
        few = "--ignore=patient,remark,day"
        assert main([*command, f"--out={folder}/table_auto.advord", few]) == 0
    _table(new_X, new_y).to_csv(folder / "rows.csv", index=False)
    write_answers(folder)


def write_answers(folder):
    answers = {path.stem: answers_of(path) for path in sorted(folder.glob("*.advord"))}
    lines = [f"{json.dumps(name)}: {json.dumps(answer)}" for name, answer in answers.items()]
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def rows_for(path, model):
    """The rows beside a sample, in the form that its model was fitted on."""
    rows = pd.read_csv(path.with_name("rows.csv"))
    if path.stem.endswith("nameless"):
        return rows.to_numpy()
    if hasattr(model, "predict_interval") or hasattr(model, "estimator") or hasattr(model, "steps"):
        return rows
    X = rows[COLUMNS].fillna(0) + (FAR if path.stem.endswith("far") else 0)
    return X if hasattr(model, "feature_names_in_") else X.to_numpy()


def answers_of(path):
    """What the model in a file says of the rows beside it."""
    model = advord.load(path)
    X = rows_for(path, model)
    estimator = getattr(model, "estimator", model)
    if isinstance(estimator, advord.AutoOrdinalClassifier):
        return {
            "predictions": np.c_[model.predict(X), model.predict_interval(X)].tolist(),
            "scores": model.predict_proba(X).tolist(),
            "objective": estimator.duality_gap_,
        }
    if isinstance(model, Pipeline):
        X = model[:-1].transform(X)
        estimator = model[-1]
    elif model is not estimator:
        X = model.transform(X)
    return {
        "predictions": estimator.predict(X).tolist(),
        "scores": estimator.decision_function(X).tolist(),
        "objective": estimator.objective_,
    }


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]))
