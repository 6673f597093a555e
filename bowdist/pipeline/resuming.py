"""Running a job in a folder that it has to itself, so that it can be resumed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from bowdist.corpus.table import ImageTable
from bowdist.errors import BowdistError, DamagedDataError, warn
from bowdist.pipeline.job import ClusterJob
from bowdist.pipeline.pruning import prune_own_cache
from bowdist.runtime.cluster import Cluster
from bowdist.runtime.dask_cluster import DaskCluster
from bowdist.runtime.mapping import Workspace
from bowdist.runtime.progress import Reporter, Stage
from bowdist.storage.files import exists
from bowdist.store.work_folder import WorkFolder


def cluster_for(job: ClusterJob, reporter: Reporter | None) -> Cluster:
    return DaskCluster(job.workers, job.scheduler, reporter or Reporter())


def count_images(images: ImageTable) -> dict[str, int]:
    """Count the usable images, the files that had to be decoded, and those that are skipped."""
    usable, new = int(images.has("fault", "").sum()), int(images.column("is_new").sum())
    counts = {"images": usable, "read": new, "skipped": len(images) - usable}
    frames = int(images.usable.column("has_frames").sum())
    return counts | ({"first_frames_only": frames} if frames else {})


def plan_in[Plan](out: WorkFolder, cluster: Cluster, plan: Callable[[], Plan]) -> Plan:
    """Run a job's first stage, which writes nothing unless it fails in an earlier job's folder."""
    with noting_refusal(out):
        return cluster.reporter.run("corpus", plan)


@contextmanager
def noting_refusal(out: WorkFolder) -> Iterator[None]:
    """Otherwise `status` would show a night that was refused as the good one before it."""
    try:
        yield
    except Exception as error:
        with suppress(OSError, BowdistError):  # Another run may be at work there.
            if out.exists():
                with out.hold():
                    refusal = {"state": "refused", "stages": {}, "error": str(error)}
                    out.write_status(out.read_status() | refusal)
        raise


def work_in[Space: Workspace, Result](
    out: WorkFolder,
    space: Space,
    compute: Callable[[Space], Result],
    *,
    prunes: bool = False,
) -> Result:
    """Compute under the folder's lock. On damage, check all the stored data and compute once more.

    With `prunes`, what the job did not use is then removed from a cache of its own.
    """
    with out.claim() as claim:
        with space.cache.lease() as lease, _recording_status(out, space, (claim, lease)):
            # Only a worker that shares the store can see a file that has just been written.
            places = lease, out.folder.address, *space.needs.places
            space.cluster.require(replace(space.needs, places=places))
            space.cache.save_waiting()
            try:
                result = compute(space)
            except DamagedDataError as error:
                note = f"{error}; checking all stored data, and computing what is lost"
                space.cluster.reporter.note(note)
                result = compute(replace(space, verifies=True))
            space.cache.record_use(out.folder)
        try:
            if prunes and space.cache.folder == out.cache_folder():
                prune_own_cache(out)
        except (BowdistError, OSError) as error:  # The job itself has succeeded.
            warn(f"the cache was not pruned: {error}")
    return result


@contextmanager
def _recording_status(out: WorkFolder, space: Workspace, leases: Sequence[str]) -> Iterator[None]:
    reporter, cache = space.cluster.reporter, space.cache.folder

    def record(state: str, **details: str) -> None:
        if not all(out.folder.ask_each(exists, leases)):
            raise BowdistError(
                f"this run stood still until its lock lapsed, and another took over {out.path}"
            )
        stages = {
            name: {"finished": stage.finished, "progress": stage.describe()}
            for name, stage in reporter.stages.items()
        }
        elsewhere = None if cache == out.cache_folder() else cache.address
        out.write_status({"state": state, "stages": stages, "cache": elsewhere, **details})

    def hear(stage: Stage) -> None:
        if not stage.finished:  # Otherwise the next one is about to start.
            record("running")

    try:
        with reporter.telling(hear):
            yield
    except Exception as error:
        with suppress(OSError, BowdistError):  # The storage may be what failed.
            record("failed", error=str(error))
        raise
    record("finished")
