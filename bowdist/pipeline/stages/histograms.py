"""Stage: one vector for every image of the corpus."""

from collections.abc import Sequence

from bowdist.blocks import Block
from bowdist.encoding.encoder import Encoder
from bowdist.pipeline.shards.shard import Shard, Words
from bowdist.pipeline.shards.shard_set import ShardSet
from bowdist.pipeline.stages.disk import check_room
from bowdist.pipeline.stages.encoders import StoredEncoder
from bowdist.pipeline.stages.run import Run
from bowdist.pipeline.stages.sizes import vector_bytes
from bowdist.storage.folder import Folder


def store_histograms(run: Run, shards: Sequence[Shard], encoder: StoredEncoder) -> Folder:
    """Returns the folder of the shards' vectors."""
    folder = run.place("histograms", encoder.inputs)
    if pending := run.pending_shards(shards, folder):
        images, patches = sum(map(len, pending)), sum(shard.rows for shard in pending)
        classes = len({image.label for shard in shards for image in shard.images})
        size = images * vector_bytes(run.recipe, classes, patches / images)
        check_room(run.cache.folder, images, size)
        loaded = run.cluster.submit(StoredEncoder.load, encoder)
        run.cluster.map(store_shard, pending, encoder.words, loaded, folder)
    return folder


def encode_training(run: Run, training: ShardSet, encoder: StoredEncoder) -> list[Block]:
    """Vectors that serve only to make a choice, and so are not stored."""
    loaded = run.cluster.submit(StoredEncoder.load, encoder)
    return training.gather(run.cluster.map(encode_shard, training.shards, encoder.words, loaded))


def store_shard(shard: Shard, words: Words, encoder: Encoder, folder: Folder) -> None:
    shard.save_blocks(folder, encode_shard(shard, words, encoder))


def encode_shard(shard: Shard, words: Words, encoder: Encoder) -> list[Block]:
    needed = {name: words[name] for name in encoder.encoding.needed_codebooks}
    return encoder.encode(shard.bags(needed))
