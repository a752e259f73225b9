"""Rows that are not independent, and what a saved model gives away."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import advord
from advord import AutoOrdinalClassifier as Auto
from advord._ensemble import fit
from advord._ensemble.members.kernels import AxesMember, DirectionsMember, KernelMember
from tests.ensemble.tables import LEVELS, raw_table

CUTS = [-1.2, -0.4, 0.4, 1.2]


def visits(n_subjects, n_visits, seed):
    """Each patient's columns barely move, and the label does not move at all."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_subjects, 4))
    y = np.digitize(X[:, 0] + rng.normal(size=n_subjects), CUTS).repeat(n_visits)
    frame = pd.DataFrame(X.repeat(n_visits, axis=0) + 0.01 * rng.normal(size=(len(y), 4)))
    names = [f"p{seed}-{index // n_visits}" for index in range(len(y))]
    return frame.add_prefix("x").assign(patient=names), y


def coverage(model, X, y):
    lowest, highest = model.predict_interval(X).T
    return np.mean((lowest <= y) & (y <= highest))


NEW, TRUTH = visits(1000, 1, seed=1)


def assert_honest(model, new=NEW):
    # The error of 80 subjects has a standard error of 0.09.
    assert model.validation_["error"] == pytest.approx(-model.score(new, TRUTH), abs=0.2)
    assert coverage(model, new, TRUTH) > 0.84


@pytest.mark.parametrize("as_numbers", [False, True])
def test_new_subjects_get_honest_answers_and_known_ones_keep_their_id(as_numbers):
    X, y = visits(80, 4, seed=0)
    new = NEW
    if as_numbers:
        codes = np.random.default_rng(0).permutation(5000)
        X, new = X.assign(patient=codes[:80].repeat(4)), NEW.assign(patient=codes[80:1080])
    model = Auto().fit(X, y)
    assert model.subject_ == "patient"
    assert_honest(model, new)
    assert model.validation_["known_error"] < 0.1 and model.score(X, y) > -0.1
    mixed = pd.concat([new[:5], X[:5], X[:5].assign(patient=np.nan)])
    apart = np.vstack([model.predict_proba(mixed[row : row + 1]) for row in range(15)])
    np.testing.assert_allclose(model.predict_proba(mixed), apart, atol=1e-12)
    assert apart[5:10].max(axis=1).min() > apart[10:].max()


def test_groups_keep_the_answers_honest_for_new_subjects():
    X, y = visits(80, 4, seed=0)
    assert_honest(Auto().fit(X.drop(columns="patient"), y, groups=X["patient"]))


def test_a_row_is_not_tested_on_its_copy():
    X, y = visits(80, 1, seed=0)
    rows = np.random.default_rng(0).permutation(np.r_[:80, :80, :30])
    assert_honest(Auto().fit(X.drop(columns="patient").iloc[rows], y[rows]))


def test_only_the_ratios_of_weights_matter():
    X, y = raw_table(60)
    weights = np.random.default_rng(0).integers(100, 3000, 60)
    first, second = (Auto(classes=LEVELS).fit(X, y, weights * unit) for unit in (1, 1e-3 / 7))
    assert (first.predict_proba(X) == second.predict_proba(X)).all()
    assert first.validation_ == second.validation_


CELLS = pd.DataFrame({"soil": np.repeat(["clay", "loam", "sand"], 3)})
GRADES, COUNTS = np.tile([1, 2, 3], 3), np.array([60, 30, 10, 20, 60, 20, 10, 20, 70])


def test_counts_are_the_repeated_rows():
    counted = Auto().fit(CELLS, GRADES, counts=COUNTS).predict_proba(CELLS)
    rows = np.arange(9).repeat(COUNTS)
    repeated = Auto().fit(CELLS.iloc[rows], GRADES[rows]).predict_proba(CELLS)
    np.testing.assert_allclose(counted, repeated, atol=1e-6)
    np.testing.assert_allclose(counted[::3].ravel(), COUNTS / 100, atol=0.05)


@pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")
def test_a_frequency_table_passed_as_weights_still_gives_each_cell_its_label():
    model = Auto().fit(CELLS, GRADES, sample_weight=COUNTS)
    assert model.predict(CELLS[::3]).tolist() == [1, 2, 3]


def rows_in_landmarks(member, coordinates):
    """How many rows someone could read off the landmarks, by undoing the projection."""
    projection = member.projection
    matrix = np.diag(projection) if isinstance(member, AxesMember) else projection
    rebuilt = member.landmarks @ np.linalg.pinv(matrix)
    return np.count_nonzero(cdist(coordinates, rebuilt, "chebyshev").min(axis=1) < 1e-6)


@pytest.mark.parametrize("n_values", [None, 4])
def test_the_rows_cannot_be_rebuilt_from_a_saved_file(n_values, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 5)) if n_values is None else rng.integers(n_values, size=(200, 5))
    z = (X - X.mean()) / X.std()
    signal = np.sign(z[:, 0] * z[:, 1]) + np.sin(z[:, 2:].sum(axis=1)) + 0.3 * rng.normal(size=200)
    frame = pd.DataFrame(X).add_prefix("x")
    monkeypatch.setattr(fit, "best_shares", lambda all_, *_: np.full(len(all_), 1 / len(all_)))
    advord.save(Auto().fit(frame, np.digitize(signal, CUTS)), path := tmp_path / "m.advord")
    model = advord.load(path).__advord_model__()
    coordinates = model.dense_encoder.transform(model.schema.read(frame))
    members = [one for one in model.mixture.members if isinstance(one, KernelMember)]
    assert {type(member) for member in members} == {AxesMember, DirectionsMember}
    for member in members:
        assert rows_in_landmarks(member, coordinates) == 0
        # The same attack reads every row from landmarks that are rows.
        leaky = type(member)(member.projection, member.project(coordinates, member.projection))
        assert rows_in_landmarks(leaky, coordinates) == 200
    if n_values is None:
        axes = next(member for member in members if isinstance(member, AxesMember))
        cells = (axes.landmarks / axes.projection).reshape(-1, 1)
        assert cdist(coordinates.reshape(-1, 1), cells).min() > 1e-12
        assert not any(np.isin(part.knots, X).any() for part in model.dense_encoder.parts)


def test_a_saved_file_spells_no_rare_value(tmp_path):
    X, y = visits(40, 3, seed=0)
    X["email"] = [f"person{max(index, 1)}@example.org" for index in range(120)]
    X["remark"] = [f"it went well enough on the day, said zq{index}x" for index in range(120)]
    advord.save(Auto().fit(X, y), path := tmp_path / "m.advord")
    with zipfile.ZipFile(path) as archive:
        stored = b"".join(map(archive.read, archive.namelist()))
    assert b"enough" in stored
    assert not any(secret in stored for secret in (b"person1", b"zq7x", b"p0-3"))
