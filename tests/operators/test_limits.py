"""Small files that ask for too much are refused at once, and in little memory."""

import itertools
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from tests.support.command import COMMAND
from tests.support.graph import Graph, f32, normal

MOST_BYTES = 200e6
# Processor time, which a busy machine stretches less than it does the clock.
MOST_SECONDS = 1.0
MILLION = 1 << 20

# A child's peak starts from its parent's size, so a small parent stands between it and pytest.
MEASURE = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
"""


def model_of(nodes, functions=(), initializers=()):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in "xy")
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("local", 1)]
    graph = helper.make_graph(nodes, "graph", [x], [y], initializers)
    return helper.make_model(graph, opset_imports=opsets, functions=functions)


def call(function, source="x", result="y"):
    return helper.make_node(function, [source], [result], domain="local")


def function(name, *nodes):
    return helper.make_function("local", name, ["x"], ["y"], nodes, [])


def cycle(length=1000):
    names = [f"v{i}" for i in range(length - 1)] + ["y"]
    return model_of(
        [helper.make_node("Add", ["x", names[i - 1]], [names[i]]) for i in range(length)]
    )


def declared_tensor(dims, **fields):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims, **fields)
    return model_of([helper.make_node("Add", ["x", "w"], ["y"])], initializers=[tensor])


def nested_calls(depth, calls_each=1):
    functions = [function("f0", helper.make_node("Neg", ["x"], ["y"]))]
    names = ["x", *(f"v{i}" for i in range(calls_each - 1)), "y"]
    for level in range(1, depth):
        nodes = [call(f"f{level - 1}", *pair) for pair in itertools.pairwise(names)]
        functions.append(function(f"f{level}", *nodes))
    return model_of([call(f"f{depth - 1}")], functions)


def recursion():
    return model_of(
        [call("ping")], [function("ping", call("pong")), function("pong", call("ping"))]
    )


def delimited(field, contents):
    """A field of a message. Python's own library refuses to nest them deeply."""
    size, prefix = len(contents), [field << 3 | 2]
    while size >= 0x80:
        prefix.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*prefix, size]) + contents


def nested_branches(depth):
    """Bytes. Messages that are joined merge, so each level is a part without its one subgraph."""
    output = [onnx.ValueInfoProto(name="y")]
    leaf = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "leaf", [], output)
    choice = helper.make_node("If", ["yes"], ["y"], else_branch=leaf).SerializeToString()
    then = onnx.AttributeProto(name="then_branch", type=onnx.AttributeProto.GRAPH)
    outline = onnx.GraphProto(output=output).SerializeToString()
    graph = leaf.SerializeToString()
    for _ in range(depth):
        nodes = delimited(1, choice + delimited(5, then.SerializeToString() + delimited(6, graph)))
        graph = outline + nodes
    model = model_of([], initializers=[helper.make_tensor("yes", TensorProto.BOOL, [], [True])])
    return model.SerializeToString() + delimited(7, nodes)


def square(g, side):
    """A constant of side * side different elements, from a few bytes."""
    line = g.Range(0.0, float(side), 1.0)
    return g.Add(g.Unsqueeze(line, [1]), line, name="square")


def huge_constant():
    g = Graph()
    return g.model(y=g.MatMul(g.input("x", [1, MILLION]), square(g, MILLION)))


def huge_step_to_a_shape():
    g = Graph()
    size = g.Cast(g.ReduceMax(square(g, MILLION), [0, 1], keepdims=0), to=TensorProto.INT64)
    return g.model(y=g.Reshape(g.input("x", [2]), g.Unsqueeze(size, [0])))


def many_large_constants():
    g = Graph()
    base, total = square(g, 1 << 15), g.input("x", [1, 1 << 15])
    for i in range(500):
        total = g.MatMul(total, g.Add(base, float(i)))
    return g.model(y=total)


def many_steps_to_a_shape():
    """The importer gives up folding them, and so gets as far as the mistake that follows."""
    g = Graph()
    value = square(g, 1 << 11)
    for _ in range(1000):
        value = g.Neg(value)
    size = g.Cast(g.ReduceMin(value, [0, 1], keepdims=0), to=TensorProto.INT64)
    return g.model(y=g.Add(g.Reshape(g.input("x", [2]), g.Unsqueeze(size, [0])), "nowhere"))


def endless_product():
    g = Graph()
    matrix = square(g, 1 << 15)
    return g.model(y=g.MatMul(g.input("x", [1, 1 << 15]), g.MatMul(matrix, matrix, name="power")))


def too_many_axes():
    g = Graph()
    return g.model(y=g.Neg(g.input("x", [1] * 33)))


def many_unknown_axes():
    g = Graph()
    return g.model(y=g.Unsqueeze(g.input("x", [3, 4, 5]), g.input("axes", [29], np.int64)))


EXCESSES = {
    "cycle": (cycle, "cycle"),
    "raw_terabytes": (lambda: declared_tensor([MILLION] * 2, raw_data=b"1234"), "holds 4 bytes"),
    "listed_terabytes": (lambda: declared_tensor([MILLION] * 2, float_data=[1]), "lists 1"),
    "overflowing_shape": (lambda: declared_tensor([1 << 62] * 4), "impossible shape"),
    "axes": (too_many_axes, "more than 32 axes"),
    "unknown_axes": (many_unknown_axes, "more than 8 axes"),
    "nested_calls": (lambda: nested_calls(5000), "nest more than 64"),
    "nested_branches": (lambda: nested_branches(65), "nest more than 64"),
    "nested_messages": (lambda: nested_branches(5000), "nested too deeply"),
    "recursion": (recursion, "'ping' calls itself"),
    "function_bomb": (lambda: nested_calls(50, calls_each=2), "expands to more than"),
    "huge_constant": (huge_constant, "constants to compute"),
    "huge_step_to_a_shape": (huge_step_to_a_shape, "constants to compute"),
    "many_large_constants": (many_large_constants, "constants to compute"),
    "many_steps_to_a_shape": (many_steps_to_a_shape, "nowhere"),
    "endless_product": (endless_product, "'power'"),
}


def saved(ingot, model):
    path = ingot.new_path(".onnx")
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


@pytest.mark.parametrize(("make", "cause"), EXCESSES.values(), ids=EXCESSES)
def test_excess_is_refused_cheaply(ingot, make, cause):
    words = [COMMAND, "compile", saved(ingot, make()), "-o", ingot.new_path(".ingot")]
    result = subprocess.run(
        [sys.executable, "-IS", "-c", MEASURE, *words],
        env=ingot.environment,
        capture_output=True,
        text=True,
        check=True,
    )
    assert cause in result.stderr
    status, seconds, peak_bytes = map(float, result.stdout.split())
    assert status == 2
    assert seconds < MOST_SECONDS
    assert peak_bytes < MOST_BYTES


@pytest.mark.parametrize("model", [nested_calls(63), nested_branches(63)], ids=["calls", "ifs"])
def test_nesting_up_to_the_limit_is_accepted(ingot, model):
    assert ingot.evaluate(saved(ingot, model), {"x": f32([1, -2])})["y"].tolist() == [-1, 2]


def test_rank_up_to_the_limit_is_accepted(ingot):
    g, x = Graph(), normal(2, *[1] * 30, 3)
    outputs = ingot.evaluate(g.model(y=g.Transpose(g.input("x", x.shape))), {"x": x})
    assert np.array_equal(outputs["y"], x.T)
