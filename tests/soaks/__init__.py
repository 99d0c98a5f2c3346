"""Long runs under random faults, which CI leaves out."""
