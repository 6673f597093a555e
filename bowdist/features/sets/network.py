"""A pretrained network's view of an image: a vector for the whole, and a token for each patch.

The image is stretched to a square. The tokens lie on a grid over it, and any other cue describes
that grid's cells.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from bowdist.arrays import Bytes, Floats
from bowdist.features.cue import Cue
from bowdist.features.cues.tokens import TOKENS, as_descriptors, split_signs
from bowdist.features.feature_set import FeatureSet, Picture
from bowdist.features.inference import OnnxGraph
from bowdist.features.lattice import CELLS_ACROSS, PATCH
from bowdist.features.patches import Patches, locate, mark_octants
from bowdist.features.probes import opencv_probe
from bowdist.features.scaling import resize, to_gray
from bowdist.features.segmentation import EVERYTHING
from bowdist.settings import Count, FilePath, NonNegative, Positive

# The built-in networks: the pixels from one token to the next, and the width of their output.
PUBLISHED = {"dinov2-small": (14, 384), "resnet-50": (32, 2048)}

_USUAL_STRIDE = 16
_SHOWN_CELLS = 3  # A token sees far beyond its own cell.

# Figures that are meant for pixels up to 255 would spoil the tokens unnoticed.
_Mean = Annotated[NonNegative, Field(le=1)]
_Deviation = Annotated[Positive, Field(le=1)]


class Network(FeatureSet):
    """The settings of a network. docs/networks.md explains each."""

    kind: Literal["network"] = "network"
    model: FilePath = "dinov2-small"
    weights: FilePath | None = None
    side: Annotated[Count, Field(ge=PATCH, le=1024)] = 224
    bits: Literal[8, 32] = 8
    mean: tuple[_Mean, _Mean, _Mean] = (0.485, 0.456, 0.406)
    deviation: tuple[_Deviation, _Deviation, _Deviation] = (0.229, 0.224, 0.225)
    tokens: str | None = None
    vector: str | None = None
    width: Count | None = None

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if self.model not in PUBLISHED and not self.model.lower().endswith(".onnx"):
            raise ValueError(
                f"the model is {', '.join(PUBLISHED)} or a .onnx file, not {self.model!r}"
            )
        if self.model in PUBLISHED and self.side % self._stride:
            raise ValueError(f"the side must be a multiple of {self._stride} for {self.model}")
        if self.model in PUBLISHED and (self.tokens or self.vector):
            raise ValueError("`tokens` and `vector` name the outputs of a .onnx file")
        return self

    @property
    def scales(self) -> tuple[float, ...]:
        return () if self.vector and not self.tokens else (1.0,)

    @property
    def vector_width(self) -> int:
        """That of the user's own network is known once training has opened it."""
        return 2 * (self.width or PUBLISHED.get(self.model, (0, 1))[1])

    def dependencies(self) -> object:
        return opencv_probe()

    def count_patches(self, width: int, height: int) -> int:
        return len(self.scales) * (self.side // self._stride) ** 2

    def patch_shares(self, width: int, height: int) -> Floats:
        return np.full((1, 2), _SHOWN_CELLS * self._stride / self.side)

    def describe(
        self, pictures: Sequence[Picture], cues: Mapping[str, Cue], graph: OnnxGraph | None = None
    ) -> list[Patches]:
        assert graph is not None
        return [self._describe(it.rgb, cues, graph) for it in pictures]

    def look(self, rgb: Bytes, graph: OnnxGraph) -> tuple[Floats, Floats]:
        """Return the (1, width) vector, and the (rows, columns, any) tokens.

        Without a name of its own the vector is the class token, or else the mean of the tokens.
        """
        pixels = resize(rgb, self.side, self.side).transpose(2, 0, 1) / np.float32(255)
        mean, deviation = np.array([self.mean, self.deviation], np.float32)[..., None, None]
        names = [it for it in (self.tokens, self.vector) if it] or [
            graph.session.get_outputs()[0].name
        ]
        outputs = [
            np.asarray(it[0], np.float32)
            for it in graph(((pixels - mean) / deviation)[None], names)
        ]
        whole, grid = (
            _as_grid(outputs[0]) if self.scales else (outputs[0], np.empty((0, 0, 1), "f4"))
        )
        return (outputs[-1] if self.vector else whole).reshape(1, -1), grid

    @property
    def _stride(self) -> int:
        return PUBLISHED.get(self.model, (_USUAL_STRIDE,))[0]

    def _describe(self, rgb: Bytes, cues: Mapping[str, Cue], graph: OnnxGraph) -> Patches:
        vector, grid = self.look(rgb, graph)
        rows, columns, width = grid.shape
        x, y = ((np.arange(it) + 0.5) / max(1, it) for it in (columns, rows))
        positions = locate(x, y[:, None], (1 / max(1, columns), 1 / max(1, rows)), 0, EVERYTHING)
        if len(positions):
            mark_octants(positions)
        descriptors = {}
        for name, cue in cues.items():
            if name == TOKENS:
                descriptors[name] = as_descriptors(grid.reshape(-1, width))
            else:
                cells = resize(rgb, PATCH * columns, PATCH * rows)
                descriptors[name] = cue.describe(
                    cells if cue.needs_color else to_gray(cells), CELLS_ACROSS
                )
        return Patches(positions, descriptors, vector=split_signs(vector))


def _as_grid(output: Floats) -> tuple[Floats, Floats]:
    """Take a (width, rows, columns) map, or (tokens, width) that end in a square of patches."""
    if output.ndim == 3:
        return output.mean(axis=(1, 2)), output.transpose(1, 2, 0)
    tokens = np.atleast_2d(output)
    across = math.isqrt(len(tokens))
    grid = tokens[-(across**2) :].reshape(across, across, -1)
    return tokens[0] if len(tokens) > across**2 else tokens.mean(axis=0), grid
