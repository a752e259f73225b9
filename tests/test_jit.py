"""A cache that cannot be used costs a compilation, and nothing else."""

import errno
import os

import numba
import pytest

from advord._utils.jit import compiled


def twice(x):
    return 2 * x


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_cache_file(cache, suffix, kept):
    assert compiled(twice)(1) == 2
    (path,) = cache.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert compiled(twice)(2) == 4


def test_a_full_disk(cache, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", refuse)
    function = compiled(twice)
    assert (function(1), function(1.5)) == (2, 3.0)
    assert not list(cache.rglob("*.nbi"))
