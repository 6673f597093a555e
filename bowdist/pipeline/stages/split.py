"""Stage: the groups, the split and the folds of the images that could be read."""

from functools import cache

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.corpus.groups import joined_groups, partners, rows_of
from bowdist.corpus.headers import quoted
from bowdist.corpus.split import assign_splits, check_trainable, shortfalls
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError, warn
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.run import Run
from bowdist.pipeline.samples import with_folds, with_ranks
from bowdist.pipeline.shrinkage import refuse_unreadable
from bowdist.pipeline.stages.corpus import compare_with_last_run
from bowdist.pipeline.stages.near_copies import find_near_copies
from bowdist.storage.folder import Folder
from bowdist.store.splits import earlier_splits, read_split, record_split

_GIVEN = "given group"


def can_wait(job: TrainJob, images: ImageTable) -> Array:
    """Return a mask of the images on which nothing learned depends: those of a given test split."""
    is_needed = bool(job.folds) or (images.has("split", "") & images.has("fault", "")).any()
    waits: Array = images.has("split", "test") & (not is_needed)
    return waits


def refuse_losses(job: TrainJob, first: ImageTable, late: ImageTable) -> ImageTable:
    """Refuse a corpus of which too much is unreadable, and otherwise return those files."""
    images = first.extended(late)
    refuse_unreadable(images)
    compare_with_last_run(job, images)
    if vanished := set(images.classes) - images.usable.counts("label").keys():
        raise InputError(f"class {min(vanished)!r} has no readable image")
    return images.unusable.by_key()


def split_images(
    job: TrainJob, images: ImageTable, near_copies: Integers
) -> tuple[ImageTable, list[str]]:
    """Return the usable images, and the classes whose near copies could not be kept together.

    The table gets the columns `group`, `split`, `rank` and `fold`; and `leak`, which for a test
    image is the content hash of a training image that is in its group or a near copy, or else 0.
    """
    images = images.usable
    out, is_made, links = Folder.at(job.out), images.has("split", ""), rows_of(images, near_copies)
    recorded, given = read_split(out, job.seed, job.test_share), images.column("group")
    images, ungrouped = _split(job, images, earlier_splits(images, recorded), links)
    if images.classes:
        check_trainable(images)
        _warn_of_shortfalls(images, ungrouped, has_groups=bool(given.any()))
    made = images.with_columns({"group": given})[is_made]
    record_split(out, job.seed, job.test_share, made, recorded)

    images = _with_leaks(images.with_columns({_GIVEN: given}), links)
    return with_folds(images, job.seed), ungrouped


def add_test_images(
    run: Run, training: ImageTable, test: ImageTable, near_copies: Integers
) -> tuple[ImageTable, Integers]:
    """Join the images that waited to those that were split, and return all their near copies."""
    test = with_ranks(test.usable, run.seed)
    unjoined = training.with_columns({"group": training.column(_GIVEN)})
    images = unjoined.extended(test)
    near_copies = find_near_copies(run, images, near_copies, images.has("split", "test"))
    has_groups, links = bool(images.column("group").any()), rows_of(images, near_copies)
    images = images.with_columns({"group": joined_groups(images, links)})
    _warn_of_shortfalls(images, [], has_groups)
    return _with_leaks(images, links), near_copies


def _with_leaks(images: ImageTable, links: Integers) -> ImageTable:
    is_training = images.has("split", "train")
    rows = np.where(is_training, -1, partners(images.column("group"), links, is_training))
    return images.with_columns({"leak": np.where(rows < 0, 0, images.column("content")[rows])})


def _split(
    job: TrainJob, images: ImageTable, earlier: Integers, links: Integers
) -> tuple[ImageTable, list[str]]:
    """Leave out the links of each class that they would cost half its test images, or its folds."""

    def with_links(chosen: Array) -> ImageTable:
        grouped = images.with_columns({"group": joined_groups(images, links[chosen])})
        return assign_splits(grouped, earlier, test_share=job.test_share, seed=job.seed)

    without_any = cache(lambda: shortfalls(with_links(np.zeros(len(links), bool))))
    labels, is_ungrouped = images.labels, np.zeros(max(1, len(images.classes)), bool)
    while True:
        chosen = ~is_ungrouped[labels[links]].any(axis=1)
        split = with_links(chosen)
        if not images.classes or not chosen.any():
            break
        tested, is_stuck = shortfalls(split)
        is_short = 2 * tested < job.test_share * np.bincount(labels)
        is_lost = (is_stuck | is_short) & np.isin(np.arange(len(tested)), labels[links[chosen]])
        if is_lost.any():  # Only then is a second split worth its time.
            is_lost &= (2 * tested < without_any()[0]) | (is_stuck & ~without_any()[1])
        if not is_lost.any():
            break
        is_ungrouped |= is_lost
    return split, [images.classes[it] for it in np.flatnonzero(is_ungrouped)]


def _warn_of_shortfalls(images: ImageTable, ungrouped: list[str], has_groups: bool) -> None:
    if ungrouped:
        warn(
            f"the images of {quoted(ungrouped, most=5)} are so alike that too few groups of near "
            "copies would be left to split, so only byte-identical ones are kept together there, "
            "and accuracy on new images may be lower"
        )
    tested, _ = shortfalls(images)
    if has_groups and len(images.test) and not tested.all():
        untested = [images.classes[it] for it in np.flatnonzero(tested == 0)]
        warn(f"no group of {quoted(untested, most=5)} is tested on, so the figures leave that out")
