"""Sets large matmuls in int8 and bf16 against the peak of the instruction that each is made of."""

import math
import statistics
from pathlib import Path

import numpy as np

from bench.harness import flops, ingot
from bench.harness.report import Report, share_spread, table
from bench.models import small_graph

_INSTRUCTIONS = {"int8": "vpdpbusd", "bf16": "vdpbf16ps"}
# Rows, depth and columns.
_SHAPES = ((1024, 1024, 1024), (2048, 2048, 2048), (512, 4096, 4096))


def _compile(precision: str, shape: tuple[int, int, int], scratch: Path) -> Path:
    rows, depth, columns = shape
    model, bundle = scratch / "model.onnx", scratch / "model.ingot"
    weight = np.random.default_rng(0).integers(-127, 128, (depth, columns), np.int8)
    x, y = f"[{rows},{depth}] x", f"[{rows},{columns}] y"
    if precision == "int8":
        small_graph.write(model, f"uint8{x}", f"int32{y}", "y = MatMulInteger(x, w)", {"w": weight})
        ingot.call("compile", model, "-o", bundle)
    else:
        weights = {"w": weight.astype(np.float32)}
        small_graph.write(model, f"float{x}", f"float{y}", "y = MatMul(x, w)", weights)
        ingot.call("compile", model, "-o", bundle, "--precision", precision)
    return bundle


def _measure(
    bundle: Path, operations: int, instruction: str, threads: int, rounds: int
) -> tuple[list[float], float]:
    """The operations per second of each round, and the instruction's peak."""
    flags = ("--threads", threads, "--warmup", 1, "--runs", 5)
    rates, peak = [], 0.0
    for _ in range(rounds):
        rates.append(1000 * operations / ingot.report("bench", bundle, *flags)["median_ms"])
        # Noise only ever lowers a measure of the peak, so the highest is the truest.
        peak = max(peak, flops.instruction_peak(instruction, threads))
    return rates, peak


def run(*, thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    rows, findings = [], []
    notes = ["Rates are of a whole call, so bf16's include the conversion of its f32 input."]
    for precision, instruction in _INSTRUCTIONS.items():
        if flops.instruction_peak(instruction, threads=1) == 0:
            notes.append(f"{precision} is skipped: this processor has no 512-bit {instruction}.")
            continue
        for shape in _SHAPES:
            name = f"{precision} matmul {' x '.join(map(str, shape))}"
            bundle = _compile(precision, shape, scratch)
            for threads in thread_counts:
                rates, peak = _measure(bundle, 2 * math.prod(shape), instruction, threads, rounds)
                shares = [rate / peak for rate in rates]
                cells = (f"{rate / 1e9:.0f} GOP/s" for rate in (statistics.median(rates), peak))
                rows.append([name, str(threads), instruction, *cells, share_spread(shares)])
                findings.append(
                    {"kernel": name, "threads": threads, "peak": peak, "shares": shares}
                )
    header = ["kernel", "threads", "instruction", "rate", "peak", "share of the peak"]
    return Report(f"{table(header, rows)}\n\n{' '.join(notes)}", {"narrow_matmuls": findings})
