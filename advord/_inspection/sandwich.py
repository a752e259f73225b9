"""A linear soft fit without its ridge, and the standard error of any average under it.

With parameters v, Hessian H and row gradients g_i, an average ``a = mean a_i(v)`` has the influence
``-g_i' H^-1 grad a + (a_i - a) / n``. Its variance is the sum of squares of the clusters' sums.
Each cluster's gradient is corrected for its own leverage, as in Bell and McCaffrey's CR2, and the
degrees of freedom are one less than the number of equal clusters that would carry the variance.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from advord._ordinal.design import DesignMatrix
from advord._ordinal.features import FeatureMap, feature_map
from advord._ordinal.losses import Soft
from advord._ordinal.problem import Problem
from advord._solvers import solve
from advord._solvers.curvature import Curvature
from advord._solvers.settings import Settings
from advord._utils.typing import Floats, Ints

# Beside the mean loss, on whitened columns. It only keeps a separated fit finite.
_RIDGE = 1e-9
_TOL = 1e-10
_COLLINEAR = 1e-10  # a direction with this little variance, of standardised columns, has none
_SEPARATED = 1e-5  # the labels do not bound a weight along which the loss curves this little
_STRAY = 1e-3  # the part of a change that may lie in such directions, through rounding
_LEVERAGE_TERMS = 30
_MIN_DEGREES = 0.5  # half way from one cluster, which has no spread to measure, to two

COLLINEAR = "collinear with other columns"
SEPARATED = "separated: some of its values fix the label, so the fit has no finite optimum"
SPARSE = "borne by too few rows or groups"


class Estimate(NamedTuple):
    """Arrays with an entry for each outcome. They are NaN if there is a ``fault``."""

    estimate: Floats
    std_error: Floats
    degrees: Floats
    fault: str = ""

    def interval(self, coverage: float) -> tuple[Floats, Floats]:
        margin = stats.t.ppf((1 + coverage) / 2, self.degrees) * self.std_error
        return self.estimate - margin, self.estimate + margin

    @property
    def p_value(self) -> Floats:
        return 2 * stats.t.sf(np.abs(self.estimate) / self.std_error, self.degrees)


@dataclass(frozen=True, eq=False)
class _Whitening:
    """Centres the columns, and keeps the directions in which they vary, at unit variance."""

    centre: Floats
    spread: Floats
    basis: Floats
    null_space: Floats

    @classmethod
    def learn(cls, X: Floats, weights: Floats) -> "_Whitening":
        centre = X[0] + weights @ (X - X[0])  # exact for a constant column
        spread = np.sqrt(weights @ (X - centre) ** 2)
        spread[spread == 0] = 1
        standardised = (X - centre) / spread
        variances, axes = np.linalg.eigh((standardised.T * weights) @ standardised)
        varies = variances > _COLLINEAR
        return cls(centre, spread, axes[:, varies] / np.sqrt(variances[varies]), axes[:, ~varies])

    def __call__(self, X: Floats) -> Floats:
        return (X - self.centre) / self.spread @ self.basis


class Sandwich:
    """``weights`` are positive, and ``groups`` are numbered from 0 without gaps."""

    def __init__(
        self, X: Floats, ranks: Ints, weights: Floats, groups: Ints, game: Soft, one_score: bool
    ) -> None:
        self._game = game
        self._weights = weights / weights.sum()
        self._groups = groups
        self._by_group = sparse.csr_array((np.ones(len(X)), (groups, np.arange(len(X)))))
        self._whitening = _Whitening.learn(X, self._weights)
        self._Z = self._whitening(X)
        if not self._Z.shape[1]:
            raise ValueError("No column varies in these rows.")
        self._features = _identified_features(game.n_classes, one_score)
        design = DesignMatrix(self._Z)
        problem = Problem(design, ranks, self._weights / _RIDGE, self._features, 1.0, game)
        self._point = solve(problem, "newton", Settings(_TOL, None)).point

        probabilities, self._curvature = self._at(self._Z, self._weights)
        hessian = self._curvature.matrix(design, np.arange(len(X)))
        self._inverse = np.linalg.inv(hessian + _RIDGE * np.eye(len(hessian)))
        self._unbounded = self._unbounded_directions()
        residuals = self._weights * (probabilities - np.eye(game.n_classes)[:, ranks])
        self._shifts = self._corrected_for_leverage(self._group_sums(residuals) @ self._inverse)

    def average(
        self,
        outcomes: Floats,
        X: Floats,
        baseline: Floats | None = None,
        counted: Floats | float = 1.0,
    ) -> Estimate:
        """The mean of ``probabilities @ outcomes`` at the rows X, less that at ``baseline``.

        Both stand row for row beside the training rows. Only those that are ``counted`` take part.
        """
        shares = self._weights * counted / np.sum(self._weights * counted)
        by_row, gradients = self._outcomes(outcomes, X, shares)
        change = shares @ (X - (self._whitening.centre if baseline is None else baseline))
        if baseline is not None:
            others, their_gradients = self._outcomes(outcomes, baseline, shares)
            by_row -= others
            gradients -= their_gradients
        degrees = np.array([self._degrees(gradient) for gradient in gradients])
        if fault := self._fault(change, degrees):
            unknown = np.full(len(gradients), np.nan)
            return Estimate(unknown, unknown, unknown, fault)
        estimate = shares @ by_row
        influence = self._by_group @ (shares[:, None] * (by_row - estimate))
        influence -= self._shifts @ gradients.T
        return Estimate(estimate, np.linalg.norm(influence, axis=0), degrees)

    def _outcomes(self, outcomes: Floats, X: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Each row's expected outcomes, and the gradients of their means."""
        Z = self._whitening(X)
        probabilities, curvature = self._at(Z, shares)
        A, B = self._features.A, self._features.B
        gradients = []
        for outcome in outcomes.T:
            slopes = curvature.times(np.broadcast_to(outcome[:, None], probabilities.shape))
            gradients.append(np.append(A.T @ slopes @ Z, B.T @ slopes.sum(axis=1)))
        return probabilities.T @ outcomes, np.array(gradients)

    def _at(self, Z: Floats, weights: Floats) -> tuple[Floats, Curvature]:
        """The (K, n) probabilities, and their weighted derivatives by the potentials."""
        potentials = self._features.potentials(Z @ self._point.coef, self._point.theta)
        pair = self._game.soft_maxima(potentials)[1]
        by_half = np.outer(self._game.shares, weights) / self._game.temperature
        return self._game.mixed(pair), Curvature(self._features, pair, by_half)

    def _group_sums(self, by_potential: Floats) -> Floats:
        """Each group's gradient by the parameters, from the rows' (K, n) by their potentials."""
        by_score = [self._Z * slopes[:, None] for slopes in self._features.A.T @ by_potential]
        return self._by_group @ np.hstack([*by_score, by_potential.T @ self._features.B])

    def _potential_changes(self, steps: Floats) -> Floats:
        """(K, n), for a step of the parameters for each row, or one for all."""
        by_coef, by_theta = np.split(steps, [self._point.coef.size], axis=1)
        by_coef = by_coef.reshape(len(steps), self._features.n_scores, -1)
        scores = np.einsum("...sd,...d->s...", by_coef, self._Z)
        return self._features.A @ scores + self._features.B @ by_theta.T

    def _corrected_for_leverage(self, shifts: Floats) -> Floats:
        """``(I - H^-1 H_g)^(-1/2)`` times each group's shift, by the binomial series."""
        total = shifts.copy()
        term = shifts
        for k in range(1, _LEVERAGE_TERMS):
            pushed = self._curvature.times(self._potential_changes(term[self._groups]))
            term = self._group_sums(pushed) @ self._inverse * (1 - 0.5 / k)
            total += term
            if (np.linalg.norm(term, axis=0) <= _STRAY * np.linalg.norm(total, axis=0)).all():
                break
        return total

    def _degrees(self, gradient: Floats) -> float:
        changes = self._potential_changes((self._inverse @ gradient)[None])
        by_row = self._weights * (changes * self._curvature.times(changes)).sum(axis=0)
        variances = self._by_group @ by_row
        with np.errstate(invalid="ignore"):
            variances /= variances.sum()
        return float(np.fmin(1 / np.sum(variances**2), len(variances)) - 1)

    def _unbounded_directions(self) -> Floats:
        """Columns that span the directions of Z in which some score's weight has no optimum."""
        n_weights = self._point.coef.size
        flatness, axes = np.linalg.eigh(self._inverse[:n_weights, :n_weights])
        flat = axes[:, flatness * _SEPARATED > self._game.temperature]
        return np.hstack(np.split(flat, self._features.n_scores))

    def _fault(self, change: Floats, degrees: Floats) -> str:
        """Why the rows cannot tell the effect of this change in the columns, if they cannot."""
        standardised = change / self._whitening.spread
        if _lies_along(standardised, self._whitening.null_space):
            return COLLINEAR
        if _lies_along(standardised @ self._whitening.basis, self._unbounded):
            return SEPARATED
        return SPARSE if degrees.min() < _MIN_DEGREES else ""


def _identified_features(n_levels: int, one_score: bool) -> FeatureMap:
    """With a score for each level, the first is held at 0, since only their differences count."""
    thresholds = feature_map("threshold", n_levels, True)
    return (
        thresholds if one_score else FeatureMap("contrasts", np.eye(n_levels)[:, 1:], thresholds.B)
    )


def _lies_along(vector: Floats, directions: Floats) -> bool:
    return bool(np.linalg.norm(vector @ directions) > _STRAY * np.linalg.norm(vector))
