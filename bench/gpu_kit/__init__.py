"""One archive that checks and times Ingot against PyTorch, on a GPU host with no compiler."""
