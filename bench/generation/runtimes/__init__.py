"""The runtimes that generate, behind one interface, each for a process of its own."""
