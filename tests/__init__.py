"""End-to-end tests: they reach Ingot only through what `./dev build` leaves."""
