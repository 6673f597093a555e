"""Stage: discriminative colors and DITC, from sums that are reduced across the workers."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.codebook.learned import Codebook
from bowdist.corpus.table import ImageTable
from bowdist.encoding.base import Encoding, Evidence
from bowdist.encoding.class_sums import ClassSums
from bowdist.encoding.encoder import Encoder, sources_of
from bowdist.encoding.pooling import HistogramPooling, Pooling
from bowdist.encoding.weighting import PatchWeights
from bowdist.pipeline.run import Run, Words, deal
from bowdist.pipeline.samples import images_key
from bowdist.recipes.recipe import Recipe
from bowdist.reduction.ditc import check_convergence, cluster_bins
from bowdist.store.keys import key_of

_VERSION = 2  # of how the sums are made
_IMAGES_PER_TASK = 300


class _Sums(NamedTuple):
    """What some images show: each one's random rank, class and mass by context; and DITC's sums."""

    ranks: Integers
    labels: Integers
    masses: Floats
    by_class: ClassSums | None


class _Fit(NamedTuple):
    """A pooling, DITC's loss at each step, and each class's family if some were joined."""

    pooling: Pooling
    losses: Sequence[float]
    families: tuple[int, ...] | None


def fit_encoders(
    run: Run,
    samples: Sequence[ImageTable],
    words: Sequence[Words],
    weights: Mapping[str, PatchWeights],
) -> tuple[list[Encoder], dict[str, Sequence[float]]]:
    """Return an encoder for each sample, and the first one's DITC losses by codebook and step."""
    recipe, encoding, source = run.recipe, run.recipe.encoding, run.descriptors.name
    learned = encoding.codebooks if encoding.uses_labels or recipe.compression else ()
    settings = encoding.model_copy(update={"codebooks": (), "plain": (), "vectors": (), "power": 1})
    keys: list[dict[str, str]] = []
    fitted, futures = dict[str, _Fit](), dict[str, Any]()
    for images, own in zip(samples, words, strict=True):
        keys.append({})
        for name in learned:
            read = [own.codebooks[it] for it in (name, *encoding.context_codebooks)]
            inputs = images_key(images), source, read, settings, recipe.compression
            key = keys[-1][name] = key_of(_VERSION, inputs, weights)
            if key in fitted or key in futures:  # The final encoder may be a fold's too.
                continue
            if stored := run.cache.load("encoders", key):
                fitted[key] = _Fit(*stored)
            else:
                futures[key] = _start_fit(run, images, own, weights, name)
    run.cluster.reporter.expect(len(futures), "fits")
    for key, future in futures.items():
        fitted[key] = run.cluster.gather(future)
        run.cache.save("encoders", key, fitted[key])
        run.cluster.reporter.advance(1)
        if fitted[key].losses:
            check_convergence(list(fitted[key].losses))

    fits = [{name: fitted[key] for name, key in own.items()} for own in keys]
    encoders = [_encoder(encoding, weights, *it) for it in zip(words, fits, strict=True)]
    return encoders, {name: it.losses for name, it in fits[0].items() if it.losses}


def _encoder(
    encoding: Encoding, weights: Mapping[str, PatchWeights], words: Words, fits: Mapping[str, _Fit]
) -> Encoder:
    poolings = (
        fits[name].pooling
        if source is encoding and name in fits
        else source.pooling(words.codebooks[name], source.membership(None).astype(np.float32))
        for name, source in sources_of(encoding)
    )
    families = next((it.families for it in fits.values()), None)
    return Encoder(encoding, weights, tuple(poolings), families)


def _start_fit(
    run: Run, images: ImageTable, words: Words, weights: Mapping[str, PatchWeights], name: str
) -> Any:
    cluster, hands = run.cluster, max(run.cluster.slots(), len(images) // _IMAGES_PER_TASK)
    tables = [images[it] for it in deal(images, run.descriptors.thumbnails, hands)]
    parts = cluster.submit_each(_add_up, tables, cluster.share(words), run.recipe, weights, name)
    sums = cluster.reduce(_merge, parts)
    return cluster.submit(_fit_pooling, sums, run.recipe, words.codebooks[name])


def _add_up(
    images: ImageTable, words: Words, recipe: Recipe, weights: Mapping[str, PatchWeights], name: str
) -> _Sums:
    encoding, classes = recipe.encoding, len(images.classes)
    features = recipe.codebooks[name].features
    contexts, _ = encoding.shape(recipe.words, classes)
    counted = {*encoding.context_codebooks, *([name] if recipe.compression else [])}
    masses, votes = [], []
    bags_of_each = words.bags(images, counted, vectors=[features])
    for label, bags in zip(images.labels, bags_of_each, strict=True):
        own = weights[features]((bag := bags[features]).positions)
        masses.append(np.bincount(encoding.contexts(bag), own, contexts).astype("f4"))
        if recipe.compression:
            votes.append((label, *encoding.votes(bag, name, own)))
    shape = {"classes": classes, "words": recipe.words[name], "contexts": contexts}
    by_class = ClassSums.of_images(votes, **shape) if votes else None
    return _Sums(images.column("rank"), images.labels, np.stack(masses), by_class)


def _merge(parts: Sequence[_Sums]) -> _Sums:
    ranks, labels, masses, by_class = zip(*parts, strict=True)
    total = None if by_class[0] is None else reduce(add, by_class)
    return _Sums(np.concatenate(ranks), np.concatenate(labels), np.concatenate(masses), total)


def _fit_pooling(sums: _Sums, recipe: Recipe, codebook: Codebook) -> _Fit:
    order, by_class, encoding = np.argsort(sums.ranks), sums.by_class, recipe.encoding
    evidence, families = Evidence(sums.masses[order], sums.labels[order]), None
    if (count := encoding.families(classes := int(sums.labels.max()) + 1)) < classes:
        # Color Level needs families of like colors, and DITC ones that use like words.
        numbers = _join_classes(evidence.class_shares, count)
        evidence, families = Evidence(evidence.mass, numbers[evidence.labels]), (*numbers.tolist(),)
        by_class = by_class and by_class.joined(_join_classes(by_class.by_word(), count))
    membership = np.ascontiguousarray(encoding.membership(evidence), np.float32)
    if recipe.compression is None or by_class is None:
        return _Fit(encoding.pooling(codebook, membership), [], families)
    clustering = recipe.compression.cluster(by_class.by_bin(membership))
    targets = clustering.clusters.astype(np.uint16).reshape(codebook.spec.size, -1)
    return _Fit(HistogramPooling(membership, targets, clustering.size), clustering.losses, families)


def _join_classes(mass: Floats, count: int) -> Integers:
    """Give each row of a (classes, any) table its family. DITC itself clusters them."""
    shares = np.ascontiguousarray(mass / mass.sum(axis=1, keepdims=True), np.float32)
    return cluster_bins(shares, count).clusters.astype(np.int32)
