"""What libraries take from ONNX Runtime's tools just to run a model, where it is not installed."""
