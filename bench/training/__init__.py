"""Training, against PyTorch."""
