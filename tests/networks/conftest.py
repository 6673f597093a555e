import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper


@pytest.fixture(scope="session")
def own_network(tmp_path_factory):
    """A small random ONNX file, which gives a `map` of 6 by 6 of 48 pixels, and its `mean`."""
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("network") / "own.onnx"
    kernels = random.normal(size=(24, 3, 3, 3)).astype("f4")
    kernels[:20] = 8 * (kernels[:20] - kernels[:20].mean(axis=(2, 3), keepdims=True))  # edges
    nodes = [
        helper.make_node("Conv", ["image", "kernels"], ["edges"], pads=[1] * 4),
        helper.make_node("Relu", ["edges"], ["active"]),
        helper.make_node("AveragePool", ["active"], ["map"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("GlobalAveragePool", ["map"], ["mean"]),
        helper.make_node("Transpose", ["map"], ["channels last"], perm=[0, 2, 3, 1]),
    ]
    takes = [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 48, 48])]
    outputs = "map", "mean", "channels last"
    gives = [helper.make_tensor_value_info(it, TensorProto.FLOAT, None) for it in outputs]
    graph = helper.make_graph(
        nodes, "own", takes, gives, [numpy_helper.from_array(kernels, "kernels")]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    path.write_bytes(model.SerializeToString())
    return path
