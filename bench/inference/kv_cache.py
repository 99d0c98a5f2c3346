"""Times writing one token into a KV cache of fixed size, which should cost the same at any size."""

import statistics
import sys
from pathlib import Path

import numpy as np

from bench.harness import contenders, ingot, oracle
from bench.harness.report import Report, spread, table
from bench.models import small_graph

_LENGTHS = (1024, 16384, 262144)
_WIDTH = 128
_POSITION = 100
_WARMUP, _RUNS = 3, 20
# By operator: its inputs, and the position in the form that it takes.
_OPERATORS = {
    "TensorScatter": ("past, token, position", np.array([_POSITION])),
    "ScatterND": ("past, position, token", np.array([[[0, _POSITION]]])),
}


def _prepare(operator: str, length: int, scratch: Path) -> contenders.Turn:
    operands, position = _OPERATORS[operator]
    model, bundle = scratch / "model.onnx", scratch / f"{length}.ingot"
    cache, token = f"float[1,{length},{_WIDTH}]", f"float[1,1,{_WIDTH}]"
    small_graph.write(
        model,
        f"{cache} past, {token} token, int64{list(position.shape)} position",
        f"{cache} present, {token} y",
        f"present = {operator}({operands}) y = Gather <axis = 1> (present, row)",
        {"row": np.array([_POSITION])},
    )
    ingot.call("compile", model, "-o", bundle, "--state", "past=present")
    inputs = scratch / "inputs.npz"
    oracle.save(inputs, {"token": np.ones((1, 1, _WIDTH), np.float32), "position": position})
    return contenders.ingot_turn(bundle, inputs, threads=1)


def run(*, rounds: int, scratch: Path) -> Report:
    rows, findings = [], {}
    for operator in _OPERATORS:
        print(f"Timing {operator}", file=sys.stderr)
        turns = [_prepare(operator, length, scratch) for length in _LENGTHS]
        times = contenders.alternate(turns, rounds, _WARMUP, _RUNS)
        cells = (f"{1000 * statistics.median(each):.2f} us" for each in times)
        rows.append([operator, *cells, spread(contenders.ratios(times[-1], times[0]))])
        findings[operator] = dict(zip(_LENGTHS, times, strict=True))
    header = ["operator", *(f"{length:,} tokens" for length in _LENGTHS), "longest / shortest"]
    legend = (
        f"A call that writes one token of {_WIDTH} floats into a KV cache kept by --state,"
        " on one thread."
    )
    return Report(f"{table(header, rows)}\n\n{legend}", {"kv_cache_milliseconds": findings})
