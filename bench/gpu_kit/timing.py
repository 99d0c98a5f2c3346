"""Times PyTorch in the two ways that `ingot bench` times Ingot."""

import statistics
import time
from collections.abc import Callable, Sequence

import torch

Forward = Callable[..., tuple[torch.Tensor, ...]]

WARMUP = 3
RUNS = 20

_COPY_BYTES = 1 << 28


def _finish(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize()


def _median_ms(work: Callable[[], object], device: torch.device, repeats: int) -> float:
    samples = []
    for _ in range(WARMUP + RUNS):
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        _finish(device)
        samples.append(1000 * (time.perf_counter() - start) / repeats)
    return statistics.median(samples[WARMUP:])


def device_ms(forward: Forward, inputs: Sequence[torch.Tensor]) -> float:
    """The device's own time: the data stays there, and a GPU has the next call queued."""
    device = inputs[0].device
    return _median_ms(lambda: forward(*inputs), device, repeats=20 if device.type == "cuda" else 1)


def latency_ms(forward: Forward, inputs: Sequence[torch.Tensor]) -> float:
    """One call, from inputs in the host's memory to outputs in the host's memory."""
    device = inputs[0].device
    if device.type == "cpu":
        return device_ms(forward, inputs)
    sources = [tensor.cpu().pin_memory() for tensor in inputs]
    results = [tensor.cpu().pin_memory() for tensor in forward(*inputs)]

    def call() -> None:
        for tensor, source in zip(inputs, sources, strict=True):
            tensor.copy_(source, non_blocking=True)
        for result, tensor in zip(results, forward(*inputs), strict=True):
            result.copy_(tensor, non_blocking=True)

    return _median_ms(call, device, repeats=1)


def captured(forward: Forward, inputs: Sequence[torch.Tensor]) -> Forward:
    """`forward` on these very tensors, as a CUDA graph. It must have run before."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = forward(*inputs)

    def replay(*_: torch.Tensor) -> tuple[torch.Tensor, ...]:
        graph.replay()
        return outputs

    return replay


def bytes_per_ms(device: str) -> float:
    """The bandwidth of a large copy, counting what it reads and what it writes."""
    source = torch.rand(_COPY_BYTES // 4, device=device)
    copy = torch.empty_like(source)
    return 2 * _COPY_BYTES / device_ms(lambda tensor: (copy.copy_(tensor),), [source])
