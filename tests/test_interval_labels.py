"""Labels from ``pd.cut`` and ``pd.qcut``."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import advord
from advord import AdversarialOrdinalClassifier as Model
from advord import metrics
from tests.data import ratings

X, AMOUNTS = ratings(n=60, K=60)
DAYS = pd.Series(pd.to_timedelta(AMOUNTS, "D"))
LABELS = {
    "quantiles": pd.qcut(pd.Series(AMOUNTS), 4),
    "whole ends": pd.cut(pd.Series(AMOUNTS), [0, 9, 30, 100, 200], right=False),
    "open ends": pd.cut(pd.Series(AMOUNTS), [-np.inf, 20, 40, np.inf]),
    "durations": pd.cut(DAYS, 3),
    "dates": pd.qcut(DAYS + pd.Timestamp("2020-01-01"), 3),
}


@pytest.mark.parametrize("y", LABELS.values(), ids=LABELS)
def test_intervals_are_their_ranks_from_fit_to_file(y, tmp_path):
    levels, codes = y.cat.categories, y.cat.codes
    model = Model(classes=levels, class_weight={levels[0]: 2}).fit(X, y)
    plain = Model(classes=range(len(levels)), class_weight={0: 2}).fit(X, codes)
    advord.save(model, tmp_path / "m.advord")
    loaded = advord.load(tmp_path / "m.advord")
    for one in model, loaded, loaded.fit(X, y):
        assert list(map(repr, one.predict(X))) == list(map(repr, levels[plain.predict(X)]))
        assert one.score(X, y) == plain.score(X, codes) == -metrics.mae(y, one.predict(X))


def test_intervals_need_no_classes_unless_one_is_missing():
    y = LABELS["quantiles"]
    for labels in y, list(y), np.asarray(y):
        assert Model().fit(X, labels).levels_.tolist() == list(y.cat.categories)
    assert cross_val_score(Model(), X, y, cv=2, scoring=metrics.mae_scorer).min() > -1
    gapped = list(y.cat.categories[[0, 1, 3]])
    with pytest.raises(ValueError, match="end to end"):
        metrics.mae(gapped, gapped)
    with pytest.raises(ValueError, match="NaN"):
        Model().fit(X, pd.cut(AMOUNTS, [10, 30, 60]))
