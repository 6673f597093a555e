"""Stage: images to descriptors, for the images that the cache does not yet hold.

A shard never changes. Its record lists the version of each file in it, so that new and changed
images go into new shards, and any run that shares the cache finds the rest where they are.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from bowdist.corpus.images import Corpus, ImageFile, Skipped
from bowdist.corpus.split import check_trainable
from bowdist.errors import BowdistError, InputError, UnreadableImageError
from bowdist.features.extractor import Extractor
from bowdist.features.patches import Patches
from bowdist.pipeline.batches import cut_batches, read_image
from bowdist.pipeline.run import Run
from bowdist.pipeline.shards import POSITIONS, Shard, ShardSet, Stored
from bowdist.store.entry import Entry
from bowdist.store.fingerprints import fingerprint, identify
from bowdist.store.folder import Folder

MOST_SKIPPED_SHARE = 0.5

_SHARD_BYTES = 64 * 2**20

# An image's patches and the hash of its file, or the reason why it has none.
_Outcome = tuple[Patches, int] | str


@dataclass(frozen=True)
class Described:
    training: ShardSet
    test: ShardSet
    skipped: tuple[Skipped, ...]

    @property
    def shards(self) -> tuple[Shard, ...]:
        return self.training.shards + self.test.shards


def extract(run: Run, corpus: Corpus, more_cues: Collection[str] = ()) -> Described:
    """`more_cues` go into any new shards too, for runs that are to follow."""
    cues = run.recipe.cues
    folder = run.place("descriptors", run.extractor.inputs)
    shards, skipped, missing = _look_up(folder, corpus.images, cues)
    while run.verifies and run.pending({shard: shard.entry for shard in shards}):
        shards, skipped, missing = _look_up(folder, corpus.images, cues)
    if missing:
        # Sides get shards of their own, so that training reads no more than it uses.
        sides = ([image for image in missing if image.side == side] for side in ("train", "test"))
        batches = [batch for images in sides for batch in cut_batches(images)]
        extractor = replace(run.extractor, cues=tuple(sorted({*cues, *more_cues})))
        run.cluster.map(extract_batch, batches, extractor, folder)
        shards, skipped, missing = _look_up(folder, corpus.images, cues)
    if missing:
        raise BowdistError(f"the workers and this process do not share {run.cache.address}")

    usable = Corpus(
        tuple(image for shard in shards for image in shard.images),
        tuple(sorted((*corpus.skipped, *skipped), key=lambda file: file.path)),
    )
    _check_losses(corpus, usable)
    every = ShardSet(tuple(shards), corpus.classes)
    training = every.only(lambda image: image.side == "train")
    return Described(training, every.only(lambda image: image.side == "test"), usable.skipped)


def extract_batch(images: Sequence[ImageFile], extractor: Extractor, folder: Folder) -> None:
    """Write the images as one shard, or as several if their descriptors are many."""
    outcomes: dict[str, _Outcome] = {}
    size = 0
    for image in images:
        try:
            pixels, mask, mark = read_image(image, extractor.settings.longest_side)
            patches = extractor.describe(pixels, mask)
            outcomes[identify(image)] = patches, mark
            size += sum(rows.nbytes for rows in patches.descriptors.values())
        except UnreadableImageError as error:
            outcomes[identify(image)] = str(error)
        if size >= _SHARD_BYTES or image is images[-1]:
            _write_shard(folder, outcomes, extractor.cues)
            outcomes, size = {}, 0


def _write_shard(folder: Folder, outcomes: dict[str, _Outcome], cues: Sequence[str]) -> None:
    parts, spans, reasons, stop = [], {}, {}, 0
    for name, outcome in outcomes.items():
        if isinstance(outcome, str):
            reasons[name] = outcome
            continue
        patches, mark = outcome
        parts.append(patches)
        spans[name] = Stored(stop, stop := stop + len(patches), mark)
    joined = Patches.join(parts) if parts else None
    arrays = {POSITIONS: joined.positions, **joined.descriptors} if joined else {}
    entry = Entry(folder / fingerprint(cues, list(outcomes)))
    entry.write(arrays, cues=cues, spans=spans, reasons=reasons)


def _look_up(
    folder: Folder, images: Sequence[ImageFile], cues: list[str]
) -> tuple[list[Shard], list[Skipped], list[ImageFile]]:
    """The images that are stored, those known to be unreadable, and the rest."""
    missing = {identify(image): image for image in images}
    shards, skipped = [], []
    for entry, spans, reasons in _stored_shards(folder, cues):
        if found := [name for name in spans if name in missing]:
            own = tuple(missing.pop(name) for name in found)
            shards.append(Shard(entry, own, tuple(Stored(*spans[name]) for name in found)))
        skipped += [Skipped(missing.pop(n).path, reasons[n]) for n in reasons if n in missing]
    return shards, skipped, list(missing.values())


def _stored_shards(
    folder: Folder, cues: list[str]
) -> Iterator[tuple[Entry, dict[str, list[int]], dict[str, str]]]:
    """Those that have all the cues, the ones with fewest others first."""
    entries = [Entry(folder / name) for name in folder.names()]
    records = [(entry, record) for entry in entries if (record := entry.record())]
    for entry, record in sorted(records, key=lambda pair: len(pair[1]["cues"])):
        if set(cues) <= set(record["cues"]):
            yield entry, record["spans"], record["reasons"]


def _check_losses(listed: Corpus, usable: Corpus) -> None:
    lost, files = len(usable.skipped), len(listed.images) + len(listed.skipped)
    if lost > MOST_SKIPPED_SHARE * files:
        first = usable.skipped[0]
        raise InputError(
            f"{lost:,} of {files:,} images are unreadable ({first.path}: {first.reason})"
        )
    if vanished := set(listed.classes) - set(usable.classes):
        raise InputError(f"class {min(vanished)!r} has no readable image")
    check_trainable(usable)
