"""A file that is not a whole model of ours gets a ValueError that says so."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import advord
from advord._storage import archive
from advord._utils.stored import NotSaved
from tests.storage import fuzz

SAMPLES = Path(__file__).with_name("models") / "v1"


def members_of(name):
    with zipfile.ZipFile(SAMPLES / f"{name}.advord") as file:
        return {member: file.read(member) for member in file.namelist()}


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as file:
        for name, data in members.items():
            file.writestr(name, data)
    return content.getvalue()


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def edited(name, old, new):
    members = members_of(name)
    assert old in members["model.json"]
    return zipped(members | {"model.json": members["model.json"].replace(old, new, 1)})


@pytest.fixture
def load(tmp_path):
    def load(content):
        (path := tmp_path / "model.advord").write_bytes(content)
        return advord.load(path)

    return load


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "not an advord model"),
        (pickle.dumps({"a": 1}), "not an advord model"),
        (zipped({"sheet.xml": b""}), "not an advord model"),
        (zipped({"model.json": b"[]"}), "not an advord model"),
        (zipped({"model.json": b"{"}), "not JSON"),
        (zipped({"model.json": b"[" * 100_000}), "damaged"),
    ],
    ids=range(7),
)
def test_a_foreign_file(load, content, message):
    with pytest.raises(ValueError, match=message):
        load(content)


def test_a_newer_file(load):
    with pytest.raises(ValueError, match=r"newer advord.*Upgrade"):
        load(edited("table", b'"format_version": 1', b'"format_version": 99'))


def test_truncation_anywhere(load):
    content = (SAMPLES / "table.advord").read_bytes()
    for length in range(4, len(content), 97):
        with pytest.raises(ValueError, match="truncated or damaged"):
            load(content[:length])


def test_a_changed_byte_is_refused_or_harmless(load):
    content = (SAMPLES / "ordinal_linear.advord").read_bytes()
    weights, n_refused = load(content).coef_, 0
    for place in range(0, len(content), 5):
        try:
            model = load(content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :])
        except ValueError:
            n_refused += 1
        else:
            np.testing.assert_array_equal(model.coef_, weights)
    assert n_refused > len(content) / 10


@pytest.mark.parametrize(
    ("member", "data", "message"),
    [
        ("support/weights", npy(np.ones((1, 2))), "has shape"),
        ("offsets", npy(np.array([0, np.nan])), "NaN"),
        ("offsets", npy(np.array([0, 1])), "wrong type"),
        ("offsets", npy(np.array([{}, {}])), "malformed"),
        (
            "offsets",
            npy(np.ones(2)).replace(b"(2,), }" + b" " * 12, b"(2000000000000,), }"),
            "malf",
        ),
    ],
    ids=["shape", "nan", "integers", "pickled objects", "false size"],
)
def test_a_wrong_array(load, member, data, message):
    with pytest.raises(ValueError, match=message):
        load(zipped(members_of("ordinal_sparse_rbf") | {f"model/{member}.npy": data}))


def test_sparse_indices_outside_the_matrix(load):
    members, name = members_of("ordinal_sparse_rbf"), "model/support/vectors/columns.npy"
    members[name] = npy(np.load(io.BytesIO(members[name])) + 1)
    with pytest.raises(ValueError, match="columns is out of range"):
        load(zipped(members))


def test_a_class_is_never_taken_from_the_file(load):
    model = load(edited("ordinal_search", b'"KFold"', b'"GridSearchCV"'))
    assert isinstance(model.cv, NotSaved)


@pytest.mark.parametrize("limit", ["MAX_UNPACKED_BYTES", "MAX_DOCUMENT_BYTES"])
def test_a_file_beyond_the_limit_is_refused_before_it_is_unpacked(monkeypatch, limit):
    monkeypatch.setattr(archive, limit, 1000)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(ValueError, match="the limit for a model file"):
        advord.load(SAMPLES / "table.advord")


def objects_in(value):
    if isinstance(value, dict):
        yield value
        for item in value.values():
            yield from objects_in(item)


@pytest.mark.parametrize("name", ["table", "ordinal_search", "ordinal_matrix", "gaussian_error"])
def test_every_field_is_required(load, name):
    members = members_of(name)
    document = json.loads(members["model.json"])
    document["model"].get("parameters", {}).update({"cv": 2} if "search" in name else {})
    for fields in list(objects_in(document["model"])):
        for key in [key for key in fields if fields[key] is not None]:
            value = fields.pop(key)
            with pytest.raises(ValueError, match="damaged"):
                load(zipped(members | {"model.json": json.dumps(document)}))
            fields[key] = value


def test_an_array_header_with_an_open_bracket(load):
    data = npy(np.ones(2)).replace(b"(2,), }", b"(2,(, }")
    with pytest.raises(ValueError, match="malformed"):
        load(zipped(members_of("ordinal_linear") | {"model/offsets.npy": data}))


def test_a_member_whose_name_is_not_text(load):
    content = zipped(members_of("ordinal_linear") | {"é": b""})
    with pytest.raises(ValueError, match="damaged"):
        load(content.replace("é".encode() + b"PK", b"\xff\xffPK"))


def test_a_message_quotes_the_file_in_one_harmless_line(load):
    with pytest.raises(ValueError, match=r"a\\n\\x1b") as refusal:
        load(edited("ordinal_abstain", b'"multiclass",\n  "has', rb'"a\n\u001b[2J", "has'))
    assert str(refusal.value).isprintable()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"n_features": 0}, ">= 1.*n_features"),
        ({"levels": {"type": "object", "values": [1, "a", None]}}, "mixes kinds"),
    ],
)
def test_a_model_that_could_never_answer(load, fields, message):
    members = members_of("ordinal_abstain")
    document = json.loads(members["model.json"])
    document["model"] |= fields
    with pytest.raises(ValueError, match=message):
        load(zipped(members | {"model.json": json.dumps(document)}))


def test_weights_that_overflow_give_no_prediction(load):
    weights = {"model/weights.npy": npy(np.full((3, 3), 1e308))}
    model = load(zipped(members_of("ordinal_abstain") | weights))
    for method in model.predict, model.decision_function:
        with pytest.raises(ValueError, match="overflow"):
            method([[9, 9, -9]])


def test_nor_do_those_of_a_gaussian_model(load):
    weights = {"model/solution/weights.npy": npy(np.full(3, 1e308))}
    with pytest.raises(ValueError, match="overflow"):
        load(zipped(members_of("gaussian_error") | weights)).predict([[9, 9, -9]])


def test_a_scaler_that_overflows_on_any_row(tmp_path):
    model = make_pipeline(StandardScaler(), advord.GaussianErrorClassifier())
    model.fit([[0], [0.1], [0.3], [0.4]], [0, 0, 1, 1])[0].mean_[:] = -1e308
    with pytest.raises(ValueError, match="means overflow"):
        advord.save(model, tmp_path / "m")


def test_a_scale_too_small_to_divide_by(tmp_path):
    model = make_pipeline(StandardScaler(), advord.GaussianErrorClassifier())
    model.fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])[0].scale_[:] = 1e-320
    with pytest.raises(ValueError, match="scales are too small"):
        advord.save(model, tmp_path / "m")


def test_an_intercept_that_is_no_number(load):
    members = members_of("gaussian_auc")
    document = json.loads(members["model.json"])
    document["model"]["solution"]["intercept"] = np.nan
    with pytest.raises(ValueError, match=r"damaged.*NaN"):
        load(zipped(members | {"model.json": json.dumps(document)}))


def sample_of_version_2(name):
    with zipfile.ZipFile(SAMPLES.with_name("v2") / f"{name}.advord") as file:
        members = {member: file.read(member) for member in file.namelist()}
    return json.loads(members["model.json"]), members


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:X does not have valid feature")
def test_a_temperature_that_overflows_gives_no_decision_values(load):
    document, members = sample_of_version_2("ordinal_soft")
    document["model"]["loss"]["temperature"] = 1e-320
    model = load(zipped(members | {"model.json": json.dumps(document)}))
    with pytest.raises(ValueError, match="overflow"):
        model.decision_function(np.random.default_rng(0).normal(size=(9, model.n_features_in_)))


def test_a_column_name_cannot_control_a_terminal(load):
    document, members = sample_of_version_2("auto")
    document["model"]["columns"][3]["name"] = "\x1b[2J\x9b"
    model = load(zipped(members | {"model.json": json.dumps(document)}))
    with pytest.raises(ValueError, match="has no column") as caught:
        model.predict(pd.read_csv(SAMPLES.with_name("v2") / "rows.csv"))
    assert str(caught.value).isprintable()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_automatic_model_that_overflows_gives_no_probabilities(load):
    _, members = sample_of_version_2("auto")
    name = "model/views/0/members/0/weights.npy"
    model = load(zipped(members | {name: npy(np.load(io.BytesIO(members[name])) * 0 - 1.7e308)}))
    with pytest.raises(ValueError, match="overflow"):
        model.predict_proba(pd.read_csv(SAMPLES.with_name("v2") / "rows.csv"))


def test_an_empty_array_cannot_claim_a_long_axis(load):
    with pytest.raises(ValueError, match="malformed"):
        load(zipped(members_of("ordinal_linear") | {"model/weights.npy": npy(np.ones((2**40, 0)))}))


def test_a_loss_cannot_claim_more_levels_than_the_scale_has(tmp_path):
    advord.save(advord.load(SAMPLES / "ordinal_linear.advord"), path := tmp_path / "model.advord")
    document = fuzz.unpacked.__wrapped__(path)
    document["model"]["model"]["loss"]["n_levels"] = 5000
    fuzz.pack(document, path)
    with pytest.raises(ValueError, match="too many levels"):
        advord.load(path)


def test_random_damage_is_refused_or_harmless(tmp_path):
    opened = [fuzz.seeded_round(seed, tmp_path / "model.advord") for seed in range(100)]
    assert 10 < sum(opened) < 90
