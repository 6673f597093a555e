"""Stage: codebooks, from a sample of the training descriptors that stays on the workers."""

from collections.abc import Mapping, Sequence

from bowdist.codebook.forest import Forest
from bowdist.codebook.learned import Codebook
from bowdist.codebook.spec import CodebookSpec
from bowdist.errors import InputError
from bowdist.model.model import Model
from bowdist.pipeline.shards.shard_set import ShardSet, deal
from bowdist.pipeline.stages.refining import refine_rules
from bowdist.pipeline.stages.run import Run
from bowdist.pipeline.stages.sampling import Sample, draw_samples, take
from bowdist.store.entry import Entry

_MOST_PARTS = 32  # of a sample; every step brings each one's sums to the driver


def learn_codebooks(
    run: Run, fits: Sequence[ShardSet], kept: Model | None = None
) -> list[dict[str, Entry]]:
    """The codebooks for each of `fits`. One that uses no labels is the first's, and serves all."""
    training, specs = fits[0], run.recipe.used_codebooks
    for name, spec in specs.items():
        if spec.words > training.descriptor_count:
            raise InputError(
                f"the training images have {training.descriptor_count:,} descriptors, "
                f"fewer than the {spec.words:,} words of a codebook: lower codebooks.{name}.words"
            )
    forests = {name: it for name, it in specs.items() if it.uses_labels}
    if kept:
        final = {name: _store(run, it) for name, it in kept.codebooks.items()}
    else:
        final = _learn(run, training, {k: it for k, it in specs.items() if k not in forests})
        final |= _learn(run, training, forests)
    return [final, *(final | _learn(run, images, forests) for images in fits[1:])]


def load_codebooks(codebooks: Mapping[str, Entry]) -> dict[str, Codebook]:
    return {name: entry.load(Codebook) for name, entry in codebooks.items()}


def _store(run: Run, codebook: Codebook) -> Entry:
    entry = run.entry("codebooks", codebook)
    if run.pending({None: entry}):
        entry.save(codebook)
    return entry


def _learn(run: Run, images: ShardSet, specs: Mapping[str, CodebookSpec]) -> dict[str, Entry]:
    """They are either all forests, or none."""
    cluster, weights = run.cluster, run.recipe.patch_weights
    entries = {}
    for name, spec in specs.items():
        source = images.labelled_fingerprint if spec.uses_labels else images.fingerprint
        inputs = source, run.extractor.inputs, weights, run.seed
        entries[name] = run.entry("codebooks", spec, inputs)
    wanted = {name: specs[name] for name in run.pending(entries)}
    if not wanted:
        return entries

    arguments = images.classes, wanted, weights, images.descriptor_count, run.seed
    groups = deal(images.shards, min(cluster.slots(), _MOST_PARTS))
    parts = cluster.submit_each(draw_samples, groups, *arguments)
    if any(spec.uses_labels for spec in wanted.values()):
        forests = []
        for name, it in wanted.items():
            sample = cluster.submit_each(take, parts, name, 1)
            forests.append(cluster.submit(grow_forest, sample, it, run.seed, entries[name]))
        cluster.wait(forests, [1] * len(forests), "forests")
        return entries
    for name, rule, distortions in refine_rules(
        cluster, parts, wanted, images.descriptor_count, run.seed
    ):
        entries[name].save(Codebook(wanted[name], rule), distortions=distortions)
    return entries


def grow_forest(parts: Sequence[Sample], spec: CodebookSpec, seed: int, entry: Entry) -> None:
    sample, trees = Sample.merge(parts), spec.trees or 1
    forest = Forest.grow(sample.descriptors, sample.labels, trees, spec.words, seed)
    entry.save(Codebook(spec, forest))
