"""A dynamic size of 1 broadcasts, and a label is only a hint. An error names the node behind it."""

import itertools

import numpy as np
import pytest

from tests.support.graph import Graph, i64, normal
from tests.support.reference import assert_close, evaluate


def check(ingot, model, bundle, **shapes):
    inputs = {name: normal(*shape) + len(name) for name, shape in shapes.items()}
    assert_close(ingot.run(bundle, inputs), evaluate(model, inputs))


def entry_points(ingot, bundle):
    return ingot.report("inspect", bundle)["entry_points"]


def test_a_mask_broadcasts_against_fixed_heads(ingot):
    g = Graph()
    scores, mask = g.input("scores", [1, 4, 2, 2]), g.input("mask", ["b", "h", 2, 2])
    model = g.model(y=g.Softmax(g.Add(scores, mask, name="masked")))
    bundle = ingot.compile(model)
    for b, h in (1, 1), (1, 4), (3, 1):
        check(ingot, model, bundle, scores=(1, 4, 2, 2), mask=(b, h, 2, 2))
    assert ingot.report("inspect", bundle)["inputs"][1]["shape"] == ["b", "h", 2, 2]
    message = ingot.run_refusal(bundle, {"scores": normal(1, 4, 2, 2), "mask": normal(1, 3, 2, 2)})
    assert "h = 3" in message
    assert "node 'masked' needs h to be 1, or to equal 4" in message


def test_every_way_in_which_three_sizes_meet(ingot):
    g = Graph()
    a, b, c = (g.input(name, ["n", 2, 2]) for name in ("a", "bb", "ccc"))
    joint = g.Where(g.Less(a, b), g.MatMul(c, a), g.Add(g.Mul(a, b), a))
    wide = g.Expand(a, g.Shape(b))
    model = g.model(y=joint, wide=wide, sum=g.Einsum(a, c, equation="...ij,...ij->..."))
    bundle = ingot.compile(model)
    for sizes in itertools.product([0, 1, 3], repeat=3):
        shapes = {name: (n, 2, 2) for name, n in zip(("a", "bb", "ccc"), sizes, strict=True)}
        if {0, 3} <= set(sizes):
            ingot.run_refusal(bundle, {name: normal(*shape) for name, shape in shapes.items()})
        else:
            check(ingot, model, bundle, **shapes)


def test_inputs_of_one_label_may_differ(ingot):
    g = Graph()
    a, b = g.input("a", ["batch", "sequence"]), g.input("b", ["batch", "sequence"])
    model = g.model(y=g.Concat(a, b, axis=1, name="join"))
    bundle = ingot.compile(model, "--dim", "sequence=1..8")
    check(ingot, model, bundle, a=(1, 2), b=(1, 3))
    check(ingot, model, bundle, a=(2, 3), b=(2, 3))
    message = ingot.run_refusal(bundle, {"a": normal(1, 2), "b": normal(2, 3)})
    assert "node 'join' needs them to be equal" in message
    assert "--dim sequence=" in ingot.run_refusal(bundle, {"a": normal(1, 2), "b": normal(1, 9)})

    strict = ingot.compile(model, "--assume-equal-dims")
    assert entry_points(ingot, strict) == ["predict"]
    assert "sequence is 3 here" in ingot.run_refusal(strict, {"a": normal(1, 2), "b": normal(1, 3)})


def test_a_label_that_cannot_be_true(ingot):
    g = Graph()
    a, b = g.input("a", ["n"]), g.input("b", ["n"])
    model = g.model(y=g.MatMul(g.Pad(a, [1, 0]), b))
    check(ingot, model, ingot.compile(model), a=(3,), b=(4,))


def test_a_size_from_data_broadcasts(ingot):
    g = Graph()
    x = g.input("x", ["n"])
    model = g.model(y=g.Add(g.Compress(x, g.Greater(x, 0.0)), x))
    bundle = ingot.compile(model)
    for values in [1, 2, 3], [-1, 2, -3]:
        inputs = {"x": np.float32(values)}
        assert_close(ingot.run(bundle, inputs), evaluate(model, inputs))


def test_sizes_that_nodes_make_equal_need_no_second_graph(ingot):
    g = Graph()
    a, b = g.input("a", ["n", 2]), g.input("b", ["n", 3])
    table = g.Slice(g.weight(8, 5), [0], g.Shape(a, end=1))
    bundle = ingot.compile(g.model(y=g.Add(g.Concat(a, b, axis=1, name="join"), table, name="add")))
    assert entry_points(ingot, bundle) == ["predict"]
    assert "node 'join'" in ingot.run_refusal(bundle, {"a": normal(1, 2), "b": normal(2, 3)})
    message = ingot.run_refusal(bundle, {"a": normal(9, 2), "b": normal(9, 3)})
    assert "node 'add' needs it to be at most 8" in message
    assert "--dim" not in message


def test_an_axis_that_a_node_fixes_is_reported(ingot):
    g = Graph()
    model = g.model(y=g.Reshape(g.input("x", ["batch", 6]), [2, 3], name="flat"))
    bundle = ingot.new_path(".ingot")
    warning = "axis 0 of input 'x' is declared dynamic, but node 'flat' needs it to be 1"
    assert warning in ingot.call("compile", ingot.model_file(model), "-o", bundle).stderr
    assert "must be 1, for node 'flat'" in ingot.run_refusal(bundle, {"x": normal(2, 6)})


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (2, 1), (2, 3)])
def test_a_rank_that_depends_on_sizes(ingot, shape):
    g = Graph()
    model = g.model(y=g.Softmax(g.Squeeze(g.input("x", ["a", "b", 3])), axis=0))
    check(ingot, model, ingot.compile(model), x=(*shape, 3))


def test_the_general_graph_shares_weights_and_takes_other_ones(ingot):
    g = Graph()
    weight = g.constant(normal(256, 256), "w")
    a, b = g.input("a", ["n", 256]), g.input("b", ["n", 256])
    bundle = ingot.compile(g.model(y=g.MatMul(g.Add(a, b), weight)))
    assert entry_points(ingot, bundle) == ["predict", "predict.general"]
    assert bundle.stat().st_size < 1.5 * 4 * 256 * 256
    inputs, other = {"a": normal(3, 256), "b": normal(1, 256)}, normal(256, 256).T.copy()
    outputs = ingot.run(bundle, inputs, "--weights", ingot.inputs_file({"w": other}))
    assert_close(outputs, {"y": (inputs["a"] + inputs["b"]) @ other})
    profile = ingot.report("bench", bundle, "--inputs", ingot.inputs_file(inputs), "--runs", 1)
    assert profile["entry_point"] == "predict.general"


def test_the_general_graph_draws_new_numbers_in_each_call(ingot):
    g = Graph()
    both = g.Concat(g.input("a", ["n"], np.int64), g.input("b", ["n"], np.int64), axis=0)
    bundle = ingot.compile(g.model(y=g.RandomUniformLike(both, dtype=1)))
    equal, unequal = {"a": i64([0, 0]), "b": i64([0, 0])}, {"a": i64([0]), "b": i64([0, 0, 0])}
    usual, mixed = (
        ingot.run_calls(bundle, calls, "--seed", 1)
        for calls in ([equal] * 3, [unequal, unequal, equal])
    )
    for one, other in zip(usual, mixed, strict=True):
        np.testing.assert_array_equal(one["y"], other["y"])
    assert not np.array_equal(mixed[0]["y"], mixed[1]["y"])
