"""Sets large kernels against what the machine can do: its FMA peak, or its memory's bandwidth."""

import statistics
from pathlib import Path

import numpy as np

from bench.harness import ingot
from bench.harness.report import Report, join, share_spread, table
from bench.inference import narrow_limits
from bench.models import small_graph

# By name: the inputs, the weights, and the nodes that give y.
_KERNELS: dict[str, tuple[str, dict[str, tuple[int, ...]], str]] = {
    "matmul 1024 x 1024 x 1024": ("float[1024,1024] x", {"w": (1024, 1024)}, "y = MatMul(x, w)"),
    "matmul 2048 x 2048 x 2048": ("float[2048,2048] x", {"w": (2048, 2048)}, "y = MatMul(x, w)"),
    "matmul 512 x 4096 x 4096": ("float[512,4096] x", {"w": (4096, 4096)}, "y = MatMul(x, w)"),
    "bias, residual, ReLU": (
        "float[32768,1024] x, float[32768,1024] r",
        {"b": (1024,)},
        "a = Add(x, b) s = Add(a, r) y = Relu(s)",
    ),
    "residual, layer norm": (
        "float[32768,1024] x, float[32768,1024] r",
        {"g": (1024,), "b": (1024,)},
        "s = Add(x, r) y = LayerNormalization(s, g, b)",
    ),
    "gated SiLU": (
        "float[32768,1024] x, float[32768,1024] u",
        {},
        "s = Sigmoid(x) g = Mul(x, s) y = Mul(g, u)",
    ),
}


def _write(name: str, path: Path) -> None:
    inputs, shapes, nodes = _KERNELS[name]
    random = np.random.default_rng(0)
    weights = {key: random.normal(size=shape).astype(np.float32) for key, shape in shapes.items()}
    small_graph.write(path, inputs, "float[?,?] y", nodes, weights)


def _run_f32(thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    rows, findings = [], []
    model, bundle = scratch / "model.onnx", scratch / "model.ingot"
    for name in _KERNELS:
        _write(name, model)
        ingot.call("compile", model, "-o", bundle)
        for threads in thread_counts:
            flags = ("--kernels", "--threads", threads, "--warmup", 1, "--runs", 5)
            runs = [ingot.report("bench", bundle, *flags)["kernels"] for _ in range(rounds)]
            kernels = [kernel for (kernel,) in runs]
            shares = [kernel["roofline_share"] for kernel in kernels]
            key, unit = ("gflops", "GFLOP/s") if "matmul" in name else ("gb_per_s", "GB/s")
            rate = statistics.median(kernel[key] for kernel in kernels)
            rows.append([name, str(threads), f"{rate:.0f} {unit}", share_spread(shares)])
            findings.append({"kernel": name, "threads": threads, key: rate, "shares": shares})
    text = table(["kernel", "threads", "rate", "share of the limit"], rows)
    return Report(text=f"{text}\n\nShares: the median (least-most).", data={"kernels": findings})


def run(*, thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    return join(
        _run_f32(thread_counts, rounds, scratch),
        narrow_limits.run(thread_counts=thread_counts, rounds=rounds, scratch=scratch),
    )
