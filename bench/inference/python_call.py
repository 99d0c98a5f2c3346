"""The cost of one call from Python on a tiny model, against ONNX Runtime's. It prints JSON."""

import json
import statistics
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import ingot
import ingot.onnxruntime
import numpy as np
import onnxruntime
from onnx import parser

_MODEL = """
    <ir_version: 9, opset_import: ["" : 20]>
    tiny (float[1, 4] x) => (float[1, 4] y) <float[4] b = {1, 2, 3, 4}> {
        s = Add(x, b)
        y = Relu(s)
    }
"""
_ROUNDS, _CALLS = 15, 10_000


def main() -> None:
    model = parser.parse_model(_MODEL).SerializeToString()
    inputs = {"x": np.array([[-2, -1, 0, 1]], np.float32)}
    with tempfile.TemporaryDirectory() as scratch:
        ours = ingot.load(ingot.compile(model, Path(scratch) / "tiny.ingot"))
    adapter, theirs = ingot.onnxruntime.InferenceSession(model), onnxruntime.InferenceSession(model)
    np.testing.assert_array_equal(ours.run(inputs)["y"], theirs.run(None, inputs)[0])
    calls: dict[str, Callable[[], object]] = {
        "ingot": lambda: ours.run(inputs),
        "ingot.onnxruntime": lambda: adapter.run(None, inputs),
        "onnxruntime": lambda: theirs.run(None, inputs),
    }
    # They take turns, so that a drift in the machine's speed meets all alike.
    rounds = [
        [timeit.timeit(call, number=_CALLS) for call in calls.values()] for _ in range(_ROUNDS)
    ]
    medians = [
        round(statistics.median(each) / _CALLS * 1e6, 2) for each in zip(*rounds, strict=True)
    ]
    microseconds = dict(zip(calls, medians, strict=True))
    print(json.dumps({"microseconds": microseconds, "onnxruntime": onnxruntime.__version__}))


if __name__ == "__main__":
    main()
