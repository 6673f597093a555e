"""Running a job's stages as Prefect tasks, with their progress and results as artifacts."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from prefect import State, task
from prefect.artifacts import (
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.cache_policies import NO_CACHE

from bowdist.errors import KilledWorkerError, PassingStorageError
from bowdist.pipeline.staging import Host
from bowdist.pipeline.workers.progress import Stage

RETRY_SECONDS = [10.0, 60.0]


class PrefectHost(Host):
    def __init__(self) -> None:
        self._bars: dict[str, Any] = {}

    def run[Result](self, name: str, work: Callable[[], Result]) -> Result:
        # The job's own completion records do the caching, shard by shard.
        @task(
            name=name,
            task_run_name=name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_SECONDS),
            retry_delay_seconds=RETRY_SECONDS,
            retry_condition_fn=lambda task, task_run, state: _may_pass(state),
        )
        def stage() -> Result:
            return work()

        return stage()

    def report(self, stage: Stage) -> None:
        if not stage.total:
            return
        percent, text = 100 * stage.done / stage.total, f"{stage.name}: {stage.describe()}"
        if stage.name in self._bars:
            update_progress_artifact(self._bars[stage.name], percent, text)
        else:
            self._bars[stage.name] = create_progress_artifact(percent, description=text)


def publish(title: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """A table, since Prefect would render a label as markup in any other artifact."""
    printable = [{key: _printable(value) for key, value in row.items()} for row in rows]
    create_table_artifact(printable, description=title)


def _printable(value: Any) -> Any:
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _may_pass(state: State[Any]) -> bool:
    return isinstance(state.result(raise_on_failure=False), PassingStorageError | KilledWorkerError)
