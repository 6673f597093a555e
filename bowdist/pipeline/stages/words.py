"""Stage: the words of the corpus's patches, in each codebook that is counted."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from bowdist.arrays import Array
from bowdist.codebook.learned import Codebook, with_words
from bowdist.corpus.table import ImageTable
from bowdist.pipeline.disk import check_room, word_bytes
from bowdist.pipeline.run import WORDS, Run, Words, cues_of
from bowdist.runtime.mapping import map_partitions
from bowdist.runtime.step import Step
from bowdist.store.shards import Rows, Store


def assign_words(
    run: Run,
    images: ImageTable,
    codebooks: Sequence[Mapping[str, Codebook]],
    where: Array | None = None,
) -> tuple[ImageTable, list[Words]]:
    """Quantise with the final codebooks, and the training images also with each fold's.

    `where` is a mask of the only images whose words are to be stored.
    """
    source, found, done = run.descriptors.thumbnails, [], set[Store]()

    def check(new: ImageTable) -> None:
        count, recipe = partial(run.descriptors.count, new), run.recipe
        size = sum(count(it) * word_bytes(recipe, it) for it in recipe.cues)
        check_room(run.cache.folder, size / len(new), new)

    for number, own in enumerate(codebooks):
        # By content, so that a codebook which a model kept finds the words that it gave before.
        stores = {
            name: run.cache.store("words", [own[name], source.name], {WORDS: 1}, {WORDS: "patch"})
            for name in sorted(run.recipe.counted_codebooks)
        }
        found.append(Words(run.descriptors, own, stores))
        if new := {name: it for name, it in stores.items() if it not in done}:
            step = Step(partial(_quantise, Words(run.descriptors, own, new)), list(new.values()))
            rows = images.has("split", "train") if number and where is None else where
            images = map_partitions(run, step, images, where=rows, following=source, check=check)
            done.update(new.values())
    return images, found


def _quantise(words: Words, images: ImageTable) -> Iterator[dict[Store, Rows]]:
    lacking = (name for name, it in words.stores.items() if not it.holds(images).all())
    codebooks = {name: words.codebooks[name] for name in lacking}
    described = words.descriptors.read(images, cues_of(it.spec for it in codebooks.values()))
    return (words.rows_of(found) for _, found in with_words(described, codebooks))
