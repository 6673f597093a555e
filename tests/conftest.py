import gc
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import settings

from bowdist.corpus.synthetic import draw_corpus
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.train import train
from bowdist.recipes.loading import load_recipe
from bowdist.runtime.local_cluster import local_cluster

# Prefect reads its settings when it is first imported, which may be before any fixture runs.
os.environ.update(PREFECT_SERVER_ANALYTICS_ENABLED="false", DO_NOT_TRACK="1")

gc.set_threshold(100_000)  # as the command does; the scheduler shares this process

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keep the tests away from the developer's own Prefect and cloud accounts."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("PREFECT_", "AWS_"))]:
            patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        patch.setenv("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
        patch.setenv("DO_NOT_TRACK", "1")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("BOWDIST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs real images: set BOWDIST_DATA to the folder that holds them")
    return folder


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    """Six classes of twelve small images. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("corpus") / "synthetic"
    draw_corpus(folder, images_per_class=12, side=96)
    return folder


@pytest.fixture
def random():
    return np.random.default_rng(0)


class Command:
    """`bowdist` as a process of its own."""

    def __call__(self, *arguments, **options):
        command = self._line(arguments)
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return psutil.Popen(
            self._line(arguments), text=True, start_new_session=True, **pipes, **options
        )

    def _line(self, arguments):
        return [sys.executable, "-m", "bowdist", *map(str, arguments)]


@pytest.fixture(scope="session")
def bowdist():
    return Command()


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.02)

    return wait


@pytest.fixture(scope="session")
def scheduler():
    """One real cluster for all these tests, which would otherwise each wait for their own."""
    with local_cluster(2) as cluster:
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
        return train(TrainJob(out=str(tmp_path / out), recipe=recipe, changes=changes, **options))

    return run_job
