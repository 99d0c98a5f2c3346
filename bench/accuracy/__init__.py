"""Checks of full-size models' answers against independent oracles."""
