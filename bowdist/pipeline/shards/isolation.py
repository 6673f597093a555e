"""Tasks over image files, one of which may crash the process that reads it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from bowdist.corpus.images import ImageFile
from bowdist.errors import KilledWorkerError
from bowdist.pipeline.workers.cluster import Cluster

KILLED = "the workers died while they read it"

_MOST_KILLERS = 20  # With more, the workers are at fault.


def map_files[Result](
    cluster: Cluster,
    function: Callable[..., Result],
    batches: Sequence[Sequence[ImageFile]],
    *shared: Any,
    trial: Callable[..., Any] | None = None,
) -> list[Result]:
    """As `Cluster.map`. `trial` stands in for a `function` that would store what it reads.

    Dask blames every task that a dying worker held. So once all else is done, a blamed batch's
    files are tried one at a time, and it is run again without those on which workers died.
    The cause may have been another, such as a worker's size, so the next run tries them again.
    """
    if not batches:
        return []
    futures = cluster.submit_each(function, batches, *shared)
    cluster.wait(futures, [len(batch) for batch in batches], "images", spares_killed=True)
    killers: list[ImageFile] = []

    def tried(image: ImageFile) -> ImageFile:
        try:
            cluster.gather(cluster.submit(trial or function, (image,), *shared))
        except KilledWorkerError:
            killers.append(image)
            if len(killers) > _MOST_KILLERS:
                raise
            cluster.reporter.note(f"skipping {image.path!r}: {KILLED}")
            return replace(image, fault=KILLED)
        return image

    # Results are fetched before any trial, which may kill the worker that holds them.
    sound = {at: it for at, it in enumerate(futures) if not cluster.was_killed(it)}
    results = dict(zip(sound, cluster.gather(list(sound.values())), strict=True))
    for at, batch in enumerate(batches):
        if at not in results:
            results[at] = cluster.gather(
                cluster.submit(function, tuple(map(tried, batch)), *shared)
            )
    return [results[at] for at in range(len(batches))]
