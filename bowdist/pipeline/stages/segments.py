"""Stage: the segments of an inverted file, one task for each that is new."""

from collections.abc import Iterable

from bowdist.arrays import Integers
from bowdist.runtime.mapping import Workspace
from bowdist.search.inverted_file import NewSegment, plan_segments
from bowdist.search.places import Places

_LEAST_LIVE = 0.5  # Writing a segment again for each dropped image would copy most of the index.


def update_segments(
    space: Workspace, before: Iterable[str], contents: Integers, keypoints: Places, words: int
) -> tuple[str, ...]:
    """Return the names of segments that together have these images."""
    folder, cluster = space.cache.folder, space.cluster
    kept, new = plan_segments(folder, before, contents, keypoints, _LEAST_LIVE)
    if new:
        cluster.gather(cluster.submit_each(NewSegment.write, new, folder, words))
    return (*kept, *(it.name for it in new))
