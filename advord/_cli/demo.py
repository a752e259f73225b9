"""``advord demo``: train on scikit-learn's bundled data, and verify the answers."""

import argparse
import time
from typing import Any

from advord._cli.report import aligned
from advord._cli.verify import check, check_games, check_optimum, conclude, state_dual

_N_LEVELS = 5
_GAMMA = 0.05  # about half of one over the number of columns: a smooth fit to noisy labels
_COVERAGE = 0.9
_AGREEMENT = 1e-6  # between two ways to the same numbers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo takes no arguments."""


def run(args: argparse.Namespace) -> int:
    import numpy as np
    from sklearn.datasets import load_diabetes
    from sklearn.model_selection import train_test_split

    X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    y = np.digitize(progression, np.quantile(progression, np.arange(1, _N_LEVELS) / _N_LEVELS))
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
    print(f"Diabetes in {_N_LEVELS} levels: {len(y)} rows to train on, {len(y_test)} held out")
    print("(The first run compiles the solver, which takes some seconds.)\n", flush=True)
    return conclude([*_ordinal(X, X_test, y, y_test), _automatic(X, X_test, y, y_test), *_binary()])


def _ordinal(X: Any, X_test: Any, y: Any, y_test: Any) -> list[bool]:
    """The paper's model by the fast solver and by Eq. (10) in cvxpy, and then the default."""
    import numpy as np
    from sklearn.metrics.pairwise import pairwise_kernels
    from sklearn.preprocessing import StandardScaler

    from advord import AdversarialOrdinalClassifier
    from advord.metrics import mae

    scaler = StandardScaler().fit(X)
    X = scaler.transform(X)
    X_test = scaler.transform(X_test)
    rows = [["model", "held-out MAE", "objective", "seconds"]]

    def add_row(name: str, predicted: Any, objective: float, start: float) -> None:
        seconds = time.perf_counter() - start
        rows.append([name, f"{mae(y_test, predicted):.3f}", f"{objective:.4f}", f"{seconds:.3f}"])

    solved = {}
    for kernel in "linear", "rbf":
        model = AdversarialOrdinalClassifier(
            kernel=kernel, gamma=_GAMMA, temperature=0, intercept_penalty=1.0
        )
        model.fit(X, y)  # compiles, so that the second fit shows the solver's own time
        start = time.perf_counter()
        add_row(f"{kernel}, the fast fit", model.fit(X, y).predict(X_test), model.objective_, start)

        gram, test_gram = (
            pairwise_kernels(new, X, kernel, filter_params=True, gamma=_GAMMA)
            for new in (X, X_test)
        )
        dual = state_dual(model, gram, y)
        start = time.perf_counter()
        optimum = dual.problem.solve()
        predicted = dual.potentials(test_gram).argmax(axis=1)
        add_row(f"{kernel}, Eq. (10) in cvxpy", predicted, optimum, start)
        solved[kernel] = model, optimum
    print(aligned("The paper's model (temperature=0)", rows))

    default = AdversarialOrdinalClassifier().fit(X, y)
    print(
        f"  Always the median has an MAE of {mae(y_test, np.full_like(y_test, np.median(y))):.3f}."
        f" The default model, which gives probabilities, has {-default.score(X_test, y_test):.3f}."
    )
    passed = []
    for kernel, (model, optimum) in solved.items():
        passed.append(check(f"{kernel}, duality gap", model.duality_gap_, model.tol))
        passed.append(check_games(kernel, model.potentials(X), y))
        passed.append(check_optimum(kernel, model.objective_, optimum))
    return passed


def _automatic(X: Any, X_test: Any, y: Any, y_test: Any) -> bool:
    from advord import AutoOrdinalClassifier
    from advord._ensemble.training import FINAL

    print("\nThe automatic model, on the same rows as a raw table", flush=True)
    model = AutoOrdinalClassifier().fit(X, y)
    lowest, highest = model.predict_interval(X_test, _COVERAGE).T
    held = ((lowest <= y_test) & (y_test <= highest)).mean()
    shares = sorted(zip(model.feature_importances_, X.columns, strict=True), reverse=True)
    print(f"  Held-out MAE {-model.score(X_test, y_test):.3f}")
    print(
        f"  {_COVERAGE:.0%} intervals hold {held:.0%} of held-out labels, and span "
        f"{(highest - lowest + 1).mean():.1f} of {_N_LEVELS} levels"
    )
    print(f"  Main columns: {', '.join(f'{name} {share:.0%}' for share, name in shares[:3])}")
    return check("largest duality gap of a member", model.duality_gap_, FINAL.tol)


def _binary() -> list[bool]:
    """Prediction error and AUC, from each class's moments."""
    import numpy as np
    from sklearn.datasets import load_breast_cancer
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import accuracy_score, roc_auc_score
    from sklearn.model_selection import train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from advord import F_AUC, ClassMoments, GaussianAUCClassifier, GaussianErrorClassifier

    data = load_breast_cancer()
    labels = data.target_names[data.target]
    X, X_test, y, y_test = train_test_split(data.data, labels, stratify=labels, random_state=0)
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
    print(f"\nError and AUC from class moments: breast cancer, {len(X)} rows, {X.shape[1]} columns")
    print(aligned("", rows))

    moments = ClassMoments.from_data(X, y)
    best = np.linalg.solve(moments.covariances.sum(axis=0), moments.means[1] - moments.means[0])
    reached = GaussianAUCClassifier(shrinkage=0).fit_moments(moments).objective_
    at_once = GaussianErrorClassifier().partial_fit(X, y)
    streamed = GaussianErrorClassifier()
    for batch in np.array_split(np.arange(len(X)), 4):
        streamed.partial_fit(X[batch], y[batch])
    apart = abs(streamed.decision_function(X_test) - at_once.decision_function(X_test)).max()
    return [
        check(
            "F_AUC against its closed-form minimum", abs(reached - F_AUC(best, moments)), _AGREEMENT
        ),
        check("the scores after four batches against one", apart, _AGREEMENT),
    ]
