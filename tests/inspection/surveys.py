"""Surveys drawn from ordered logit and probit models, whose true effects are known."""

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.pipeline import make_pipeline

import advord

CUTS = np.array([-1.2, 0.1, 1.4])
REGIONS = {"east": 0.0, "north": 0.6, "west": -0.3}
SLOPES = {"income": 3e-5, "dose": -400.0, "policy": 0.4}


def linear(**options):
    return make_pipeline(advord.TableEncoder(), advord.AdversarialOrdinalClassifier(**options))


def score(X):
    return X[list(SLOPES)] @ pd.Series(SLOPES) - 1.5 + X["region"].map(REGIONS).astype(float)


def survey(rng, n=600, noise=stats.logistic, n_groups=None):
    """With groups, ``policy`` and half of the noise's variance are shared within each."""
    groups = np.arange(n) % (n_groups or n)
    X = pd.DataFrame(
        {
            "income": rng.normal(50_000, 20_000, n),
            "dose": rng.normal(0, 1e-3, n),
            "policy": rng.normal(size=n)[groups],
            "region": rng.choice(list(REGIONS), n),
        }
    )
    shared = (rng.normal(size=n)[groups] + rng.normal(size=n)) / np.sqrt(2)
    return X, np.digitize(score(X) + noise.ppf(stats.norm.cdf(shared)), CUTS), groups


def true_effects(noise):
    """On the expected rank, in the order of ``marginal_effects``."""
    X = survey(np.random.default_rng(0), 400_000)[0]
    density = noise.pdf(CUTS - score(X).to_numpy()[:, None]).sum(axis=1).mean()
    means = [
        noise.sf(CUTS - score(X.assign(region=name)).to_numpy()[:, None]).sum(axis=1).mean()
        for name in REGIONS
    ]
    return np.r_[density * np.array([*SLOPES.values()]), np.subtract(means[1:], means[0])]


def draw(rng, design, noise, n_groups=25):
    """A survey, and the arguments that go with its design."""
    if design == "clustered":
        X, y, groups = survey(rng, noise=noise, n_groups=n_groups)
        return X, y, {"groups": groups}
    if design == "plain":
        return *survey(rng, noise=noise)[:2], {}
    # Who answers depends on the answer, so the unweighted effects are wrong.
    X, y, _ = survey(rng, 1500, noise)
    chance = np.where((y >= 2) == (X["income"] > 50_000), 0.2, 0.8)
    is_kept = rng.random(1500) < chance
    return X[is_kept], y[is_kept], {"sample_weight": 1 / chance[is_kept]}


def coverages(design, noise, n_draws, **options):
    """How often each 95% interval holds the true effect."""
    rng = np.random.default_rng(1)
    truth = true_effects(noise)
    model = linear().fit(*survey(rng)[:2])
    hits = []
    for _ in range(n_draws):
        X, y, arguments = draw(rng, design, noise, **options)
        found = advord.marginal_effects(model, X, y, **arguments)
        hits.append((found["low"] < truth) & (truth < found["high"]))
    return np.mean(hits, axis=0)
