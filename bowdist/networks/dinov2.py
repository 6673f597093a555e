"""DINOv2-small, the vision transformer of Oquab and others (2023), from its published weights."""

import math
from functools import partial

import cv2
import numpy as np

from bowdist.arrays import Floats
from bowdist.networks.graph import Graph, Weights

_PATCH, _WIDTH, _HEADS, _LAYERS = 14, 384, 6, 12
_EPSILON = 1e-6
_SMALL_CROP, _LARGE_GRID = 7, 12  # patches across


def build(weights: Weights, side: int, bits: int) -> bytes:
    """Return a graph that gives (1, tokens, width): the class token, then the patches by rows."""
    graph = Graph(side)

    def pair(name: str) -> tuple[Floats, Floats]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def normalise(rows: str, name: str) -> str:
        return graph("LayerNormalization", rows, *pair(name), epsilon=_EPSILON)

    def linear(rows: str, name: str, gains: Floats | float = 1) -> str:
        matrix, bias = pair(name)
        return graph.linear(rows, matrix.T * gains, bias * gains, bits)

    rows = graph(
        "Conv", graph.input, *pair("embeddings.patch_embeddings.projection"), strides=[_PATCH] * 2
    )
    rows = graph("Transpose", graph("Reshape", rows, np.array([1, _WIDTH, -1])), perm=[0, 2, 1])
    rows = graph("Concat", weights["embeddings.cls_token"], rows, axis=1)
    rows = graph(
        "Add", rows, _positions(weights["embeddings.position_embeddings"][0], side // _PATCH)
    )
    for layer in (f"encoder.layer.{it}" for it in range(_LAYERS)):
        own = normalise(rows, f"{layer}.norm1")
        roles = (
            linear(own, f"{layer}.attention.attention.{it}") for it in ("query", "key", "value")
        )
        own = graph("MultiHeadAttention", *roles, num_heads=_HEADS)
        gains = weights[f"{layer}.layer_scale1.lambda1"], weights[f"{layer}.layer_scale2.lambda1"]
        rows = graph("Add", rows, linear(own, f"{layer}.attention.output.dense", gains[0]))
        own = graph("Gelu", linear(normalise(rows, f"{layer}.norm2"), f"{layer}.mlp.fc1"))
        rows = graph("Add", rows, linear(own, f"{layer}.mlp.fc2", gains[1]))
    return graph.finish(normalise(rows, "layernorm"))


def _positions(learned: Floats, across: int) -> Floats:
    """Resample the patches' position embeddings to another grid.

    A large grid is sampled as transformers does. A small one would alias, so it starts from the
    samples that the small crops had in training, which DINOv2 took a tenth of a patch off.
    """
    side = math.isqrt(len(learned) - 1)
    planes, scale = list(learned[1:].T.reshape(_WIDTH, side, side)), (_SMALL_CROP + 0.1) / side
    resample = partial(cv2.resize, interpolation=cv2.INTER_CUBIC)
    if across < _LARGE_GRID:
        planes = [np.asarray(resample(it, None, fx=scale, fy=scale)) for it in planes]
    resampled = np.array([resample(it, (across, across)) for it in planes], np.float32)
    return np.vstack([learned[:1], resampled.reshape(_WIDTH, -1).T])[None]
