"""From pictures to their patches, in each of a recipe's feature sets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched

from bowdist.arrays import Bytes
from bowdist.features.cue import Cue
from bowdist.features.cues import CUES
from bowdist.features.cues.color_names import color_name_table
from bowdist.features.feature_set import MAIN, Decoding, FeatureSet, Picture
from bowdist.features.inference import OnnxGraph
from bowdist.features.patches import Patches
from bowdist.features.sets.local import Features
from bowdist.features.sets.network import Network
from bowdist.registry import stored


@stored("extractor", "sets cues color_names graphs")
@dataclass(frozen=True)
class Extractor:
    """Feature sets, and the cues to compute in each.

    Attributes:
        sets: By name. That named MAIN says how images are decoded, and where their masks are.
        cues: For each set that is to be computed, the names of its cues.
        color_names: The user's table for the cue `color-names`.
        graphs: For each set that is a network, that network.
    """

    sets: Mapping[str, FeatureSet]
    cues: Mapping[str, tuple[str, ...]]
    color_names: Bytes | None = None
    graphs: Mapping[str, OnnxGraph] | None = None

    @property
    def main(self) -> Features:
        main = self.sets[MAIN]
        assert isinstance(main, Features)
        return main

    @property
    def decoding(self) -> Decoding:
        return self.main.decoding

    def describe(self, pictures: Iterable[Picture]) -> Iterator[dict[str, Patches]]:
        """Yield each picture's patches by feature set. They must be within `longest_side`."""
        size = max(self.sets[name].batch_size for name in self.cues)
        for batch in batched(pictures, size, strict=False):
            by_set = [self._describe(name, batch) for name in self.cues]
            for own in zip(*by_set, strict=True):
                yield dict(zip(self.cues, own, strict=True))

    def count(self, picture: Picture) -> dict[str, int]:
        """Count a picture's patches by feature set. A grid's need not be found for that."""
        height, width, _ = picture.rgb.shape
        return {
            name: own.count_patches(width, height)
            if isinstance(own := self.sets[name], Features) and not own.has_frames
            else len(self._describe(name, [picture])[0])
            for name in self.cues
        }

    def geometry(self, name: str) -> list[object]:
        """Return all that any one cue of a set depends on, besides the image and the cue itself."""
        own = self.sets[name]
        if isinstance(own, Features):  # Where its files are makes no difference.
            located = {"segment": own.finds_foreground, "masks": None, "color_names": None}
            own = own.model_copy(update=located)
        if isinstance(own, Network) and self.graphs:
            own = own.model_copy(update={"model": "", "weights": None})
            return [own, self.decoding, self.color_names, self.graphs[name]]
        return [own, self.decoding, self.color_names]

    def dependencies(self) -> object:
        return {cue: CUES[cue].version for own in self.cues.values() for cue in own}

    def _describe(self, name: str, pictures: Sequence[Picture]) -> list[Patches]:
        if isinstance(own := self.sets[name], Network) and self.graphs:
            return own.describe(pictures, self._cues[name], self.graphs[name])
        return own.describe(pictures, self._cues[name])

    @cached_property
    def _cues(self) -> dict[str, dict[str, Cue]]:
        def find(cue: str) -> Cue:
            if cue != "color-names" or self.color_names is None:
                return CUES[cue]
            return replace(CUES[cue], describe=color_name_table(self.color_names).describe)

        return {name: {cue: find(cue) for cue in own} for name, own in self.cues.items()}
