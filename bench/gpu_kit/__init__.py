"""Archives that check and time Ingot against PyTorch, on a GPU host with no compiler."""
