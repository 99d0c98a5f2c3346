"""The full-size image classifiers whose graphs come with the onnx package."""

import math
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from tests.support.graph import f32

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"


def seed_weights(graph):
    """Replaces the graph's uniform weights, which would hide wrong indexing, by random ones."""
    random = np.random.default_rng(0)
    shapes = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    norms = [node for node in graph.node if node.op_type == "BatchNormalization"]
    scales_and_variances = {node.input[index] for node in norms for index in (1, 4)}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        name, shape = node.output[0], shapes[node.input[0]]
        if name in scales_and_variances:
            values = random.uniform(0.5, 1.5, shape)
        elif len(shape) == 1:
            values = random.normal(0, 0.05, shape)
        else:
            # This deviation keeps the image's signal alive from one ReLU to the next.
            values = random.normal(0, math.sqrt(2 / math.prod(shape[1:])), shape)
        graph.initializer.append(numpy_helper.from_array(f32(values), name))
        graph.node.remove(node)


def seeded(name):
    """Returns the model, and the name of its image."""
    model = onnx.load(FOLDER / f"light_{name}.onnx")
    # Before IR version 4, every initializer must also be listed as an input.
    model.ir_version = 4
    seed_weights(model.graph)
    constants = {tensor.name for tensor in model.graph.initializer}
    (image,) = (value.name for value in model.graph.input if value.name not in constants)
    return model, image
