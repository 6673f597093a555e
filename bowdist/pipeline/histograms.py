"""Stage: one vector for every image of the corpus."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bowdist.arrays import Floats
from bowdist.encoding.encoder import Encoder
from bowdist.pipeline.encoders import StoredEncoder
from bowdist.pipeline.run import Run
from bowdist.pipeline.shards import Shard, ShardSet
from bowdist.store.folder import Folder

VECTORS = "vectors"


def store_histograms(
    run: Run, shards: Sequence[Shard], words: Mapping[str, Folder], encoder: StoredEncoder
) -> Folder:
    """Returns the folder of the shards' vectors."""
    folder = run.place("histograms", encoder.fingerprints)
    if pending := list(run.pending({shard: shard.entry_in(folder) for shard in shards})):
        run.cluster.map(store_shard, pending, words, run.cluster.submit(encoder.load), folder)
    return folder


def encode_training(
    run: Run, training: ShardSet, words: Mapping[str, Folder], encoders: Sequence[Any]
) -> list[Floats]:
    """Vectors that serve only to make a choice, from each of some encoders or their futures."""
    by_shard = run.cluster.map(encode_shard, training.shards, words, encoders)
    return [training.gather(rows) for rows in zip(*by_shard, strict=True)]


def store_shard(
    shard: Shard, words: Mapping[str, Folder], encoder: Encoder, folder: Folder
) -> None:
    (vectors,) = encode_shard(shard, words, [encoder])
    shard.entry_in(folder).write({VECTORS: vectors})


def encode_shard(
    shard: Shard, words: Mapping[str, Folder], encoders: Sequence[Encoder]
) -> list[Floats]:
    bags = list(shard.bags({name: words[name] for name in encoders[0].encoding.needed_codebooks}))
    return [np.stack([encoder.encode(bag) for bag in bags]) for encoder in encoders]
