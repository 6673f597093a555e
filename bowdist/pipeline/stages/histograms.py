"""Stage: one vector for every image of the corpus."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from bowdist.arrays import Array
from bowdist.blocks import Block, Factored, stack_each
from bowdist.codebook.learned import Bags, make_bags, with_words
from bowdist.corpus.table import ImageTable
from bowdist.encoding.base import BlockShape
from bowdist.encoding.encoder import Encoder
from bowdist.encoding.pooling import FactoredPooling
from bowdist.pipeline.disk import check_room
from bowdist.pipeline.run import Run, Vectors, Words
from bowdist.pipeline.sizes import vector_bytes
from bowdist.pipeline.stages.descriptors import Described, describe
from bowdist.pipeline.stages.words import assign_words
from bowdist.runtime.mapping import cut_by_shard, map_partitions, map_step
from bowdist.runtime.step import Step
from bowdist.store.shards import Rows, Store


def store_vectors(
    run: Run, images: ImageTable, words: Words, encoder: Encoder, where: Array | None = None
) -> tuple[ImageTable, Vectors]:
    shapes, source = run.recipe.blocks(len(images.classes)), run.descriptors.thumbnails
    vectors = _open_vectors(run, shapes, words, encoder)

    def check(new: ImageTable) -> None:
        patches = max(run.descriptors.count(new, it) for it in run.recipe.cues) / len(new)
        check_room(run.cache.folder, vector_bytes(shapes, patches, run.float_bytes), new)

    step = Step(partial(_store, words, encoder, vectors), [vectors.store])
    return map_partitions(run, step, images, where=where, following=source, check=check), vectors


def encode_files(
    run: Run, images: ImageTable, words: Words, encoder: Encoder, vectors: Vectors
) -> ImageTable:
    """Take listed files to their vectors. One that is new is read once, and stays in memory."""
    encode = partial(_store_all, words, encoder, vectors, not run.is_large)
    images = describe(run, images, encode, [*words.stores.values(), vectors.store])
    if vectors.store.holds(images)[images.has("fault", "")].all():
        return images
    if not run.is_large:
        images, _ = assign_words(run, images, [words.codebooks])
    return store_vectors(run, images, words, encoder)[0]


def _open_vectors(
    run: Run, shapes: Sequence[BlockShape], words: Words, encoder: Encoder
) -> Vectors:
    factored = (it for it in encoder.poolings if isinstance(it, FactoredPooling))
    forms: list[Factored | None] = []
    arrays, dimensions = [], dict[str, str]()
    for index, shape in enumerate(shapes):
        if shape.is_factored:
            pooling, empty = next(factored), (np.empty((0, 0), np.uint32), np.empty((0, 0)))
            forms.append(
                Factored(*empty, pooling.membership, pooling.words, encoder.encoding.power)
            )
            dimensions |= {f"block{index}_{it}": f"block{index}_cell" for it in ("cells", "counts")}
        else:
            forms.append(None)
            arrays.append(f"block{index}")
    read = {name: words.codebooks[name] for name in encoder.encoding.needed_codebooks}
    versions = dict.fromkeys([*arrays, *dimensions], 1)
    pooled = enumerate(shapes[: len(shapes) - len(encoder.encoding.vectors)])
    halved = tuple(at for at, it in pooled if run.is_large and not (it.is_signed or it.is_factored))
    inputs = run.descriptors.name, read, encoder, halved
    return Vectors(run.cache.store("histograms", inputs, versions, dimensions), forms, halved)


def gather_vectors(run: Run, images: ImageTable, words: Words, encoder: Encoder) -> list[Block]:
    """Compute vectors that serve only to make a choice, and so are not stored."""
    tasks = cut_by_shard(run.descriptors.thumbnails, images, np.arange(len(images)), 128)
    outcomes = map_step(run.cluster, Step(partial(_encode, words, encoder)), images, tasks)
    blocks, order = stack_each([it for _, it in outcomes]), np.argsort(np.concatenate(tasks))
    return [block[order] for block in blocks]


def _bags(words: Words, encoder: Encoder, images: ImageTable) -> Iterator[Bags]:
    vectors = encoder.encoding.vectors
    return words.bags(images, encoder.takes_words, encoder.takes_descriptors, vectors)


def _encode(words: Words, encoder: Encoder, images: ImageTable) -> list[Block]:
    return encoder.encode(_bags(words, encoder, images))


def _store(
    words: Words, encoder: Encoder, vectors: Vectors, images: ImageTable
) -> Iterator[dict[Store, Rows]]:
    return (vectors.rows_of(encoder.blocks_of(it)) for it in _bags(words, encoder, images))


def _store_all(
    words: Words,
    encoder: Encoder,
    vectors: Vectors,
    keeps_words: bool,
    described: Iterable[Described],
) -> Iterator[tuple[Described, dict[Store, Rows]]]:
    for patches, found in with_words(described, {it: words.codebooks[it] for it in words.stores}):
        bags = make_bags(patches, words.codebooks, found, encoder.takes_descriptors)
        rows = vectors.rows_of(encoder.blocks_of(bags))
        yield patches, rows | words.rows_of(found if keeps_words else {})
