"""Benchmarks of the compiler itself."""
