"""Training on one device: its arithmetic, its data and its checkpoints."""
