"""``python -m benchmarks.auto [PROTOCOL ...]``: the automatic model beside its peers.

Each result is appended to a file as it comes, and a later run does only what that file lacks.
"""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import advord
from advord._utils.typing import Floats, Ints
from benchmarks.auto_peers import PEERS
from benchmarks.harness import Split, geometric_mean, show
from benchmarks.ratings_data import encoded, protocol_splits, rating_tables

OURS = "advord"
_PROTOCOLS = ("small", "medium", "full")
_COVERAGE = 0.9


def _splits(protocol: str) -> Iterator[tuple[str, int, Split]]:
    if protocol != "full":
        return protocol_splits(protocol)
    largest = sorted(rating_tables(), key=lambda table: len(table.y))[-3:]
    return ((table.name, 0, table.split()) for table in largest)


def _errors(probabilities: Floats, y: Ints) -> Floats:
    """The mean absolute error of the median, and the ranked probability score."""
    cumulative = probabilities.cumsum(axis=1)
    truth = y[:, None] <= np.arange(cumulative.shape[1])
    median = (cumulative < 0.5).sum(axis=1)
    return np.array([np.abs(median - y).mean(), ((cumulative - truth) ** 2).sum(axis=1).mean()])


def _trial(name: str, split: Split, seed: int) -> dict[str, Any]:
    seen, ranks, counts = np.unique(split.y, return_inverse=True, return_counts=True)
    result: dict[str, Any] = {"rows": len(split.y), "test_rows": len(split.y_test)}
    start = time.process_time()
    if name == OURS:
        model = advord.AutoOrdinalClassifier().fit(split.X, split.y)
        result["seconds"] = time.process_time() - start
        lowest, highest = model.predict_interval(split.X_test, _COVERAGE).T
        result["coverage"] = np.mean((lowest <= split.y_test) & (split.y_test <= highest))
        result["width"] = np.mean(highest - lowest + 1)
    else:
        split = encoded(split)
        model = PEERS[name](split.X, ranks, seed)
        result["seconds"] = time.process_time() - start
    onto_scale = np.eye(max(seen[-1], split.y_test.max()) + 1)[seen]
    prior = np.tile(counts / counts.sum(), (len(split.y_test), 1))
    errors = _errors(model.predict_proba(split.X_test) @ onto_scale, split.y_test)
    result["MAE"], result["RPS"] = errors / _errors(prior @ onto_scale, split.y_test)
    return result


def _run(protocol: str, models: list[str], path: Path) -> pd.DataFrame:
    results = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    for table, seed, split in _splits(protocol):
        for model in models:
            key = {"protocol": protocol, "table": table, "seed": seed, "model": model}
            if not any(key.items() <= result.items() for result in results):
                results.append(key | _trial(model, split, seed))
                with path.open("a") as file:
                    print(json.dumps(results[-1]), file=file)
    return pd.DataFrame(results).query("protocol == @protocol and model in @models")


def _report(protocol: str, models: list[str], results: pd.DataFrame) -> None:
    means = results.groupby(["model", "table"]).mean(numeric_only=True)
    header, with_ranges = ["Table", "Rows", *models], OURS in models
    rows = []
    for table in means.loc[models[0]].index:
        cells = [means.loc[model, table] for model in models]
        errors = [f"{cell.MAE:.3f}, {cell.RPS:.3f}" for cell in cells]
        rows.append([table, f"{cells[0].rows:,.0f}", *errors])
    overall = [means.loc[model].mean() for model in models]
    rows.append(["**Mean**", "", *(f"{cell.MAE:.3f}, {cell.RPS:.3f}" for cell in overall)])
    seconds = [f"{geometric_mean(means.loc[model].seconds):.2f}" for model in models]
    rows.append(["**CPU seconds**", "", *seconds])
    if with_ranges:
        header += ["Coverage", "Width"]
        ours = [cell for _, cell in means.loc[OURS].iterrows()] + [means.loc[OURS].mean()]
        ranges = [[f"{cell.coverage:.1%}", f"{cell.width:.2f}"] for cell in ours] + [["", ""]]
        rows = [row + more for row, more in zip(rows, ranges, strict=True)]
    show(f"{protocol.capitalize()}: relative MAE, relative RPS", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.auto", description=__doc__)
    parser.add_argument("protocols", nargs="*", help=f"any of: {', '.join(_PROTOCOLS)}")
    parser.add_argument("--models", nargs="+", choices=[OURS, *PEERS], default=[OURS, *PEERS])
    parser.add_argument("--results", type=Path, default=Path("auto-results.jsonl"))
    arguments = parser.parse_args()
    if unknown := set(arguments.protocols) - set(_PROTOCOLS):
        parser.error(f"no such protocol: {', '.join(sorted(unknown))}")
    warnings.filterwarnings("ignore", message=".*unseen category")
    with threadpool_limits(1):
        advord.AutoOrdinalClassifier().fit([[0], [1]] * 20, [0, 1] * 20)  # imports are not timed
        for protocol in arguments.protocols or _PROTOCOLS:
            results = _run(protocol, arguments.models, arguments.results)
            _report(protocol, arguments.models, results)


if __name__ == "__main__":
    main()
