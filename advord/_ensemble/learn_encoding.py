"""Learn each column's features from weighted rows."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np

from advord._ensemble.columns import Column
from advord._ensemble.encoding import SIGNALS, Curve, Encoding, Feature, Lookup, category_rows
from advord._ensemble.sample import DealtRows
from advord._utils.typing import Floats, Ints

_MOST_KNOTS = 256
_BLANK_SHARE = 0.02  # rarer blanks are too few to learn from
_ONE_HOT_HEIGHT = 0.8  # two categories are then about as far apart as two values of a number
_MOST_ONE_HOTS = 32
_EFFECT_FOLDS = 10
# A cycle is told from the trend only if the dates go round it more than once.
_CYCLE_DAYS = {"weekday": 7, "time_of_year": 365, "time_of_day": 1}


def learn_encoding(columns: Sequence[Column], sample: DealtRows) -> tuple[Encoding, Floats]:
    """The encoding, and these rows in it, with no row's own label showing in its coordinates."""
    features: list[Feature] = []
    coordinates, weights = [], sample.by_fold.sum(axis=1)
    for place, column in enumerate(columns):
        if column.left_out:
            continue
        x, n_categories = sample.values[:, place], len(column.categories)
        is_text = column.kind == "text"
        plain: list[Feature] = (
            [_one_hots(place, x, n_categories, weights)]
            if is_text
            else [*_curves(place, column.kind == "date", x, weights)]
        )
        features += plain
        coordinates += [feature(x) for feature in plain]
        if is_text and n_categories > _MOST_ONE_HOTS:
            rows = category_rows(x, n_categories)
            table, held_out = _effects(rows, n_categories + 2, sample)
            features.append(Lookup(place, table[:, None]))
            coordinates.append(held_out[:, None])
    return Encoding(tuple(features)), np.hstack(coordinates)


def _curves(place: int, is_date: bool, x: Floats, weights: Floats) -> Iterator[Curve]:
    filled = x[~np.isnan(x)]
    signals = ["value"]
    if np.average(np.isnan(x), weights=weights) > _BLANK_SHARE:
        signals.append("blank")
    if is_date and len(filled):
        signals += [name for name, length in _CYCLE_DAYS.items() if np.ptp(filled) > 1.5 * length]
    return (_curve(place, signal, SIGNALS[signal](x), weights) for signal in signals)


def _curve(place: int, signal: str, x: Floats, weights: Floats) -> Curve:
    knots, where = np.unique(x[~np.isnan(x)], return_inverse=True)
    if len(knots) < 2:  # nothing to learn from these rows, so every value maps to 0
        return Curve(place, signal, np.zeros(1), np.zeros(1), 0.0, 0.0, sys.float_info.max)
    shares = np.bincount(where, weights[~np.isnan(x)]).astype(np.float64)
    shares /= shares.sum()
    cumulative, size = shares.cumsum(), np.abs(knots).max()
    ranks = cumulative - shares / 2 - 0.5
    ranks /= np.sqrt(shares @ ranks**2)
    centre = shares @ knots
    spread = size * np.sqrt(shares @ (knots / size - centre / size) ** 2)  # squares may overflow
    kept = np.unique(np.linspace(0, len(knots) - 1, _MOST_KNOTS).round().astype(int))
    median = knots[np.searchsorted(cumulative, 0.5)]
    return Curve(place, signal, knots[kept], ranks[kept], *map(float, (median, centre, spread)))


def _one_hots(place: int, x: Floats, n_categories: int, weights: Floats) -> Lookup:
    totals = np.bincount(category_rows(x, n_categories), weights, n_categories + 2)
    commonest = np.argsort(-totals, kind="stable")[: min(_MOST_ONE_HOTS, np.count_nonzero(totals))]
    table = np.zeros((len(totals), len(commonest)))
    table[commonest, np.arange(len(commonest))] = _ONE_HOT_HEIGHT
    return Lookup(place, table)


def _effects(rows: Ints, n_rows: int, sample: DealtRows) -> tuple[Floats, Floats]:
    """Each category's shrunken mean rank, and for each row that mean without its own fold."""
    # A row stands for its first observation. Its repeats are evidence like any other row.
    fold, evenly = sample.unit % _EFFECT_FOLDS, np.full(_EFFECT_FOLDS, 1 / _EFFECT_FOLDS)
    dealt = np.random.default_rng(0).multinomial(sample.counts.sum(axis=1) - 1, evenly)
    dealt[np.arange(len(rows)), fold] += 1
    by_fold = dealt * sample.weight[:, None]
    weights = by_fold.sum(axis=1)
    residuals = sample.ranks - np.average(sample.ranks, weights=weights)
    totals, sums = np.zeros((2, n_rows, _EFFECT_FOLDS))
    np.add.at(totals, rows, by_fold)
    np.add.at(sums, rows, by_fold * residuals[:, None])
    total, summed = totals.sum(axis=1), sums.sum(axis=1)
    # Residuals of one category in different folds have the variance of the effects as covariance.
    n_pairs = (total**2).sum() - (totals**2).sum()
    between = ((summed**2).sum() - (sums**2).sum()) / max(n_pairs, 1.0)
    variance = np.average(residuals**2, weights=weights)
    if between <= 0:
        return np.zeros(n_rows), np.zeros(len(rows))
    prior_weight = max(variance / between - 1, 0.1)
    held_out = (summed[rows] - sums[rows, fold]) / (total[rows] - totals[rows, fold] + prior_weight)
    spread = np.sqrt(np.average(held_out**2, weights=weights)) or 1.0
    return summed / (total + prior_weight) / spread, held_out / spread
