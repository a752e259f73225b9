"""How often the 95% intervals of ``marginal_effects`` hold the truth, and how they compare.

python -m benchmarks.effects [--draws N]
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import advord
from benchmarks.harness import markdown_table
from benchmarks.ratings_data import rating_tables
from tests.inspection.surveys import coverages, linear

_DESIGNS = [("plain", 0), ("weighted", 0), ("clustered", 10), ("clustered", 50)]
_RESAMPLES = 100


def simulate(n_draws: int) -> None:
    rows = []
    for design, n_groups in _DESIGNS:
        for name, noise in ("logit", stats.logistic), ("probit", stats.norm):
            found = 100 * coverages(design, noise, n_draws, n_groups=n_groups)
            label = f"{design}, {n_groups} groups" if n_groups else design
            rows.append(
                [label, name, *(f"{x:.1f}" for x in (found.mean(), min(found), max(found)))]
            )
    print(markdown_table(["Design", "Truth", "Coverage, %", "Least", "Most"], rows), end="\n\n")


def ordered_logit_effects(design: pd.DataFrame, ranks: np.ndarray, start=None):
    """Slopes for plain columns, and contrasts for the columns named ``column=category``."""
    model = OrderedModel(ranks, design.to_numpy(), distr="logit")
    fit = model.fit(start, method="bfgs", maxiter=500, disp=False)
    coef = fit.params[: design.shape[1]]
    cuts = model.transform_threshold_params(fit.params)[1:-1]
    scores = design.to_numpy() @ coef
    effects = []
    for name, weight in zip(design, coef, strict=True):
        if "=" not in name:
            effects.append(weight * stats.logistic.pdf(cuts - scores[:, None]).sum(axis=1).mean())
            continue
        own = design.columns.str.startswith(name.partition("=")[0] + "=")
        base = (scores - design.to_numpy()[:, own] @ coef[own])[:, None]
        change = stats.logistic.sf(cuts - base - weight) - stats.logistic.sf(cuts - base)
        effects.append(change.sum(axis=1).mean())
    return np.array(effects), fit.params


def compare(name: str) -> list[str]:
    table = next(table for table in rating_tables() if table.name == name)
    X = table.frame
    ranks = table.y
    ours = advord.marginal_effects(linear().fit(X, ranks), X, ranks)
    is_slope = ours["contrast"] == "slope"
    spreads = np.where(is_slope, ours["column"].map(ours.attrs["spreads"]), 1)
    design = pd.DataFrame()
    for row, spread in zip(ours.itertuples(), spreads, strict=True):
        if row.contrast == "slope":
            design[row.column] = (X[row.column] - X[row.column].mean()) / spread
        else:
            category = row.contrast.partition(" vs ")[0]
            design[f"{row.column}={category}"] = (X[row.column].astype(str) == category) * 1.0
    theirs, start = ordered_logit_effects(design, ranks)
    resamples = np.random.default_rng(0).integers(len(X), size=(_RESAMPLES, len(X)))
    draws = [ordered_logit_effects(design.iloc[rows], ranks[rows], start)[0] for rows in resamples]
    errors = np.std(draws, axis=0, ddof=1)
    apart = np.abs(ours["estimate"] * spreads - theirs) / errors
    ratios = ours["std_error"] * spreads / errors
    return [name, f"{apart.max():.2f}", f"{ratios.min():.2f} to {ratios.max():.2f}"]


def time_explain() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 20))
    y = np.digitize(X[:, :10].sum(axis=1) + X[:, 0] * X[:, 1] + rng.normal(size=3000), [-3, 0, 3])
    for model in advord.AdversarialOrdinalClassifier(), advord.AutoOrdinalClassifier():
        model.fit(X, y)
        start = time.process_time()
        advord.explain(model, X[:100])
        print(f"\nexplain, 100 x 20, {type(model).__name__}: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=300)
    simulate(parser.parse_args().draws)
    header = ["Table", "Largest difference, in standard errors", "Our errors over the bootstrap's"]
    print(markdown_table(header, [compare("wvs"), compare("beps")]))
    time_explain()
