"""Train the sparse additive fit: two scores, and a ridge for each column of the table.

The first score moves the label up or down, and the second toward the middle or the ends. For ids
this is a model with crossed random effects, so that one id's effect does not take another's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from advord._ensemble.choices import row_scores
from advord._ensemble.encoding import EncodedTable
from advord._ensemble.members import contrast_map
from advord._ensemble.mixture import Additive, Summary
from advord._ensemble.training import RHO, Game
from advord._ordinal.design import DesignMatrix
from advord._ordinal.problem import Point, Problem
from advord._solvers import solve
from advord._solvers.curvature import hessian_diagonal
from advord._solvers.settings import Settings
from advord._training.folds import Fold, Sample
from advord._utils.typing import Bools, Floats, Ints, Matrix

ROUGH_TOL = 1e-3  # enough to learn a ridge, or to score held-out rows
_MOST_SCORES = 2
_RIDGE_ROUNDS = 3
_N_FOLDS = 5  # for the training rows' own summaries
# Prior standard deviations of a weight, in scores that move the mean label by its own spread.
_FIRST_PRIOR = 0.3
_LEAST_PRIOR = 1e-3  # keeps a useless column able to come back
_MOST_PRIOR = 30.0  # a column that separates the labels would grow without end
_FIRST_TEXT_PRIOR = 1.5  # rows of TF-IDF have unit length, so one word's value is small
_SMALL_PRIOR = 0.1  # an id with less has too little effect for its tuning to show
_PRIOR_FACTOR = 1.35
_MOST_PRIOR_STEPS = 8
# A term's prior variance follows the mean standardised label of its rows, which is shrunk by this
# many neutral rows, plus a floor. It is the idea of Wang and Manning's (2012) NBSVM.
_NEUTRAL_ROWS = 2.0
_TERM_FLOOR = 0.05
_TAIL = 0.001  # the share of the rows beyond each limit of a summary
_LEAST_SPREAD = 1e-9  # a summary that varies less is rounding


@dataclass(frozen=True, eq=False)
class AdditiveTrainer:
    """``is_used`` has an entry for each column of the table, and so do the priors.

    A weight's ridge is one over the square of its prior.
    """

    table: EncodedTable
    is_used: Bools
    game: Game
    seed: int

    def learn_priors(self, sample: Sample) -> Floats:
        """By MacKay's rule for the evidence, and then for text and for ids on held-out rows."""
        is_text = self.table.is_text
        priors = self._unit * np.where(is_text, _FIRST_TEXT_PRIOR, _FIRST_PRIOR) * self.is_used
        folds = self._folds(sample)
        rows = _Rows(self, folds[0].train if folds else sample)
        found = None
        for _ in range(_RIDGE_ROUNDS if (self.is_used & ~is_text).any() else 0):
            found = rows.fit(priors, ROUGH_TOL, found)
            updated = rows.likeliest_priors(priors, found)
            updated = updated.clip(_LEAST_PRIOR * self._unit, _MOST_PRIOR * self._unit)
            priors = np.where(is_text, priors, updated * self.is_used)
        # The rule takes the loss for a likelihood, and a text's terms for independent columns.
        is_id = self.table.is_summarised & ~is_text
        for columns in is_text, is_id & (priors > _SMALL_PRIOR * self._unit):
            if folds and columns.any():
                priors, found = self._rescaled(priors, columns, rows, folds[0].test, found)
        return priors

    def fit(self, sample: Sample, priors: Floats, tol: float) -> tuple[Additive, Floats]:
        """The fit, and its summaries and scores for these rows. No summary shows its own label."""
        rows = _Rows(self, sample)
        found = rows.fit(priors, tol, None)
        if not self._summarised:
            return found, rows.X @ found.coef
        found = self._with_summaries(found, rows)
        del rows
        held_out = self._cross_fitted(found, priors, self._folds(sample))
        return _standardised(found, held_out[sample.rows], sample)

    @cached_property
    def _summarised(self) -> list[int]:
        return np.flatnonzero(self.table.is_summarised & self.is_used).tolist()

    @cached_property
    def _unit(self) -> float:
        return self.game.loss.temperature / self.game.spread

    def _folds(self, sample: Sample) -> list[Fold]:
        return sample.split(_N_FOLDS, self.seed) if self._summarised and sample.n_units > 1 else []

    def _rescaled(
        self, priors: Floats, columns: Bools, rows: "_Rows", test: Sample, start: Additive | None
    ) -> tuple[Floats, Additive]:
        """Lower or raise these columns' priors for as long as the held-out score improves."""
        X = self.table.rows_as_new.sparse[test.rows]

        def attempt(priors: Floats, start: Additive | None) -> tuple[float, Additive]:
            found = rows.fit(priors, ROUGH_TOL, start)
            scores = row_scores(found.fit.probabilities(X @ found.coef), test.ranks)
            return float(test.weights @ scores), found

        best_score, best = attempt(priors, start)
        first = best
        for factor in 1 / _PRIOR_FACTOR, _PRIOR_FACTOR:
            for _ in range(_MOST_PRIOR_STEPS if best is first else 0):
                changed = np.where(columns, factor * priors, priors)
                score, found = attempt(changed, best)
                if score >= best_score:
                    break
                priors = changed
                best_score = score
                best = found
        return priors, best

    def _with_summaries(self, found: Additive, rows: "_Rows") -> Additive:
        """Each id's or text's part of the scores, each id's count, and the whole scores."""
        scores = range(found.coef.shape[1])
        counts = rows.X.T @ rows.sample.weights
        summaries = []
        for column in self._summarised:
            start, stop = np.searchsorted(self.table.sparse_owners, [column, column + 1]).tolist()
            summaries += [Summary(start, stop, score) for score in scores]
            if not self.table.is_text[column]:
                summaries.append(Summary(start, stop, values=np.log1p(counts[start:stop])))
        if not self.table.signs.any():  # the whole scores are monotone in nothing
            summaries += [Summary(0, len(found.coef), score) for score in scores]
        return replace(found, summaries=tuple(summaries))

    def _cross_fitted(self, found: Additive, priors: Floats, folds: list[Fold]) -> Floats:
        """For each row of the table, the summaries and scores of a fit without its fold."""
        X = self.table.rows_as_new.sparse
        held_out = np.zeros((X.shape[0], found.matrix.shape[1]))
        seen = np.zeros(X.shape[0])
        rng = np.random.default_rng(self.seed)
        for train, test in folds:
            rows = _Rows(self, train)
            # From a cold start, since a rough fit would keep a trace of the full fit's labels.
            partial = self._with_summaries(rows.fit(priors, ROUGH_TOL, None), rows)
            # A row whose observations lie in several folds stands for a random one of them.
            seen[test.rows] += test.counts
            chosen = test.rows[rng.random(len(test)) * seen[test.rows] < test.counts]
            held_out[chosen] = (X[chosen] @ partial.matrix).toarray()
        return held_out


class _Rows:
    """Some training rows, to be fitted under one set of priors after another."""

    def __init__(self, trainer: AdditiveTrainer, sample: Sample) -> None:
        self.sample = sample
        self.X: Matrix = trainer.table.rows.sparse[sample.rows]
        self._game = trainer.game
        self._owners: Ints = trainer.table.sparse_owners
        self._features = contrast_map(trainer.game.contrasts[:, :_MOST_SCORES])
        self._C = 1 / trainer.game.loss.temperature  # the loss is then like a log-likelihood
        is_term = trainer.table.is_text[self._owners]
        self._factors = self._term_factors(is_term) if is_term.any() else np.ones(len(is_term))

    def fit(self, priors: Floats, tol: float, start: Additive | None) -> Additive:
        scales = self._scales(priors)
        design = self._design(scales)
        row_C = self._C * self.sample.weights
        problem = Problem(design, self.sample.ranks, row_C, self._features, RHO, self._game.loss)
        point = None
        if start is not None:
            point = Point(_divided(start.coef, scales[:, None]), start.fit.offsets)
        solution = solve(problem, "newton", Settings(tol, start=point))
        identity = np.eye(self._features.n_scores)
        proof = problem.certify(solution)
        fit = self._game.fit(identity, solution.point.theta, self._features.A, self._C, proof, tol)
        return Additive(solution.point.coef * scales[:, None], fit)

    def likeliest_priors(self, priors: Floats, found: Additive) -> Floats:
        """Each column's root of its weights' squared norm over their degrees of freedom."""
        potentials = found.fit.potentials(self.X @ found.coef)
        row_C = self._C * self.sample.weights
        curvatures = hessian_diagonal(
            DesignMatrix(self.X), self._features, self._game.loss, potentials, row_C
        )
        curvatures *= self._scales(priors)[:, None] ** 2
        freedom = np.bincount(self._owners, (curvatures / (curvatures + 1)).sum(1), len(priors))
        norms = np.bincount(self._owners, (found.coef**2).sum(axis=1), len(priors))
        return np.sqrt(_divided(norms, freedom))

    def _scales(self, priors: Floats) -> Floats:
        return priors[self._owners] * self._factors

    def _design(self, scales: Floats) -> DesignMatrix:
        """A column times its prior, under a ridge of 1, is that column under its own ridge."""
        return DesignMatrix(self._with_data(self.X.data * scales[self.X.indices]))

    def _term_factors(self, is_term: Bools) -> Floats:
        """Larger priors for terms whose rows have unusual labels, with a mean square of 1."""
        weights = self.sample.weights
        ranks = self.sample.ranks
        labels = (ranks - np.average(ranks, weights=weights)) / self._game.spread
        presence = self._with_data(np.ones(self.X.nnz)).T
        means = (presence @ (weights * labels)) / (presence @ weights + _NEUTRAL_ROWS)
        variances = np.abs(means) + _TERM_FLOOR
        masses = (self._with_data(self.X.data**2).T @ weights) * is_term
        if masses.any():
            variances /= np.average(variances, weights=masses)
        return np.where(is_term, np.sqrt(variances), 1.0)

    def _with_data(self, data: Floats) -> Matrix:
        return sparse.csr_array((data, self.X.indices, self.X.indptr), shape=self.X.shape)


def _standardised(found: Additive, held_out: Floats, sample: Sample) -> tuple[Additive, Floats]:
    """Scale the summaries to spreads of at most 1. A small part of the score stays smaller."""
    n_summaries = len(found.summaries)
    centred = held_out - np.average(held_out, axis=0, weights=sample.weights)
    spreads = np.sqrt(np.average(centred**2, axis=0, weights=sample.weights))
    is_count = [summary.values is not None for summary in found.summaries]
    own = spreads[:n_summaries]
    units = np.where(is_count, own, np.sqrt(own * np.maximum(own, spreads[n_summaries])))
    scales = _divided(np.ones(n_summaries), units * (own > _LEAST_SPREAD))
    held_out[:, :n_summaries] *= scales
    limits = np.quantile(held_out[:, :n_summaries], [_TAIL, 1 - _TAIL], axis=0).T.tolist()
    scaled = tuple(
        replace(summary, scale=scale, limits=tuple(ends))
        for summary, scale, ends in zip(found.summaries, scales.tolist(), limits, strict=True)
    )
    return replace(found, summaries=scaled), held_out


def _divided(numerators: Any, denominators: Any) -> Floats:
    """Zero where the denominator is."""
    return np.divide(numerators, denominators, np.zeros(numerators.shape), where=denominators > 0)
