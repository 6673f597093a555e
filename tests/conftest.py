import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from bowdist.corpus.synthetic import draw_corpus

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
