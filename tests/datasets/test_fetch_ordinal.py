import shutil

import numpy as np
import pandas as pd
import pytest

from advord.datasets import FILES, SOURCES, fetch_ordinal
from tests.data import data_folder
from tests.datasets.server import serving_upstream

NAMES = [*SOURCES, "bank-eqfreq", "computer-eqfreq", "calhousing-eqfreq"]


@pytest.fixture
def server(monkeypatch, tmp_path):
    with serving_upstream(monkeypatch, tmp_path) as running:
        yield running


def test_addresses_and_hashes_are_the_manifests():
    manifest = pd.read_csv(data_folder("ordinal") / "upstream" / "manifest.csv")
    assert {row.file: (row.url, row.sha256) for row in manifest.itertuples()} == FILES


@pytest.mark.parametrize("name", NAMES)
def test_each_set_equals_its_prepared_file(server, name):
    path = next(data_folder("ordinal").glob(f"{name}.csv*"))
    expected, found = pd.read_csv(path, dtype=str).map(float), fetch_ordinal(name)
    np.testing.assert_array_equal(found.target, expected.pop("label"))
    np.testing.assert_array_equal(found.data, expected)
    assert found.feature_names == list(expected)
    assert SOURCES[name.removesuffix("-eqfreq")].credit in found.DESCR


def test_diabetes_comes_with_the_authors_splits(server):
    expected = pd.read_csv(data_folder("ordinal") / "diabetes_splits.csv")
    splits = fetch_ordinal("diabetes").splits
    for part, rows in zip(("train", "test"), zip(*splits, strict=True), strict=True):
        np.testing.assert_array_equal(np.concatenate(rows), expected.row[expected.part == part])


def test_a_file_is_downloaded_once_unless_it_is_damaged(server, tmp_path):
    X, _ = fetch_ordinal("stocks", return_X_y=True)
    fetch_ordinal("stocks")
    assert server.requests == ["/stock.ord"]
    (tmp_path / "advord" / "ordinal" / "stock.ord").write_text("1 2 3")
    with pytest.raises(OSError, match=r"stock\.ord is damaged"):
        fetch_ordinal("stocks", download_if_missing=False)
    np.testing.assert_array_equal(fetch_ordinal("stocks").data, X)
    assert len(server.requests) == 2


@pytest.mark.parametrize("fault", ["corrupt", "cut off", "short", "absent", "hang up"])
def test_a_failed_download_stays_out_of_the_cache(server, tmp_path, fault):
    server.fault, home = fault, tmp_path / "home"
    with pytest.raises(OSError, match="SHA-256" if fault in ("corrupt", "short") else "download"):
        fetch_ordinal("boston", data_home=home)
    assert server.requests and not list(home.iterdir())
    server.fault = None
    assert fetch_ordinal("boston", data_home=home).data.shape == (506, 13)


def test_offline_it_says_what_to_put_where(server, tmp_path):
    server.fault, home = "hang up", tmp_path / "home"
    with pytest.raises(OSError) as caught:
        fetch_ordinal("diabetes", data_home=home)
    advice, *addresses = str(caught.value).splitlines()
    assert str(home) in advice
    for address in addresses:
        assert address.strip().startswith(server.url)
        shutil.copy(server.folder / address.rpartition("/")[2], home)
    assert len(fetch_ordinal("diabetes", data_home=home).splits) == 20


def test_a_mirror_replaces_the_pinned_address(server):
    fetch_ordinal("autompg", mirror=f"{server.url}/copy/")
    assert server.requests == ["/copy/auto.data.ord"]


def test_refusals_make_no_request(server):
    with pytest.raises(ValueError, match=r"'bank-eqfreq'.*got 'boston-eqfreq'"):
        fetch_ordinal("boston-eqfreq")
    with pytest.raises(OSError, match=r"housing\.ord is missing"):
        fetch_ordinal("boston", download_if_missing=False)
    assert not server.requests
