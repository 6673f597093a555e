"""The job that lists a corpus's groups of copies and near copies. It changes none of its files."""

from itertools import groupby, islice
from operator import itemgetter

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.corpus.source import read_unlabelled
from bowdist.corpus.table import ImageTable
from bowdist.features.feature_set import Decoding
from bowdist.pipeline.job import ClusterJob
from bowdist.pipeline.listing import inspector
from bowdist.pipeline.resuming import cluster_for, count_images, plan_in, work_in
from bowdist.pipeline.shrinkage import refuse_unreadable
from bowdist.pipeline.sizes import worker_bytes
from bowdist.pipeline.stages.copies import group_copies, learn_fingerprinter, take_fingerprints
from bowdist.report.saving import save_picture
from bowdist.report.sheet import MATCHES_ACROSS, TILE_SIDE, draw_sheet
from bowdist.runtime.mapping import Workspace
from bowdist.runtime.needs import Needs, folders_of
from bowdist.runtime.progress import Reporter
from bowdist.search.queries import tile_of
from bowdist.storage.folder import Folder
from bowdist.store.cache import Cache
from bowdist.store.tables import write_csv
from bowdist.store.work_folder import SKIPPED, WorkFolder

TABLE, SHEET = "duplicates.csv", "duplicates.png"
GROUPS_SHOWN = 100


def find_duplicates(job: ClusterJob, reporter: Reporter | None = None) -> dict[str, int]:
    """Return the numbers of images: read, new and skipped; of groups; and of images in those."""
    out = WorkFolder(job.out, "deduplication")

    def plan() -> ImageTable:
        out.check_usable()
        return read_unlabelled(job.source, inspector(cluster, job.source, cache), job.hints)

    def compute(space: Workspace) -> dict[str, int]:
        stage = cluster.reporter.run
        hamming = stage("codebook", learn_fingerprinter, space, images)
        found, store = stage("fingerprints", take_fingerprints, space, images, hamming)
        refuse_unreadable(found)
        groups, scores = stage(
            "groups", group_copies, space, found.usable, store, len(hamming.centres)
        )
        counts = stage("results", _write_results, out.folder, found.usable, groups, scores)
        write_csv(out.folder, SKIPPED, ("path", "reason"), found.skipped())
        return count_images(found) | counts

    with cluster_for(job, reporter) as cluster:
        cache = Cache(out.cache_folder())
        images = plan_in(out, cluster, plan)
        space = Workspace(cluster, cache, Needs(folders_of(images), worker_bytes(None)))
        return work_in(out, space, compute, prunes=True)


def _write_results(
    out: Folder, images: ImageTable, groups: Integers, scores: Floats
) -> dict[str, int]:
    """Number the groups from 1, the largest first, and otherwise in the order of their paths."""
    rows = np.flatnonzero(scores)
    _, firsts, numbers, sizes = np.unique(groups[rows], True, True, True)
    numbers = 1 + np.argsort(np.lexsort((firsts, -sizes)))[numbers]
    rows = rows[order := np.argsort(numbers, kind="stable")]
    members = numbers[order].tolist(), images[rows], scores[rows].round(3).tolist()
    table = ((group, it.path, score) for group, it, score in zip(*members, strict=True))
    write_csv(out, TABLE, ("group", "path", "score"), table)
    tiles = (
        [
            tile_of(it, Decoding(TILE_SIDE), f"group {group}: {score:.3f}")
            for group, it, score in islice(own, 1 + MATCHES_ACROSS)
        ]
        for _, own in islice(groupby(zip(*members, strict=True), itemgetter(0)), GROUPS_SHOWN)
    )
    if len(rows):
        save_picture((out / SHEET).address, draw_sheet(tiles))
    else:
        out.remove(SHEET)
    return {"groups": len(sizes), "grouped": len(rows)}
