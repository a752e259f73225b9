"""``python -m benchmarks.auto [PROTOCOL ...]``: the automatic model beside its peers.

Each result is appended to a file as it comes, and a later run does only what that file lacks.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import advord
from advord._utils.typing import Floats, Ints
from advord.metrics import quadratic_kappa
from benchmarks import auto_peers
from benchmarks.harness import Split, geometric_mean, show
from benchmarks.ratings_data import encoded, protocol_splits, rating_tables

OURS = "advord"
_COVERAGE = 0.9
_TEXT = {
    "clothing_reviews": ["Title", "Review Text"],
    "ell_essays": ["full_text"],
    "sst5": ["sentence"],
}
_RAW_PEERS = {"CatBoost": auto_peers.catboost_on_raw_columns, "TF-IDF": auto_peers.tfidf_logistic}
# The peers of each protocol. CatBoost is too slow for the two longer texts.
_PEERS = {
    "small": list(auto_peers.PEERS),
    "medium": list(auto_peers.PEERS),
    "ids": ["CatBoost"],
    "text": ["TF-IDF", "CatBoost"],
    "monotone": ["Boosted regression", "Boosted tails", "Unconstrained"],
}
_TOO_SLOW = {("CatBoost", "clothing_reviews"), ("CatBoost", "ell_essays")}
# What each table's subject matter says, before any fit.
_SIGNS = {
    "balance_scale": {
        "left_weight": -1,
        "left_distance": -1,
        "right_weight": 1,
        "right_distance": 1,
    },
    "cleveland": {"age": 1, "thalach": -1, "oldpeak": 1, "ca": 1},
    "esl": {"in1": 1, "in2": 1, "in3": 1, "in4": 1},
    "skillcraft": {"APM": 1, "TotalHours": 1, "ActionLatency": -1, "GapBetweenPACs": -1},
    "student_por": {"studytime": 1, "failures": -1, "absences": -1, "Medu": 1, "Dalc": -1},
    "wine_white": {"alcohol": 1, "volatile.acidity": -1, "chlorides": -1},
}
Result = dict[str, Any]


def _splits(protocol: str) -> Iterator[tuple[str, int, Split]]:
    if protocol in ("small", "medium"):
        yield from protocol_splits(protocol)
    elif protocol == "monotone":
        for table in rating_tables():
            seeds = (0, 1) if table.name in _SIGNS else ()
            yield from ((table.name, seed, table.split(seed)) for seed in seeds)
    else:
        for table in rating_tables("large"):
            if (table.name in _TEXT) == (protocol == "text"):
                yield (
                    table.name,
                    0,
                    table.split(0, 10_000 if protocol == "text" else 30_000, 10_000),
                )


def _timed(fit: Callable[[], Any], result: Result) -> Any:
    start = time.process_time()
    model = fit()
    result["seconds"] = time.process_time() - start
    return model


def _errors(probabilities: Floats, y: Ints) -> Floats:
    """The mean absolute error of the median, and the ranked probability score."""
    median = (probabilities.cumsum(axis=1) < 0.5).sum(axis=1)
    return np.array([np.abs(median - y).mean(), auto_peers.ranked_error(y, probabilities)])


def _kappas(model: Any, split: Split) -> Result:
    """Of the model's own rule, of the median, and of cuts that match the labels' frequencies."""
    levels, ranks = model.levels_, np.arange(len(model.levels_))
    test, train = (model.predict_proba(X) for X in (split.X_test, split.X))
    cuts = np.quantile(train @ ranks, [np.mean(split.y <= level) for level in levels[:-1]])
    rules = {
        "kappa": model.predict(split.X_test),
        "median kappa": levels[(test.cumsum(axis=1) < 0.5).sum(axis=1)],
        "cuts kappa": levels[np.searchsorted(cuts, test @ ranks)],
    }
    return {name: quadratic_kappa(split.y_test, predicted) for name, predicted in rules.items()}


def _trial(protocol: str, name: str, table: str, split: Split, seed: int) -> Result:
    seen, ranks, counts = np.unique(split.y, return_inverse=True, return_counts=True)
    result: Result = {"rows": len(split.y)}
    if name in (OURS, "Unconstrained"):
        monotone = _SIGNS[table] if (protocol, name) == ("monotone", OURS) else None
        # The loss changes no probability, so one fit serves every figure.
        model = advord.AutoOrdinalClassifier(loss="kappa", monotone=monotone)
        probabilities = _timed(partial(model.fit, split.X, split.y), result).predict_proba(
            split.X_test
        )
        lowest, highest = model.predict_interval(split.X_test, _COVERAGE).T
        result["coverage"] = np.mean((lowest <= split.y_test) & (split.y_test <= highest))
        result["width"] = np.mean(highest - lowest + 1)
        result |= _kappas(model, split) if protocol == "small" else {}
    elif protocol == "monotone":
        numbers = list(split.X.select_dtypes("number"))  # which the encoding puts first
        split = encoded(split)
        signs = [_SIGNS[table].get(column, 0) for column in numbers]
        signs += [0] * (split.X.shape[1] - len(signs))
        peer = (
            auto_peers.monotone_boosted_tails if "tails" in name else auto_peers.monotone_boosting
        )
        predicted = _timed(partial(peer, split.X, ranks, signs), result)(split.X_test)
        probabilities = np.eye(len(seen))[predicted.astype(int)]
    elif protocol in ("ids", "text"):
        fit = partial(_RAW_PEERS[name], split.X, ranks, _TEXT.get(table, []))
        probabilities = _timed(fit, result)(split.X_test)
    else:
        split = encoded(split)
        model = _timed(partial(auto_peers.PEERS[name], split.X, ranks, seed), result)
        probabilities = model.predict_proba(split.X_test)
    onto_scale = np.eye(max(seen[-1], split.y_test.max()) + 1)[seen]
    prior = np.tile(counts / counts.sum(), (len(split.y_test), 1))
    errors = _errors(probabilities @ onto_scale, split.y_test)
    result["MAE"], result["RPS"] = errors / _errors(prior @ onto_scale, split.y_test)
    return result


def _run(protocol: str, models: list[str], skipped: list[str], path: Path) -> pd.DataFrame:
    results = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    for table, seed, split in _splits(protocol):
        for model in models:
            key = {"protocol": protocol, "table": table, "seed": seed, "model": model}
            is_done = any(key.items() <= result.items() for result in results)
            if not (is_done or (model, table) in _TOO_SLOW or f"{model}:{table}" in skipped):
                results.append(key | _trial(protocol, model, table, split, seed))
                with path.open("a") as file:
                    print(json.dumps(results[-1]), file=file)
    return pd.DataFrame(results).query("protocol == @protocol and model in @models")


def _report(protocol: str, results: pd.DataFrame) -> None:
    means = results.groupby(["table", "model"], sort=False).mean(numeric_only=True)
    means = means.reset_index("model")
    columns = {}
    for model, own in means.groupby("model", sort=False):
        own = own.drop(columns="model").dropna(axis=1, how="all")
        own.loc["**Mean**"] = own.mean().to_dict() | {"seconds": geometric_mean(own.seconds)}
        errors = ["MAE"] if protocol == "monotone" else ["MAE", "RPS"]
        columns[model] = own[errors].map("{:.3f}".format).agg(", ".join, axis=1)
        columns[f"{model} s"] = own.seconds.map("{:.2f}".format)
        if model == OURS:
            columns["Coverage"] = own.coverage.map("{:.1%}".format)
            for name in ["width", *own.filter(like="kappa")]:
                columns[name.capitalize()] = own[name].map("{:.3f}".format)
    table = pd.DataFrame(columns).fillna("").reindex([*means.index.unique(), "**Mean**"])
    note = (
        "s is CPU seconds, with a geometric mean. A mean is over the tables that its model ran on."
    )
    title = f"{protocol.capitalize()}: relative MAE" + ", relative RPS" * (protocol != "monotone")
    show(title, ["Table", *columns], table.reset_index().to_numpy().tolist(), note)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.auto", description=__doc__)
    parser.add_argument("protocols", nargs="*", help=f"any of: {', '.join(_PEERS)}")
    parser.add_argument("--models", nargs="+", help=f"{OURS} or a peer; by default all")
    parser.add_argument("--skip", nargs="+", default=[], metavar="MODEL:TABLE")
    parser.add_argument("--results", type=Path, default=Path("auto-results.jsonl"))
    arguments = parser.parse_args()
    if unknown := set(arguments.protocols) - set(_PEERS):
        parser.error(f"no such protocol: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        advord.AutoOrdinalClassifier().fit([[0], [1]] * 20, [0, 1] * 20)  # imports are not timed
        for protocol in arguments.protocols or _PEERS:
            models = [
                one for one in [OURS, *_PEERS[protocol]] if one in (arguments.models or [one])
            ]
            _report(protocol, _run(protocol, models, arguments.skip, arguments.results))


if __name__ == "__main__":
    main()
