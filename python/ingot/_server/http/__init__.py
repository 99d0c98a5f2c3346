"""What all requests have in common, whatever their protocol."""
