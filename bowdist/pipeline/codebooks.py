"""Stage: codebooks, from a sample of the training descriptors that stays on the workers."""

from collections.abc import Mapping, Sequence

from bowdist.codebook.forest import Forest
from bowdist.codebook.vocabulary import Quantiser, Vocabulary
from bowdist.errors import InputError
from bowdist.model.model import Model
from bowdist.pipeline.refining import refine_rules
from bowdist.pipeline.run import Run
from bowdist.pipeline.sampling import Sample, draw_samples, take
from bowdist.pipeline.shard_set import ShardSet, deal
from bowdist.store.entry import Entry

_MOST_PARTS = 32  # of a sample; every step brings each one's sums to the driver


def learn_codebooks(
    run: Run, fits: Sequence[ShardSet], kept: Model | None = None
) -> list[dict[str, Entry]]:
    """The codebooks for each of `fits`. One that uses no labels is the first's, and serves all."""
    training, vocabularies = fits[0], run.recipe.vocabularies
    for name, vocabulary in vocabularies.items():
        if vocabulary.words > training.descriptors:
            raise InputError(
                f"the training images have {training.descriptors:,} descriptors, fewer than the "
                f"{vocabulary.words:,} words of a codebook: lower codebooks.{name}.words"
            )
    forests = {name: it for name, it in vocabularies.items() if it.uses_labels}
    if kept:
        final = {name: _store(run, it) for name, it in kept.quantisers.items()}
    else:
        final = _learn(run, training, {k: it for k, it in vocabularies.items() if k not in forests})
        final |= _learn(run, training, forests)
    return [final, *(final | _learn(run, images, forests) for images in fits[1:])]


def load_quantisers(codebooks: Mapping[str, Entry]) -> dict[str, Quantiser]:
    return {name: entry.load(Quantiser) for name, entry in codebooks.items()}


def _store(run: Run, quantiser: Quantiser) -> Entry:
    entry = run.entry("codebooks", quantiser)
    if run.pending({None: entry}):
        entry.save(quantiser)
    return entry


def _learn(run: Run, images: ShardSet, vocabularies: Mapping[str, Vocabulary]) -> dict[str, Entry]:
    """They are either all forests, or none."""
    cluster, weights = run.cluster, run.recipe.patch_weights
    entries = {}
    for name, vocabulary in vocabularies.items():
        source = images.labelled_fingerprint if vocabulary.uses_labels else images.fingerprint
        inputs = source, run.extractor.inputs, weights, run.seed
        entries[name] = run.entry("codebooks", vocabulary, inputs)
    wanted = {name: vocabularies[name] for name in run.pending(entries)}
    if not wanted:
        return entries

    arguments = images.classes, wanted, weights, images.descriptors, run.seed
    groups = deal(images.shards, min(cluster.slots(), _MOST_PARTS))
    parts = cluster.submit_each(draw_samples, groups, *arguments)
    if any(vocabulary.uses_labels for vocabulary in wanted.values()):
        forests = []
        for name, it in wanted.items():
            sample = cluster.submit_each(take, parts, name, 1)
            forests.append(cluster.submit(grow_forest, sample, it, run.seed, entries[name]))
        cluster.wait(forests, [1] * len(forests), "forests")
        return entries
    for name, rule, distortions in refine_rules(
        cluster, parts, wanted, images.descriptors, run.seed
    ):
        entries[name].save(Quantiser(wanted[name], rule), distortions=distortions)
    return entries


def grow_forest(parts: Sequence[Sample], vocabulary: Vocabulary, seed: int, entry: Entry) -> None:
    sample, trees = Sample.merge(parts), vocabulary.trees or 1
    forest = Forest.grow(sample.descriptors, sample.labels, trees, vocabulary.words, seed)
    entry.save(Quantiser(vocabulary, forest))
