"""Tests that need the libraries for text and HTTP, which `./dev test-serving` runs."""
