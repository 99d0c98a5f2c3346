"""What the compiler assumes of sizes and indices, the run checks or computes."""

import numpy as np
import pytest
from onnx import TensorProto

from tests.support.graph import Graph, f32, i64, normal
from tests.support.reference import assert_close, evaluate


def test_a_squeeze_without_axes_checks_its_guess_of_the_rank(ingot):
    g = Graph()
    model = g.model(y=g.Softmax(g.Squeeze(g.input("x", ["batch", 3]), name="all"), axis=0))
    bundle = ingot.compile(model, "--assume-equal-dims")
    two, one = {"x": normal(2, 3)}, {"x": f32([[1, 2, 3]])}
    assert_close(ingot.run(bundle, two), evaluate(model, two))
    message = ingot.run_refusal(bundle, one)
    assert "'all'" in message
    assert "--dim" in message
    expected = {"y": f32([0.0900, 0.2447, 0.6652])}
    assert_close(ingot.evaluate(model, one, "--dim", "batch=1"), expected)


def test_a_squeeze_without_axes_refuses_one_element_that_data_selects(ingot):
    g = Graph()
    bundle = ingot.compile(g.model(y=g.Squeeze(g.NonZero(g.input("x", [3])), name="all")))
    assert ingot.run(bundle, {"x": f32([1, 0, 1])})["y"].tolist() == [0, 2]
    assert "'all'" in ingot.run_refusal(bundle, {"x": f32([0, 0, 1])})


AFTER_A_SQUEEZE = {
    "reshape": (True, lambda g, x, _: g.Reshape(g.Relu(x), [-1, 3])),
    "mean of all": (True, lambda g, x, _: g.ReduceMean(g.Mul(x, x), keepdims=0)),
    "sum with a matrix": (True, lambda g, x, other: g.Add(x, other)),
    "sum with a number": (False, lambda g, x, _: g.Add(x, 1.0)),
    "reshape that keeps a size": (False, lambda g, x, _: g.Reshape(x, [0, -1])),
    "mean that keeps axes": (False, lambda g, x, _: g.ReduceMean(x)),
    "shape": (False, lambda g, x, _: g.Shape(g.Neg(x))),
}


@pytest.mark.parametrize(("runs", "build"), AFTER_A_SQUEEZE.values(), ids=AFTER_A_SQUEEZE)
def test_a_squeeze_is_refused_only_where_the_rank_matters(ingot, runs, build):
    g = Graph()
    squeezed = g.Squeeze(g.input("x", ["batch", 3, 1]), name="all")
    model = g.model(y=build(g, squeezed, g.input("other", ["batch", 3])))
    bundle = ingot.compile(model, "--assume-equal-dims")
    inputs = {"x": normal(1, 3, 1), "other": normal(1, 3)}
    if runs:
        assert_close(ingot.run(bundle, inputs), evaluate(model, inputs))
    else:
        assert "'all'" in ingot.run_refusal(bundle, inputs)


def test_a_range_of_floats_is_counted_in_f64(ingot):
    g = Graph()
    model = g.model(y=g.Range(0.0, g.input("end", []), 0.1))
    inputs = {"end": f32(1.1)}
    assert_close(ingot.evaluate(model, inputs), evaluate(model, inputs))


def test_a_dynamic_zero_in_a_new_shape_is_not_taken_for_a_size(ingot):
    g = Graph()
    y = g.Reshape(g.input("x", ["a", "b"]), g.Shape(g.input("like", ["c", "d"])), name="to")
    bundle = ingot.compile(g.model(y=y))
    assert ingot.run(bundle, {"x": normal(3, 0), "like": normal(5, 0)})["y"].shape == (5, 0)
    # ONNX gives [3, 0].
    assert "'to'" in ingot.run_refusal(bundle, {"x": normal(3, 0), "like": normal(0, 0)})


@pytest.mark.parametrize(
    ("dtype", "steps"),
    [
        (np.float32, [("Div", 41), ("Mul", 41)]),
        (np.float32, [("Mul", 1 / 41)]),
        (np.float64, [("Mul", 0.7)]),
        (np.float32, [("Div", 3), ("Add", 1)]),
    ],
)
def test_a_size_that_passes_through_floats_is_rounded_as_they_round(ingot, dtype, steps):
    g = Graph()
    size = g.CastLike(g.Shape(g.input("x", ["n"])), dtype(0))
    for operator, operand in steps:
        size = g.node(operator, size, dtype(operand))
    model = g.model(y=g.ConstantOfShape(g.Cast(g.Floor(size), to=TensorProto.INT64)))
    bundle = ingot.compile(model)
    for n in (1, 41, 82, 90):
        inputs = {"x": normal(n)}
        assert ingot.run(bundle, inputs)["y"].shape == evaluate(model, inputs)["y"].shape


def test_a_range_beyond_what_a_size_holds_is_not_cut_short(ingot):
    g = Graph()
    y = g.Range(i64(0), g.input("end", [], np.int64), i64(2**46), name="ticks")
    bundle = ingot.compile(g.model(y=y))
    assert ingot.run(bundle, {"end": i64(2**47)})["y"].tolist() == [0, 2**46]
    assert "'ticks'" in ingot.run_refusal(bundle, {"end": i64(2**50)})


def test_a_range_of_halves_counts_beyond_their_whole_numbers(ingot):
    g = Graph(27)
    y = g.Range(np.float16(-2048), g.input("end", [], np.float16), np.float16(1))
    actual = ingot.evaluate(g.model(y=y), {"end": np.float16(1025)})["y"]
    assert actual.tolist() == list(range(-2048, 1025))


def test_a_negative_pad_may_crop_a_whole_dynamic_axis(ingot):
    g = Graph()
    bundle = ingot.compile(g.model(y=g.Pad(g.input("x", ["n"]), [2, -2], 9.0)))
    for x, y in (([1], [9]), ([1, 2], [9, 9]), ([1, 2, 3], [9, 9, 1])):
        assert ingot.run(bundle, {"x": f32(x)})["y"].tolist() == y


TABLE = np.ones((4, 1), np.float32)
WITHOUT_NEGATIVE_INDICES = {
    "label": lambda g, i: g.NegativeLogLikelihoodLoss(normal(1, 4), i),
    "position": lambda g, i: g.RotaryEmbedding(
        normal(1, 1, 1, 2), TABLE, TABLE, g.Unsqueeze(i, [0])
    ),
    "cache": lambda g, i: g.TensorScatter(normal(1, 4, 2), normal(1, 1, 2), i),
    "image": lambda g, i: g.RoiAlign(normal(4, 1, 2, 2), f32([[0, 0, 1, 1]]), i),
    "unpool": lambda g, i: g.MaxUnpool(normal(1, 1, 1), g.Reshape(i, [1, 1, 1]), kernel_shape=[4]),
    "feature": lambda g, i: g.ArrayFeatureExtractor(normal(1, 4), i, domain="ai.onnx.ml"),
}


@pytest.mark.parametrize("build", WITHOUT_NEGATIVE_INDICES.values(), ids=WITHOUT_NEGATIVE_INDICES)
def test_a_negative_index_does_not_count_from_the_end_unless_onnx_says_so(ingot, build):
    g = Graph(24)
    bundle = ingot.compile(g.model(y=build(g, g.input("i", [1], np.int64))))
    ingot.run(bundle, {"i": i64([3])})
    assert "out of range" in ingot.run_refusal(bundle, {"i": i64([-1])})


def test_a_circular_cache_refuses_an_update_that_would_overwrite_itself(ingot):
    g = Graph(24)
    cache, update = np.zeros((1, 4, 1), np.float32), g.input("x", [1, "n", 1])
    bundle = ingot.compile(g.model(y=g.TensorScatter(cache, update, i64([3]), mode="circular")))
    x = f32([1, 2, 3, 4, 5]).reshape(1, 5, 1)
    assert ingot.run(bundle, {"x": x[:, :4]})["y"].ravel().tolist() == [2, 3, 4, 1]
    assert "n is 5" in ingot.run_refusal(bundle, {"x": x})
