"""Writes small ONNX models in few lines.

    g = Graph()
    x = g.input("x", ["batch", 4])
    model = g.model(y=g.Relu(g.MatMul(x, g.weight(4, 3))))

A value is its name. An operand may also be an array, which becomes an initializer, or a Python
number or list, which becomes one of f32 or i64.
"""

import functools
import itertools

import numpy as np
import onnx
from onnx import helper, numpy_helper


def f32(values):
    return np.array(values, np.float32)


def i64(values):
    return np.array(values, np.int64)


def normal(*shape):
    """Random f32 values, the same on every call."""
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


class Graph:
    def __init__(self, opset=20, prefix=""):
        self.random = np.random.default_rng(0)
        self._opsets = {"": opset}
        self._graph = onnx.GraphProto(name="graph")
        self._prefix = prefix
        self._serial = itertools.count()

    def import_domain(self, domain, version):
        self._opsets[domain] = version

    def subgraph(self):
        """A graph that may use this one's values. `body` ends it."""
        return Graph(prefix=f"{self._prefix}graph{next(self._serial)}/")

    def parameter(self):
        """An input of a subgraph, which needs no type."""
        return self._graph.input.add(name=f"{self._prefix}input{len(self._graph.input)}").name

    def body(self, *outputs):
        for output in outputs:
            self._graph.output.add(name=self.Identity(output))
        return self._graph

    def input(self, name, shape, dtype=np.float32):
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def inputs(self, arrays):
        """Declares an input for each named array, of its type and shape."""
        return [self.input(name, array.shape, array.dtype) for name, array in arrays.items()]

    def constant(self, values, name=None):
        array = np.asarray(values)
        if isinstance(values, float | list) and array.dtype == np.float64:
            array = f32(array)
        name = name or f"{self._prefix}constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def weight(self, *shape, mean=0.0, deviation=0.3):
        return self.constant(f32(self.random.normal(mean, deviation, shape)))

    def node(self, operator, *operands, name=None, domain="", results=1, **attributes):
        """Returns the node's result, or a list if it has several."""
        name = name or f"{self._prefix}node{len(self._graph.node)}"
        inputs = [value if isinstance(value, str) else self.constant(value) for value in operands]
        outputs = [f"{name}:{index}" for index in range(results)]
        self._opsets.setdefault(domain, 1)
        self._graph.node.append(
            helper.make_node(operator, inputs, outputs, name, domain=domain, **attributes)
        )
        return outputs[0] if results == 1 else outputs

    def __getattr__(self, operator):
        if not operator[0].isupper():
            raise AttributeError(operator)
        return functools.partial(self.node, operator)

    def model(self, **outputs):
        """The model with these outputs. Their types are inferred where ONNX can."""
        opsets = [helper.make_opsetid(*opset) for opset in self._opsets.items()]
        ir_version = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=ir_version)
        for name, value in outputs.items():
            model.graph.node.append(helper.make_node("Identity", [value], [name], f"to_{name}"))
            model.graph.output.add(name=name)
        model = onnx.shape_inference.infer_shapes(model)
        # Exporters seldom write the types of inner values, so Ingot must do without.
        model.graph.ClearField("value_info")
        return model
