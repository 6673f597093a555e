"""Running a job's stages, directly or as Prefect's tasks, in a folder that it has to itself."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from bowdist.errors import BowdistError, DamagedDataError, warn
from bowdist.pipeline.job import ClusterJob
from bowdist.pipeline.shards.workspace import Workspace
from bowdist.pipeline.workers.cluster import Cluster
from bowdist.pipeline.workers.dask_cluster import DaskCluster
from bowdist.pipeline.workers.needs import Needs
from bowdist.pipeline.workers.progress import Reporter, Stage
from bowdist.storage.files import exists
from bowdist.store.work_folder import WorkFolder


class Host:
    """What a job runs in. A flow overrides both."""

    def run[Result](self, name: str, work: Callable[[], Result]) -> Result:
        return work()

    def report(self, stage: Stage) -> None:
        """Called when a stage starts and ends, and every few seconds between."""


DIRECT = Host()


@dataclass(frozen=True)
class Stages:
    cluster: Cluster
    host: Host

    def __call__[**Arguments, Result](
        self,
        name: str,
        work: Callable[Arguments, Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        with self.cluster.reporter.stage(name):
            return self.host.run(name, partial(work, *arguments, **keywords))

    def work_in[Result, Space: Workspace](
        self,
        out: WorkFolder,
        space: Space,
        needs: Needs,
        compute: Callable[[Space], Result],
        *,
        prunes: bool = False,
    ) -> Result:
        """Finding damage, check all the stored data that the job uses and compute once more.

        With `prunes`, what the job did not use is then removed from a cache of its own.
        """
        with (
            out.claim() as claim,
            space.cache.share() as lease,
            self._recording_status(out, space, (claim, lease)),
        ):
            # Only a worker that shares the store can see a file that has just been written.
            self.cluster.require(replace(needs, places=(lease, out.folder.address, *needs.places)))
            try:
                result = compute(space)
            except DamagedDataError as error:
                note = f"{error}; checking all stored data, and computing what is lost"
                self.cluster.reporter.note(note)
                result = compute(replace(space, verifies=True))
            space.cache.record_use(out.folder, space.used)
        if prunes and space.cache == out.cache():
            try:
                if not space.cache.is_shared():
                    space.cache.prune()
            except (BowdistError, OSError) as error:  # The job itself has succeeded.
                warn(f"the cache was not pruned: {error}")
        return result

    @contextmanager
    def _recording_status(
        self, out: WorkFolder, space: Workspace, leases: Sequence[str]
    ) -> Iterator[None]:
        reporter = self.cluster.reporter
        cache = None if space.cache == out.cache() else space.cache.folder.address

        def record(state: str, **details: str) -> None:
            if not all(map(exists, leases)):
                raise BowdistError(
                    f"this run stood still until its lock lapsed, and another took over {out.path}"
                )
            stages = {
                name: {"finished": stage.finished, "progress": stage.describe()}
                for name, stage in reporter.stages.items()
            }
            out.write_status({"state": state, "stages": stages, "cache": cache, **details})

        try:
            with reporter.telling(lambda _: record("running")):
                yield
        except Exception as error:
            with suppress(OSError, BowdistError):  # The storage may be what failed.
                record("failed", error=str(error))
            raise
        record("finished")


@contextmanager
def staged(job: ClusterJob, host: Host = DIRECT) -> Iterator[Stages]:
    reporter = Reporter()
    cluster = DaskCluster(job.workers, job.scheduler, reporter)
    with cluster, reporter.telling(host.report):
        yield Stages(cluster, host)
