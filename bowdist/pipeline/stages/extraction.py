"""Stage: images to descriptors, or only to their patches' positions if those are not stored."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bowdist.arrays import Array, Bytes
from bowdist.corpus.images import Corpus, Skipped
from bowdist.corpus.split import check_trainable
from bowdist.errors import InputError
from bowdist.features.extractor import Extractor
from bowdist.pipeline.shards.intake import Intake, Reader
from bowdist.pipeline.shards.shard import POSITIONS, Shard
from bowdist.pipeline.shards.shard_set import ShardSet
from bowdist.pipeline.shrinkage import Census, refuse_shrinkage
from bowdist.pipeline.stages.disk import check_disk
from bowdist.pipeline.stages.run import Run

MOST_SKIPPED_SHARE = 0.5


@dataclass(frozen=True)
class Described:
    training: ShardSet
    test: ShardSet
    skipped: tuple[Skipped, ...]

    @property
    def shards(self) -> tuple[Shard, ...]:
        return self.training.shards + self.test.shards


def extract(
    run: Run, corpus: Corpus, more_cues: Collection[str] = (), before: Census | None = None
) -> Described:
    """`more_cues` go into any new shards too, for runs that are to follow."""
    every, skipped = describe(run, corpus, more_cues)
    check_losses(corpus, skipped)
    refuse_shrinkage(before, Census.by_class(every.images), skipped)
    _check_classes(corpus, Corpus(tuple(every.images)))
    training = every.only(lambda image: image.side == "train")
    return Described(training, every.only(lambda image: image.side == "test"), skipped)


def describe(
    run: Run, corpus: Corpus, more_cues: Collection[str] = ()
) -> tuple[ShardSet, tuple[Skipped, ...]]:
    needed = run.recipe.cues if run.stores_descriptors else []
    written = tuple(sorted({*needed, *more_cues})) if needed else ()
    intake = Intake(run, run.place("descriptors", run.extractor.inputs), corpus.images, needed)
    check = partial(check_disk, run, written, len(corpus.classes))
    shards, skipped, _ = intake.complete(descriptor_reader, run.extractor, written, check=check)
    if not run.stores_descriptors:
        shards = [replace(shard, extractor=run.extractor) for shard in shards]
    lost = sorted((*corpus.skipped, *skipped), key=lambda file: file.path)
    return ShardSet(tuple(shards), corpus.classes), tuple(lost)


def descriptor_reader(extractor: Extractor, cues: tuple[str, ...]) -> Reader:
    return Reader(extractor.settings.longest_side, _Rows(replace(extractor, cues=cues)))


@dataclass(frozen=True)
class _Rows:
    extractor: Extractor

    def __call__(self, pixels: Bytes, mask: Bytes | None) -> dict[str, Array]:
        patches = self.extractor.describe(pixels, mask)
        return {POSITIONS: patches.positions, **patches.descriptors}


def check_losses(listed: Corpus, skipped: Sequence[Skipped]) -> None:
    lost, files = len(skipped), len(listed.images) + len(listed.skipped)
    if lost > MOST_SKIPPED_SHARE * files:
        first = skipped[0]
        raise InputError(
            f"{lost:,} of {files:,} images are unreadable ({first.path}: {first.reason})"
        )


def _check_classes(listed: Corpus, usable: Corpus) -> None:
    if vanished := set(listed.classes) - set(usable.classes):
        raise InputError(f"class {min(vanished)!r} has no readable image")
    if listed.classes:
        check_trainable(usable)
