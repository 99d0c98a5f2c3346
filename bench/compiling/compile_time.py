"""Times cold compiles: against torch.compile, by the number of workers, and by the graph's size."""

import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import onnx

from bench.harness import ingot
from bench.harness.report import Report, join, megabytes, table
from bench.models import deep_graph, zoo

_NODE_COUNTS = (5_000, 50_000)


@dataclass(frozen=True)
class Timing:
    """Seconds, for one model."""

    model: str
    ingot: float
    torch_compile: float
    kernels_on_one_worker: float
    kernels_on_two_workers: float

    def row(self) -> list[str]:
        return [
            self.model,
            *_comparison(self.torch_compile, self.ingot),
            *_comparison(self.kernels_on_one_worker, self.kernels_on_two_workers),
        ]


def _comparison(slow: float, fast: float) -> list[str]:
    return [f"{slow:.2f} s", f"{fast:.2f} s", f"{slow / fast:.2f}"]


def _cold_torch_compile(model: str) -> float:
    with tempfile.TemporaryDirectory() as empty:
        # PyTorch keeps precompiled headers in the temporary folder, apart from its cache.
        environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": empty, "TMPDIR": empty}
        command = [sys.executable, "-m", "bench.compiling.torch_compile", model]
        return float(subprocess.check_output(command, env=environment).split()[-1])


def _time(export: zoo.Export, rounds: int, scratch: Path) -> Timing:
    print(f"Compiling {export.name}", file=sys.stderr)
    cold = ("compile", export.path, "-o", scratch / "model.ingot", "--no-cache")

    def one_round() -> tuple[float, float, float]:
        one, two = (ingot.report(*cold, "-j", jobs)["phases"]["kernels"] for jobs in (1, 2))
        return ingot.measure(*cold).seconds, one, two

    samples = zip(*(one_round() for _ in range(rounds)), strict=True)
    whole, one, two = map(statistics.median, samples)
    return Timing(export.model, whole, _cold_torch_compile(export.model), one, two)


def _deep_graph_usage(node_count: int, scratch: Path) -> ingot.Usage:
    print(f"Compiling a graph of {node_count} nodes", file=sys.stderr)
    model = scratch / "deep.onnx"
    onnx.save(deep_graph.build(node_count), model)
    return ingot.measure("compile", model, "-o", scratch / "deep.ingot", "--no-cache")


def _run_models(*, models: list[str], exporter: str, rounds: int, scratch: Path) -> Report:
    timings = [_time(zoo.fetch(model, exporter), rounds, scratch) for model in models]
    header = ["model", "torch.compile", "ingot", "ratio", "kernels, -j 1", "kernels, -j 2", "ratio"]
    return Report(
        table(header, [timing.row() for timing in timings]),
        {"seconds": [asdict(timing) for timing in timings]},
    )


def run_scaling(scratch: Path) -> Report:
    usages = {count: _deep_graph_usage(count, scratch) for count in _NODE_COUNTS}
    rows = [[f"{n:,}", f"{u.seconds:.2f} s", megabytes(u.peak_bytes)] for n, u in usages.items()]
    small, large = usages.values()
    growth = (large.seconds / small.seconds, large.peak_bytes / small.peak_bytes)
    rows.append(["ratio", *(f"{ratio:.2f}" for ratio in growth)])
    return Report(
        table(["nodes", "time", "largest process"], rows),
        {"scaling": {count: asdict(usage) for count, usage in usages.items()}},
    )


def run(*, models: list[str], exporter: str, rounds: int, scratch: Path) -> Report:
    times = _run_models(models=models, exporter=exporter, rounds=rounds, scratch=scratch)
    return join(times, run_scaling(scratch))
