"""Stage: the words of every patch of the corpus, in each codebook."""

from collections.abc import Mapping, Sequence

from bowdist.arrays import Integers
from bowdist.codebook.learned import Codebook
from bowdist.pipeline.shards.intake import writing_order
from bowdist.pipeline.shards.shard import Shard, Unquantised, Words
from bowdist.pipeline.stages.codebooks import load_codebooks
from bowdist.pipeline.stages.disk import check_room
from bowdist.pipeline.stages.extraction import Described
from bowdist.pipeline.stages.run import Run
from bowdist.pipeline.stages.sizes import word_bytes
from bowdist.storage.folder import Folder
from bowdist.store.entry import Entry


def assign_words(
    run: Run, described: Described, codebooks: Sequence[Mapping[str, Entry]]
) -> list[Words]:
    """The words for each fit's codebooks. Those of a fold are needed only for training images."""
    final = _assign(run, described.shards, codebooks[0])
    return [
        final if it == codebooks[0] else _assign(run, described.training.shards, it)
        for it in codebooks
    ]


def _assign(run: Run, shards: Sequence[Shard], codebooks: Mapping[str, Entry]) -> Words:
    specs = run.recipe.used_codebooks
    # By content, so that a codebook which a model kept finds the words that it gave before.
    places = {
        k: run.place("words", it.content, run.extractor.inputs) for k, it in codebooks.items()
    }
    counted = {name: it for name, it in places.items() if not specs[name].residuals}
    pending = dict.fromkeys(it for at in counted.values() for it in run.pending_shards(shards, at))
    if pending:
        size = sum(shard.rows for shard in pending) * word_bytes(run.recipe)
        check_room(run.cache.folder, sum(map(len, pending)), size)
        loaded = run.cluster.submit(load_codebooks, {it: codebooks[it] for it in counted})
        # Against the order of writing, to meet all that the system still has in memory.
        latest_first = sorted(pending, key=lambda it: writing_order(it.images[0]), reverse=True)
        run.cluster.map(quantise_shard, latest_first, loaded, counted)
    return {
        name: counted.get(name) or Unquantised(specs[name], codebooks[name], place.name)
        for name, place in places.items()
    }


def quantise_shard(
    shard: Shard, codebooks: Mapping[str, Codebook], folders: Mapping[str, Folder]
) -> None:
    words: dict[str, list[Integers]] = {k: [] for k, it in folders.items() if not shard.find_in(it)}
    for patches in shard.patches({cue for it in words for cue in codebooks[it].spec.cues}):
        for name, found in words.items():
            found.append(codebooks[name].words(patches))
    for name, found in words.items():
        shard.save_words(folders[name], found)
