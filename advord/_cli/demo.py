"""``advord demo``: train on scikit-learn's bundled data, and verify the answers."""

import argparse

from advord._cli.printing import aligned

_N_LEVELS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo takes no arguments."""


def run(args: argparse.Namespace) -> int:
    from advord._cli.demo_auto import run_auto_demo
    from advord._cli.demo_gaussian import run_gaussian_demo

    passed = _run_ordinal_demo()
    print()
    passed &= run_auto_demo(_N_LEVELS)
    print()
    passed &= run_gaussian_demo()
    print("\nAll checks passed." if passed else "\nA check FAILED.")
    return 0 if passed else 1


def _run_ordinal_demo() -> bool:
    import numpy as np
    from sklearn.datasets import load_diabetes
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    from advord._cli.cross_checks import check_games, check_optimum, report
    from advord._estimators.ordinal import AdversarialOrdinalClassifier
    from advord.metrics import mae

    X, progression = load_diabetes(return_X_y=True)
    y = np.digitize(progression, np.quantile(progression, np.arange(1, _N_LEVELS) / _N_LEVELS))
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    print(f"Diabetes in {_N_LEVELS} levels: {len(y)} rows to train on, {len(y_test)} held out")
    print("(The first run compiles the solver, which takes some seconds.)\n", flush=True)

    gamma = 0.05
    grams = {"linear": X @ X.T, "rbf": rbf_kernel(X, gamma=gamma)}
    models = {
        kernel: AdversarialOrdinalClassifier(
            kernel=kernel, gamma=gamma, temperature=0, intercept_penalty=1.0
        )
        for kernel in grams
    }
    baseline = mae(y_test, np.full_like(y_test, np.median(y)))
    rows = [["model", "held-out MAE", "duality gap"], ["always the median", f"{baseline:.3f}"]]
    for kernel, model in models.items():
        error = mae(y_test, model.fit(X, y).predict(X_test))
        rows.append([kernel, f"{error:.3f}", f"{model.duality_gap_:.1e}"])
    print(aligned("", rows))

    print("\nThe fast path against cvxpy")
    passed = True
    for kernel, model in models.items():
        passed &= report(f"{kernel}, duality gap", model.duality_gap_, model.tol)
        passed &= check_games(kernel, model.potentials(X), y)
        passed &= check_optimum(kernel, model, grams[kernel], y)
    return passed
