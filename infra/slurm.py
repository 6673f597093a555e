"""Train on workers that Slurm starts. It needs dask-jobqueue, and a shared file system.

Run it as a job of its own: sbatch --mem 4G --wrap "python infra/slurm.py photos runs/photos"
The partition, the account and the network go in Dask's settings, under `jobqueue.slurm`.
"""

import argparse
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import dask.config
from dask_jobqueue import SLURMCluster
from distributed import Security

from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.train import train


def replace_ended_jobs(
    cluster: SLURMCluster, jobs: int, pause: float, done: threading.Event
) -> None:
    """Keep so many jobs going. Dask's `adapt` misses the end of a job with several workers."""
    while not done.wait(pause):
        submitted = {name: it.job_id for name, it in list(cluster.workers.items()) if it.job_id}
        asking = ["squeue", "--me", "--noheader", "--format=%i"]
        queue = subprocess.run(asking, capture_output=True, text=True, check=False)
        ended = {name for name, it in submitted.items() if it not in queue.stdout.split()}
        if ended and queue.returncode == 0:  # A busy Slurm may not answer.
            cluster.sync(cluster.scale_down, ended)
            cluster.scale(jobs=jobs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("out")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--cores", type=int, default=8, help="of each job")
    parser.add_argument("--minutes", type=float, default=240, help="each job's wall time")
    arguments = parser.parse_args()
    seconds = round(60 * arguments.minutes)

    with SLURMCluster(
        cores=arguments.cores,
        processes=arguments.cores,
        memory=f"{2 * arguments.cores} GB",
        walltime=f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}",
        # Workers hand over their results and leave before Slurm would kill them.
        worker_extra_args=[f"--lifetime={0.9 * seconds}s", f"--lifetime-stagger={0.02 * seconds}s"],
        job_script_prologue=[
            f"export DASK_CONFIG={Path(__file__).with_name('dask.yaml').resolve()}"
        ],
        # The nodes are shared, and whoever reaches an open scheduler can run code as you.
        security=Security.temporary(),
        shared_temp_directory=Path.cwd(),
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        keys = cluster.security
        settings = {
            "distributed.comm.tls.ca-file": keys.tls_ca_file,
            "distributed.comm.tls.client.cert": keys.tls_client_cert,
            "distributed.comm.tls.client.key": keys.tls_client_key,
            "bowdist.worker-timeout": "12 hours",  # The jobs may queue.
        }
        cluster.scale(jobs=arguments.jobs)
        done, pause = threading.Event(), min(60, seconds / 240)
        keeping = cluster, arguments.jobs, pause, done
        (keeper := threading.Thread(target=replace_ended_jobs, args=keeping)).start()
        with dask.config.set(settings), ExitStack() as stack:
            stack.callback(keeper.join)
            stack.callback(done.set)
            job = TrainJob(
                source=arguments.source, out=arguments.out, scheduler=cluster.scheduler_address
            )
            print(train(job)["mean_class_accuracy"])


if __name__ == "__main__":
    main()
