"""ResNet-50, the convolutional network of He and others (2015), from its published weights."""

import numpy as np

from bowdist.networks.graph import Graph, Weights

_DEPTHS = 3, 4, 6, 3
_EPSILON = 1e-5


def build(weights: Weights, side: int, bits: int) -> bytes:
    """Return a graph that gives the (1, width, rows, columns) last map. It is always in floats."""
    graph = Graph(side)

    def convolve(values: str, name: str, stride: int = 1) -> str:
        """The batch normalisation that follows is folded in."""
        kernel = weights[f"resnet.{name}.convolution.weight"]
        keys = "weight", "bias", "running_mean", "running_var"
        gain, bias, mean, variance = (weights[f"resnet.{name}.normalization.{it}"] for it in keys)
        gain = gain / np.sqrt(variance + _EPSILON)
        sizes = {"strides": [stride] * 2, "pads": [kernel.shape[2] // 2] * 4}
        return graph(
            "Conv", values, kernel * gain[:, None, None, None], bias - mean * gain, **sizes
        )

    values = graph("Relu", convolve(graph.input, "embedder.embedder", 2))
    values = graph("MaxPool", values, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(_DEPTHS):
        for number in range(depth):
            name, stride = (
                f"encoder.stages.{stage}.layers.{number}",
                2 if stage and not number else 1,
            )
            own = graph("Relu", convolve(values, f"{name}.layer.0"))
            own = graph("Relu", convolve(own, f"{name}.layer.1", stride))
            shortcut = values if number else convolve(values, f"{name}.shortcut", stride)
            values = graph("Relu", graph("Add", convolve(own, f"{name}.layer.2"), shortcut))
    return graph.finish(values)
