"""Times the server against the same work in one process."""
