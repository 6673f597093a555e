"""Stage: listing an index's images, with binary codes if they are many."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.corpus.images import ImageFile
from bowdist.errors import InputError
from bowdist.pipeline.shards.shard import Shard
from bowdist.pipeline.shards.shard_set import ShardSet
from bowdist.pipeline.workers.cluster import Cluster
from bowdist.search.catalogue import Catalogue, Codes, Paths
from bowdist.search.codes import Coder, inverse_lengths
from bowdist.search.index import VECTORS, Index
from bowdist.store.fingerprints import mark_of

FEWEST_CODED = 5000  # images, which is also how many the coder learns from

_GROWTH = 4  # after which the coder is learned again

_Coded = tuple[Integers, Integers]  # a shard's bits and marks


def update_catalogue(
    cluster: Cluster, index: Index, shards: Sequence[Shard], new: Collection[ImageFile]
) -> int:
    """Returns the number of paths that are no longer in it."""
    catalogue = Catalogue(
        shards=[it.entry.folder.address.removeprefix(f"{index.folder.address}/") for it in shards],
        starts=np.cumsum([0, *map(len, shards[:-1])]),
        rows=np.concatenate([_rows_of(shard) for shard in shards]),
        paths=Paths.of([image.path for shard in shards for image in shard.images]),
    )
    before = earlier = None
    with suppress(InputError):  # It is damaged.
        earlier = before.catalogue() if (before := Index.read(index.folder)) else None
    if len(catalogue) >= FEWEST_CODED:
        alike = earlier if before and before.embedder_name == index.embedder_name else None
        catalogue = replace(catalogue, codes=_code(cluster, catalogue, shards, alike, set(new)))
    index.publish(catalogue, before)
    return len(earlier.paths.places() - catalogue.paths.places()) if earlier else 0


def _code(
    cluster: Cluster,
    catalogue: Catalogue,
    shards: Sequence[Shard],
    earlier: Catalogue | None,
    new: set[ImageFile],
) -> Codes:
    named = dict(zip(catalogue.shards, shards, strict=True))
    coded: dict[str, _Coded] = {}
    if earlier and (codes := earlier.codes) and len(catalogue) < _GROWTH * codes.learned_at:
        coder, learned_at = codes.coder, codes.learned_at
        for name, page in earlier.pages():
            places = {row: at for at, row in enumerate(earlier.rows[page].tolist(), page.start)}
            shard = named.get(name)
            if shard and new.isdisjoint(shard.images) and places.keys() >= set(_rows_of(shard)):
                kept = [places[row] for row in _rows_of(shard)]
                coded[name] = codes.bits[kept], codes.marks[kept]
    else:
        sample = ShardSet(tuple(shards), ()).sample(FEWEST_CODED, seed=0)
        (vectors,) = sample.gather(cluster.map(read_vectors, sample.shards))
        coder, learned_at = Coder.learn(np.asarray(vectors, np.float32)), len(catalogue)
    if pending := {name: shard for name, shard in named.items() if name not in coded}:
        results = cluster.map(code_shard, list(pending.values()), cluster.share(coder))
        coded.update(zip(pending, results, strict=True))
    bits, marks = map(np.concatenate, zip(*map(coded.__getitem__, named), strict=True))
    return Codes(coder, learned_at, bits, inverse_lengths(bits), marks)


def _rows_of(shard: Shard) -> list[int]:
    return [span.start for span in shard.spans]


def read_vectors(shard: Shard) -> list[Floats]:
    """As one block."""
    return [shard.entry.read(VECTORS)[_rows_of(shard)]]


def code_shard(shard: Shard, coder: Coder) -> _Coded:
    (vectors,) = read_vectors(shard)
    marks = np.array([mark_of(row.tobytes()) for row in vectors], np.uint64)
    return coder(vectors.astype(np.float32)), marks
