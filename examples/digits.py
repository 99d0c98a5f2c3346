"""Trains a small convolutional network on handwritten digits: `./dev example digits`.

The data is scikit-learn's: 1797 images of 8 by 8 pixels, of which a fifth is held out. With
--parameter-servers, two servers and three workers on this host train it asynchronously.
"""

import argparse
import contextlib
import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from examples.demo import DIST, ingot

CLASSES = 10
WANTED_ACCURACY = 0.97
SERVERS, WORKERS = 2, 3


def build_network(random: np.random.Generator) -> onnx.ModelProto:
    nodes: list[onnx.NodeProto] = []
    weights: list[onnx.TensorProto] = []

    def constant(name: str, values: Any) -> str:
        weights.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def weight(name: str, *shape: int) -> str:
        return constant(name, random.normal(0, np.prod(shape[1:]) ** -0.5, shape))

    def node(operator: str, name: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    x = "image"
    for name, inputs, outputs in (("conv1", 1, 32), ("conv2", 32, 64)):
        x = node("Conv", name, x, weight(f"{name}.weight", outputs, inputs, 3, 3), pads=[1] * 4)
        starts = {"scale": 1, "bias": 0, "mean": 0, "variance": 1}
        norm = [constant(f"{name}.{part}", [start] * outputs) for part, start in starts.items()]
        x = node("Relu", f"{name}.relu", node("BatchNormalization", f"{name}.norm", x, *norm))
    x = node("Flatten", "flatten", node("MaxPool", "pool", x, kernel_shape=[2, 2], strides=[2, 2]))
    x = node("Dropout", "dropout", x, constant("dropout.ratio", 0.25))
    linear = weight("linear.weight", CLASSES, 64 * 4 * 4), constant("linear.bias", [0] * CLASSES)
    x = node("Gemm", "logits", x, *linear, transB=1)

    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 1, 8, 8])
    logits = helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, ["batch", CLASSES])
    graph = helper.make_graph(nodes, "digits", [image], [logits], weights)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])


def train_with_servers(*arguments: str) -> None:
    """Every process gets the same command, and each server its index besides."""
    with contextlib.ExitStack() as stack:
        probes = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(SERVERS)
        ]
        addresses = ",".join(f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes)
    flags = f"--servers {addresses} --workers {WORKERS} --staleness {WORKERS - 1} --threads 1"
    command = [*arguments, *flags.split()]

    with contextlib.ExitStack() as stack:
        for role in [["--server-index", str(i)] for i in range(1, SERVERS)] + [[]] * WORKERS:
            words = [os.path.relpath(DIST / "bin" / "ingot"), *command, *role]
            print(f"\n$ {shlex.join(words)} &", flush=True)
            process = stack.enter_context(subprocess.Popen(words, stdout=subprocess.DEVNULL))
            stack.callback(process.terminate)
        ingot(*command, "--server-index", "0")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=DIST / "digits", help="where the files go")
    parser.add_argument("--parameter-servers", action="store_true", help="train asynchronously")
    options = parser.parse_args()
    folder = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)

    digits = load_digits()
    images = (digits.images[:, np.newaxis] / 16).astype(np.float32)
    train_images, test_images, train_labels, test_labels = train_test_split(
        images, digits.target, test_size=0.2, random_state=0, stratify=digits.target
    )
    np.savez("train.npz", image=train_images, label=train_labels)
    np.savez("test.npz", image=test_images, label=test_labels)
    onnx.save(build_network(np.random.default_rng(0)), "model.onnx")
    print(f"Wrote model.onnx, train.npz and test.npz in {Path.cwd()}.")

    for command in (
        "compile model.onnx -o model.ingot --loss softmax-cross-entropy --optimizer adamw",
        "train model.ingot --data train.npz --eval-data test.npz --epochs 10 --lr 0.003"
        " --schedule cosine --save trained.onnx",
        "compile trained.onnx -o trained.ingot",
        "run trained.ingot --input image=test.npz -o logits.npy",
    ):
        is_shared = options.parameter_servers and command.startswith("train")
        (train_with_servers if is_shared else ingot)(*command.split())

    right = np.load("logits.npy").argmax(axis=1) == test_labels
    print(f"\nThe model reads {right.sum()} of {right.size} held-out digits: {right.mean():.1%}.")
    if right.mean() < WANTED_ACCURACY:
        sys.exit(f"That is less than the {WANTED_ACCURACY:.0%} expected.")


if __name__ == "__main__":
    main()
