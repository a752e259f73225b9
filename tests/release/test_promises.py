"""Programs and pickles that were written against a release keep working."""

import json
import pickle
import warnings
from functools import cache
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

from tests.release import record

RELEASE = Path(__file__).with_name("2ec69a8")


def recorded(part):
    return json.loads((RELEASE / f"{part}.json").read_text())


def unpickled():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        return pickle.loads((RELEASE / "estimators.pickle").read_bytes())


fresh_estimators = cache(record.estimators)


def test_signatures_only_gain_optional_parameters():
    now = record.signatures()
    for name, old in recorded("signatures").items():
        if name.startswith("advord.torch") and "torch" not in record.MODULES:
            continue
        positional = [parameter for parameter in old if "KEYWORD_ONLY" not in parameter]
        assert now[name][: len(positional)] == positional, name
        assert set(old) <= set(now[name]), name
        assert not [new for new in set(now[name]) - set(old) if new.endswith(" ")], name


def test_flags_keep_their_defaults_and_choices():
    now, before = record.flags(), recorded("flags")
    for flag, old in before.items():
        assert set(old["choices"]) <= set(now[flag]["choices"]), flag
        assert now[flag] | {"choices": old["choices"]} == old, flag
    assert not [flag for flag in now.keys() - before.keys() if now[flag]["required"]]


def test_json_keys_stay():
    now = record.json_keys()
    for command, keys in recorded("json_keys").items():
        assert set(keys) <= set(now[command]), command


@pytest.mark.parametrize("source", [fresh_estimators, unpickled], ids=["fitted", "unpickled"])
def test_attributes_stay(source):
    now = record.attributes(source())
    for name, old in recorded("attributes").items():
        assert set(old) <= set(now[name]), name


@pytest.mark.parametrize("name", recorded("answers"))
def test_a_pickle_predicts_the_same(name):
    model, old = unpickled()[name], recorded("answers")[name]
    for copy in model, pickle.loads(pickle.dumps(model)):
        now = record.answers(name, copy)
        assert now["predictions"] == old["predictions"]
        assert_allclose(now["scores"], old["scores"], rtol=1e-12, atol=1e-12)
    assert repr(clone(model))


@pytest.mark.parametrize("name", ["unfitted", "rbf", "search", "grid_search", "all_threshold"])
def test_a_pickle_fits_and_scores_again(name):
    X, y, _ = record.sample_rows()
    model = unpickled()[name]
    assert model.fit(X, y).score(X, y) == clone(model).fit(X, y).score(X, y)
