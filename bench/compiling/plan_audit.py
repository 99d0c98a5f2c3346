"""The rules that a plan for an H100 must keep. Grids, bytes and SASS show them with no GPU."""

import math
import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bench.compiling.cubins import Kernel
from bench.harness import ingot, nvidia_wheels

Step = dict[str, Any]
Sizes = Mapping[str, int]

MULTIPROCESSORS = 132
LARGE_BYTES = 4_000_000
# A matmul is large from here on. It is also where Ingot stops fusing for a library's sake.
LARGE_FLOPS = 2**27
# With fewer operations for each byte, memory sets the pace on any of the GPU's units.
_LEAST_INTENSITY = 16
TOKEN_ALLOWANCE = 1.15
# A large sort takes at least this many passes over memory, and one more for twice the data.
_LEAST_ROUNDS = 7

_PROBE = ingot.ROOT / "bazel-bin" / "tests" / "cuda" / "real_cudnn" / "probe"


def steps_of(bundle: Path, sizes: Sizes, entry: str | None = None) -> list[Step]:
    flags = [word for name, size in sizes.items() for word in ("--dim", f"{name}={size}")]
    flags += ["--entry", entry] if entry else []
    return list(ingot.report("inspect", bundle, "--steps", *flags)["steps"])


def _describe(step: Step) -> str:
    return f"the {step['anchor']} of {step['nodes'][:3]} ({step['bytes']} bytes)"


def check_steps(steps: list[Step], kernels: Mapping[str, Kernel], *, half: bool) -> Iterator[str]:
    """Gives a sentence for each breach. `half` says that attention is in a half type."""
    on_tensor_cores: dict[str, bool] = {}
    for step in steps:
        if step["kernel"] is None:
            continue
        kernel = kernels[step["kernel"]]
        if kernel.spilled_bytes:
            yield f"{_describe(step)} spills {kernel.spilled_bytes} bytes"
        if step["bytes"] > LARGE_BYTES and step["blocks"] < MULTIPROCESSORS and not step["library"]:
            yield f"{_describe(step)} has {step['blocks']} blocks"
        is_large = step["flops"] >= LARGE_FLOPS and (
            half or step["flops"] >= _LEAST_INTENSITY * step["bytes"]
        )
        needs = {"attention": half, "contraction": is_large}.get(step["anchor"], False)
        if needs and not step["library"]:
            if step["kernel"] not in on_tensor_cores:
                on_tensor_cores[step["kernel"]] = "HMMA" in kernel.instructions()
            if not on_tensor_cores[step["kernel"]]:
                yield f"{_describe(step)} has neither a library nor tensor cores"


def check_growth(small: list[Step], large: list[Step], factor: int) -> Iterator[str]:
    """`large` is for `factor` times as much data. Only contractions may outgrow n log n."""
    allowed = factor * (1 + math.log2(factor) / _LEAST_ROUNDS)
    for before, after in zip(small, large, strict=True):
        if before["anchor"] in ("contraction", "attention") or before["bytes"] < LARGE_BYTES:
            continue
        for measure in ("bytes", "flops"):
            if after[measure] > allowed * before[measure]:
                yield f"{_describe(before)} grows to {after[measure]} {measure}"


def check_token(steps: list[Step], needed_bytes: int) -> Iterator[str]:
    """`needed_bytes` are the weights that a decoded token reads, and the cache."""
    moved = sum(step["bytes"] for step in steps)
    if moved > TOKEN_ALLOWANCE * needed_bytes:
        yield f"a token moves {moved} bytes, for {needed_bytes} of weights and cache"


def ask_cudnn(bundle: Path, *sizes: Sizes) -> list[list[str]]:
    """What the cuDNN of PyTorch's wheels answers to each call: the words of a line of the probe."""
    words = [
        word
        for each in sizes
        for word in ("then", *(f"{name}={size}" for name, size in each.items()))
    ]
    answer = subprocess.run(
        [str(_PROBE), str(bundle), *words[1:]],
        env=os.environ | nvidia_wheels.environment(str(_PROBE.parent)),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return [line.split() for line in answer.stdout.splitlines()]
