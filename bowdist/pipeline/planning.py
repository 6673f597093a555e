"""All that can be settled, and refused, before an image is decoded or a file is written."""

from dataclasses import dataclass, replace

from bowdist.corpus.images import Corpus, Side
from bowdist.corpus.masks import attach_masks
from bowdist.corpus.source import read_corpus
from bowdist.corpus.split import assign_sides, check_trainable
from bowdist.errors import InputError
from bowdist.features.extractor import Extractor
from bowdist.model.files import read_version
from bowdist.model.history import History
from bowdist.model.model import Model
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.shrinkage import Census, refuse_shrinkage
from bowdist.pipeline.stages.run import Run
from bowdist.pipeline.stages.sizes import Sizes
from bowdist.pipeline.workers.cluster import Cluster
from bowdist.pipeline.workers.needs import Needs, folders_of
from bowdist.recipes.color_names import read_color_names
from bowdist.recipes.loading import load_recipe
from bowdist.recipes.recipe import Recipe
from bowdist.storage.folder import Folder
from bowdist.store.fingerprints import fingerprint
from bowdist.store.run_folder import METRICS, RunFolder

MOST_DITC_VALUES = 2**29  # in one float32 table: 2 GB
SURELY_FITS = 2**30  # bytes


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    extractor: Extractor
    corpus: Corpus
    made_sides: dict[str, Side]  # of the images to which SOURCE gives none
    kept: Model | None  # whose codebooks and patch weights are not learned again
    needs: Needs

    def run(self, job: TrainJob, cluster: Cluster) -> Run:
        return Run(
            cache=RunFolder(job.out).cache(job.cache),
            cluster=cluster,
            recipe=self.recipe,
            extractor=self.extractor,
            seed=job.seed,
            stores_descriptors=job.store_descriptors,
        )


def recipe_of(job: TrainJob) -> Recipe:
    return load_recipe(job.recipe, job.changes, words=job.words, kernel=job.kernel)


def plan_run(job: TrainJob, given: Corpus | None = None) -> Plan:
    """Images that are `given` take the place of SOURCE, and may have no labels."""
    recipe = recipe_of(job)
    features = recipe.features
    color_names = read_color_names(features.color_names) if features.color_names else None
    listed = given or read_corpus(job.source, split=job.split)
    if features.masks is not None:
        listed = replace(listed, images=tuple(attach_masks(listed.images, features.masks)))
    out = RunFolder(job.out)
    out.check_usable()
    history = History.read(out.models)
    refuse_shrinkage(last_census(job), Census.by_class(listed.images), listed.skipped)
    if job.cache is not None:
        Folder.at(job.cache).check_writable(job.cache)
    earlier = out.recorded_sides(job.seed, job.test_share)
    corpus = assign_sides(listed, test_share=job.test_share, seed=job.seed, earlier=earlier)
    if corpus.classes or recipe.encoder_uses_labels:
        check_trainable(corpus)
    sizes = Sizes(recipe, len(corpus.classes), sum(it.side == "train" for it in corpus.images))
    _check_size(sizes)
    pairs = zip(listed.images, corpus.images, strict=True)
    made = {new.key: new.side for old, new in pairs if new.side and not old.side}
    extractor = Extractor(features, tuple(recipe.cues), color_names)
    kept = _model_to_keep(out, history, recipe, extractor) if job.keep_codebook else None
    needs = Needs(folders_of(corpus.images), sizes.worker, sizes.workers_together)
    return Plan(recipe, extractor, corpus, earlier | made, kept, needs)


def last_census(job: TrainJob) -> Census | None:
    """What the last finished run trained and tested on, unless the job accepts any loss."""
    remedy = "--allow-shrink trains without comparing the source with the last run's"
    if job.allow_shrink or not (metrics := RunFolder(job.out).folder.read_sound(METRICS, remedy)):
        return None
    return Census.of_metrics(metrics)


def _model_to_keep(
    out: RunFolder, history: History, recipe: Recipe, extractor: Extractor
) -> Model | None:
    """None before the first run has finished."""
    if history.current is None:
        return None
    model = read_version(out.models / history.current)
    settings = [
        fingerprint(its.inputs, it.used_codebooks, it.patch_weights)
        for it, its in ((model.recipe, model.extractor), (recipe, extractor))
    ]
    if settings[0] != settings[1]:
        raise InputError(
            f"--keep-codebook: the model in {out.path} has other features, codebooks or weighting "
            "than this recipe; train once without it"
        )
    return model


def _check_size(sizes: Sizes) -> None:
    if sizes.ditc_bins * sizes.classes > MOST_DITC_VALUES:
        raise InputError(
            f"DITC's table of {sizes.ditc_bins:,} bins by {sizes.classes:,} classes is over the "
            f"limit of {MOST_DITC_VALUES:,} values: use --recipe late-fusion, or fewer words"
        )
    if sizes.driver <= SURELY_FITS:
        return
    from distributed import system  # Slow to import, but it knows a container's limit.

    if sizes.driver > system.MEMORY_LIMIT:
        if sizes.is_linear:
            remedy = "use fewer words, or a recipe with shorter vectors"
        elif sizes.recipe.can_be_linear:
            remedy = "--set classifier.solver=linear needs no kernel matrix"
        else:
            remedy = "use a recipe that needs no kernel matrix, such as late-fusion"
        raise InputError(
            f"{sizes.images:,} training images in {sizes.classes:,} classes need about "
            f"{sizes.driver / 1e9:,.1f} GB of memory here, where there are "
            f"{system.MEMORY_LIMIT / 1e9:,.1f} GB: {remedy}"
        )
