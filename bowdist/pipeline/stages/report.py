"""Stage: the pictures of the report."""

from collections import ChainMap
from collections.abc import Iterator
from itertools import chain

import numpy as np

from bowdist.classify.validation import evenly_by_class
from bowdist.corpus.images import Skipped
from bowdist.corpus.reading import fetching, read_or_skip
from bowdist.corpus.table import ImageTable
from bowdist.encoding.kinds.color_level import ColorLevel
from bowdist.features.feature_set import Decoding, Picture
from bowdist.model.files import read_version
from bowdist.model.model import Model
from bowdist.pipeline.run import Run
from bowdist.report.findings import Audit
from bowdist.report.gallery import THUMBNAIL_SIDE, Gallery, Specimen, thumbnail
from bowdist.report.page import worst_mistakes
from bowdist.runtime.mapping import cut_by_bytes
from bowdist.storage.folder import Folder
from bowdist.store.keys import key_of

_VERSION = 2  # of how the pictures are drawn
_SPECIMENS = 24  # or for Color Level as many as it has classes or families, if that is more


def illustrate(
    run: Run, training: ImageTable, test: ImageTable, audit: Audit, version: Folder, model: Model
) -> Gallery:
    shown, cluster = [worst_mistakes(test), audit.pictured], run.cluster
    key = key_of(_VERSION, version.name, [np.sort(it.column("content")) for it in shown])
    gallery: Gallery | None = run.cache.load("illustrations", key)
    if gallery is None:
        sample = _specimens(training, model)
        thumbnails = cluster.submit_each(_draw_thumbnails, shown, model.decoding)
        cluster.reporter.expect(len(sample), "images")
        tasks = (sample[rows] for rows in cut_by_bytes(cluster, sample, np.arange(len(sample))))
        specimens = chain(*cluster.map(_examine, tasks, cluster.submit(read_version, version)))
        gallery = Gallery.of(model, list(specimens), ChainMap(*cluster.gather(thumbnails)))
        run.cache.save("illustrations", key, gallery)
    return gallery


def _specimens(training: ImageTable, model: Model) -> ImageTable:
    """Draw evenly from the classes, or from their families if they were joined."""
    labels = training.labels
    if families := model.encoder.families:
        labels = np.array(families)[labels]
    classes = labels.max() + 1 if isinstance(model.encoder.encoding, ColorLevel) else 0
    return training[evenly_by_class(labels, training.column("rank"), max(_SPECIMENS, classes))]


def _examine(images: ImageTable, model: Model) -> list[Specimen]:
    labels = list(images.texts("label"))
    return [Specimen.of(model, labels[row], it) for row, it in _read(images, model.decoding)]


def _draw_thumbnails(images: ImageTable, decoding: Decoding) -> dict[int, str]:
    small, contents = decoding._replace(longest_side=2 * THUMBNAIL_SIDE), images.column("content")
    return {int(contents[row]): thumbnail(it.rgb) for row, it in _read(images, small)}


def _read(images: ImageTable, decoding: Decoding) -> Iterator[tuple[int, Picture]]:
    """A file that has gone since it was described is left out."""
    with fetching(images) as fetch:
        for row, file in enumerate(images):
            if not isinstance(picture := read_or_skip(file, decoding, fetch), Skipped):
                yield row, picture
