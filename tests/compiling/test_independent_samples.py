"""The proof that calls may be joined along axis 0, on which the server's batching rests."""

import numpy as np
import onnx
import pytest

from tests.support import networks
from tests.support.graph import Graph, f32, i64, normal


def batch_size(g, x):
    return g.Shape(x, end=1)


def as_float(g, value):
    return g.Cast(value, to=onnx.TensorProto.FLOAT)


def positions(g, x):
    return g.Range(i64(0), g.Squeeze(batch_size(g, x)), i64(1))


def counted_loop(g, x):
    body = g.subgraph()
    _, goes_on, total = body.parameter(), body.parameter(), body.parameter()
    count = g.Squeeze(batch_size(g, x))
    return x, g.Loop(count, "", f32([0]), body=body.body(goes_on, body.Add(total, 1.0)))


def branch_on_batch(g, x):
    first, second = g.subgraph(), g.subgraph()
    chosen = g.If(
        g.Greater(batch_size(g, x), [2]),
        then_branch=first.body(first.constant([1.0])),
        else_branch=second.body(second.constant([2.0])),
    )
    return x, chosen


def entry_at_batch(g, x):
    size = g.Min(batch_size(g, x), [7])
    return x, g.Slice(g.weight(8), size, g.Add(size, [1]))


# Each takes x of [batch, 4].
INDEPENDENT = {
    "layers": lambda g, x: g.Softmax(g.Relu(g.MatMul(x, g.weight(4, 3)))),
    "flattened": lambda g, x: g.Reshape(g.Exp(g.Reshape(x, [-1])), [-1, 2, 2]),
    "transposed": lambda g, x: g.Transpose(g.MatMul(g.weight(3, 4), g.Transpose(x))),
    "sum of a row": lambda g, x: g.ReduceSum(x, [1], keepdims=0),
    "repeated constant": lambda g, x: g.Add(x, g.Expand(g.weight(4), g.Shape(x))),
    "second operand": lambda g, x: g.Add(x, g.input("z", ["batch", 4])),
}
DEPENDENT = {
    "centred": lambda g, x: g.Sub(x, g.ReduceMean(x, [0])),
    "softmax over samples": lambda g, x: g.Softmax(x, axis=0),
    "running sum": lambda g, x: g.CumSum(x, i64(0)),
    "reversed": lambda g, x: g.Slice(x, [-1], [-(2**62)], [0], [-1]),
    "shuffled by reshapes": lambda g, x: g.Reshape(g.Transpose(x), [-1, 4]),
    "pairs": lambda g, x: g.MatMul(g.MatMul(x, g.Transpose(x)), x),
    "one scale for all": lambda g, x: g.DynamicQuantizeLinear(x, results=3)[0],
    "scaled by the size": lambda g, x: g.Div(x, as_float(g, batch_size(g, x))),
    "own position": lambda g, x: g.Add(x, g.Unsqueeze(as_float(g, positions(g, x)), [1])),
    "slice at the size": lambda g, x: g.Add(*entry_at_batch(g, x)),
    "loop over the size": lambda g, x: g.Add(*counted_loop(g, x)),
    "branch on the size": lambda g, x: g.Add(*branch_on_batch(g, x)),
    "random": lambda g, x: g.Add(x, g.RandomNormalLike(x)),
    "seeded random": lambda g, x: g.Add(x, g.RandomNormalLike(x, seed=1.0)),
    "batch on axis 1": lambda g, x: g.Transpose(x),
    "four rows a sample": lambda g, x: g.Reshape(x, [-1, 1]),
    "shared input": lambda g, x: g.Add(x, g.input("z", [4])),
    "scalar input": lambda g, x: g.Add(x, g.input("z", [])),
    "constant output": lambda g, x: g.Relu(g.weight(4)),
    "chosen rows": lambda g, x: g.Compress(
        x, g.Greater(g.ReduceSum(x, [1], keepdims=0), 0.0), axis=0
    ),
}


def model_of(function, shape=("batch", 4)):
    g = Graph()
    return g.model(y=function(g, g.input("x", shape)))


def is_proved(ingot, bundle):
    return ingot.report("inspect", bundle)["has_independent_samples"]


def assert_joins(ingot, bundle, inputs):
    parts = [{name: array[rows] for name, array in inputs.items()} for rows in ([0], [1, 2])]
    whole, *each = ingot.run_calls(bundle, [inputs, *parts])
    for name, output in whole.items():
        np.testing.assert_allclose(output, np.concatenate([part[name] for part in each]), 0, 1e-5)


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_samples_are_proved(ingot, name):
    model = model_of(INDEPENDENT[name])
    bundle = ingot.compile(model)
    assert is_proved(ingot, bundle)
    assert_joins(ingot, bundle, {each.name: normal(3, 4) for each in model.graph.input})


@pytest.mark.parametrize("name", DEPENDENT)
def test_dependent_samples_are_not(ingot, name):
    assert not is_proved(ingot, ingot.compile(model_of(DEPENDENT[name])))


def test_an_encoder_is_proved_with_its_general_graph(ingot):
    bundle = ingot.compile(networks.encoder())
    assert "predict.general" in ingot.report("inspect", bundle)["entry_points"]
    assert is_proved(ingot, bundle)
    assert "independent, so calls may be joined" in ingot.call("inspect", bundle).stdout
    assert_joins(ingot, bundle, networks.sentences(3, 9))


def test_a_fixed_batch_cannot_grow(ingot):
    assert not is_proved(ingot, ingot.compile(model_of(INDEPENDENT["layers"], [1, 4])))


def test_a_state_belongs_to_one_sequence_of_calls(ingot):
    model = model_of(lambda g, x: g.Add(x, g.input("z", ["batch", 4])))
    assert not is_proved(ingot, ingot.compile(model, "--state", "z=y"))


def test_samples_that_meet_only_in_an_alternative_graph(ingot):
    """Where n is 1, the squeeze leaves the batch as the softmax's axis."""
    g = Graph()
    x = g.input("x", ["batch", "n"])
    model = g.model(y=g.Reshape(g.Softmax(g.Squeeze(x)), g.Shape(x)))
    assert not is_proved(ingot, ingot.compile(model, "--dim", "batch=2..8"))
    assert is_proved(ingot, ingot.compile(model, "--dim", "batch=2..8", "--dim", "n=2..8"))
