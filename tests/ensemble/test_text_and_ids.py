"""Free text and ids, which reach the members through the sparse additive fit."""

import warnings

import numpy as np
import pandas as pd
import pytest

import advord
from advord import AutoOrdinalClassifier as Auto

FILLER = np.array([f"word{index}" for index in range(60)])
WORTH = {"awful": -1.5, "dull": -0.8, "fine": 0.8, "superb": 1.5}


def reviews(n_rows, seed):
    rng = np.random.default_rng(seed)
    verdicts = rng.choice(list(WORTH), n_rows)
    texts = [" ".join(rng.permutation([verdict, *rng.choice(FILLER, 7)])) for verdict in verdicts]
    price = rng.normal(size=n_rows)
    score = np.array([WORTH[verdict] for verdict in verdicts]) + 0.5 * price
    y = np.digitize(score + 0.2 * rng.normal(size=n_rows), [-1, 0, 1])
    return pd.DataFrame({"review": texts, "price": price}), y


@pytest.fixture(scope="module")
def model():
    return Auto().fit(*reviews(300, seed=0))


def test_text_is_learnt_beside_the_other_columns(model):
    new, truth = reviews(1000, seed=1)
    assert model.score(new, truth) > -0.27  # the rule scores -0.14, and the price alone -0.95
    assert model.validation_["error"] == pytest.approx(-model.score(new, truth), abs=0.08)
    assert model.converged_ and model.importances_["is_clear"].all()


def test_the_telling_words_are_named_in_each_direction(model):
    words = model.__advord_model__().telling_words(2)
    assert words == {"review": {"lower": ["awful", "dull"], "higher": ["superb", "fine"]}}


def test_a_saved_model_reads_blank_and_unknown_text(model, tmp_path):
    new = pd.DataFrame({"review": ["Superb!", None, "\u00e9tonnant", "#NAME? awful"], "price": 0.0})
    advord.save(model, tmp_path / "m.advord")
    loaded = advord.load(tmp_path / "m.advord")
    assert (loaded.predict_proba(new) == model.predict_proba(new)).all()
    assert loaded.predict(new)[[0, 3]].tolist() == [3, 0]


def test_crossed_ids_keep_their_own_effects():
    """Strict judges mostly see good films, so a film's mean rating says little about it."""
    rng = np.random.default_rng(0)
    quality, strictness = np.sort(rng.normal(size=(2, 40)))
    film = rng.integers(40, size=1500)
    judge = (film + rng.integers(-8, 9, 1500)).clip(0, 39)
    score = quality[film] - strictness[judge] + 0.3 * rng.normal(size=1500)
    X = pd.DataFrame({"film": film, "judge": judge}).astype("category")
    model = Auto().fit(X, np.digitize(score, [-0.6, -0.2, 0.2, 0.6]))
    mixture = (frozen := model.__advord_model__()).known or frozen
    effects = mixture.mixture.additive.coef[:40, 0]
    by_means = np.bincount(film, score) / np.bincount(film)
    assert np.corrcoef(effects, quality)[0, 1] > 0.9 > 0.75 > np.corrcoef(by_means, quality)[0, 1]
    with warnings.catch_warnings(action="error"):
        unseen = model.predict_proba(pd.DataFrame({"film": [99], "judge": [77]}))
    assert unseen.max() < 0.6
