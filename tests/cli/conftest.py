import pytest


@pytest.fixture(scope="session")
def training(synthetic):
    """The arguments of a quick run, up to its folder."""
    return "train", synthetic, "--words", 32, "--set", "codebooks.color.words=16", "--out"


@pytest.fixture(scope="session")
def trained(bowdist, training, tmp_path_factory):
    """A finished run's folder and its process."""
    folder = tmp_path_factory.mktemp("trained")
    process = bowdist(*training, folder)
    assert process.returncode == 0, process.stderr
    return folder, process
