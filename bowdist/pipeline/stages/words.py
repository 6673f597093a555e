"""Stage: the words of every patch of the corpus, in each codebook that is counted."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import batched

from bowdist.codebook.learned import Codebook
from bowdist.corpus.table import ImageTable
from bowdist.pipeline.run import WORDS, Run, Words, cues_of
from bowdist.pipeline.sizes import check_room, word_bytes
from bowdist.runtime.mapping import map_partitions
from bowdist.runtime.step import Step
from bowdist.store.shards import Rows, Store

_IMAGES_AT_ONCE = 16


def assign_words(
    run: Run, images: ImageTable, codebooks: Sequence[Mapping[str, Codebook]]
) -> tuple[ImageTable, list[Words]]:
    """Quantise with the final codebooks, and the training images also with each fold's."""
    source, found, done = run.descriptors.store, [], set[Store]()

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
            where = images.has("split", "train") if number else None
            images = map_partitions(run, step, images, where=where, following=source, check=check)
            done.update(new.values())
    return images, found


def _quantise(words: Words, images: ImageTable) -> Iterator[dict[Store, Rows]]:
    missing = {
        it: words.codebooks[k] for k, it in words.stores.items() if not it.holds(images).all()
    }
    cues = cues_of(it.spec for it in missing.values())
    # One codebook at a time, which then stays in the CPU's cache.
    for some in batched(words.descriptors.read(images, cues), _IMAGES_AT_ONCE, strict=False):
        found = [[it.words(own[it.spec.features]) for own in some] for it in missing.values()]
        for rows in zip(*found, strict=True):
            yield {store: {WORDS: it} for store, it in zip(missing, rows, strict=True)}
