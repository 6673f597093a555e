"""Stage: the groups, the split and the folds of the images that could be read."""

from bowdist.corpus.split import assign_splits, check_trainable
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.samples import with_folds
from bowdist.pipeline.shrinkage import refuse_unreadable
from bowdist.pipeline.stages.corpus import compare_with_last_run
from bowdist.storage.folder import Folder
from bowdist.store.splits import earlier_splits, read_split, record_split


def split_images(job: TrainJob, images: ImageTable) -> ImageTable:
    """Return the usable images, with the columns `group`, `split`, `rank` and `fold`."""
    refuse_unreadable(images)
    compare_with_last_run(job, images)
    images = images.usable
    if vanished := set(images.classes) - images.counts("label").keys():
        raise InputError(f"class {min(vanished)!r} has no readable image")

    out, is_made = Folder.at(job.out), images.has("split", "")
    recorded = read_split(out, job.seed, job.test_share)
    images = images.with_columns({"group": images.column("hash")})  # Copies stay together.
    earlier = earlier_splits(images, recorded)
    images = assign_splits(images, earlier, test_share=job.test_share, seed=job.seed)
    if images.classes:
        check_trainable(images)
    record_split(out, job.seed, job.test_share, images[is_made], recorded)
    return with_folds(images, job.seed)
