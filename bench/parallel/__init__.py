"""Benchmarks and checks of several ranks."""
