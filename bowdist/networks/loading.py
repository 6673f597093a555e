"""From a recipe's settings of a network to a graph that is known to run."""

import posixpath

import numpy as np

from bowdist.errors import InputError
from bowdist.features.inference import OnnxGraph, import_extra
from bowdist.features.sets.network import PUBLISHED, Network
from bowdist.networks.weights import read_file, read_weights

_BUILDERS = {"dinov2-small": "dinov2", "resnet-50": "resnet"}


def load_network(name: str, network: Network) -> tuple[Network, OnnxGraph]:
    """Return the settings of the feature set `name` with its `width`, and its graph."""
    import_extra("onnxruntime")
    if network.model in PUBLISHED:
        build = import_extra(f"{__package__}.{_BUILDERS[network.model]}").build
        weights = read_weights(network.model, network.weights, f"feature_sets.{name}.weights")
        return network, OnnxGraph(
            np.frombuffer(build(weights, network.side, network.bits), np.uint8)
        )
    onnx, data, side = import_extra("onnx"), read_file(network.model), network.side
    probe = np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8)
    try:
        whole = onnx.load_from_string(data)  # PyTorch exports the weights beside the file.
        onnx.load_external_data_for_model(whole, posixpath.dirname(network.model))
        graph = OnnxGraph(np.frombuffer(whole.SerializeToString(), np.uint8))
        outputs = [it.name for it in graph.session.get_outputs()]
        if missing := {network.tokens, network.vector} - {None, *outputs}:
            raise ValueError(
                f"it has no output {missing.pop()!r}, but {', '.join(map(repr, outputs))}"
            )
        vector, grid = network.look(probe, graph)
    except Exception as error:  # ONNX Runtime's own have no common base.
        cause = " ".join(str(error).split())[:300]
        raise InputError(
            f"cannot run the network {network.model} on an image of {side} pixels: {cause}"
        ) from error
    if not (np.isfinite(vector).all() and np.isfinite(grid).all()):
        raise InputError(f"the network {network.model} gives values that are not finite")
    return network.model_copy(update={"width": vector.shape[1]}), graph
