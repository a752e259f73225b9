"""The demo's part on prediction error and AUC."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from advord import F_AUC, ClassMoments, GaussianAUCClassifier, GaussianErrorClassifier
from advord._cli.printing import aligned

_TOLERANCE = 1e-6


def run_gaussian_demo() -> bool:
    """Train on the breast cancer data, print the results, and return whether the checks passed."""
    data = load_breast_cancer()
    labels = data.target_names[data.target]
    X, X_test, y, y_test = train_test_split(data.data, labels, stratify=labels, random_state=0)
    print(f"Error and AUC from class moments: breast cancer, {len(X)} rows, {X.shape[1]} columns")
    rows = [[f"On {len(X_test)} held-out rows", "accuracy", "AUC"]]
    models = {
        "GaussianErrorClassifier": GaussianErrorClassifier(),
        "GaussianAUCClassifier": GaussianAUCClassifier(),
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
    }
    for name, model in models.items():
        accuracy = accuracy_score(y_test, model.fit(X, y).predict(X_test))
        auc = roc_auc_score(y_test, model.decision_function(X_test))
        rows.append([name, f"{accuracy:.3f}", f"{auc:.3f}"])
    print(aligned("", rows))

    moments = ClassMoments.from_data(X, y)
    best = np.linalg.solve(moments.covariances.sum(axis=0), moments.means[1] - moments.means[0])
    reached = GaussianAUCClassifier(shrinkage=0).fit_moments(moments).objective_
    streamed = GaussianErrorClassifier()
    for batch in np.array_split(np.arange(len(X)), 4):
        streamed.partial_fit(X[batch], y[batch])
    at_once = models["GaussianErrorClassifier"].decision_function(X_test)
    differences = {
        "L-BFGS reaches the closed-form minimum of F_AUC": abs(reached - F_AUC(best, moments)),
        "Four batches give the same scores as one fit": np.abs(
            streamed.decision_function(X_test) - at_once
        ).max(),
    }
    for claim, difference in differences.items():
        verdict = "ok" if difference <= _TOLERANCE else "FAILED"
        print(f"  {claim}: {verdict} (difference {difference:.0e})")
    return all(difference <= _TOLERANCE for difference in differences.values())
