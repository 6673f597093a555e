import os
import time

import dask.config
import psutil
import pytest
from distributed import Client, LocalCluster, Security

from bowdist.errors import BowdistError, InputError
from bowdist.runtime.dask_cluster import DaskCluster
from bowdist.runtime.progress import Reporter

pytestmark = pytest.mark.slow

OTHER_BUILD = "from bowdist.runtime import needs\nneeds.code_digest = lambda: 0\n"


@pytest.fixture(scope="module")
def empty(lasting_servers):
    """A scheduler with no workers."""
    return lasting_servers.scheduler()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--preload", "import sys\nsys.modules['bowdist'] = None"], "lacks bowdist"),
        (["--preload", "import bowdist\nbowdist.__version__ = '0.0'"], "has bowdist 0.0"),
        (["--preload", OTHER_BUILD], "has another build"),
        (["--memory-limit", "500MB"], "may use 0.5 GB"),
    ],
)
def test_an_unfit_worker_is_named_before_work_starts(servers, empty, run, tmp_path, options, cause):
    servers.worker(empty, *options)
    with pytest.raises(InputError, match=rf"tcp://127.0.0.1:\d+ {cause}"):
        run(scheduler=empty)
    assert not (tmp_path / "run/cache/patches").exists()


def test_a_worker_that_cannot_see_the_store_is_named(run):
    with pytest.raises(InputError, match=r"the worker \S+ cannot see the store .* memory://mine"):
        run(cache="memory://mine")


def test_an_unfit_worker_that_joins_later_computes_nothing(servers, empty):
    first = servers.worker(empty)
    with DaskCluster(None, empty, Reporter()) as cluster:
        assert cluster.gather(cluster.submit(abs, -1)) == 1
        servers.kill(first)
        servers.worker(empty, "--preload", OTHER_BUILD)
        with pytest.raises(BowdistError, match="has another build"):
            cluster.gather(cluster.submit(abs, -1))


def test_a_scheduler_with_no_workers_times_out_at_the_start_or_later(servers, empty, run):
    with dask.config.set({"bowdist.worker-timeout": "1s"}):
        with pytest.raises(BowdistError, match=f"scheduler at {empty} has no workers"):
            run(scheduler=empty)
        worker = servers.worker(empty)
        with DaskCluster(None, empty, Reporter()) as cluster:
            cluster.slots()
            servers.kill(worker)
            with pytest.raises(BowdistError, match="has no workers"):
                list(cluster.map(len, ["waits"]))


def test_workers_that_stay_paused_count_as_none(servers, empty):
    servers.worker(empty, "--memory-limit", "1GB", DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE="0.01")
    with (
        dask.config.set({"bowdist.worker-timeout": "1s"}),
        DaskCluster(None, empty, Reporter()) as cluster,
        pytest.raises(BowdistError, match="paused for memory"),
    ):
        list(cluster.map(len, ["waits"] * 300))


def test_dasks_tls_settings_are_honoured(servers, run, tmp_path):
    keys, settings = Security.temporary(), {"require-encryption": True}
    (tmp_path / "cert").write_text(keys.tls_ca_file)
    (tmp_path / "key").write_text(keys.tls_client_key)
    settings["tls.ca-file"] = str(tmp_path / "cert")
    for role in ("scheduler", "worker", "client"):
        settings |= {f"tls.{role}.{it}": str(tmp_path / it) for it in ("cert", "key")}
    variables = {
        f"DASK_DISTRIBUTED__COMM__{key.replace('.', '__').replace('-', '_').upper()}": str(it)
        for key, it in settings.items()
    }
    scheduler = servers.scheduler("tls", **variables)
    servers.worker(scheduler, **variables)
    with pytest.raises(InputError, match=f"cannot reach a Dask scheduler at {scheduler}"):
        run(recipe="bow", scheduler=scheduler)
    with dask.config.set({f"distributed.comm.{key}": it for key, it in settings.items()}):
        assert run(recipe="bow", scheduler=scheduler)["accuracy"] > 0.3
        assert run(recipe="bow", out="local", scheduler=None, workers=1)["accuracy"] > 0.3


@pytest.mark.parametrize("command", ["label", "index", "predict"])
def test_jobs_that_apply_a_model_refuse_small_workers(
    bowdist, servers, empty, run, corpus, tmp_path, command
):
    run(recipe="bow")
    servers.worker(empty, "--memory-limit", "500MB")
    arguments = {
        "label": ("run", corpus, "--out", "labels"),
        "index": (corpus, "--out", "index"),
        "predict": ("run", corpus),
    }[command]
    process = bowdist(command, *arguments, "--scheduler", empty, cwd=tmp_path)
    assert (process.returncode, "may use 0.5 GB" in process.stderr) == (2, True)


def test_an_adaptive_cluster_is_woken_and_may_sleep_again(run):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=0, processes=False, protocol="tcp", **local) as adaptive,
        dask.config.set({"bowdist.worker-timeout": "3s"}),
    ):
        adaptive.adapt(minimum=0, maximum=1, interval="200ms")
        assert run(recipe="bow", scheduler=adaptive.scheduler_address)["images"]["test"] == 18
        with DaskCluster(None, adaptive.scheduler_address, Reporter()) as cluster:
            cluster.slots()
            time.sleep(6)  # The driver works alone for longer than it would wait.
            assert cluster.gather(cluster.submit(abs, -1)) == 1


@pytest.mark.parametrize("stage", ["cluster", "descriptors", "codebooks", "histograms"])
def test_a_killed_scheduler_is_named_in_one_line(bowdist, servers, synthetic, tmp_path, stage):
    address = servers.scheduler()
    servers.worker(address)
    with Client(address, set_as_default=False) as client:
        scheduler = psutil.Process(client.run_on_scheduler(os.getpid))
    options = "--words", 32, "--scheduler", address
    variables = {**os.environ, "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s"}
    process = bowdist.start("train", synthetic, "--out", tmp_path, *options, env=variables)
    next(line for line in process.stderr if line.startswith(stage))
    scheduler.kill()
    errors = process.stderr.read()
    assert (process.wait(), "Traceback" in errors) == (1, False), errors
    assert errors.splitlines()[-1].startswith(f"error: lost the Dask scheduler at {address}")
