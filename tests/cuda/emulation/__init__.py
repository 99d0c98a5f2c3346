"""Runs generated CUDA source on the host; see emulator.h."""
