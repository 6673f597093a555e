"""Learning from listed images in threads, with no cluster, and leaving no run folder behind."""

from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

from bowdist.corpus.groups import NO_LINKS
from bowdist.corpus.split import check_groups
from bowdist.corpus.table import ImageTable
from bowdist.model.model import Describer
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.resuming import work_in
from bowdist.pipeline.run import Run
from bowdist.pipeline.samples import with_folds
from bowdist.pipeline.stages.classifier import fit_model
from bowdist.pipeline.stages.corpus import plan_run
from bowdist.pipeline.stages.descriptors import describe
from bowdist.pipeline.stages.histograms import store_vectors
from bowdist.pipeline.stages.near_copies import find_near_copies
from bowdist.pipeline.stages.split import split_images
from bowdist.pipeline.train import learn_encoders
from bowdist.runtime.progress import Reporter
from bowdist.runtime.thread_cluster import ThreadCluster
from bowdist.simd.jit import THREADS
from bowdist.storage.folder import Folder
from bowdist.store.work_folder import WorkFolder


def learn(job: TrainJob, lister: Callable[[Folder], ImageTable], *, classifies: bool) -> Describer:
    """Return a model, or only its describer. `lister` may save images in the folder it gets."""
    with TemporaryDirectory(prefix="bowdist-") as scratch:
        job = job.model_copy(update={"out": f"{scratch}/run", "test_share": 0})
        with ThreadCluster(job.workers or THREADS, Reporter(quiet=True)) as cluster:
            given = lister(Folder.at(job.cache or scratch))
            check_groups(given, job.test_share, "fit without `groups`")
            run, images = plan_run(job, cluster, given=given)
            return work_in(WorkFolder(job.out), run, partial(_learn, job, images, classifies))


def _learn(job: TrainJob, listed: ImageTable, classifies: bool, run: Run) -> Describer:
    for file in (listed := describe(run, listed)).skipped():
        raise file.error()  # The caller has no other way to hear of it.
    near_copies = find_near_copies(run, listed) if listed.classes else NO_LINKS
    images, _ = split_images(job, listed, near_copies)
    images, encoders, _ = learn_encoders(run, _with_folds_by_place(images, job.seed))
    words, encoder = encoders[0]
    if not classifies:
        return Describer(run.descriptors.extractor, words.codebooks, encoder)
    images, vectors = store_vectors(run, images, words, encoder)
    return fit_model(run, images, encoders, vectors, WorkFolder(job.out).models)[1]


def _with_folds_by_place(images: ImageTable, seed: int) -> ImageTable:
    """Draw by the caller's order, since a file and an array of its pixels differ in content."""
    stand_ins = {"content": images.column("place"), "own content": images.column("content")}
    images = with_folds(images.with_columns(stand_ins), seed)
    return images.with_columns({"content": images.column("own content")})
