"""Races narrow types against Ingot's own f32 and ONNX Runtime, with what they cost in error.

The int8 files are those of ONNX Runtime's quantizer, in the manner that it advises for each kind of
model: static with a scale for each channel for a convolutional network, dynamic for a transformer.
"""

import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.harness import contenders, ingot, oracle
from bench.harness.report import Report, spread, table
from bench.models import quantizer, zoo

MODELS = ("resnet50", "bert")
_CALIBRATION_SAMPLES = 8
_WARMUP, _RUNS = 2, 5


def _calibration(like: oracle.Arrays) -> Iterator[oracle.Arrays]:
    """Images of the distribution that the network's statistics are fitted to."""
    random = np.random.default_rng(0)
    for _ in range(_CALIBRATION_SAMPLES):
        yield {name: random.normal(size=x.shape).astype(x.dtype) for name, x in like.items()}


def _quantized(export: zoo.Export) -> Path:
    inputs = oracle.load(export.inputs)
    calibration = _calibration(inputs) if "image" in inputs else None
    return quantizer.fetch(export.path, zoo.FOLDER / f"{export.name}-int8.onnx", calibration)


def run(*, models: list[str], thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    rows, races = [], []
    for model in models:
        export = zoo.fetch(model, "torchscript")
        narrow, inputs = _quantized(export), oracle.load(export.inputs)
        exact = oracle.evaluate(export.path, inputs)
        sources: dict[str, list[object]] = {
            "f32": [export.path],
            "int8": [narrow],
            "bf16": [export.path, "--precision=bf16"],
        }
        errors = {}
        for name, source in sources.items():
            ingot.call("compile", *source, "-o", scratch / name)
            ingot.call("run", scratch / name, "--inputs", export.inputs, "-o", scratch / "out.npz")
            errors[name] = oracle.rms_error(oracle.load(scratch / "out.npz"), exact)
        errors["onnxruntime int8"] = oracle.rms_error(oracle.evaluate(narrow, inputs), exact)

        for threads in thread_counts:
            print(f"Timing {model}, threads: {threads}", file=sys.stderr)
            turns = [
                contenders.ingot_turn(scratch / name, export.inputs, threads) for name in sources
            ]
            with contenders.Peer(
                "bench.harness.peer", "onnxruntime", narrow, export.inputs, threads
            ) as peer:
                times = contenders.alternate([*turns, peer.turn], rounds, _WARMUP, _RUNS)
            for (name, error), each in zip(errors.items(), times, strict=True):
                gain = spread(contenders.ratios(times[0], each))
                median = f"{statistics.median(each):.1f} ms"
                rows.append([model, str(threads), name, median, gain, f"{error:.1e}"])
                races.append(
                    {"model": model, "threads": threads, "variant": name}
                    | {"milliseconds": each, "error": error}
                )
    header = ["model", "threads", "variant", "time", "ingot's f32 / it", "error"]
    legend = (
        "Ratios: the median (least-most). An error is the root mean square of the differences from"
        " the f32 answer, over that of the answer."
    )
    return Report(text=f"{table(header, rows)}\n\n{legend}", data={"races": races})
