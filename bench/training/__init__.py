"""Training, beside PyTorch."""
