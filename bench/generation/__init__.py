"""Measures text generation: its speed, its quality in int4, and the architectures it covers."""
