"""PyTorch's side of the race: `python -m bench.inference.attention_peer INPUTS THREADS MASK`."""

import sys
from pathlib import Path

import torch
from torch.nn import functional

from bench.harness import contenders, oracle

if __name__ == "__main__":
    inputs, threads, mask = sys.argv[1:]
    torch.set_num_threads(int(threads))
    tensors = [torch.from_numpy(x) for x in oracle.load(Path(inputs)).values()]
    with torch.inference_mode():
        contenders.serve(
            lambda: functional.scaled_dot_product_attention(*tensors, is_causal=mask == "causal")
        )
