"""Running a job's stages as Prefect tasks, with their progress and results as artifacts."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from prefect import State, get_run_logger, task
from prefect.artifacts import (
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.cache_policies import NO_CACHE
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

from bowdist.errors import KilledWorkerError, PassingStorageError
from bowdist.runtime.progress import Reporter, Stage

RETRY_SECONDS = [10.0, 60.0]


class PrefectReporter(Reporter):
    """Makes a task of each stage, and an artifact of its progress."""

    def __init__(self) -> None:
        super().__init__()
        self._bars: dict[str, Any] = {}
        self._quiet_until = 0.0

    def call[Result](self, name: str, work: Callable[[], Result]) -> Result:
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

    def publish(self, stage: Stage) -> None:
        if not stage.total or (started := time.monotonic()) < self._quiet_until:
            return
        percent, text = 100 * stage.done / stage.total, f"{stage.name}: {stage.describe()}"
        try:
            with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):  # The work is waiting.
                if stage.name in self._bars:
                    update_progress_artifact(self._bars[stage.name], percent, text)
                else:
                    self._bars[stage.name] = create_progress_artifact(percent, description=text)
        except Exception as error:  # Reporting must never fail work.
            get_run_logger().warning("Could not report progress: %r", error)
            # A server that hangs then takes a tenth of the time at most.
            self._quiet_until = started + 10 * (time.monotonic() - started)


@contextmanager
def hosted() -> Iterator[PrefectReporter]:
    """Give the reporter of a flow's job, whose warnings go to the flow run's log as well."""
    show, logger = warnings.showwarning, get_run_logger()

    def log_and_show(message: Warning | str, *details: Any, **more: Any) -> None:
        logger.warning("%s", _printable(str(message)))
        show(message, *details, **more)

    warnings.showwarning = log_and_show
    try:
        yield PrefectReporter()
    finally:
        warnings.showwarning = show


def publish(title: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """A table, since Prefect would render a label as markup in any other artifact."""
    printable = [{key: _printable(value) for key, value in row.items()} for row in rows]
    try:
        create_table_artifact(printable, description=title)
    except Exception as error:  # The results are in the job's folder all the same.
        get_run_logger().warning("Could not publish the table %r: %r", title, error)


def _printable(value: Any) -> Any:
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _may_pass(state: State[Any]) -> bool:
    return isinstance(state.result(raise_on_failure=False), PassingStorageError | KilledWorkerError)
