"""What ONNX's operators compute, and what the front end refuses."""
