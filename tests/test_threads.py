"""The limit on BLAS threads is always lifted again."""

import pytest
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from advord._threads import _is_bundled_with, one_blas_thread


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


@pytest.mark.parametrize("folder", ["{}.libs", "{}/.dylibs"], ids=["Linux and Windows", "macOS"])
def test_a_library_is_traced_to_its_wheel(folder):
    library = f"/numpy/site-packages/{folder.format('scipy')}/libscipy_openblas"
    assert _is_bundled_with(library, "scipy")
    assert not _is_bundled_with(library, "numpy")
