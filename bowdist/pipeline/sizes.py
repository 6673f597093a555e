"""How large a run's matrices and files will be, and so how its classifier is fitted."""

import math
import shutil
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from pathlib import Path

from bowdist.classify.feature_maps import LEVELS
from bowdist.classify.primal import COPIES
from bowdist.classify.validation import fold_count
from bowdist.encoding.base import BlockShape
from bowdist.encoding.pooling import WIDEST_BUILT
from bowdist.errors import InputError
from bowdist.pipeline.samples import VALIDATION_SAMPLE, validation_size
from bowdist.recipes.recipe import Recipe
from bowdist.reduction.pca import Pca
from bowdist.storage.folder import Folder
from bowdist.store.packing import pack

_MOST_KERNEL_BYTES = 2.5e9
_PROCESS_BYTES = 4e8  # of Python with its libraries
_TASK_BYTES = 3e8  # A shard is held twice while it is written.
_TABLE_BYTES = 600  # of an image's row, in all the copies of the table that training makes
_USUAL_PATCHES = 5000


def worker_bytes(loaded: object) -> int:
    """Estimate the memory of a worker that applies a model, or an embedder, to images."""
    _, arrays = pack(loaded)
    # It is held twice while it is read or sent.
    return round(_PROCESS_BYTES + _TASK_BYTES + 2 * sum(it.nbytes for it in arrays.values()))


def free_bytes(folder: Folder) -> float:
    """Return the room on a folder's disk. An object store does not say."""
    if folder.is_remote:
        return math.inf
    nearest = next(filter(Path.exists, (path := Path(folder.address), *path.parents)))
    return shutil.disk_usage(nearest).free


def check_room(folder: Folder, bytes_each: float, images: Sized) -> None:
    """Refuse to store more than there is room for."""
    if (size := bytes_each * len(images)) > (free := free_bytes(folder)):
        raise InputError(
            f"{len(images):,} images need about {size / 1e9:,.1f} GB in {folder.address}, "
            f"which has {free / 1e9:,.1f} GB free: make room, or use another disk"
        )


def word_bytes(recipe: Recipe, features: str) -> int:
    """Count the bytes of the words of one patch of a feature set."""
    specs = (recipe.codebooks[name] for name in recipe.counted_codebooks)
    return 2 * sum(it.trees or 1 for it in specs if it.features == features)


def vector_bytes(blocks: Iterable[BlockShape], patches: float) -> float:
    """Count the bytes of a stored vector. A factored block has a cell for each patch at most."""
    return sum(
        8 * patches if it.is_factored else it.width * (1 if it.is_signed else 4) for it in blocks
    )


@dataclass(frozen=True)
class Sizes:
    """Estimates of memory, in bytes, for so many training images."""

    recipe: Recipe
    classes: int
    images: int

    @property
    def is_linear(self) -> bool:
        """Whether the linear solver is used. Like the model, this is the same everywhere."""
        if self.recipe.classifier.solver != "auto":
            return self.recipe.classifier.solver == "linear"
        return self.recipe.can_be_linear and self._kernel_bytes(self.images) > _MOST_KERNEL_BYTES

    @property
    def driver(self) -> int:
        recipe = self.recipe
        gathered = (
            min(self.images, validation_size(self.classes)) if self.is_linear else self.images
        )
        vector = self._histogram_row
        if recipe.mining or recipe.classifier.fusion == "lrff":
            vector = 4 * sum(it.width for it in self._floats)
            vector += 4 * self.classes * recipe.mining.counts_per_class if recipe.mining else 0
        matrices = self._kernel_bytes(gathered) + 3 * gathered * vector
        if isinstance(recipe.reduction, Pca):
            matrices += 32 * gathered**2
        solving = self._normals * (COPIES if self.is_linear else 3)
        return round(_PROCESS_BYTES + _TABLE_BYTES * self.images + max(matrices, solving))

    @property
    def worker(self) -> int:
        table = 4 * self.ditc_bins * self.families
        return round(_PROCESS_BYTES + _TASK_BYTES + max(1.5 * table, 6 * self._normals))

    @property
    def workers_together(self) -> int:
        """The codebooks' samples, or the packed vectors of a linear fit."""
        samples = sum(
            it.sample_size * (it.width + 16) for it in self.recipe.used_codebooks.values()
        )
        return max(samples, self.images * self._packed_row) if self.is_linear else samples

    @property
    def _packed_row(self) -> int:
        kernel = self.recipe.classifier.kernel
        sizes = {"intersection": 1, "linear": 4}  # of a value; other kernels go through landmarks
        return self._signed_width + sum(
            sizes[kernel] * it.width
            if kernel in sizes and not it.is_factored
            else 4 * VALIDATION_SAMPLE
            for it in self._floats
        )

    @property
    def packing_row(self) -> int:
        """What a row takes while it is being packed: a few copies of its floats."""
        return self._packed_row + round(3.5 * self._histogram_row)

    @property
    def _histogram_row(self) -> float:
        return vector_bytes(self._floats, _USUAL_PATCHES)

    @property
    def _floats(self) -> list[BlockShape]:
        return [it for it in self.recipe.blocks(self.classes) if not it.is_signed]

    @property
    def _signed_width(self) -> int:
        return sum(it.width for it in self.recipe.blocks(self.classes) if it.is_signed)

    @property
    def families(self) -> int:
        return self.recipe.encoding.families(self.classes)

    @property
    def ditc_bins(self) -> int:
        blocks = self.recipe.blocks(self.classes, compressed=False)
        return max(it.width for it in blocks) if self.recipe.compression else 0

    @property
    def _normals(self) -> int:
        mapped = LEVELS * sum(min(it.width, WIDEST_BUILT) for it in self._floats)
        return 4 * self.classes * (self._signed_width + (mapped if self.is_linear else 0))

    def _kernel_bytes(self, images: int) -> int:
        """Each block's matrix, again for each fold with parts of its own, and three to work in."""
        uses_labels = self.recipe.encoder_uses_labels or self.recipe.classifier.kernels_use_labels
        is_refitted = uses_labels or not self.recipe.can_be_linear
        sets = 1 + fold_count(images) if is_refitted else 1
        return 4 * images**2 * (len(self.recipe.block_names) * sets + 3)
