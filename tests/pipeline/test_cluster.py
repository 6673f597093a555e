import os
import socket
from pathlib import Path

import dask.config
import pytest

from bowdist.errors import BowdistError, InputError
from bowdist.runtime.dask_cluster import DaskCluster
from bowdist.runtime.progress import Reporter


def test_local_workers_get_the_settings_shipped_for_clusters_and_the_driver_does_not(monkeypatch):
    (shipped,) = dask.config.collect_yaml([Path(__file__).parents[2] / "infra/dask.yaml"])
    expected = shipped["distributed"]["nanny"]["pre-spawn-environ"]
    for name in expected:  # Another test's cluster leaves Dask's defaults, which would prevail.
        monkeypatch.delenv(name, raising=False)
    before = dict(os.environ)
    with DaskCluster(1, None, Reporter()) as cluster:
        found = cluster.submit(lambda _: dict(os.environ), None).result()
    assert {name: int(found[name]) for name in expected} == expected
    assert dict(os.environ) == before


def test_a_task_that_kills_its_workers_is_named():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        pytest.raises(BowdistError, match=r"_exit.* killed its workers"),
        DaskCluster(1, None, Reporter()) as cluster,
    ):
        cluster.gather(cluster.submit(os._exit, 1))


def test_a_scheduler_that_does_not_answer_is_named():
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with (
            pytest.raises(InputError, match=address),
            DaskCluster(None, address, Reporter()) as cluster,
        ):
            cluster.slots()
