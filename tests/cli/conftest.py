import subprocess
import sys
import time

import psutil
import pytest


class Command:
    """`bowdist` as a process of its own."""

    def __call__(self, *arguments, **options):
        command = self._line(arguments)
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return psutil.Popen(self._line(arguments), text=True, start_new_session=True, **pipes)

    def _line(self, arguments):
        return [sys.executable, "-m", "bowdist", *map(str, arguments)]


@pytest.fixture(scope="session")
def bowdist():
    return Command()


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


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.02)

    return wait
