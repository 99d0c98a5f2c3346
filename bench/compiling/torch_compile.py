"""Prints the seconds that torch.compile takes: `python -m bench.compiling.torch_compile MODEL`."""

import sys
import time

import torch

from bench.models import networks


def compile_seconds(model: str) -> float:
    torch.set_grad_enabled(False)
    network = networks.build(model)
    inputs = network.sample().values()
    start = time.perf_counter()
    compiled = torch.compile(network.module)
    compiled(*inputs)
    first = time.perf_counter()
    compiled(*inputs)
    second = time.perf_counter()
    # The first call compiles and runs; the second only runs.
    return (first - start) - (second - first)


if __name__ == "__main__":
    print(compile_seconds(sys.argv[1]))
