"""Try members on folds, mix the best, fit those on all rows, and calibrate the ranges.

Whatever is learnt from labels is learnt again inside each fold, so no held-out row has touched the
encoding, the geometry or the fit that predicts it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

from advord._auto.columns import Column
from advord._auto.encoding import Encoding
from advord._auto.intervals import Calibration
from advord._auto.views import Geometry, View, reliance
from advord._threads import one_blas_thread
from advord._training.auto.encoding import learn_encoding
from advord._training.auto.members import FINAL, PROBE_ROWS, SEARCH, Rows, Trainer
from advord._training.auto.mixture import best_shares, residuals, row_scores
from advord._training.auto.sample import Sample
from advord._typing import Floats, Ints

_STRENGTHS = 0.2 * 5.0 ** np.arange(7)
_LEAST_GAIN = 0.002  # of the held-out score, for the path to go on
_ENOUGH_HELD_OUT = 1000
_MOST_SEARCH_ROWS = 10_000  # in each part of a fold
_N_GEOMETRIES = 2


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The mixture's predictions for rows that it had not seen, with weights that count them."""

    probabilities: Floats
    chance: Floats  # the labels' frequencies in the same training rows
    ranks: Ints
    weights: Floats

    def beats_chance(self, class_weights: Floats) -> bool:
        """Whether the score is better than the labels' frequencies', by a standard error."""
        weights = self.weights * class_weights[self.ranks]
        gains = row_scores(self.chance, self.ranks) - row_scores(self.probabilities, self.ranks)
        gain = np.average(gains, weights=weights)
        variance = np.average((gains - gain) ** 2, weights=weights)
        return bool(gain > np.sqrt(variance / self.weights.sum()))


@dataclass(frozen=True, eq=False)
class Outcome:
    encoding: Encoding
    views: tuple[View, ...]
    calibration: Calibration
    importances: Floats
    held_out: HeldOut


@dataclass(frozen=True, eq=False)
class AutoSearch:
    """``class_weights`` has one entry for each level, and bears on all but the ranges."""

    columns: Sequence[Column]
    sample: Sample
    class_weights: Floats
    trainer: Trainer
    n_jobs: int | None
    verbose: bool

    def run(self) -> Outcome:
        is_parallel = effective_n_jobs(self.n_jobs) > 1
        with one_blas_thread() if is_parallel else nullcontext():
            shares, held_out = self._search()
            encoding, rows = self._encode([])
            kinds = [kind for kind in range(_N_GEOMETRIES) if shares[kind].any()]
            with self._progress("fitting", int(np.count_nonzero(shares))) as bar:
                views = self._map(
                    lambda kind: self._final_view(kind, encoding, rows, shares[kind], bar), kinds
                )
        probe = rows.X[:PROBE_ROWS]
        moves = reliance(views, probe, encoding.column_of_coordinate, len(self.columns))
        calibration = Calibration.learn(held_out.probabilities, held_out.ranks, held_out.weights)
        return Outcome(encoding, tuple(views), calibration, moves / (moves.sum() or 1), held_out)

    def _search(self) -> tuple[Floats, HeldOut]:
        """The share of each geometry at each strength, and what that mixture predicted."""
        sample, by_fold = self.sample, self.sample.by_fold
        wanted = int(np.ceil(by_fold.shape[1] * _ENOUGH_HELD_OUT / sample.n_units))
        tests = [np.flatnonzero(fold)[:_MOST_SEARCH_ROWS] for fold in by_fold.T[:wanted]]
        weights = np.concatenate([by_fold[test, fold] for fold, test in enumerate(tests)])
        ranks = sample.ranks[np.concatenate(tests)]
        n_units = sample.n_units * weights.sum() / by_fold.sum()
        folds = self._map(lambda fold: self._fold(fold, tests[fold]), range(len(tests)))
        paths = [
            [self._predictions(kind, *fold) for fold in folds] for kind in range(_N_GEOMETRIES)
        ]
        tried, errors = {}, {}
        rising, scores = list(range(_N_GEOMETRIES)), np.full(_N_GEOMETRIES, np.inf)
        with self._progress("searching", None) as bar:
            for step in range(len(_STRENGTHS)):
                parts = self._map(next, [path for kind in rising for path in paths[kind]])
                bar.update(len(parts))
                for kind, found in zip(
                    list(rising), np.split(np.vstack(parts), len(rising)), strict=True
                ):
                    tried[kind, step] = found
                    errors[kind, step] = residuals(
                        found, ranks, weights * self.class_weights[ranks]
                    )
                    score = errors[kind, step] @ errors[kind, step]
                    if score > (1 - _LEAST_GAIN) * scores[kind]:
                        rising.remove(kind)
                    scores[kind] = score
                if not rising:
                    break
        mix, shares = (
            best_shares(np.array([*errors.values()]), n_units),
            np.zeros((_N_GEOMETRIES, len(_STRENGTHS))),
        )
        shares[*np.transpose([*tried])] = mix
        totals = [
            np.bincount(rows.ranks, rows.weights, len(self.class_weights)) for _, rows, _ in folds
        ]
        chance = np.repeat([total / total.sum() for total in totals], [*map(len, tests)], axis=0)
        return shares, HeldOut(np.tensordot(mix, [*tried.values()], 1), chance, ranks, weights)

    def _fold(self, fold: int, test: Ints) -> tuple[Encoding, Rows, Floats]:
        encoding, rows = self._encode([fold])
        return encoding, rows.head(_MOST_SEARCH_ROWS), encoding(self.sample.values[test])

    def _encode(self, held_out_folds: list[int]) -> tuple[Encoding, Rows]:
        sample = self.sample.without(held_out_folds, self.class_weights)
        encoding, X = learn_encoding(self.columns, sample)
        return encoding, Rows(X, sample.ranks, sample.by_fold.sum(axis=1))

    def _geometry(self, kind: int, encoding: Encoding, rows: Rows) -> Geometry:
        rows = rows.head(_MOST_SEARCH_ROWS)
        if kind == 0:
            return self.trainer.learn_axes(rows, encoding.feature_of_coordinate)
        return self.trainer.learn_directions(rows)

    def _predictions(
        self, kind: int, encoding: Encoding, rows: Rows, X: Floats
    ) -> Iterator[Floats]:
        """The probabilities for X at each strength in turn."""
        geometry, similarities = self._geometry(kind, encoding, rows), None
        for view in self.trainer.path(rows, geometry, _STRENGTHS, SEARCH):
            similarities = view.similarities(X) if similarities is None else similarities
            yield view.contribution(similarities)

    def _final_view(
        self, kind: int, encoding: Encoding, rows: Rows, shares: Floats, bar: tqdm
    ) -> View:
        geometry, members = self._geometry(kind, encoding, rows), []
        path = self.trainer.path(rows, geometry, _STRENGTHS[shares > 0], FINAL)
        for view, share in zip(path, shares[shares > 0], strict=True):
            members.append(replace(view.members[0], share=float(share)))
            bar.update()
        return replace(view, members=tuple(members))

    def _map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        # Threads: the work is in BLAS, and a path keeps its design from one step to the next.
        parallel = Parallel(self.n_jobs, require="sharedmem")
        return parallel(delayed(function)(item) for item in items)

    def _progress(self, name: str, total: int | None) -> tqdm:
        return tqdm(desc=name, total=total, unit="fit", disable=not self.verbose)
