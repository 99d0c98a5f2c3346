"""What the benchmarks share: the runtimes that they time, the oracle, and the reports."""
