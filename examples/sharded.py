"""Trains one layer on eight ranks, with a strategy for each operation: `./dev example sharded`.

MatMul is cut ((2,4),(4,1)) and Relu ((8,1),). docs/parallelism.md draws the layouts.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

DIST = Path(__file__).resolve().parent.parent / "dist"
FEATURES, CLASSES, BATCH, SAMPLES = 32, 16, 16, 512
STRATEGY = ("--devices", 8, "--shard", "matmul=((2,4),(4,1))", "--shard", "relu=((8,1),)")
TOLERANCE = 1e-5


def ingot(*arguments: object) -> dict[str, Any]:
    words = [str(word) for word in (DIST / "bin" / "ingot", *arguments, "--json")]
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return dict(json.loads(result.stdout))


def build_layer(random: np.random.Generator) -> onnx.ModelProto:
    weight = random.normal(0, 0.1, (FEATURES, CLASSES)).astype(np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["x", "w"], ["product"], "matmul"),
            helper.make_node("Relu", ["product"], ["y"], "relu"),
        ],
        "layer",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [BATCH, FEATURES])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [BATCH, CLASSES])],
        [numpy_helper.from_array(weight, "w")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])


def train(folder: Path, name: str, *flags: object) -> np.ndarray:
    """Returns the trained weight."""
    bundle, trained = folder / f"{name}.ingot", folder / f"{name}.onnx"
    loss = ("--loss", "softmax-cross-entropy", "--optimizer", "momentum")
    ingot("compile", folder / "layer.onnx", "-o", bundle, *loss, *flags)
    data = ("--data", folder / "data.npz", "--epochs", 4, "--lr", 0.05)
    print(f"{name}: loss {ingot('train', bundle, *data, '--save', trained)['loss']:.6f}")
    for collective in ingot("inspect", bundle, "--entry", "predict")["collectives"]:
        print("  forward: {kind} of {bytes} bytes in groups of {group_size}".format(**collective))
    return numpy_helper.to_array(onnx.load(trained).graph.initializer[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=DIST / "sharded")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    onnx.save(build_layer(random), folder / "layer.onnx")
    x = random.standard_normal((SAMPLES, FEATURES), np.float32)
    np.savez(folder / "data.npz", x=x, label=x[:, :CLASSES].argmax(axis=1))

    expected = train(folder, "one-device")
    worst = 0.0
    for name, level in (("eight-ranks", "-O1"), ("eight-ranks-O0", "-O0")):
        difference = float(np.abs(train(folder, name, *STRATEGY, level) - expected).max())
        print(f"  its weights are within {difference:.1e} of one device's")
        worst = max(worst, difference)
    return 0 if worst <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
