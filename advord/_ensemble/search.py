"""Try members on folds, mix the best, fit those on all rows, and calibrate the ranges.

Whatever is learnt from labels is learnt again inside each fold, so no held-out row has touched the
encoding, the geometry or the fit that predicts it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

from advord._ensemble.columns import Column
from advord._ensemble.encoding import Encoding
from advord._ensemble.intervals import Calibration
from advord._ensemble.learn_encoding import learn_encoding
from advord._ensemble.members import FINAL, PROBE_ROWS, SEARCH, EncodedRows, Trainer
from advord._ensemble.mixture import best_shares, residuals, row_scores
from advord._ensemble.sample import DealtRows
from advord._ensemble.views import Geometry, View, reliance
from advord._utils.threads import one_blas_thread
from advord._utils.typing import Floats, Ints

_STRENGTHS = 0.2 * 5.0 ** np.arange(7)
_LEAST_GAIN = 0.002  # of the held-out score, for the path to go on
_ENOUGH_HELD_OUT = 1000
_MOST_SEARCH_ROWS = 10_000  # in each part of a fold
_GEOMETRIES = _AXES, _DIRECTIONS = 0, 1


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The mixture's predictions for rows that it had not seen, with weights that count them."""

    probabilities: Floats
    chance: Floats  # the labels' frequencies in the same training rows
    ranks: Ints
    weights: Floats

    @classmethod
    def joined(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        return cls(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))

    def beats_chance(self, class_weights: Floats) -> bool:
        """Whether the score is better than the labels' frequencies', by a standard error."""
        weights = self.weights * class_weights[self.ranks]
        gains = row_scores(self.chance, self.ranks) - row_scores(self.probabilities, self.ranks)
        gain = np.average(gains, weights=weights)
        variance = np.average((gains - gain) ** 2, weights=weights)
        return bool(gain > np.sqrt(variance / self.weights.sum()))


@dataclass(frozen=True, eq=False)
class _Fold:
    """The training part, and the held-out rows with the predictions of no model at all."""

    encoding: Encoding
    rows: EncodedRows
    test_X: Floats
    baseline: HeldOut


@dataclass(frozen=True, eq=False)
class SearchResult:
    encoding: Encoding
    views: tuple[View, ...]
    calibration: Calibration
    importances: Floats
    held_out: HeldOut


@dataclass(frozen=True, eq=False)
class AutoSearch:
    """``class_weights`` has one entry for each level, and bears on all but the ranges."""

    columns: Sequence[Column]
    sample: DealtRows
    class_weights: Floats
    trainer: Trainer
    n_jobs: int | None
    verbose: bool

    def run(self) -> SearchResult:
        is_parallel = effective_n_jobs(self.n_jobs) > 1
        with one_blas_thread() if is_parallel else nullcontext():
            shares, held_out = self._search()
            encoding, rows = self._encode([])
            kinds = [kind for kind in _GEOMETRIES if shares[kind].any()]
            with self._progress("fitting", int(np.count_nonzero(shares))) as bar:
                views = self._map(
                    lambda kind: self._final_view(kind, encoding, rows, shares[kind], bar), kinds
                )
        probe = rows.X[:PROBE_ROWS]
        moves = reliance(views, probe, encoding.column_of_coordinate, len(self.columns))
        calibration = Calibration.learn(held_out.probabilities, held_out.ranks, held_out.weights)
        return SearchResult(
            encoding, tuple(views), calibration, moves / (moves.sum() or 1), held_out
        )

    def _search(self) -> tuple[Floats, HeldOut]:
        """The share of each geometry at each strength, and what that mixture predicted."""
        n_folds = self.sample.counts.shape[1]
        wanted = min(int(np.ceil(n_folds * _ENOUGH_HELD_OUT / self.sample.n_units)), n_folds)
        folds = self._map(self._fold, range(wanted))
        baseline = HeldOut.joined([fold.baseline for fold in folds])
        weights = baseline.weights * self.class_weights[baseline.ranks]
        tried = self._climb(folds, baseline.ranks, weights)
        errors = np.array([residuals(found, baseline.ranks, weights) for found in tried.values()])
        n_units = self.sample.n_units * baseline.weights.sum() / self.sample.by_fold.sum()
        mix, shares = best_shares(errors, n_units), np.zeros((len(_GEOMETRIES), len(_STRENGTHS)))
        shares[*np.transpose([*tried])] = mix
        return shares, replace(baseline, probabilities=np.tensordot(mix, [*tried.values()], 1))

    def _climb(
        self, folds: list[_Fold], ranks: Ints, weights: Floats
    ) -> dict[tuple[int, int], Floats]:
        """Held-out probabilities by geometry and strength, up each path for as long as it gains."""
        paths = {kind: [self._predictions(kind, fold) for fold in folds] for kind in _GEOMETRIES}
        tried, last_scores = {}, dict.fromkeys(paths, np.inf)
        with self._progress("searching", None) as bar:
            for step in range(len(_STRENGTHS)):
                parts = self._map(next, [path for group in paths.values() for path in group])
                bar.update(len(parts))
                by_kind = np.split(np.vstack(parts), len(paths))
                for kind, found in zip(list(paths), by_kind, strict=True):
                    tried[kind, step] = found
                    score = np.average(row_scores(found, ranks), weights=weights)
                    # The weakest fits can all be alike, so at first only a loss ends a path.
                    margin = _LEAST_GAIN if step < 2 else -_LEAST_GAIN
                    if score > (1 + margin) * last_scores[kind]:
                        del paths[kind]
                    last_scores[kind] = score
                if not paths:
                    break
        return tried

    def _fold(self, fold: int) -> _Fold:
        sample, (encoding, rows) = self.sample, self._encode([fold])
        test = np.flatnonzero(sample.counts[:, fold])[:_MOST_SEARCH_ROWS]
        totals = np.bincount(rows.ranks, rows.weights, len(self.class_weights))
        chance = np.tile(totals / totals.sum(), (len(test), 1))
        baseline = HeldOut(chance, chance, sample.ranks[test], sample.by_fold[test, fold])
        return _Fold(
            encoding, rows.head(_MOST_SEARCH_ROWS), encoding(sample.values[test]), baseline
        )

    def _encode(self, held_out_folds: list[int]) -> tuple[Encoding, EncodedRows]:
        sample = self.sample.without(held_out_folds, self.class_weights)
        encoding, X = learn_encoding(self.columns, sample)
        return encoding, EncodedRows(X, sample.ranks, sample.by_fold.sum(axis=1))

    def _geometry(self, kind: int, encoding: Encoding, rows: EncodedRows) -> Geometry:
        rows = rows.head(_MOST_SEARCH_ROWS)
        if kind == _AXES:
            return self.trainer.learn_axes(rows, encoding.feature_of_coordinate)
        return self.trainer.learn_directions(rows)

    def _predictions(self, kind: int, fold: _Fold) -> Iterator[Floats]:
        """The probabilities for the held-out rows at each strength in turn."""
        geometry, similarities = self._geometry(kind, fold.encoding, fold.rows), None
        for view in self.trainer.path(fold.rows, geometry, _STRENGTHS, SEARCH):
            similarities = view.similarities(fold.test_X) if similarities is None else similarities
            yield view.contribution(similarities)

    def _final_view(
        self, kind: int, encoding: Encoding, rows: EncodedRows, shares: Floats, bar: tqdm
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
