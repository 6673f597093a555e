"""All that can be settled, and refused, before an image is read or a file is written."""

from dataclasses import dataclass, replace

from bowdist.corpus.images import Corpus, Side
from bowdist.corpus.masks import attach_masks
from bowdist.corpus.source import read_corpus
from bowdist.corpus.split import assign_sides, check_trainable
from bowdist.encoding.pooling import WIDEST_BUILT
from bowdist.errors import InputError
from bowdist.features.extractor import Extractor
from bowdist.pipeline.job import Job
from bowdist.recipes.color_names import read_color_names
from bowdist.recipes.loading import load_recipe
from bowdist.recipes.recipe import Recipe
from bowdist.store.folder import Folder
from bowdist.store.run_folder import RunFolder

MOST_TRAINING_IMAGES = 20_000
MOST_VALUES = 2**29  # in one float32 matrix: 2 GB


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    extractor: Extractor
    corpus: Corpus
    made_sides: dict[str, Side]  # of the images to which SOURCE gives none


def plan_run(job: Job) -> Plan:
    recipe = load_recipe(job.recipe, job.changes, words=job.words, kernel=job.kernel)
    features = recipe.features
    color_names = read_color_names(features.color_names) if features.color_names else None
    listed = read_corpus(job.source, split=job.split)
    if features.masks is not None:
        listed = replace(listed, images=tuple(attach_masks(listed.images, features.masks)))
    out = RunFolder(job.out)
    out.check_usable()
    if job.cache is not None:
        Folder.at(job.cache).check_writable(job.cache)
    earlier = out.recorded_sides(job.seed, job.test_share)
    corpus = assign_sides(listed, test_share=job.test_share, seed=job.seed, earlier=earlier)
    check_trainable(corpus)
    _check_size(recipe, corpus)
    pairs = zip(listed.images, corpus.images, strict=True)
    made = {new.key: new.side for old, new in pairs if new.side and not old.side}
    extractor = Extractor(features, tuple(recipe.cues), color_names)
    return Plan(recipe, extractor, corpus, earlier | made)


def _check_size(recipe: Recipe, corpus: Corpus) -> None:
    images = sum(image.side == "train" for image in corpus.images)
    if images > MOST_TRAINING_IMAGES:
        raise InputError(
            f"{images:,} training images are more than the {MOST_TRAINING_IMAGES:,} "
            "whose kernel matrix fits in memory"
        )
    classes = len(corpus.classes)
    _, parts = recipe.encoding.shape(recipe.words, classes)
    widths = [parts * recipe.words[name] for name in recipe.encoding.codebooks]
    if recipe.compression:
        if max(widths) * classes > MOST_VALUES:
            raise InputError(
                f"DITC's table of {max(widths):,} bins by {classes:,} classes is over the limit "
                f"of {MOST_VALUES:,} values: use fewer words, or --recipe late-fusion"
            )
        widths = [min(width, recipe.compression.size) for width in widths]
    widths += [recipe.words[name] for name in recipe.encoding.plain]
    builds_all = recipe.mining or recipe.classifier.fusion == "lrff"
    built = sum(width for width in widths if width <= WIDEST_BUILT or builds_all)
    built += classes * recipe.mining.counts_per_class if recipe.mining else 0
    if built * images > MOST_VALUES:
        raise InputError(
            f"{images:,} training vectors of {built:,} values are over the limit "
            f"of {MOST_VALUES:,} values: use fewer words, or --set reduction.kind=ditc"
        )
