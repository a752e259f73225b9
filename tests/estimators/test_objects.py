"""A callable kernel on strings, graphs and other objects, against its own Gram matrix."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import advord
from advord import AdversarialOrdinalClassifier as Model
from advord.baselines import AllThresholdClassifier
from advord.exceptions import DegenerateModelWarning

rng = np.random.default_rng(0)
WORDS = ["".join(rng.choice(list("abc"), size=rng.integers(3, 9))) for _ in range(70)]
y = np.digitize([word.count("a") for word in WORDS[:50]], [2, 3])


class Graph:
    """Like a graph library's, it has a length and items, so NumPy takes it for a row."""

    def __init__(self, word):
        self.word = word

    def __len__(self):
        return 2

    def __getitem__(self, node):
        return [0, 1][node]


def letters(item):
    text = item.word if isinstance(item, Graph) else "".join(map(str, item))
    return [text.count(a) + text.count(str(ord(a))) for a in "abc"]


def kernel(A, B):
    A, B = (rows["word"] if isinstance(rows, pd.DataFrame) else rows for rows in (A, B))
    return (1.0 + np.inner([letters(a) for a in A], [letters(b) for b in B])) ** 2 / 100


GRAM = kernel(WORDS, WORDS[:50])
FORMS = {
    "list": list,
    "array": np.array,
    "series": lambda words: pd.Series(words, index=np.arange(len(words))[::-1]),
    "frame": lambda words: pd.DataFrame({"word": words}),
    "graphs": lambda words: [Graph(word) for word in words],
    "tokens": lambda words: tuple([ord(letter) for letter in word] for word in words),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("options", [{}, {"temperature": 0}, {"n_landmarks": 20}], ids=str)
def test_it_equals_the_precomputed_kernel(form, options):
    X, new = FORMS[form](WORDS[:50]), FORMS[form](WORDS[50:])
    model = Model(kernel=kernel, random_state=0, **options).fit(X, y)
    expected = Model(kernel="precomputed", random_state=0, **options).fit(GRAM[:50], y)
    assert_allclose(model.potentials(new), expected.potentials(GRAM[50:]), atol=1e-6)
    assert_array_equal(model.predict(FORMS[form](WORDS[50:51])), expected.predict(GRAM[50:51]))
    assert model.score(X, y) == expected.score(GRAM[:50], y)
    assert kernel(new, model.support_vectors_).shape == (20, len(model.support_))
    assert not hasattr(model, "n_features_in_")


@pytest.mark.filterwarnings("ignore:The search's best point")
@pytest.mark.parametrize("options", [{}, {"scoring": "accuracy"}, {"n_landmarks": 20}], ids=str)
def test_the_search(options):
    search = advord.AdversarialOrdinalClassifierCV(kernel=kernel, Cs=[0.01, 10], cv=3, **options)
    assert search.fit(WORDS[:50], y, groups=np.arange(50) // 2).C_ == 10
    assert search.score(WORDS[:50], y) > -0.1


def test_a_baseline_takes_objects_too():
    model = AllThresholdClassifier(kernel=kernel).fit(WORDS[:50], y)
    expected = AllThresholdClassifier(kernel="precomputed").fit(GRAM[:50], y)
    assert_array_equal(model.predict(WORDS[50:]), expected.predict(GRAM[50:]))


def test_objects_that_look_alike_warn():
    with pytest.warns(DegenerateModelWarning, match="look alike"):
        Model(kernel=kernel).fit(["abc"] * 50, y)


def test_a_refit_on_objects_forgets_the_columns():
    model = Model(kernel=kernel).fit([[97, 98], [98, 98]] * 5, [1, 0] * 5)
    assert model.n_features_in_ == 2
    assert model.fit(WORDS[:50], y).predict(["aaaa"]) == [2]


def test_bad_input(tmp_path):
    model = Model(kernel=kernel).fit(WORDS[:50], y)
    for X in "abc", iter(WORDS), set(WORDS):
        with pytest.raises(ValueError, match="one object for each row"):
            model.predict(X)
    with pytest.raises(ValueError, match="no columns"):
        advord.explain(model, WORDS)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.fit(WORDS, y)
    with pytest.raises(ValueError, match="callable kernel"):
        advord.save(model, tmp_path / "model.advord")
