"""Pretrained networks as ONNX graphs, which the driver builds and a model then holds."""
