"""Writing an ONNX graph, one operation at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from bowdist.arrays import Array, Floats

_OPSETS = {"": 20, "com.microsoft": 1}
_IR_VERSION = 9
_FUSED = {"DynamicQuantizeMatMul", "Gelu", "MultiHeadAttention"}  # ONNX Runtime's own
# AVX2 adds two products of 8 bits by these in 16 bits, which larger weights would overflow.
LARGEST_WEIGHT = 64

type Weights = Mapping[str, Floats]


class Graph:
    """A network under construction. A value is its name, or an array if it is constant."""

    input = "pixels"

    def __init__(self, side: int) -> None:
        self._side, self._nodes, self._constants = side, list[Any](), list[Any]()

    def __call__(self, operation: str, *inputs: str | Array, **attributes: Any) -> str:
        """Add an operation, and return its result."""
        names = [it if isinstance(it, str) else self._constant(it) for it in inputs]
        result, domain = f"value{len(self._nodes)}", "com.microsoft" if operation in _FUSED else ""
        self._nodes.append(
            helper.make_node(operation, names, [result], domain=domain, **attributes)
        )
        return result

    def linear(self, rows: str, matrix: Floats, bias: Floats, bits: int) -> str:
        """Multiply by an (inputs, outputs) matrix. In 8 bits, each output has its own scale."""
        if bits == 32:
            return self("Add", self("MatMul", rows, matrix), bias)
        scales = abs(matrix).max(axis=0).clip(1e-12) / LARGEST_WEIGHT
        return self(
            "DynamicQuantizeMatMul",
            rows,
            np.rint(matrix / scales).astype(np.int8),
            scales,
            "",
            bias,
        )

    def finish(self, tokens: str) -> bytes:
        """Return the file of a network that takes one image, and gives these values."""
        takes = helper.make_tensor_value_info(
            self.input, TensorProto.FLOAT, (1, 3, self._side, self._side)
        )
        gives = helper.make_tensor_value_info(tokens, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "network", [takes], [gives], self._constants)
        opsets = [helper.make_opsetid(*it) for it in _OPSETS.items()]
        data: bytes = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION
        ).SerializeToString()
        return data

    def _constant(self, array: Array) -> str:
        name, is_float = f"constant{len(self._constants)}", array.dtype.kind == "f"
        self._constants.append(
            numpy_helper.from_array(array.astype(np.float32) if is_float else array, name)
        )
        return name
