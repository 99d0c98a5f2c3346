"""The Open Inference Protocol over HTTP, with its extensions for binary data and sequences."""
