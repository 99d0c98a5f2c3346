"""Text around the engine of runtime/generate, which works on token ids. Start at generator.py."""
