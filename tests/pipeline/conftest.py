import shutil

import pytest
from distributed import LocalCluster

from bowdist.pipeline.job import Job
from bowdist.pipeline.training import train

SMALL = ("codebooks.color.words=16", "reduction.size=64")


@pytest.fixture(scope="session")
def scheduler():
    """One real cluster for all these tests, which would otherwise each wait for their own."""
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def corpus(synthetic, tmp_path):
    return shutil.copytree(synthetic, tmp_path / "corpus")


@pytest.fixture
def run(corpus, scheduler, tmp_path):
    """Train on `corpus` into a folder beside it, and return the metrics."""

    def run_job(*changes, out="run", recipe="cl-ditc", **options):
        options = {"source": str(corpus), "words": 32, "scheduler": scheduler, **options}
        changes = (*(SMALL if recipe == "cl-ditc" else ()), *changes)
        return train(Job(out=str(tmp_path / out), recipe=recipe, changes=changes, **options))

    return run_job
