"""Benchmarks of inference on a CPU."""
