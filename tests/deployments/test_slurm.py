"""infra/slurm.py on a real Slurm of one node."""

import json
import re

import pytest

from tests.deployments.network import INFRA, PYTHON, require

pytestmark = pytest.mark.deployment

SETTINGS = """
ClusterName=test
SlurmctldHost=node
SlurmUser=root
AuthInfo=socket=/run/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc={home}/jobs
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
KillWait=2
NodeName=node CPUs=8 RealMemory=32000
PartitionName=all Nodes=ALL Default=YES
"""
# The first job of workers is stuck, and does not leave by itself.
STUCK = """
import asyncio, os, time
from bowdist.corpus.reading import FileContent
from distributed import Worker
if os.environ.get("SLURM_JOB_ID") == "2":
    FileContent.decode = lambda *_: time.sleep(600)
    Worker.close_gracefully = lambda *_, **__: asyncio.sleep(600)
"""
DAEMONS = """
trap 'kill $(cat *.pid)' EXIT
mount -t tmpfs none /run
head -c 64 /dev/urandom > munge.key; chmod 600 munge.key
munged -Ff --key-file munge.key --socket /run/munge.socket --pid-file munge.pid --seed-file seed &
sleep 2; mkdir state spool
slurmctld -D & slurmd -D &
timeout 30 sh -c "until sinfo --noheader | grep -q idle; do sleep 1; done"
"$@"
"""


def test_a_job_that_reaches_its_wall_time_is_replaced(network, synthetic):
    require("munged", "slurmctld", "slurmd", "sbatch")
    network.add("node")
    folder = network.home / "node"
    (folder / "slurm.conf").write_text(SETTINGS.format(home=network.home))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # so that it looks for none
    synthetic.copy(folder / "photos")
    script = f"{PYTHON} {INFRA}/slurm.py photos run --jobs 1 --cores 2 --minutes 2"
    process = network.start(
        "node",
        *("sh", "-ec", DAEMONS, "node", "sbatch", "--wait", "--mem", "4G", "--wrap", script),
        SLURM_CONF=str(network.home / "slurm.conf"),
        DASK_DISTRIBUTED__WORKER__PRELOAD=repr([STUCK]),
    )
    status = process.wait(420)
    logs = [it.read_text() for it in (process.log, *folder.glob("slurm-*.out"))]
    assert status == 0, "\n".join(logs)
    states = dict(re.findall(r"JobId=(\d+) .* JobState=(\w+)", (folder / "jobs").read_text()))
    assert (states["2"], "3" in states) == ("TIMEOUT", True)
    metrics = json.loads((folder / "run/metrics.json").read_text())
    assert metrics["accuracy"] > 0.8
