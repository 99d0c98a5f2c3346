"""Compiles, runs, checks and times a small image classifier. `./dev demo` runs this."""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

DIST = Path(__file__).resolve().parent.parent / "dist"

IMAGE_SHAPE = (3, 64, 64)
CLASSES = 10
TOLERANCE = 1e-4


def build_classifier(random: np.random.Generator) -> onnx.ModelProto:
    """A residual network with random weights, for a batch of any size."""
    nodes: list[onnx.NodeProto] = []
    weights: list[onnx.TensorProto] = []

    def weight(*shape: int, deviation: float) -> str:
        values = random.normal(0, deviation, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"weight{len(weights)}"))
        return weights[-1].name

    def node(operator: str, name: str, *inputs: str) -> str:
        nodes.append(helper.make_node(operator, inputs, [name], name))
        return name

    def convolve(name: str, x: str, inputs: int, outputs: int, stride: int = 1) -> str:
        kernel = weight(outputs, inputs, 3, 3, deviation=(9 * inputs) ** -0.5)
        operands = [x, kernel, weight(outputs, deviation=0.1)]
        nodes.append(
            helper.make_node("Conv", operands, [name], name, pads=[1] * 4, strides=[stride] * 2)
        )
        return name

    x, channels = "image", IMAGE_SHAPE[0]
    for stage, width in (("stage1", 32), ("stage2", 64), ("stage3", 128)):
        x = node("Relu", f"{stage}/relu1", convolve(f"{stage}/conv1", x, channels, width, stride=2))
        x = node("Add", f"{stage}/add", x, convolve(f"{stage}/conv2", x, width, width))
        x, channels = node("Relu", f"{stage}/relu2", x), width
    x = node("Flatten", "flatten", node("GlobalAveragePool", "pool", x))
    x = node("MatMul", "logits", x, weight(channels, CLASSES, deviation=channels**-0.5))
    x = node("Softmax", "probabilities", x)

    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", *IMAGE_SHAPE])
    result = helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, ["batch", CLASSES])
    graph = helper.make_graph(nodes, "classifier", [image], [result], weights)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])


def ingot(*arguments: str) -> None:
    """Shows a command as one would type it, then runs it."""
    command = [os.path.relpath(DIST / "bin" / "ingot"), *arguments]
    print(f"\n$ {shlex.join(command)}", flush=True)
    if status := subprocess.call(command):
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=DIST / "demo", help="where the files go")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    model_path, bundle_path, image_path, output_path = (
        os.path.relpath(folder / name)
        for name in ("model.onnx", "model.ingot", "image.npy", "out.npz")
    )

    random = np.random.default_rng(0)
    model = build_classifier(random)
    image = random.standard_normal((4, *IMAGE_SHAPE), np.float32)
    onnx.save(model, model_path)
    np.save(image_path, image)
    print(f"Wrote {model_path} ({len(model.graph.node)} nodes) and {image_path} {image.shape}.")

    ingot("compile", model_path, "-o", bundle_path)
    ingot("run", bundle_path, "--input", f"image={image_path}", "-o", output_path)

    (expected,) = ReferenceEvaluator(model).run(None, {"image": image})
    with np.load(output_path) as outputs:
        error = np.abs(outputs["probabilities"] - expected).max()
    if not error <= TOLERANCE:
        sys.exit(f"The output differs from that of ONNX's reference evaluator by {error:.1e}.")
    print(f"\nThe output matches that of ONNX's reference evaluator, to within {error:.1e}.")

    ingot("bench", bundle_path, "--input", f"image={image_path}")
    print(f"\nThe files are in {os.path.relpath(folder)}.")


if __name__ == "__main__":
    main()
