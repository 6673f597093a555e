"""A run's report: one page that needs no other file, and runs no script."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from bowdist import __version__
from bowdist.classify.confidence import THRESHOLDS, by_threshold
from bowdist.corpus.images import ImageFile
from bowdist.corpus.table import ImageTable
from bowdist.report.confusion import Confusion
from bowdist.report.findings import KINDS, Audit
from bowdist.report.gallery import Gallery

_MISTAKES = 24
_SKIPPED = 100


@dataclass(frozen=True)
class Convergence:
    """Each pass's value, by codebook."""

    distortions: Mapping[str, Sequence[float]]
    losses: Mapping[str, Sequence[float]]


def worst_mistakes(test: ImageTable) -> ImageTable:
    """Return the test images that the model got wrong and was surest of."""
    wrong = np.flatnonzero(test.categories("predicted").codes != test.labels)
    ranked = np.lexsort((test.column("content")[wrong], -test.column("score")[wrong]))
    return test[wrong[ranked[:_MISTAKES]]]


def render_report(
    title: str,
    metrics: Mapping[str, Any],
    test: ImageTable,
    skipped: ImageTable,
    audit: Audit,
    gallery: Gallery,
    convergence: Convergence,
) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        percent=lambda share: "\N{EN DASH}" if share is None else f"{share:.1%}",
        thousands="{:,}".format,
    )
    pairs, worst = (
        Counter(zip(test.texts("label"), test.texts("predicted"), strict=True)),
        worst_mistakes(test),
    )
    said = zip(
        worst,
        worst.texts("predicted"),
        worst.column("score"),
        worst.column("content").tolist(),
        strict=True,
    )
    outcomes = test.labels, test.categories("predicted").codes, test.column("score")
    page = templates.get_template("report.html").render(
        title=title,
        version=__version__,
        metrics=metrics,
        confusion=Confusion.of(pairs, metrics["classes"]),
        mistakes=[
            {
                "image": image,
                "predicted": label,
                "score": score,
                "picture": gallery.thumbnails.get(content),
            }
            for image, label, score, content in said
        ],
        thresholds=THRESHOLDS,
        by_threshold=dict(
            zip(test.classes, by_threshold(*outcomes, len(test.classes)), strict=True)
        ),
        kinds=KINDS,
        examples=[
            {
                "finding": it,
                "images": [
                    _pictured(audit.images, row, gallery)
                    for row in (it.row, it.other)
                    if row is not None
                ],
            }
            for it in audit.examples
        ],
        gallery=gallery,
        convergence=convergence,
        skipped=list(skipped[:_SKIPPED].skipped()),
    )
    return page.encode(errors="replace")  # A file name need not be UTF-8.


def _pictured(images: ImageTable, row: int, gallery: Gallery) -> tuple[ImageFile, str | None]:
    (file,) = images[row : row + 1]
    return file, gallery.thumbnails.get(int(images.column("content")[row]))
