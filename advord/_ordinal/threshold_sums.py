"""The certificate's sums over the rows for the absolute loss under threshold features, compiled."""

import numpy as np

from advord._utils.jit import compiled
from advord._utils.threads import map_spans, summed
from advord._utils.typing import Floats, Ints


def total_loss(scores: Floats, offsets: Floats, ranks: Ints, row_C: Floats) -> float:
    """Eq. (5), where level j, from 0, has the potential ``(j + 1) score + offsets[j]``."""

    def of_span(rows: slice) -> float:
        return float(_loss(scores[rows], offsets, ranks[rows], row_C[rows]))

    return sum(map_spans(of_span, len(ranks), len(offsets)))


def dual_sums(adversary: Floats, ranks: Ints, row_C: Floats) -> tuple[float, Floats, Floats]:
    """The risk, and the mismatch by each row's score and by theta.

    The split problem asks only that each cumulative sum of the adversary lies in [0, 1].
    """
    by_level = np.ascontiguousarray(adversary.T)
    by_row = np.empty((len(ranks), 1))

    def of_span(rows: slice) -> tuple[float, Floats]:
        by_theta = np.zeros(len(by_level) - 1)
        risk = _risk(by_level, rows.start, ranks[rows], row_C[rows], by_row[rows], by_theta)
        return risk, by_theta

    risk, by_theta = summed(map_spans(of_span, *adversary.shape))
    return risk, by_row, by_theta


@compiled
def _loss(scores: Floats, offsets: Floats, ranks: Ints, row_C: Floats) -> float:
    total = 0.0
    for i in range(len(scores)):
        up = down = -np.inf
        y = ranks[i]
        score = scores[i]
        for j in range(len(offsets)):
            above_truth = (j - y) * score + (offsets[j] - offsets[y])
            # Written so that a NaN at the last level reaches the sum.
            up = up if up > above_truth + (j - y) else above_truth + (j - y)
            down = down if down > above_truth - (j - y) else above_truth - (j - y)
        total += row_C[i] * (up + down)
    return total / 2


@compiled
def _risk(
    by_level: Floats, start: int, ranks: Ints, row_C: Floats, by_row: Floats, by_theta: Floats
) -> float:
    risk = 0.0
    for i in range(len(ranks)):
        cumulative = by_score = 0.0
        for k in range(len(by_theta)):
            cumulative += by_level[k, start + i]
            p = 0.0 if cumulative < 0.0 else (1.0 if cumulative > 1.0 else cumulative)
            mismatch = row_C[i] * (p - (ranks[i] <= k))
            risk += row_C[i] * (p if p < 0.5 else 1.0 - p)
            by_theta[k] += mismatch
            by_score -= mismatch
        by_row[i, 0] = by_score
    return risk
