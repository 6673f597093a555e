"""Stage: codebooks, from a sample of the training descriptors that stays on the workers."""

from collections.abc import Mapping, Sequence
from itertools import chain

from bowdist.codebook.learned import Codebook
from bowdist.codebook.sample import Sample
from bowdist.codebook.spec import CodebookSpec, Quantiser
from bowdist.corpus.lookup import is_in
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.pipeline.run import Run, deal
from bowdist.pipeline.samples import codebook_samples, images_key
from bowdist.pipeline.solvers.refining import refine
from bowdist.pipeline.solvers.sampling import draw_samples, take
from bowdist.pipeline.stages.descriptors import keep_descriptors
from bowdist.store.keys import key_of

_VERSION = 2  # of how the sample is drawn and refined
_MOST_PARTS = 32  # of a sample; every step brings each one's sums to the driver

type Codebooks = dict[str, Codebook]
type Distortions = dict[str, Sequence[float]]


def learn_codebooks(
    run: Run, images: ImageTable
) -> tuple[ImageTable, list[Codebooks], Distortions]:
    """Learn from a sample of the training images, whose descriptors are stored first.

    Returns the table; the final codebooks, then any for each fold; and the final ones' distortions.
    Only a codebook that learns from labels is learned again for a fold.
    """
    specs, kept, uses_labels = run.recipe.used_codebooks, run.kept, run.recipe.encoder_uses_labels
    if not kept:
        drawn = codebook_samples(images.training, uses_labels)[0].column("content")
        images = keep_descriptors(run, images, is_in(images.column("content"), drawn))
    sample, *by_fold = codebook_samples(images.training, uses_labels)
    for name, spec in specs.items():
        if spec.words > (count := run.descriptors.count(sample, spec.features)):
            raise InputError(
                f"the training images have {count:,} descriptors, "
                f"fewer than the {spec.words:,} words of a codebook: lower codebooks.{name}.words"
            )
    final, distortions = (
        ({it: kept.codebooks[it] for it in specs}, {}) if kept else _learn(run, sample, specs)
    )
    labelled = {name: it for name, it in specs.items() if it.uses_labels}
    return images, [final, *(final | _learn(run, it, labelled)[0] for it in by_fold)], distortions


def _learn(
    run: Run, images: ImageTable, specs: Mapping[str, CodebookSpec]
) -> tuple[Codebooks, Distortions]:
    cluster, weights, source = run.cluster, run.recipe.patch_weights, run.descriptors.name
    keys = {}
    for name, it in specs.items():
        drawn_from = images_key(images, labelled=it.uses_labels)
        keys[name] = key_of(_VERSION, it, drawn_from, source, weights, run.seed)
    learned = {name: run.cache.load("codebooks", key) for name, key in keys.items()}
    if wanted := {name: specs[name] for name, it in learned.items() if it is None}:
        counts = {name: run.descriptors.count(images, it.features) for name, it in wanted.items()}
        hands = deal(images, run.descriptors.thumbnails, min(cluster.slots(), _MOST_PARTS))
        tables = [images[it] for it in hands]
        parts = cluster.submit_each(
            draw_samples, tables, cluster.share(run.descriptors), wanted, weights, counts
        )
        whole = {
            k: cluster.submit(_fit_whole, cluster.submit_each(take, parts, k, 1), it, run.seed)
            for k, it in wanted.items()
            if not it.is_incremental
        }
        incremental = {name: it for name, it in wanted.items() if name not in whole}
        fitted = ((name, cluster.gather(future), list[float]()) for name, future in whole.items())
        refined = refine(cluster, parts, incremental, counts, run.seed)
        for name, quantiser, history in chain(refined, fitted):
            learned[name] = Codebook(wanted[name], quantiser), history
            run.cache.save("codebooks", keys[name], learned[name])
    return {k: it[0] for k, it in learned.items()}, {k: it[1] for k, it in learned.items() if it[1]}


def _fit_whole(parts: Sequence[Sample], spec: CodebookSpec, seed: int) -> Quantiser:
    sample = Sample.merge(parts)
    return spec.fit(sample.descriptors, sample.labels, seed)
