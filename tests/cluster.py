"""A real Dask cluster of two processes on loopback.

A test module gets it with ``from tests.cluster import client  # noqa: F401``.
"""

import os
from contextlib import suppress

import dask
import pytest


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One for all modules, since it is slow to start. A worker that dies is replaced."""
    distributed = pytest.importorskip("distributed")
    with (
        # By default the cluster gives up on a worker that takes 15 s to come back.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            # The scheduler serves HTTP even without a dashboard, by default on a fixed port.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("dask")),
        ) as cluster,
    ):
        yield cluster


@pytest.fixture(scope="module")
def client(cluster):
    """The default Dask client while the module's tests run."""
    with cluster.get_client() as client:
        client.wait_for_workers(2, timeout=120)
        yield client


def death_at(marker):
    """A function that ends the first worker to call it, without warning, and creates ``marker``.

    It is a closure so that it travels by value: the workers need not import the tests.
    """

    def die_once():
        from distributed import get_worker

        get_worker()  # raises anywhere but on a worker
        with suppress(FileExistsError):
            marker.touch(exist_ok=False)
            os._exit(1)

    return die_once
