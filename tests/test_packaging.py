"""The wheel, away from the checkout. Installing from git builds this same wheel."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_wheel_runs_the_main_job_outside_the_checkout(tmp_path, synthetic):
    clutter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "runs")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=clutter)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run([*build, source], check=True, capture_output=True)
    shutil.rmtree(source)

    # A new environment that borrows the dependencies, but not the checkout's editable install.
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(packages)
    names = {path.name for path in packages.iterdir() if path.suffix != ".dist-info"}
    assert names == {"bowdist", "bowdist_flows"}
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    command = [tmp_path / "env/bin/python", "-m", "bowdist", "train", synthetic, "--out", "run"]
    environment = {**os.environ, "PREFECT_HOME": str(tmp_path / "prefect"), "PYTHONPATH": ""}
    process = subprocess.run(
        [*command, "--prefect", "--words", "32"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert "mean class accuracy" in process.stdout
    assert "Traceback" not in process.stderr
