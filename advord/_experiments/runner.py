"""Run an experiment: in parallel, with progress, and only the parts not yet in the cache."""

import hashlib
import json
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
from joblib import Memory
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from advord._utils.parallel import results_as_they_come
from advord._utils.typing import Floats
from advord.exceptions import DegenerateModelWarning

_Split = tuple[float, float, bool, bool]  # score, seconds, unconverged, degenerate
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "cvxpy", "clarabel", "osqp")


class MissingDataError(FileNotFoundError):
    """A set is not at hand. It is an error if the user named the set, and else a "not run" row."""


class Published(NamedTuple):
    """A source's figure, and the time that it gives for one fit."""

    mean: float
    seconds: float | None = None


class Outcome(NamedTuple):
    """One model's score on one split's test rows, and the time of its fit."""

    score: float
    seconds: float


@dataclass(frozen=True)
class Table:
    """One printed table: a row for each set and a column for each model."""

    title: str
    datasets: tuple[str, ...]
    models: tuple[str, ...]


@dataclass(frozen=True)
class Experiment:
    """A protocol. Its three functions run in other processes, and depend only on their arguments.

    ``load(dataset, folder, seed)`` returns the set in any picklable form; ``folder`` is --data or
    None. Results are cached under a hash of what it returns, so that must be the data itself, or
    all that determines it, and never a path.

    ``tune(data, model, seed)``, if given, runs once for each set and model, and returns settings
    that JSON can hold.

    ``evaluate(data, model, split, seed, settings)`` scores split 0 to ``n_splits - 1``. Every model
    must get the same rows for the same split and seed, because the t-tests pair them.
    """

    name: str
    tables: tuple[Table, ...]
    published: Mapping[tuple[str, str], Published]  # by set and model
    n_splits: int
    higher_is_better: bool
    load: Callable[[str, Path | None, int], Any]
    evaluate: Callable[[Any, str, int, int, dict[str, Any]], Outcome]
    tune: Callable[[Any, str, int], dict[str, Any]] | None = None
    digits: int = 4
    show_times: bool = True


@dataclass(frozen=True, eq=False)
class Cell:
    """One model on one set: a score and a time for each split, and how many splits warned."""

    scores: Floats
    seconds: Floats
    settings: dict[str, Any]
    n_unconverged: int = 0
    n_degenerate: int = 0

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def stderr(self) -> float:
        return float(self.scores.std(ddof=1) / np.sqrt(len(self.scores)))


@dataclass(frozen=True)
class Results:
    """The tables cut down to what was asked for, their cells, and why any set was left out."""

    experiment: Experiment
    tables: tuple[Table, ...]
    cells: dict[tuple[str, str], Cell]
    not_run: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Task:
    label: str
    key: Any
    work: Callable[[], Any]


def run_experiment(
    experiment: Experiment,
    *,
    folder: Path | None = None,
    datasets: Sequence[str] | None = None,
    models: Sequence[str] | None = None,
    seed: int = 0,
    n_jobs: int = 1,
    cache: Path | None = None,
    progress: bool = False,
) -> Results:
    """Load every set first, so that bad data stops the run before any fit."""
    tables = _select(experiment, datasets, models)
    data = {}
    not_run = {}
    for name in dict.fromkeys(name for table in tables for name in table.datasets):
        try:
            data[name] = experiment.load(name, folder, seed)
        except MissingDataError as error:
            if datasets is not None:
                raise MissingDataError(f"Cannot run {name}. {error}") from error
            not_run[name] = str(error)
    if not data:
        raise MissingDataError(next(iter(not_run.values())))
    hashes = {name: joblib.hash(content, "sha1") for name, content in data.items()}
    keys = {
        (name, model): [experiment.name, experiment.n_splits, name, hashes[name], model, seed]
        for table in tables
        for name in table.datasets
        if name in data
        for model in table.models
    }
    run = partial(_run_tasks, memory=_open_cache(cache), n_jobs=n_jobs, progress=progress)

    settings: dict[tuple[str, str], dict[str, Any]] = {cell: {} for cell in keys}
    if experiment.tune is not None:
        searches = [
            _Task(f"{model} on {name}", key, partial(_tune, experiment, data[name], model, seed))
            for (name, model), key in keys.items()
        ]
        settings = dict(zip(keys, run(searches, "tuning"), strict=True))
    splits = [
        _Task(
            f"{model} on {name}",
            [key, settings[name, model], split],
            partial(_evaluate, experiment, data[name], model, split, seed, settings[name, model]),
        )
        for (name, model), key in keys.items()
        for split in range(experiment.n_splits)
    ]
    outcomes = iter(run(splits, "fitting"))
    cells = {
        cell: _cell([next(outcomes) for _ in range(experiment.n_splits)], settings[cell])
        for cell in keys
    }
    return Results(experiment, tables, cells, not_run)


def _select(
    experiment: Experiment, datasets: Sequence[str] | None, models: Sequence[str] | None
) -> tuple[Table, ...]:
    whole = experiment.tables
    rows = _known("data set", datasets, (name for table in whole for name in table.datasets))
    columns = _known("model", models, (name for table in whole for name in table.models))
    tables = [
        replace(
            table,
            datasets=tuple(name for name in table.datasets if name in rows),
            models=tuple(name for name in table.models if name in columns),
        )
        for table in whole
    ]
    if not (chosen := tuple(table for table in tables if table.datasets and table.models)):
        raise ValueError("No table has both one of these data sets and one of these models.")
    return chosen


def _known(kind: str, asked: Sequence[str] | None, names: Iterable[str]) -> set[str]:
    spellings = {name.casefold(): name for name in names}
    if asked is None:
        return set(spellings.values())
    for name in asked:
        if name.casefold() not in spellings:
            raise ValueError(
                f"There is no {kind} {name!r} here. Choose from: {', '.join(spellings.values())}."
            )
    return {spellings[name.casefold()] for name in asked}


def _run_tasks(
    tasks: list[_Task], stage: str, *, memory: joblib.Memory, n_jobs: int, progress: bool
) -> list[Any]:
    run = memory.cache(_run_task, ignore=["task"])
    by_key = {json.dumps(task.key, sort_keys=True): task for task in tasks}
    results = {
        key: run(key, task) for key, task in by_key.items() if run.check_call_in_cache(key, task)
    }
    waiting = [key for key in by_key if key not in results]
    with tqdm(desc=stage, total=len(tasks), initial=len(results), disable=not progress) as bar:
        calls = (joblib.delayed(run)(key, by_key[key]) for key in waiting)
        # The sets are small, and memory maps would leave files behind after Ctrl-C.
        done = results_as_they_come(calls, n_jobs, batch_size=1, max_nbytes=None) if waiting else ()
        for key, result in zip(waiting, done, strict=True):
            results[key] = result
            bar.set_postfix_str(by_key[key].label, refresh=False)
            bar.update()
    return [results[key] for key in by_key]


def _run_task(key: str, task: _Task) -> Any:
    """The result is cached under ``key`` alone."""
    # One thread, so that neither results nor times depend on the number of jobs.
    with threadpool_limits(1):
        try:
            return task.work()
        except ValueError as error:
            raise ValueError(f"{task.label}: {error}") from error


def _tune(experiment: Experiment, data: Any, model: str, seed: int) -> dict[str, Any]:
    assert experiment.tune is not None
    with warnings.catch_warnings():
        # A search visits poor settings on purpose. The fits that are scored still report theirs.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", DegenerateModelWarning)
        return experiment.tune(data, model, seed)


def _evaluate(experiment: Experiment, *arguments: Any) -> _Split:
    """Warnings are kept with the result, so that a resumed run still reports them."""
    counted = (ConvergenceWarning, DegenerateModelWarning)
    with warnings.catch_warnings(record=True) as caught:
        for category in counted:
            warnings.simplefilter("always", category)
        outcome = experiment.evaluate(*arguments)
    for warning in caught:
        if not issubclass(warning.category, counted):
            warnings.warn(warning.message, stacklevel=1)
    if not np.isfinite(outcome.score):
        raise ValueError("the score on a split is not a finite number.")
    unconverged, degenerate = (
        any(issubclass(warning.category, category) for warning in caught) for category in counted
    )
    return float(outcome.score), float(outcome.seconds), unconverged, degenerate


def _cell(splits: list[_Split], settings: dict[str, Any]) -> Cell:
    scores, seconds, unconverged, degenerate = zip(*splits, strict=True)
    return Cell(np.array(scores), np.array(seconds), settings, sum(unconverged), sum(degenerate))


@cache
def _code_hash() -> str:
    """Changes with any line of advord, and with the version of any numerical library."""
    sha256 = hashlib.sha256(repr([version(library) for library in _LIBRARIES]).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        sha256.update(path.read_bytes())
    return sha256.hexdigest()


def _open_cache(folder: Path | None) -> Memory:
    """A subfolder for this version of the code. With no folder, it keeps nothing."""
    if folder is None:
        return Memory(None)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(
            f"Cannot keep results in {folder} ({error.strerror}). Choose another folder "
            "with --cache, or pass --no-cache."
        ) from error
    return Memory(folder / _code_hash()[:16], verbose=0)
