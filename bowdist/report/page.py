"""A run's report: one page that needs no other file, and runs no script."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import Any, NamedTuple

import jinja2

from bowdist import __version__
from bowdist.corpus.images import ImageFile, Skipped
from bowdist.report.confusion import Confusion
from bowdist.report.gallery import Gallery

_MISTAKES = 24
_SKIPPED = 100


class Outcome(NamedTuple):
    """Of a test image."""

    image: ImageFile
    predicted: str
    score: float


@dataclass(frozen=True)
class Convergence:
    """Each pass's value, by codebook."""

    distortions: dict[str, list[float]]
    losses: dict[str, list[float]]


def worst_mistakes(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Those of which the model was surest."""
    wrong = (it for it in outcomes if it.predicted != it.image.label)
    return nlargest(_MISTAKES, wrong, key=lambda it: it.score)


def render_report(
    title: str,
    metrics: Mapping[str, Any],
    outcomes: Sequence[Outcome],
    skipped: Sequence[Skipped],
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
    pairs = [(str(it.image.label), it.predicted) for it in outcomes]
    page = templates.get_template("report.html").render(
        title=title,
        version=__version__,
        metrics=metrics,
        confusion=Confusion.of(pairs, metrics["classes"]),
        mistakes=worst_mistakes(outcomes),
        gallery=gallery,
        convergence=convergence,
        skipped=skipped[:_SKIPPED],
    )
    return page.encode(errors="replace")  # A file name need not be UTF-8.
