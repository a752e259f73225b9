"""A cache that cannot be used costs a compilation, and nothing else."""

import errno
import os
import subprocess
import sys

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


def test_an_upgrade_of_a_helper_alone_reaches_its_cached_callers(tmp_path):
    start = "from advord._utils.jit import compiled, helper\n"
    (tmp_path / "caller.py").write_text(
        f"{start}from called import value\n@compiled\ndef call(): return value()\nprint(call())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for value in "1", "22":
        (tmp_path / "called.py").write_text(f"{start}@helper\ndef value(): return {value}")
        command = [sys.executable, tmp_path / "caller.py"]
        assert subprocess.check_output(command, env=environment, text=True).strip() == value
        assert list(tmp_path.rglob("*.nbi"))
