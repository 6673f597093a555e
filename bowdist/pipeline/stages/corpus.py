"""Stage: listing the corpus, and refusing all that can be refused before an image is decoded."""

from typing import NamedTuple

from bowdist.corpus.inspection import Mapper
from bowdist.corpus.masks import attach_masks
from bowdist.corpus.source import read_corpus
from bowdist.corpus.split import check_test_share, check_trainable
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.features.extractor import Extractor
from bowdist.model.files import read_version
from bowdist.model.history import History
from bowdist.model.model import Model
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.shrinkage import Census, refuse_shrinkage
from bowdist.pipeline.sizes import Sizes
from bowdist.recipes.color_names import read_color_names
from bowdist.recipes.loading import load_recipe
from bowdist.recipes.recipe import Recipe
from bowdist.runtime.needs import Needs, folders_of, memory_limit
from bowdist.storage.folder import Folder
from bowdist.store.keys import key_of
from bowdist.store.work_folder import METRICS, WorkFolder

MOST_DITC_VALUES = 2**29  # in one float32 table: 2 GB
SURELY_FITS = 2**30  # bytes


class Plan(NamedTuple):
    """What a run will do. It takes the codebooks and patch weights of any `kept` model."""

    recipe: Recipe
    extractor: Extractor
    images: ImageTable
    kept: Model | None
    needs: Needs


def recipe_of(job: TrainJob, kept: Model | None = None) -> Recipe:
    features_of = kept.recipe if kept else None
    return load_recipe(
        job.recipe, job.changes, words=job.words, kernel=job.kernel, features_of=features_of
    )


def plan_run(job: TrainJob, mapper: Mapper = map, given: ImageTable | None = None) -> Plan:
    """Images that are `given` take the place of SOURCE, and may have no labels."""
    recipe_of(job)
    check_test_share(job.test_share)
    out = WorkFolder(job.out)
    out.check_usable()
    if job.cache is not None:
        Folder.at(job.cache).check_writable(job.cache)
    current = History.read(out.models).current
    kept = read_version(out.models / current) if job.keep_codebook and current else None
    recipe = recipe_of(job, kept)
    features = recipe.features
    color_names = read_color_names(features.color_names) if features.color_names else None
    extractor = Extractor(recipe.sets, recipe.cues, color_names)
    if kept and _kept_settings(kept.recipe, kept.extractor) != _kept_settings(recipe, extractor):
        raise InputError(
            f"--keep-codebook: the model in {out.path} has other features, codebooks or weighting "
            "than this recipe; train once without it"
        )

    images = given or read_corpus(job.source, mapper, split=job.split)
    if features.masks is not None:
        images = attach_masks(images, features.masks)
    refuse_shrinkage(last_census(job), images)
    if images.classes or recipe.encoder_uses_labels:
        check_trainable(images)
    counts = images.counts("split")
    training = counts.get("train", 0) + round((1 - job.test_share) * counts.get("", 0))
    _check_size(sizes := Sizes(recipe, len(images.classes), max(1, training)))
    needs = Needs(folders_of(images), sizes.worker, sizes.workers_together)
    return Plan(recipe, extractor, images, kept, needs)


def last_census(job: TrainJob) -> Census | None:
    """Count what the last finished run trained and tested on, unless the job accepts any loss."""
    remedy = "--allow-shrink trains without comparing the source with the last run's"
    if job.allow_shrink or not (metrics := Folder.at(job.out).read_sound(METRICS, remedy)):
        return None
    return Census.of_metrics(metrics)


def _kept_settings(recipe: Recipe, extractor: Extractor) -> str:
    geometry = {name: extractor.geometry(name) for name in extractor.cues}
    return key_of(geometry, recipe.used_codebooks, recipe.patch_weights)


def _check_size(sizes: Sizes) -> None:
    if sizes.ditc_bins * sizes.classes > MOST_DITC_VALUES:
        raise InputError(
            f"DITC's table of {sizes.ditc_bins:,} bins by {sizes.classes:,} classes is over the "
            f"limit of {MOST_DITC_VALUES:,} values: use --recipe late-fusion, or fewer words"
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
