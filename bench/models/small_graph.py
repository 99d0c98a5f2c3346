"""Writes a graph of a few nodes from ONNX's text syntax."""

from pathlib import Path

import onnx
import onnx.parser
from onnx import numpy_helper

from bench.harness import oracle

_HEADER = '<ir_version: 10, opset_import: ["" : 24]>'


def write(path: Path, inputs: str, outputs: str, nodes: str, weights: oracle.Arrays) -> None:
    model = onnx.parser.parse_model(f"{_HEADER} g ({inputs}) => ({outputs}) {{ {nodes} }}")
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    onnx.save(model, path)
