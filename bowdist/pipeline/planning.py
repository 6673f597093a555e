"""All that can be settled, and refused, before an image is read or a file is written."""

from dataclasses import dataclass

from bowdist.corpus.images import Corpus, Side
from bowdist.corpus.source import read_corpus
from bowdist.corpus.split import assign_sides, check_trainable
from bowdist.errors import InputError
from bowdist.pipeline.job import Job
from bowdist.recipes.loading import load_recipe
from bowdist.recipes.recipe import Recipe
from bowdist.reduction.ditc import Ditc
from bowdist.store.run_folder import RunFolder

MOST_TRAINING_IMAGES = 20_000
MOST_VALUES = 2**29  # in one float32 matrix: 2 GB


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    corpus: Corpus
    made_sides: dict[str, Side]  # of the images to which SOURCE gives none


def plan_run(job: Job) -> Plan:
    recipe = load_recipe(job.recipe, job.changes, words=job.words, kernel=job.kernel)
    listed = read_corpus(job.source, split=job.split)
    out = RunFolder(job.out)
    out.check_usable()
    earlier = out.recorded_sides(job.seed, job.test_share)
    corpus = assign_sides(listed, test_share=job.test_share, seed=job.seed, earlier=earlier)
    check_trainable(corpus)
    _check_size(recipe, corpus)
    pairs = zip(listed.images, corpus.images, strict=True)
    made = {new.key: new.side for old, new in pairs if new.side and not old.side}
    return Plan(recipe, corpus, earlier | made)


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
    if isinstance(recipe.reduction, Ditc):
        if max(widths) * classes > MOST_VALUES:
            raise InputError(
                f"DITC's table of {max(widths):,} bins by {classes:,} classes is over the limit "
                f"of {MOST_VALUES:,} values: use fewer words, or --recipe bow"
            )
        widths = [min(width, recipe.reduction.size) for width in widths]
    if sum(widths) * images > MOST_VALUES:
        raise InputError(
            f"{images:,} training vectors of {sum(widths):,} values are over the limit "
            f"of {MOST_VALUES:,} values: use fewer words, or --set reduction.kind=ditc"
        )
