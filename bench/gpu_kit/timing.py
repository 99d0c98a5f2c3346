"""The one clock by which Ingot and PyTorch are timed."""

import statistics
import time
from collections.abc import Callable

import torch

Work = Callable[[], object]

_WARMUP = 2
_ROUNDS = 10
# A GPU has the next call queued while it runs one.
_REPEATS = {"cuda": 10, "cpu": 1}
_COPY_BYTES = 1 << 28


def calls(device: str) -> int:
    """How many times `medians_ms` does each work."""
    return (_WARMUP + _ROUNDS) * _REPEATS[device]


def _ms(work: Work, device: str) -> float:
    start = time.perf_counter()
    for _ in range(_REPEATS[device]):
        work()
    if device == "cuda":
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start) / _REPEATS[device]


def medians_ms(works: dict[str, Work], device: str) -> dict[str, float]:
    """The works take turns, so that all meet the same clock rates."""
    rounds = [
        {name: _ms(work, device) for name, work in works.items()} for _ in range(_WARMUP + _ROUNDS)
    ]
    return {name: statistics.median(each[name] for each in rounds[_WARMUP:]) for name in works}


def captured[R](work: Callable[[], R]) -> Callable[[], R]:
    """`work` as a CUDA graph. It first compiles and tunes, off the default stream."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            work()
    with torch.cuda.graph(graph, stream=stream):
        result = work()

    def replay() -> R:
        graph.replay()
        return result

    # The graph holds only the addresses of the tensors that `work` keeps alive.
    replay.__dict__["work"] = work
    return replay


def bytes_per_ms(device: str) -> float:
    """The bandwidth of a large copy, counting what it reads and what it writes."""
    source = torch.rand(_COPY_BYTES // 4, device=device)
    copy = torch.empty_like(source)
    return 2 * _COPY_BYTES / medians_ms({"copy": lambda: copy.copy_(source)}, device)["copy"]
