"""Libraries that import `onnxruntime`, unmodified, on Ingot's adapter."""
