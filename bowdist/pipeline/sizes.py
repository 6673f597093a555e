"""How large a run's matrices will be, and so how its classifier is fitted."""

from collections.abc import Iterable
from dataclasses import dataclass

from bowdist.classify.feature_maps import LEVELS
from bowdist.classify.primal import COPIES
from bowdist.classify.validation import fold_count
from bowdist.encoding.base import BlockShape
from bowdist.pipeline.samples import VALIDATION_SAMPLE
from bowdist.recipes.recipe import Recipe
from bowdist.reduction.pca import Pca
from bowdist.store.packing import pack

_MOST_KERNEL_BYTES = 2.5e9
_PROCESS_BYTES = 4e8  # of Python with its libraries
_TASK_BYTES = 3e8  # A shard is held twice while it is written.
_TABLE_BYTES = 600  # of an image's row, in all the copies of the table that training makes
_USUAL_PATCHES = 5000
_SIGNATURE_BYTES = 600  # of an image, in the regions where near copies are sought
_NORMAL_VALUES, _FEWEST_CLASSES = 2**22, 32  # that the linear solver takes at once


def worker_bytes(loaded: object) -> int:
    """Estimate the memory of a worker that applies a model, or an embedder, to images."""
    _, arrays = pack(loaded)
    # It is held twice while it is read or sent.
    return round(_PROCESS_BYTES + _TASK_BYTES + 2 * sum(it.nbytes for it in arrays.values()))


def classes_at_once(features: int) -> int:
    """The linear solver's classes are problems of their own, and many would not fit in memory."""
    return max(_FEWEST_CLASSES, _NORMAL_VALUES // features)


def vector_bytes(blocks: Iterable[BlockShape], patches: float, each_float: int = 4) -> float:
    """Count the bytes of a stored vector. A factored block has a cell for each patch at most."""
    return sum(
        8 * patches if it.is_factored else it.width * (1 if it.is_signed else each_float)
        for it in blocks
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
        gathered = min(self.images, VALIDATION_SAMPLE) if self.is_linear else self.images
        vector = self._histogram_row
        if recipe.mining or recipe.classifier.fusion == "lrff":
            vector = 4 * sum(it.width for it in self._floats)
            vector += 4 * self.classes * recipe.mining.counts_per_class if recipe.mining else 0
        matrices = self._kernel_bytes(gathered) + 3 * gathered * vector
        if isinstance(recipe.reduction, Pca):
            matrices += 32 * gathered**2
        if recipe.classifier.rule == "least-squares" and not self.is_linear:
            matrices += 8 * gathered**2
        solving = 3 * self._normals + COPIES * self._solved_normals * self.is_linear
        return round(_PROCESS_BYTES + _TABLE_BYTES * self.images + max(matrices, solving))

    @property
    def worker(self) -> int:
        table = 4 * self.ditc_bins * self.families
        return round(_PROCESS_BYTES + _TASK_BYTES + max(1.5 * table, 6 * self._normals))

    @property
    def workers_together(self) -> int:
        """The codebooks' samples, the signatures, or a linear fit's features of landmarks."""
        samples = sum(
            it.sample_size * (it.width + 16) for it in self.recipe.used_codebooks.values()
        )
        is_slow = self.recipe.classifier.kernel not in ("intersection", "linear")
        is_held = self.is_linear and any(is_slow or it.is_factored for it in self._floats)
        return max(samples, self.images * max(_SIGNATURE_BYTES, self._features * is_held))

    @property
    def packing_row(self) -> int:
        """What a row takes while it becomes the linear solver's features: a few copies of each."""
        return round(3 * self._features + 2 * self._histogram_row)

    @property
    def _features(self) -> int:
        """The bytes that the linear solver makes of an image."""
        each = {"intersection": LEVELS, "linear": 1}.get(self.recipe.classifier.kernel)
        return self._signed_width + sum(
            each * it.width if each and not it.is_factored else VALIDATION_SAMPLE
            for it in self._floats
        )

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
        return 4 * self.classes * (self._features if self.is_linear else self._signed_width)

    @property
    def _solved_normals(self) -> int:
        return 4 * self._features * min(self.classes, classes_at_once(self._features))

    def _kernel_bytes(self, images: int) -> int:
        """Each block's matrix, again for each fold with parts of its own, and three to work in."""
        uses_labels = self.recipe.encoder_uses_labels or self.recipe.classifier.kernels_use_labels
        is_refitted = uses_labels or not self.recipe.can_be_linear
        sets = 1 + fold_count(images) if is_refitted else 1
        return 4 * images**2 * (len(self.recipe.block_names) * sets + 3)
