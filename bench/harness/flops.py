"""The arithmetic that a model needs, and the most that this machine can do in a second."""

import math
import subprocess
from pathlib import Path

import onnx
import onnxruntime

from bench.harness import ingot, oracle


def _probe(program: str, *arguments: object) -> float:
    command = [str(ingot.ROOT / "dev"), "bazel", "run", f"//bench/harness:{program}", "--"]
    command += map(str, arguments)
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def machine_peak(threads: int) -> float:
    """Operations per second in f32, as measured by fma_peak.cc."""
    return _probe("fma_peak", threads)


def bandwidth_peak(threads: int) -> float:
    """Bytes per second from memory, as measured by bandwidth_peak.cc."""
    return _probe("bandwidth_peak", threads)


def instruction_peak(instruction: str, threads: int) -> float:
    """Operations per second, as measured by dot_peak.cc. 0 if the processor lacks `instruction`."""
    return _probe("dot_peak", instruction, threads)


def count(path: Path, inputs: oracle.Arrays) -> int:
    """Twice the multiply-adds in the model's convolutions and matmuls."""
    model = onnx.load(path)
    products = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm", "MatMul")]
    # Shape inference gives up on the exporters' shape arithmetic, so the shapes come from a run.
    names = sorted({name for node in products for name in (node.input[1], node.output[0])})
    model.graph.ClearField("output")
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    tensors = onnxruntime.InferenceSession(model.SerializeToString(), options).run(names, inputs)
    shapes = {name: tensor.shape for name, tensor in zip(names, tensors, strict=True)}
    return sum(
        2 * math.prod(shapes[node.output[0]]) * _terms_per_sum(node, shapes[node.input[1]])
        for node in products
    )


def _terms_per_sum(node: onnx.NodeProto, right: tuple[int, ...]) -> int:
    if node.op_type == "Conv":
        return math.prod(right[1:])
    transposed = any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
    return right[-1] if transposed else right[-2]
