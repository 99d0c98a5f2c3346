"""Times what Ingot compiles to loops against ONNX Runtime, with dynamic batch and sequence.

Those are the recurrent layers, and the model builder's experts and linear attention.
"""

import itertools
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from bench.harness import contenders, ingot, oracle
from bench.harness.report import Report, spread, table
from bench.models import builder_models
from tests.support.graph import Graph, normal

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4, "LSTM-int8": 4}
_STEPS = 100
_MILLISECONDS_PER_TURN = 60

# A name, a model, and its inputs by what they are called in the report.
Case = tuple[str, Path, dict[str, oracle.Arrays]]


def _write_layer(kind: str, hidden: int, path: Path) -> None:
    width = _GATES[kind] * hidden
    g = Graph()
    weights = normal(2, 1, width, hidden) / np.float32(hidden**0.5)
    x = g.input("x", ["steps", "batch", hidden])
    flags = {"linear_before_reset": 1} if kind == "GRU" else {}  # As PyTorch exports it.
    y = g.node(kind.split("-")[0], x, *weights, normal(1, 2 * width), hidden_size=hidden, **flags)
    model = g.model(y=y)
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    onnx.save(model, path)
    if kind.endswith("int8"):
        from onnxruntime.quantization import quantize_dynamic

        quantize_dynamic(path, path)


def _cases(pattern: str, scratch: Path) -> Iterator[Case]:
    for kind, hidden in itertools.product(_GATES, (64, 256, 1024)):
        if re.search(pattern, name := f"{kind}-{hidden}"):
            _write_layer(kind, hidden, path := scratch / "layer.onnx")
            yield name, path, {f"batch {n}": {"x": normal(_STEPS, n, hidden)} for n in (1, 16)}
    for model, precision in itertools.product(builder_models.MODELS, builder_models.PRECISIONS):
        if model.startswith("wide") and re.search(pattern, name := f"{model}-{precision}"):
            conversation = builder_models.Conversation(model, precision, batch=1)
            calls = {"prompt": conversation.say(256)[0], "token": conversation.say(1)[0]}
            yield name, builder_models.fetch(model, precision), calls


def _race(model: Path, bundle: Path, inputs: Path, threads: int, rounds: int) -> list[list[float]]:
    with contenders.Peer("bench.harness.peer", "onnxruntime", model, inputs, threads) as peer:
        runs = max(2, int(_MILLISECONDS_PER_TURN / peer.turn(1, 1)))
        turns = [contenders.ingot_turn(bundle, inputs, threads), peer.turn]
        return contenders.alternate(turns, rounds, 1 + runs // 4, runs)


def run(*, pattern: str, thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    bundle, inputs = scratch / "model.ingot", scratch / "in.npz"
    rows, trials = [], []
    for name, model, calls in _cases(pattern, scratch):
        ingot.call("compile", model, "-o", bundle)
        for call, threads in itertools.product(calls, thread_counts):
            oracle.save(inputs, calls[call])
            times = _race(model, bundle, inputs, threads, rounds)
            ratios = contenders.ratios(times[1], times[0])
            trials.append({"model": name, "call": call, "threads": threads, "ratios": ratios})
            medians = [f"{statistics.median(column):.3f} ms" for column in times]
            rows.append([name, call, str(threads), *medians, spread(ratios)])
    header = ["model", "call", "threads", "Ingot", "ONNX Runtime", "speed-up"]
    return Report(table(header, rows), {"trials": trials})
