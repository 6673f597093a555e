"""The training flow: a Prefect task for each stage."""

from collections.abc import Callable
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from bowdist.pipeline.job import Job
from bowdist.pipeline.training import train


def run_as_task(name: str, work: Callable[[], Any]) -> Any:
    # The run's own completion records do the caching, shard by shard.
    @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
    def stage() -> Any:
        return work()

    return stage()


@flow(name="bowdist-train")
def train_flow(job: Job) -> dict[str, Any]:
    """Train a model on a corpus, and return its metrics."""
    return train(job, run_as_task)
