"""The demo's part on the automatic model."""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from advord._cli.cross_checks import report
from advord._ensemble.members import FINAL
from advord._estimators.auto import AutoOrdinalClassifier

_COVERAGE = 0.9


def run_auto_demo(n_levels: int) -> bool:
    """Fit the ordinal demo's rows in their own units, and check the members' certificates."""
    X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    y = np.digitize(progression, np.quantile(progression, np.arange(1, n_levels) / n_levels))
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
    print("The automatic model, on the same rows as a raw table", flush=True)
    model = AutoOrdinalClassifier().fit(X, y)
    lowest, highest = model.predict_interval(X_test, _COVERAGE).T
    held = np.mean((lowest <= y_test) & (y_test <= highest))
    shares = sorted(zip(model.feature_importances_, X.columns, strict=True), reverse=True)
    print(f"  Held-out MAE {-model.score(X_test, y_test):.3f}")
    print(
        f"  {_COVERAGE:.0%} ranges hold {held:.0%} of held-out labels, and span "
        f"{np.mean(highest - lowest + 1):.1f} of {n_levels} levels"
    )
    print(f"  Main columns: {', '.join(f'{name} {share:.0%}' for share, name in shares[:3])}")
    return report("largest duality gap of a member", model.duality_gap_, FINAL.tol)
