"""Several ranks and parameter servers, and how they fail."""
