"""Train the sparse additive fit: one score, and a ridge for each column of the table.

For ids this is a model with crossed random effects, so one id's effect does not take another's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from advord._ensemble.encoding import EncodedTable
from advord._ensemble.mixture import Additive, Summary
from advord._ensemble.stacking import row_scores
from advord._ensemble.training import RHO, Game
from advord._ordinal.design import DesignMatrix
from advord._ordinal.features import feature_map
from advord._ordinal.problem import Point, Problem
from advord._solvers import solve
from advord._solvers.settings import Settings
from advord._solvers.smooth.curvature import hessian_diagonal
from advord._training.folds import Fold, Sample
from advord._utils.typing import Bools, Floats, Ints, Matrix

ROUGH_TOL = 1e-3  # enough to learn a ridge, or to score held-out rows
_RIDGE_ROUNDS = 4
_N_FOLDS = 5  # for the training rows' own summaries
# Prior standard deviations of a weight, in scores that move the mean label by its own spread.
_FIRST_PRIOR = 0.3
_LEAST_PRIOR = 1e-3  # keeps a useless column able to come back
_MOST_PRIOR = 30.0  # a column that separates the labels would grow without end
_FIRST_TEXT_PRIOR = 3.0  # rows of TF-IDF have unit length, so one word's value is small
_TEXT_FACTOR = 1.7
_MOST_TEXT_STEPS = 5
_LEAST_SPREAD = 1e-9  # a summary that varies less is rounding


@dataclass(frozen=True, eq=False)
class AdditiveTrainer:
    """``is_used`` has an entry for each column of the table, and so do the priors.

    A weight's ridge is one over the square of its column's prior.
    """

    table: EncodedTable
    is_used: Bools
    game: Game
    seed: int

    def learn(self, sample: Sample, tol: float) -> tuple[Additive, Floats]:
        """The fit, and its summaries and score for these rows, none of which shows its label."""
        needs_folds = self._summarised and sample.n_units > 1
        folds = sample.split(_N_FOLDS, self.seed) if needs_folds else []
        priors, start = self._learn_priors(sample, folds)
        found = self._fit(sample, priors, tol, start)
        if not self._summarised:
            return found, (self.X[sample.rows] @ found.coef)[:, None]
        found = self._with_summaries(found, sample)
        held_out = np.zeros((self.X.shape[0], len(found.summaries) + 1))
        seen = np.zeros(self.X.shape[0])
        rng = np.random.default_rng(self.seed)
        for train, test in folds:
            # From a cold start, since a rough fit would keep a trace of the full fit's labels.
            partial = self._with_summaries(self._fit(train, priors, ROUGH_TOL, None), train)
            # A row whose observations lie in several folds stands for a random one of them.
            seen[test.rows] += test.counts
            rows = test.rows[rng.random(len(test)) * seen[test.rows] < test.counts]
            held_out[rows] = (self.X[rows] @ partial.matrix).toarray()
        held_out = held_out[sample.rows]
        centred = held_out - np.average(held_out, axis=0, weights=sample.weights)
        spreads = np.sqrt(np.average(centred**2, axis=0, weights=sample.weights))[:-1]
        scales = np.divide(1, spreads, out=np.zeros(len(spreads)), where=spreads > _LEAST_SPREAD)
        summaries = [
            replace(summary, scale=float(scale))
            for summary, scale in zip(found.summaries, scales, strict=True)
        ]
        return replace(found, summaries=tuple(summaries)), held_out * np.r_[scales, 1]

    @property
    def X(self) -> Matrix:
        return self.table.rows.sparse

    @property
    def owners(self) -> Ints:
        return self.table.sparse_owners

    @property
    def is_text(self) -> Bools:
        return self.table.is_text

    @cached_property
    def _summarised(self) -> list[int]:
        return np.flatnonzero(self.table.is_summarised & self.is_used).tolist()

    def _with_summaries(self, found: Additive, sample: Sample) -> Additive:
        """Each id's or text's part of the score, each id's count, and the whole score."""
        summaries = []
        for column in self._summarised:
            start, stop = np.searchsorted(self.owners, [column, column + 1]).tolist()
            summaries.append(Summary(start, stop))
            if not self.is_text[column]:
                weights = np.bincount(sample.rows, sample.weights, self.X.shape[0])
                counts = self.X[:, start:stop].T @ weights
                summaries.append(Summary(start, stop, values=np.log1p(counts)))
        if not self.table.signs.any():  # the whole score is monotone in nothing
            summaries.append(Summary(0, len(found.coef)))
        return replace(found, summaries=tuple(summaries))

    def _learn_priors(self, sample: Sample, folds: list[Fold]) -> tuple[Floats, Additive | None]:
        """By MacKay's rule, or for text on one fold. Also a fit to start the next one from."""
        priors = self._unit * np.where(self.is_text, _FIRST_TEXT_PRIOR, _FIRST_PRIOR) * self.is_used
        has_others = (self.is_used & ~self.is_text).any()
        last = None
        for _ in range(_RIDGE_ROUNDS if has_others else 0):
            problem = self._problem(sample, priors)
            last = self._solve(problem, priors, ROUGH_TOL, last)
            priors = np.where(self.is_text, priors, self._evidence_update(problem, priors, last))
        if folds and self.is_text.any():
            return self._with_best_text_prior(priors, folds[0])
        return priors, last

    def _fit(self, sample: Sample, priors: Floats, tol: float, start: Additive | None) -> Additive:
        return self._solve(self._problem(sample, priors), priors, tol, start)

    @cached_property
    def _unit(self) -> float:
        return self.game.loss.temperature / self.game.spread

    def _evidence_update(self, problem: Problem, priors: Floats, found: Additive) -> Floats:
        """Each prior's square becomes the weights' squared norm over their degrees of freedom."""
        design = problem.design
        assert isinstance(design, DesignMatrix)
        potentials = found.fit.potentials(design.scores(self._scaled(found.coef, priors)))
        curvatures = hessian_diagonal(
            design, problem.features, self.game.loss, potentials, problem.row_C
        )[:, 0]
        freedom = np.bincount(self.owners, curvatures / (curvatures + 1), len(priors))
        norms = np.bincount(self.owners, found.coef**2, len(priors))
        updated = np.sqrt(norms / np.maximum(freedom, np.finfo(float).tiny))
        return updated.clip(_LEAST_PRIOR * self._unit, _MOST_PRIOR * self._unit) * self.is_used

    def _with_best_text_prior(self, priors: Floats, fold: Fold) -> tuple[Floats, Additive]:
        """Walk up or down by a fixed factor, for as long as the held-out score improves."""
        test = self.X[fold.test.rows]

        def attempt(priors: Floats, start: Additive | None) -> tuple[float, Additive]:
            found = self._fit(fold.train, priors, ROUGH_TOL, start)
            probabilities = found.fit.probabilities((test @ found.coef)[:, None])
            return float(fold.test.weights @ row_scores(probabilities, fold.test.ranks)), found

        best_score, best = attempt(priors, None)
        for factor in _TEXT_FACTOR, 1 / _TEXT_FACTOR:
            first = best
            for _ in range(_MOST_TEXT_STEPS):
                changed = np.where(self.is_text, factor * priors, priors)
                score, found = attempt(changed, best)
                if score >= best_score:
                    break
                priors = changed
                best_score = score
                best = found
            if best is not first:
                break
        return priors, best

    def _problem(self, sample: Sample, priors: Floats) -> Problem:
        """A column times its prior, under a ridge of 1, is that column under its own ridge."""
        X = sparse.csr_array(self.X[sample.rows])
        X.data *= priors[self.owners][X.indices]
        loss = self.game.loss
        thresholds = feature_map("threshold", self.game.n_levels, True)
        # The loss over the temperature plays the part of a log-likelihood.
        row_C = sample.weights / loss.temperature
        return Problem(DesignMatrix(X), sample.ranks, row_C, thresholds, RHO, loss)

    def _solve(
        self, problem: Problem, priors: Floats, tol: float, start: Additive | None
    ) -> Additive:
        point = start and Point(self._scaled(start.coef, priors), start.fit.offsets)
        solution = solve(problem, "newton", Settings(tol, start=point))
        coef, theta = solution.point.coef, solution.point.theta
        C = 1 / self.game.loss.temperature
        proof = problem.certify(solution)
        fit = self.game.fit(np.ones((1, 1)), theta, problem.features.A, C, proof, tol)
        return Additive(coef[:, 0] * priors[self.owners], fit)

    def _scaled(self, coef: Floats, priors: Floats) -> Floats:
        return (coef / np.where(self.is_used, priors, 1)[self.owners])[:, None]
