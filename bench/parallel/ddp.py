"""PyTorch DDP's side of the race: `python -m bench.parallel.ddp STORE BATCH [RANK]`.

Rank 0 starts rank 1, and tells it of each step through a pipe, so that it ends when rank 0 does.
"""

import dataclasses
import os
import subprocess
import sys

import torch
from torch import distributed

from bench.harness import contenders
from bench.parallel.speed import JOB, RANKS
from bench.training import networks
from bench.training.speed import RATE


def main(store: str, batch: str, rank: str = "0") -> None:
    if rank == "0":
        words = [sys.executable, "-m", "bench.parallel.ddp", store, batch, "1"]
        other = subprocess.Popen(words, stdin=subprocess.PIPE, text=True)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{store}", rank=int(rank), world_size=RANKS)
    task = networks.build(JOB.network, int(batch) // RANKS, JOB.side)
    networks.use_channels_last(task.module)
    module = torch.nn.parallel.DistributedDataParallel(task.module, gradient_as_bucket_view=True)
    task = dataclasses.replace(task, module=module)
    optimizer = networks.optimizer(JOB.optimizer, module, RATE, 0)

    def step() -> None:
        if rank == "0":
            print(file=other.stdin, flush=True)
        task.step(optimizer, slice(None))

    if rank == "0":
        contenders.serve(step)
    else:
        for _ in sys.stdin:
            step()


if __name__ == "__main__":
    main(*sys.argv[1:])
