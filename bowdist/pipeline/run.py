"""What every stage of a training run is given, and how its tasks read earlier stages' results."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import and_, itemgetter
from typing import Literal

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.blocks import Block, Factored, stack, widened
from bowdist.classify.familiarity import sketch
from bowdist.codebook.learned import Bags, Codebook, make_bags, with_words
from bowdist.codebook.spec import CodebookSpec
from bowdist.corpus.reading import FileContent, fetching
from bowdist.corpus.table import ImageTable
from bowdist.errors import BowdistError, UnreadableImageError
from bowdist.features.cues import CUES
from bowdist.features.extractor import Extractor
from bowdist.features.feature_set import MAIN, Decoding, Picture
from bowdist.features.patches import POSITIONS, VECTOR, Patches
from bowdist.model.model import Model
from bowdist.recipes.recipe import Recipe
from bowdist.runtime.mapping import Workspace
from bowdist.store.shards import Rows, Store

WORDS = "words"
# What a store of thumbnails has of each image.
THUMBNAIL, SIGNATURES, HEADER = "gray_thumbnail", "signatures", "header"

_VECTORS_AT_ONCE = 256

type Keeping = Literal["none", "sample", "all"]
type _Counted = tuple[Mapping[str, Patches], dict[str, Integers]]  # an image's patches and words


def array_name(features: str, name: str) -> str:
    """Name an array or a dimension of a feature set in its store."""
    return name if features == MAIN else f"{features}_{name}"


def cues_of(specs: Iterable[CodebookSpec]) -> dict[str, set[str]]:
    """Collect the cues that codebooks need, by feature set."""
    cues: dict[str, set[str]] = {}
    for spec in specs:
        cues.setdefault(spec.features, set()).update(spec.cues)
    return cues


@dataclass(frozen=True)
class Descriptors:
    """The images' patches and their descriptors, which are either stored or computed again.

    Attributes:
        thumbnails: Has every image's thumbnail, and its number of patches.
        patches: Has the patches' positions. In a large corpus it is just `store`.
        store: Has the descriptors too, of some images.
        keeps: Which those are: none, the codebooks' sample, or all.
    """

    extractor: Extractor
    thumbnails: Store
    patches: Store
    store: Store
    keeps: Keeping

    @property
    def name(self) -> str:
        """Names all that decides an image's patches."""
        return self.thumbnails.name

    @property
    def stored_cues(self) -> dict[str, tuple[str, ...]]:
        """The cues in the store, by feature set. Other runs may need more than this one does."""
        return {
            name: tuple(it for it in CUES if array_name(name, it) in self.store.arrays)
            for name in self.extractor.cues
        }

    def count(self, images: ImageTable, features: str) -> int:
        lengths = self.thumbnails.lengths(images, array_name(features, "patch"))
        return int(lengths.sum(dtype=np.int64))

    def read(
        self, images: ImageTable, cues: Mapping[str, Collection[str]]
    ) -> Iterator[dict[str, Patches]]:
        """Yield each image's patches in the named feature sets, with the named cues."""
        extractor = replace(self.extractor, cues={k: tuple(it) for k, it in cues.items()})
        store = self.store if any(cues.values()) else self.patches
        return _stored_or_computed(
            images,
            store.holds(images),
            partial(_read_stored, store, cues),
            lambda others: extractor.describe(_read_again(others, extractor.decoding)),
        )

    def are_blank(self, images: ImageTable) -> Array:
        are_blank: Array = ~self.thumbnails.gather(images, SIGNATURES).any(axis=1)
        return are_blank

    def rows_of(self, patches: Mapping[str, Patches]) -> Rows:
        arrays = {features: own.arrays().items() for features, own in patches.items()}
        return {array_name(k, name): it for k, own in arrays.items() for name, it in own}


@dataclass(frozen=True, kw_only=True)
class Run(Workspace):
    """A training run's workspace and settings. It takes the codebooks of any `kept` model.

    One that `is_large` stores little more than a thumbnail and a short vector of most images.
    """

    recipe: Recipe
    descriptors: Descriptors
    seed: int
    kept: Model | None = None
    is_large: bool = False

    @property
    def float_bytes(self) -> int:
        """The size of a histogram's stored values."""
        return 2 if self.is_large else 4


@dataclass(frozen=True)
class Words:
    """Codebooks, and the stores of those whose words are counted. Others' words are found again."""

    descriptors: Descriptors
    codebooks: Mapping[str, Codebook]
    stores: Mapping[str, Store]

    def bags(
        self,
        images: ImageTable,
        words: Collection[str],
        descriptors: Collection[str] = (),
        vectors: Collection[str] = (),
    ) -> Iterator[Bags]:
        """Yield each image's bags, with the words and the descriptors of the named codebooks."""
        sets = (*vectors, *(self.codebooks[name].spec.features for name in words))
        cues = {name: set[str]() for name in sets}
        cues |= cues_of(self.codebooks[it].spec for it in descriptors)
        counted = {name: self.codebooks[name] for name in words}

        def read(some: ImageTable) -> Iterator[_Counted]:
            stored = [self.stores[name].read(some, [WORDS]) for name in words]
            return (
                (patches, {name: it[WORDS] for name, it in zip(words, rows, strict=True)})
                for patches, *rows in zip(self.descriptors.read(some, cues), *stored, strict=True)
            )

        def find(some: ImageTable) -> Iterator[_Counted]:
            specs = (self.codebooks[name].spec for name in (*words, *descriptors))
            return with_words(self.descriptors.read(some, cues | cues_of(specs)), counted)

        holding = (self.stores[name].holds(images) for name in words)
        is_stored = reduce(and_, holding, np.ones(len(images), bool))
        for patches, found in _stored_or_computed(images, is_stored, read, find):
            yield make_bags(patches, self.codebooks, found, descriptors)

    def rows_of(self, words: Mapping[str, Integers]) -> dict[Store, Rows]:
        return {self.stores[name]: {WORDS: it} for name, it in words.items()}


@dataclass(frozen=True)
class Vectors:
    """The images' stored vectors.

    Attributes:
        forms: An empty block for each that is factored, or None.
        halved: The blocks that are stored as float16.
    """

    store: Store
    forms: Sequence[Factored | None] = field(compare=False)
    halved: tuple[int, ...] = ()

    def block(self, images: ImageTable, index: int) -> Block:
        if (form := self.forms[index]) is None:
            rows = self.store.gather(images, f"block{index}")
            return widened(rows) if index in self.halved else rows
        cells, counts = names = f"block{index}_cells", f"block{index}_counts"
        found = sorted(self.store.scan(images, names), key=itemgetter(0))
        return stack([replace(form, cells=it[cells].T, counts=it[counts].T) for _, it in found])

    def blocks(self, images: ImageTable) -> list[Block]:
        return [self.block(images, index) for index in range(len(self.forms))]

    def rows_of(self, blocks: Iterable[Block]) -> dict[Store, Rows]:
        rows: dict[str, Array] = {}
        for index, block in enumerate(blocks):
            if isinstance(block, Factored):
                rows[f"block{index}_cells"] = block.cells.T
                rows[f"block{index}_counts"] = block.counts.T
            else:
                rows[f"block{index}"] = block.astype(np.float16) if index in self.halved else block
        return {self.store: rows}


def sketches_of(images: ImageTable, vectors: Vectors, blocks: Sequence[int]) -> Array:
    """Sketch some blocks of the images' stored vectors, with few of those in memory at a time."""
    order = vectors.store.order(images)
    parts = images.select(*vectors.store.columns)[order].partitions(_VECTORS_AT_ONCE)
    sketches = np.concatenate(
        [sketch([vectors.block(part, it) for it in blocks]) for part in parts]
    )
    return sketches[np.argsort(order)]


def deal(images: ImageTable, store: Store, hands: int) -> list[Integers]:
    """Divide the rows into so many equal parts, each of which reads few of a store's shards."""
    return np.array_split(store.order(images), min(hands, len(images)))


def _stored_or_computed[Result](
    images: ImageTable,
    is_stored: Array,
    read: Callable[[ImageTable], Iterator[Result]],
    compute: Callable[[ImageTable], Iterator[Result]],
) -> Iterator[Result]:
    if is_stored.all():
        return read(images)
    stored, computed = read(images[is_stored]), compute(images[~is_stored])
    return (next(stored if it else computed) for it in is_stored)


def _read_stored(
    store: Store, cues: Mapping[str, Collection[str]], images: ImageTable
) -> Iterator[dict[str, Patches]]:
    names: dict[str, dict[str, str]] = {}
    for features, own in cues.items():
        wanted = {it: array_name(features, it) for it in (POSITIONS, VECTOR, *own)}
        names[features] = {k: it for k, it in wanted.items() if it in store.arrays}
    return (
        {
            k: Patches.of_arrays({it: rows[name] for it, name in own.items()})
            for k, own in names.items()
        }
        for rows in store.read(images, [it for own in names.values() for it in own.values()])
    )


def _read_again(images: ImageTable, decoding: Decoding) -> Iterator[Picture]:
    with fetching(images) as fetch:
        for file, expected in zip(images, images.column("content").tolist(), strict=True):
            try:
                content = FileContent.read(file, fetch)
                if content.hashes()[1] != expected:
                    raise FileNotFoundError
                yield content.decode(decoding)
            except FileNotFoundError:
                raise BowdistError(
                    f"{file.path} changed during the run: "
                    "the same command resumes with it as it is now"
                ) from None
            except UnreadableImageError as error:
                raise BowdistError(f"{file.path}: {error}; the same command resumes") from None
