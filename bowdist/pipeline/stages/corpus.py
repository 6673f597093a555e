"""Stage: listing the corpus, and refusing all that can be refused before an image is decoded."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from bowdist.corpus.masks import attach_masks
from bowdist.corpus.source import read_corpus
from bowdist.corpus.split import check_groups, check_test_share, check_trainable
from bowdist.corpus.table import KEY_RANK, ImageTable
from bowdist.errors import InputError
from bowdist.features.extractor import Extractor
from bowdist.model.files import read_version
from bowdist.model.history import History
from bowdist.model.model import Model
from bowdist.pipeline.disk import Cues, fit_to_disk
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.listing import inspector
from bowdist.pipeline.run import Run
from bowdist.pipeline.shrinkage import refuse_shrinkage
from bowdist.pipeline.sizes import Sizes, worker_bytes
from bowdist.pipeline.stages.descriptors import choose_keeping, open_descriptors
from bowdist.pipeline.stages.levels import with_levels
from bowdist.recipes.extracting import open_extractor
from bowdist.recipes.loading import load_recipe
from bowdist.recipes.recipe import Recipe
from bowdist.runtime.cluster import Cluster
from bowdist.runtime.needs import Needs, folders_of, memory_limit
from bowdist.runtime.progress import Reporter
from bowdist.runtime.thread_cluster import ThreadCluster
from bowdist.storage.folder import Folder
from bowdist.store.cache import Cache
from bowdist.store.keys import key_of
from bowdist.store.work_folder import METRICS, WorkFolder

LARGE = 50_000  # files
MOST_DITC_VALUES = 2**29  # in one float32 table: 2 GB
SURELY_FITS = 2**30  # bytes


def recipe_of(job: TrainJob, kept: Model | None = None) -> Recipe:
    base = kept.recipe if kept else None
    return load_recipe(
        job.recipe, job.changes, words=job.words, kernel=job.kernel, features_of=base
    )


def plan_run(
    job: TrainJob,
    cluster: Cluster | None = None,
    *,
    given: ImageTable | None = None,
    cues: Cues | None = None,
) -> tuple[Run, ImageTable]:
    """Return a job's run and its images, having written nothing.

    Images that are `given` take the place of SOURCE, and may have no labels. `cues` are those to
    store, if other runs need more than this one. Without a cluster it only checks the job.
    """
    is_check, cluster = cluster is None, cluster or ThreadCluster(1, Reporter(quiet=True))
    recipe_of(job)
    check_test_share(job.test_share)
    out = WorkFolder(job.out)
    out.check_usable()
    if job.cache is not None:
        Folder.at(job.cache).check_writable(job.cache)
    current = History.read(out.models).current
    kept = read_version(out.models / current) if job.keep_codebook and current else None
    recipe, extractor = open_extractor(recipe_of(job, kept), kept.extractor if kept else None)
    key = partial(words_key, codebooks=recipe.used_codebooks)  # The model may have more.
    if kept and key(kept.recipe, kept.extractor) != key(recipe, extractor):
        raise InputError(
            f"--keep-codebook: the model in {out.path} has other features, codebooks or weighting "
            "than this recipe; train once without it"
        )

    cache = Cache(out.cache_folder(job.cache))
    images = given or list_corpus(job, cluster, cluster.reporter.note, cache)
    images = attach_masks(images, recipe.features.masks)
    images = images.with_columns({KEY_RANK: np.arange(len(images), dtype=np.int32)})
    compare_with_last_run(job, images)
    if images.classes or recipe.encoder_uses_labels:
        check_trainable(images)
    counts = images.counts("split")
    training = counts.get("train", 0) + round((1 - job.test_share) * counts.get("", 0))
    _check_size(sizes := Sizes(recipe, len(images.classes), max(1, training)))
    memory = max(sizes.worker, worker_bytes(extractor))  # which may hold a network
    needs = Needs(folders_of(images), memory, sizes.workers_together)
    if not kept and not is_check:
        recipe = with_levels(cluster, recipe, images)
        extractor = replace(extractor, sets=recipe.sets)
    keeps, is_large = choose_keeping(job.store_descriptors, extractor, images), len(images) > LARGE
    stored = open_descriptors(cache, extractor, cues or recipe.cues, keeps, is_large=is_large)
    run = Run(cluster, cache, needs, recipe=recipe, descriptors=stored, seed=job.seed)
    run = replace(run, kept=kept, is_large=is_large)
    return run if is_check else fit_to_disk(run, images), images


def list_corpus(
    job: TrainJob, cluster: Cluster, tell: Callable[[str], None], cache: Cache | None = None
) -> ImageTable:
    reason = "" if job.test_share else "as --test-share is 0"
    if job.out and always_trains_on_val(Folder.at(job.out)):
        reason = "as it always was in this run folder; a new folder would test on it"
    mapper = inspector(cluster, job.source, cache)
    images = read_corpus(job.source, mapper, job.hints, trains_on_val=reason, tell=tell)
    check_groups(images, job.test_share, "--ignore-groups splits without them")
    return images


def always_trains_on_val(out: Folder) -> bool:
    """Whether the first release began this run, which then goes on as it was."""
    metrics = out.read_json(METRICS)
    return metrics is not None and bool(metrics.get("always_trains_on_val", True))


def compare_with_last_run(job: TrainJob, images: ImageTable) -> None:
    """Refuse a source that has shrunk. Format 1's metrics do not give the classes' sizes."""
    remedy = "--allow-shrink trains without comparing the source with the last run's"
    if not job.allow_shrink and (metrics := Folder.at(job.out).read_sound(METRICS, remedy)):
        sizes = metrics.get("class_sizes") or dict.fromkeys(metrics["classes"], 0)
        total = metrics["images"]["train"] + metrics["images"]["test"]
        refuse_shrinkage(images, sizes, "label", total)


def words_key(recipe: Recipe, extractor: Extractor, codebooks: Iterable[str]) -> str:
    """Name the settings that decide some codebooks and the patch weights, wherever files are."""
    geometry = {name: extractor.geometry(name) for name in extractor.cues}
    specs = {name: recipe.used_codebooks.get(name) for name in codebooks}
    return key_of(geometry, specs, recipe.patch_weights)


def _check_size(sizes: Sizes) -> None:
    if sizes.ditc_bins * sizes.families > MOST_DITC_VALUES:
        raise InputError(
            f"DITC's table of {sizes.ditc_bins:,} bins by {sizes.families:,} classes is over the "
            f"limit of {MOST_DITC_VALUES:,} values: use the default recipe, or fewer words"
        )
    if sizes.driver > SURELY_FITS and sizes.driver > (limit := memory_limit()):
        if sizes.is_linear:
            remedy = "use fewer words, or a recipe with shorter vectors"
        elif sizes.recipe.can_be_linear:
            remedy = "--set classifier.solver=linear needs no kernel matrix"
        else:
            remedy = "use a recipe that needs no kernel matrix, such as late-fusion"
        raise InputError(
            f"{sizes.images:,} training images in {sizes.classes:,} classes need about "
            f"{sizes.driver / 1e9:,.1f} GB of memory here, where there are "
            f"{limit / 1e9:,.1f} GB: {remedy}"
        )
