"""A PyTorch module's way to ONNX. Importing any of this needs PyTorch."""
