"""The models that the benchmarks run, and their inputs."""
