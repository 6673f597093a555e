import shutil

import pytest
from distributed import LocalCluster

from bowdist.pipeline.job import Job
from bowdist.pipeline.training import train
from bowdist.recipes.loading import load_recipe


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
        full_size = load_recipe(recipe)
        small = ["codebooks.color.words=16"] * ("color" in full_size.codebooks)
        small += ["reduction.size=64"] * (full_size.reduction.kind != "none")
        changes = (*small, *changes)
        return train(Job(out=str(tmp_path / out), recipe=recipe, changes=changes, **options))

    return run_job
