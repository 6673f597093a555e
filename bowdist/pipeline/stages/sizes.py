"""How large a run's matrices will be, and so how its classifier is fitted."""

from dataclasses import dataclass

from bowdist.classify.feature_maps import LEVELS
from bowdist.classify.primal import COPIES
from bowdist.classify.validation import fold_count
from bowdist.encoding.pooling import WIDEST_BUILT
from bowdist.pipeline.shards.shard_set import MOST_JUDGING, judging_count
from bowdist.recipes.recipe import Recipe
from bowdist.reduction.pca import Pca
from bowdist.store.packing import pack

_MOST_KERNEL_BYTES = 2.5e9
_PROCESS_BYTES = 4e8  # of Python with its libraries
_TASK_BYTES = 3e8  # A shard is held twice while it is written.
_USUAL_PATCHES = 5000


def worker_bytes(loaded: object) -> int:
    """Estimate the memory of a worker that applies a model, or an embedder, to images."""
    _, arrays = pack(loaded)
    # It is held twice while it is read or sent.
    return round(_PROCESS_BYTES + _TASK_BYTES + 2 * sum(it.nbytes for it in arrays.values()))


def block_widths(recipe: Recipe, classes: int, *, compressed: bool = True) -> list[int]:
    """Of the blocks that are histograms."""
    _, parts = recipe.encoding.shape(recipe.words, classes)
    words = {k: it.size for k, it in recipe.used_codebooks.items() if not it.residuals}
    widths = [parts * words[name] for name in recipe.encoding.codebooks if name in words]
    if compressed and recipe.compression:
        widths = [min(width, recipe.compression.size) for width in widths]
    return widths + [words[name] for name in recipe.encoding.plain if name in words]


def word_bytes(recipe: Recipe) -> int:
    """Of one patch."""
    return 2 * sum(it.trees or 1 for it in recipe.used_codebooks.values() if not it.residuals)


def vector_bytes(recipe: Recipe, classes: int, patches: float) -> float:
    """As stored. A wide histogram is kept as its cells, of which a patch fills one at most."""
    widths = block_widths(recipe, classes)
    return _signed_width(recipe) + sum(
        4 * it if it <= WIDEST_BUILT else 8 * patches for it in widths
    )


@dataclass(frozen=True)
class Sizes:
    """Estimates, in bytes, for so many training images."""

    recipe: Recipe
    classes: int
    images: int

    @property
    def is_linear(self) -> bool:
        """The same on every machine, so that the model is."""
        if self.recipe.classifier.solver != "auto":
            return self.recipe.classifier.solver == "linear"
        return self.recipe.can_be_linear and self._kernel_bytes(self.images) > _MOST_KERNEL_BYTES

    @property
    def driver(self) -> int:
        recipe = self.recipe
        gathered = min(self.images, judging_count(self.classes)) if self.is_linear else self.images
        vector = self._histogram_row
        if recipe.mining or recipe.classifier.fusion == "lrff":
            vector = 4 * sum(block_widths(recipe, self.classes))
            vector += 4 * self.classes * recipe.mining.counts_per_class if recipe.mining else 0
        matrices = self._kernel_bytes(gathered) + 3 * gathered * vector
        if isinstance(recipe.reduction, Pca):
            matrices += 32 * gathered**2
        solving = self._normals * (COPIES if self.is_linear else 3)
        return round(_PROCESS_BYTES + 2000 * self.images + max(matrices, solving))

    @property
    def worker(self) -> int:
        table = 4 * self.ditc_bins * self.classes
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
        widths = block_widths(self.recipe, self.classes)
        is_stepped = self.recipe.classifier.kernel == "intersection"
        packed = (it if is_stepped and it <= WIDEST_BUILT else 4 * MOST_JUDGING for it in widths)
        return _signed_width(self.recipe) + sum(packed)

    @property
    def packing_row(self) -> int:
        """What a row takes while it is being packed: a few copies of its floats."""
        return self._packed_row + round(3.5 * self._histogram_row)

    @property
    def _histogram_row(self) -> float:
        return vector_bytes(self.recipe, self.classes, _USUAL_PATCHES) - _signed_width(self.recipe)

    @property
    def ditc_bins(self) -> int:
        widths = block_widths(self.recipe, self.classes, compressed=False)
        return max(widths) if self.recipe.compression else 0

    @property
    def _normals(self) -> int:
        mapped = LEVELS * sum(
            min(it, WIDEST_BUILT) for it in block_widths(self.recipe, self.classes)
        )
        return 4 * self.classes * (_signed_width(self.recipe) + (mapped if self.is_linear else 0))

    def _kernel_bytes(self, images: int) -> int:
        """Each block's matrix, again for each fold with parts of its own, and three to work in."""
        is_refitted = self.recipe.encoder_uses_labels or not self.recipe.can_be_linear
        sets = 1 + fold_count(images) if is_refitted else 1
        return 4 * images**2 * (len(self.recipe.block_names) * sets + 3)


def _signed_width(recipe: Recipe) -> int:
    return sum(width or 0 for _, width in recipe.encoded_blocks)
