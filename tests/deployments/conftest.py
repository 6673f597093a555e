import os

import pytest

from tests.cluster.conftest import servers  # noqa: F401
from tests.deployments.network import Network


@pytest.fixture
def network(servers, tmp_path):  # noqa: F811
    if os.geteuid():
        pytest.skip("making namespaces needs root")
    with Network(servers, tmp_path / "hosts") as made:
        yield made
