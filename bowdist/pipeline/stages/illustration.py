"""Stage: the pictures of the report."""

from collections.abc import Sequence
from itertools import chain

from bowdist.corpus.images import ImageFile, Skipped
from bowdist.encoding.kinds.color_level import ColorLevel
from bowdist.model.files import read_version
from bowdist.model.model import Model
from bowdist.pipeline.shards.batches import cut_batches, read_or_skip
from bowdist.pipeline.stages.evaluation import Verdicts, outcomes_of
from bowdist.pipeline.stages.extraction import Described
from bowdist.pipeline.stages.run import Run
from bowdist.report.gallery import THUMBNAIL_SIDE, Gallery, Specimen, thumbnail
from bowdist.report.page import worst_mistakes
from bowdist.storage.folder import Folder

_SPECIMENS = 24  # or for Color Level one of each class, if that is more


def illustrate(
    run: Run, described: Described, version: Folder, model: Model, answers: Verdicts
) -> Gallery:
    entry = run.entry("illustrations", version.name, described.test.labelled_fingerprint)
    if entry.is_complete():
        return entry.load(Gallery)
    classes = len(model.classes) if isinstance(model.encoder.encoding, ColorLevel) else 0
    sample = described.training.sample(max(_SPECIMENS, classes), run.seed).images
    mistakes = [it.image for it in worst_mistakes(outcomes_of(described.test, answers))]
    cluster, loaded = run.cluster, run.cluster.submit(read_version, version)
    thumbnails = cluster.submit(draw_thumbnails, mistakes)
    specimens = cluster.map(examine, list(cut_batches(sample)), loaded)
    gallery = Gallery.of(model, list(chain(*specimens)), cluster.gather(thumbnails))
    entry.save(gallery)
    return gallery


def examine(images: Sequence[ImageFile], model: Model) -> list[Specimen]:
    """A file that has gone since it was described is left out."""
    decoded = ((it, read_or_skip(it, model.longest_side)) for it in images)
    return [
        Specimen.of(model, str(image.label), it.pixels, it.mask)
        for image, it in decoded
        if not isinstance(it, Skipped)
    ]


def draw_thumbnails(images: Sequence[ImageFile]) -> dict[str, str]:
    decoded = ((it.key, read_or_skip(it, 2 * THUMBNAIL_SIDE)) for it in images)
    return {key: thumbnail(it.pixels) for key, it in decoded if not isinstance(it, Skipped)}
