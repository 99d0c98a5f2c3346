"""Tests that need PyTorch and its neighbours, which `./dev test-frameworks` runs."""
