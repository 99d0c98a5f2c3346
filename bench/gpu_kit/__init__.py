"""One archive that checks and times Ingot beside PyTorch, on a GPU host with no compiler."""
