"""Breadth beside ONNX Runtime: many architectures, and each operator by itself."""
