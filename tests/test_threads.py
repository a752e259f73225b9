"""Spans of rows share threads, and the limit on BLAS threads is always lifted again."""

import os
import subprocess
import sys
import threading

import pytest
import scipy.linalg  # noqa: F401
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from advord._utils import threads
from advord._utils.threads import _is_bundled_with, map_spans, one_blas_thread


def counts():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_overlapping_fits_restore_the_threads_whichever_ends_first():
    with threadpool_limits(2):
        before, first, second = counts(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert set(counts()) <= {1}
        second.__exit__(None, None, None)
        assert counts() == before
        with one_blas_thread(sparing="numpy"):
            assert max(counts(), default=0) == max(before, default=0)


@pytest.fixture
def two_threads():
    with threadpool_limits(2):
        if max(counts(), default=1) < 2:
            pytest.skip("BLAS has a single thread here")
        yield
        assert max(counts()) == 2


def test_spans_come_back_in_order_from_two_threads_that_may_start_spans_too(two_threads):
    both = threading.Barrier(2, timeout=60)

    def of_span(rows):
        both.wait()
        return map_spans(lambda part: list(range(rows.stop))[rows][part], 10, 2**20)

    nested = map_spans(of_span, 160, 2**20)
    assert [row for outer in nested for inner in outer for row in inner] == list(range(160))


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_in_either_thread_reaches_the_caller(in_caller, two_threads):
    both, caller = threading.Barrier(2, timeout=60), threading.current_thread()

    def of_span(rows):
        both.wait()
        if (threading.current_thread() is caller) == in_caller:
            raise MemoryError

    with pytest.raises(MemoryError):
        map_spans(of_span, 2, 2**20)


@pytest.mark.parametrize("folder", ["{}.libs", "{}/.dylibs"], ids=["Linux and Windows", "macOS"])
def test_a_library_is_traced_to_its_wheel(folder):
    library = f"/numpy/site-packages/{folder.format('scipy')}/libscipy_openblas"
    assert _is_bundled_with(library, "scipy")
    assert not _is_bundled_with(library, "numpy")


OVERLAP = """
from concurrent.futures import ThreadPoolExecutor
import scipy.linalg
from threadpoolctl import threadpool_info
from advord._utils.threads import one_blas_thread

def counts():
    return [pool["num_threads"] for pool in threadpool_info()]

before = counts()
with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
    first, second = one_blas_thread(), one_blas_thread()
    one.submit(first.__enter__).result()
    other.submit(second.__enter__).result()
    assert set(counts()) == {1}
    one.submit(first.__exit__, None, None, None).result()
    other.submit(second.__exit__, None, None, None).result()
    assert counts() == before, counts()
"""


def test_fits_that_overlap_in_two_threads_restore_the_threads():
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", OVERLAP], env=environment, check=True)


@pytest.mark.parametrize(("allowed", "n_threads"), [("", 2), ("1", 1)])
def test_spans_are_shared_under_a_blas_that_cannot_be_seen(allowed, n_threads, monkeypatch):
    monkeypatch.setattr(threads, "_pools", lambda _: ThreadpoolController().select(prefix="none"))
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", allowed)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    everyone = threading.Barrier(n_threads, timeout=60)

    def of_span(rows):
        everyone.wait()
        return threading.get_ident()

    assert len(set(map_spans(of_span, 16, 2**20))) == n_threads
