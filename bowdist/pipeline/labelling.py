"""Labelling a corpus that is too large to label twice: each image's scores are kept."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from bowdist.arrays import Array, Bytes
from bowdist.codebook.learned import Bag
from bowdist.corpus.images import Corpus, Skipped
from bowdist.corpus.source import read_unlabelled
from bowdist.model.answer_table import labelled_paths, write_answers
from bowdist.model.answers import Answer, Prediction
from bowdist.model.files import read_version
from bowdist.model.model import Model
from bowdist.model.upkeep import using
from bowdist.pipeline.job import LabelJob
from bowdist.pipeline.labeller import Labeller
from bowdist.pipeline.shards.intake import Intake, Reader, Rows
from bowdist.pipeline.shards.shard import POSITIONS, Shard
from bowdist.pipeline.shards.workspace import Workspace
from bowdist.pipeline.shrinkage import Census, refuse_shrinkage
from bowdist.pipeline.staging import DIRECT, Host, Stages, staged
from bowdist.storage.folder import Folder
from bowdist.store.fingerprints import digest_of
from bowdist.store.work_folder import LabellingFolder

LABELS = "labels.csv"

_SCORES, _WORDS = "scores", "words of "


def label_corpus(job: LabelJob, host: Host = DIRECT) -> dict[str, Any]:
    """Returns the numbers of images: labelled, read by this run, skipped, and by label."""
    with staged(job, host) as stage:
        labeller, corpus = stage("corpus", _plan, job)
        out = LabellingFolder(job.out)
        space = Workspace(cache=out.cache(), cluster=stage.cluster)
        compute = partial(_compute, stage, job, labeller, corpus)
        with using(labeller.version):
            needs = labeller.needs(corpus.images)
            return stage.work_in(out, space, needs, compute, prunes=job.prune)


def _plan(job: LabelJob) -> tuple[Labeller, Corpus]:
    LabellingFolder(job.out).check_usable()
    labeller, corpus = Labeller(job.model, masks=job.masks), read_unlabelled(job.source)
    _check_source(job, (it.path for it in corpus.images), corpus.skipped)
    return labeller, replace(corpus, images=tuple(labeller.with_masks(corpus.images)))


def _check_source(job: LabelJob, usable: Iterable[str], skipped: Sequence[Skipped]) -> None:
    if not job.allow_shrink and (table := Folder.at(job.out).read(LABELS)):
        refuse_shrinkage(Census.by_folder(labelled_paths(table)), Census.by_folder(usable), skipped)


def _compute(
    stage: Stages, job: LabelJob, labeller: Labeller, corpus: Corpus, space: Workspace
) -> dict[str, Any]:
    intake = Intake(
        space, space.place("scores", digest_of(labeller.model)), corpus.images, [_SCORES]
    )
    shards, skipped, new = stage("scores", intake.complete, score_reader, labeller.version)
    scores = intake.folder.ask_each(lambda shard: shard.entry.read(_SCORES), shards)
    rank = partial(_rank, labeller.model.classes, job.top)
    predictions = [it for of_shard in map(rank, shards, scores, strict=True) for it in of_shard]
    _check_source(job, (it.path for it in predictions), [*corpus.skipped, *skipped])
    answers: list[Answer] = [*predictions, *corpus.skipped, *skipped]
    write_answers(f"{job.out.rstrip('/')}/{LABELS}", sorted(answers, key=lambda it: it.path))
    return {
        "images": len(predictions),
        "read": len(new),
        "skipped": len(answers) - len(predictions),
        "by_label": dict(Counter(it.top[0][0] for it in predictions).most_common()),
    }


def _rank(classes: tuple[str, ...], top: int, shard: Shard, scores: Array) -> Iterator[Prediction]:
    for image, span in zip(shard.images, shard.spans, strict=True):
        yield Prediction.rank(image.path, scores[span.start], classes, top)


def score_reader(version: Folder) -> Reader:
    model = read_version(version)
    return Reader(model.longest_side, partial(_words, model), partial(_scores, model))


def _words(model: Model, rgb: Bytes, mask: Bytes | None) -> Rows:
    bag = model.bag(rgb, mask)
    return {POSITIONS: bag.positions, **{_WORDS + name: it for name, it in bag.words.items()}}


def _scores(model: Model, images: Sequence[Rows]) -> list[Rows]:
    """Together, since each call passes over all the support vectors."""
    bags = [Bag(it[POSITIONS], {k: it[_WORDS + k] for k in model.codebooks}) for it in images]
    return [{_SCORES: row[None]} for row in model.score(model.encoder.encode(bags))]
