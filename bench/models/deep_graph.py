"""A generated model of any number of nodes, to see how the compiler's costs grow."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

_WIDTH = 16
_HIDDEN_WIDTHS = (8, 16, 24, 32)
_ACTIVATIONS = ("Relu", "Sigmoid", "Tanh")


def build(node_count: int) -> onnx.ModelProto:
    """A chain of residual perceptron blocks, each with weights of its own."""
    random = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    weights: list[onnx.TensorProto] = []

    def weight(*shape: int) -> str:
        values = random.normal(0, 0.01, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"weight{len(weights)}"))
        return weights[-1].name

    def node(operator: str, *inputs: str) -> str:
        name = f"node{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [name], name))
        return name

    stream = "x"
    while len(nodes) < node_count:
        width = int(random.choice(_HIDDEN_WIDTHS))
        hidden = node("Add", node("MatMul", stream, weight(_WIDTH, width)), weight(width))
        hidden = node(str(random.choice(_ACTIVATIONS)), hidden)
        stream = node("Add", stream, node("MatMul", hidden, weight(width, _WIDTH)))

    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", _WIDTH])
        for name in ("x", stream)
    )
    graph = helper.make_graph(nodes, "deep", [x], [y], weights)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])
