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
        file = build(weights, network.side, network.bits)
        return network, OnnxGraph(np.frombuffer(file, np.uint8))
    onnx, data = import_extra("onnx"), read_file(network.model)
    try:
        whole = onnx.load_from_string(data)  # PyTorch exports the weights beside the file.
        onnx.load_external_data_for_model(whole, posixpath.dirname(network.model))
        graph = OnnxGraph(np.frombuffer(whole.SerializeToString(), np.uint8))
        return network.model_copy(update={"width": _try_out(network, graph)}), graph
    except Exception as error:  # ONNX Runtime's own have no common base.
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"cannot use the network {network.model}: {cause}") from error


def _try_out(network: Network, graph: OnnxGraph) -> int:
    """Return the width of the vector, or say how the graph does not fit its settings."""
    side, takes = network.side, graph.session.get_inputs()[0]
    sizes = [it if isinstance(it, int) else "any" for it in takes.shape]
    fits = all(it in (wanted, "any") for it, wanted in zip(sizes, (1, 3, side, side), strict=False))
    if not fits or takes.type != "tensor(float)":
        raise ValueError(
            f"it takes a {takes.type} of {sizes}, but with side = {side} it would get "
            f"a tensor(float) of {[1, 3, side, side]}"
        )
    outputs = [it.name for it in graph.session.get_outputs()]
    if missing := {network.tokens, network.vector} - {None, *outputs}:
        raise ValueError(f"it has no output {missing.pop()!r}, but {', '.join(map(repr, outputs))}")
    probe = np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8)
    vector, grid = network.look(probe, graph)
    if not (np.isfinite(vector).all() and np.isfinite(grid).all()):
        raise ValueError("it gives values that are not finite")
    if grid.shape[:2] == (1, 1):
        raise ValueError("its output is one vector, not tokens: name it as `vector`")
    if grid.shape[0] != grid.shape[1]:
        raise ValueError("its map is not square, so not (1, width, rows, columns)")
    return len(vector[0])
