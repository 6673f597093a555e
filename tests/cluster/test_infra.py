import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

INFRA = Path(__file__).parents[2] / "infra"
SECRETS = "S3_ACCESS_KEY", "S3_SECRET_KEY", "POSTGRES_PASSWORD", "PREFECT_PASSWORD"


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_the_compose_file_needs_every_secret_and_publishes_only_on_loopback():
    def render(names):
        command = "docker-compose", "--env-file", os.devnull, "config", "--format", "json"
        variables = {"PATH": os.environ["PATH"], **dict.fromkeys(names, "chosen")}
        return subprocess.run(command, cwd=INFRA, env=variables, capture_output=True, text=True)

    for name in SECRETS:
        assert name in render(set(SECRETS) - {name}).stderr
    services = json.loads(render(SECRETS).stdout)["services"]
    ports = {(name, it["host_ip"]) for name, own in services.items() for it in own.get("ports", ())}
    assert ports == {("prefect", "127.0.0.1"), ("s3", "127.0.0.1")}


@pytest.mark.slow
def test_the_slurm_example_trains_on_the_jobs_that_it_submits(servers, synthetic, tmp_path):
    """`sbatch` here runs the job's script on this machine, as a process whose id is the job's.

    The first job's workers reach their lifetime before they can do the work.
    """
    scripts = {
        "sbatch": f"""
            script=$(cat "$1")
            brief='s/--lifetime=[0-9.]*/--lifetime=2/; s/stagger=[0-9.]*/stagger=0/'
            [ -e {tmp_path}/jobs ] || script=$(sed "$brief" "$1")
            bash -c "$script" >&- 2>&- & echo $! | tee -a {tmp_path}/jobs""",
        "squeue": f"""
            for job in $(cat {tmp_path}/jobs); do
                ps -o state= -p $job | grep -qv Z && echo $job
            done; true""",
        "scancel": "kill $1",
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{text}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "jobqueue.yaml").write_text("jobqueue: {slurm: {interface: lo}}")
    arguments = INFRA / "slurm.py", synthetic, tmp_path / "run", "--jobs", 1, "--cores", 2
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "DASK_CONFIG": str(tmp_path)}
    process = servers.start(sys.executable, *arguments, "--minutes", 6, **variables)
    assert process.wait(300) == 0, process.log.read_text()
    assert json.loads((tmp_path / "run/metrics.json").read_text())["accuracy"] > 0.8
    assert len((tmp_path / "jobs").read_text().split()) == 2
