"""End-to-end tests: they reach Ingot only through the command that `./dev build` leaves."""
