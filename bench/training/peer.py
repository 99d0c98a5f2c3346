"""PyTorch's side of the race: `python -m bench.training.peer NETWORK THREADS eager|compiled`."""

import os
import sys

import torch

from bench.harness import contenders
from bench.training import networks
from bench.training.speed import JOBS, RATE

if __name__ == "__main__":
    name, threads, manner = sys.argv[1:]
    torch.set_num_threads(int(threads))
    # Making any optimizer imports much of PyTorch, which is no cost of this network.
    networks.optimizer("sgd", torch.nn.Linear(1, 1), RATE, 0)
    before = contenders.peak_bytes(os.getpid())
    job = JOBS[name]
    task = networks.build(job.network, job.batch, job.side)
    networks.use_channels_last(task.module)
    optimizer = networks.optimizer(job.optimizer, task.module, RATE, 0)
    if manner == "compiled":
        task.module.compile()
        optimizer.step = torch.compile(optimizer.step)
        # The optimizer's first step makes its state, so its second compiles again.
        for _ in range(2):
            task.step(optimizer, slice(None))
    contenders.serve(lambda: task.step(optimizer, slice(None)), greeting=before)
