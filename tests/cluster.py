"""Real Dask clusters of two processes on loopback."""

import os
from contextlib import contextmanager, suppress

import pytest


@contextmanager
def two_workers(folder):
    """The default client, on a new cluster."""
    distributed = pytest.importorskip("distributed")
    with (
        # A starting worker is sent the configuration, where a test's scheduler would not pickle.
        pytest.importorskip("dask").config.set(scheduler=None),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            # The scheduler serves HTTP even without a dashboard, by default on a fixed port.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(folder),
        ) as cluster,
        cluster.get_client() as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """The default Dask client while the module's tests run. No test may end its workers."""
    with two_workers(tmp_path_factory.mktemp("dask")) as client:
        yield client


@pytest.fixture
def die_once(tmp_path):
    """A function that ends the first worker to call it, without warning and for good.

    The test has a cluster of its own, as the default, and fails unless a worker died.
    """
    marker = tmp_path / "died"

    def die():  # a closure travels by value, so the workers need not import the tests
        from distributed import get_worker

        get_worker()  # raises anywhere but on a worker
        with suppress(FileExistsError):
            marker.touch(exist_ok=False)
            os._exit(1)

    with two_workers(tmp_path) as client:
        # A replacement would start in the background, and outlast the test.
        for nanny in client.cluster.workers.values():
            nanny.close_gracefully()
        yield die
        assert marker.exists()
        assert len(client.nthreads()) == 1
