"""Races narrow types against Ingot's own f32 and ONNX Runtime, with what they cost in error.

The int8 files are those of ONNX Runtime's quantizer, in the manner that it advises for each kind of
model: static with a scale for each channel for a convolutional network, dynamic for a transformer.
"""

import statistics
import sys
from pathlib import Path

import numpy as np
from onnxruntime import quantization

from bench.harness import contenders, ingot, oracle
from bench.harness.report import Report, spread, table
from bench.models import zoo

MODELS = ("resnet50", "bert")
_CALIBRATION_SAMPLES = 8
_WARMUP, _RUNS = 2, 5


class _Calibration:
    """Images of the distribution that the network's statistics are fitted to."""

    def __init__(self, like: oracle.Arrays) -> None:
        random = np.random.default_rng(0)
        self._samples = (
            {name: random.normal(size=x.shape).astype(x.dtype) for name, x in like.items()}
            for _ in range(_CALIBRATION_SAMPLES)
        )

    def get_next(self) -> oracle.Arrays | None:
        return next(self._samples, None)


def quantized(export: zoo.Export) -> Path:
    path = zoo.FOLDER / f"{export.name}-int8.onnx"
    if not path.exists():
        print(f"Quantizing {path}", file=sys.stderr)
        draft, inputs = path.with_suffix(".partial.onnx"), oracle.load(export.inputs)
        if "image" in inputs:
            quantization.quantize_static(export.path, draft, _Calibration(inputs), per_channel=True)
        else:
            quantization.quantize_dynamic(export.path, draft, per_channel=True)
        draft.replace(path)
    return path


def _error(actual: oracle.Arrays, exact: oracle.Arrays) -> float:
    """The root mean square of the first output's differences, over that of its values."""
    name = next(iter(exact))
    return float(np.linalg.norm(actual[name] - exact[name]) / np.linalg.norm(exact[name]))


def run(*, models: list[str], thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    rows, races = [], []
    for model in models:
        export = zoo.fetch(model, "torchscript")
        narrow, inputs = quantized(export), oracle.load(export.inputs)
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
            errors[name] = _error(oracle.load(scratch / "out.npz"), exact)
        errors["onnxruntime int8"] = _error(oracle.evaluate(narrow, inputs), exact)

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
