"""Quantized models, and the element types below 16 bits."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.support.graph import Graph, f32, normal
from tests.support.reference import assert_close, evaluate
from tests.vendor.case import convolve, integers

FLOAT8 = ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"]
NARROW = [*FLOAT8, "FLOAT8E8M0", "FLOAT4E2M1", "INT4", "UINT4", "INT2", "UINT2"]


def number(name):
    return TensorProto.DataType.Value(name)


def dtype(name):
    return helper.tensor_dtype_to_np_dtype(number(name))


def every_value(name):
    bits = 8 if name.startswith("FLOAT8") else 2 if name.endswith("2") else 4
    return np.arange(2**bits, dtype=np.uint8).view(dtype(name))


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        np.testing.assert_array_equal(actual[name], wanted, name, strict=True)


@pytest.mark.parametrize("depth", [258, 259, 3001, "depth"])
def test_integer_products_are_exact(ingot, depth):
    # Every term is near the largest, so that the sums pass 2^24 as early as they can.
    size = 3001 if depth == "depth" else depth
    a, b = integers(np.uint8, 5, size, low=254), integers(np.uint8, size, 9, low=254)
    g = Graph()
    y = g.MatMulInteger(g.input("a", [5, depth], np.uint8), g.input("b", [depth, 9], np.uint8))
    assert_same(ingot.evaluate(g.model(y=y), {"a": a, "b": b}), {"y": a.astype(np.int32) @ b})


@pytest.mark.parametrize("groups", [1, 2])
def test_integer_convolutions_are_exact(ingot, groups):
    x, w = integers(np.uint8, 1, 70 * groups, 5, 5, low=250), integers(np.int8, 4, 70, 3, 3)
    w = np.minimum(w, -125)
    g = Graph()
    y = g.ConvInteger(*g.inputs({"x": x}), w, np.uint8(1), np.int8(2), group=groups, pads=[1] * 4)
    padded = np.pad(x.astype(np.int32) - 1, [(0, 0), (0, 0), (1, 1), (1, 1)])
    parts = map(convolve, np.split(padded, groups, 1), np.split(w.astype(np.int32) - 2, groups))
    assert_same(ingot.evaluate(g.model(y=y), {"x": x}), {"y": np.concatenate(list(parts), 1)})


def test_a_layer_that_is_quantized_in_each_way(ingot, variant):
    g = Graph(21)
    x = g.input("x", ["batch", 40])
    scale, zero = f32(0.02), np.int8(3)
    rounded = g.DequantizeLinear(g.QuantizeLinear(x, scale, zero), scale, zero)
    blocks = integers(np.int8, 40, 7, low=-8, high=7).astype(dtype("INT4"))
    weights = g.DequantizeLinear(blocks, normal(3, 7), axis=0, block_size=16)
    q, unit, offset = g.DynamicQuantizeLinear(x, results=3)
    sums = g.Cast(g.MatMulInteger(q, integers(np.int8, 40, 7), offset), to=TensorProto.FLOAT)
    model = g.model(static=g.MatMul(rounded, weights), dynamic=g.Mul(sums, unit))
    inputs = {"x": normal(9, 40)}
    assert_close(ingot.evaluate(model, inputs, *variant), evaluate(model, inputs))


def test_zeros_are_quantized_to_zeros(ingot):
    g = Graph()
    q, scale, zero = g.DynamicQuantizeLinear(g.input("x", [4]), results=3)
    outputs = ingot.evaluate(g.model(q=q, scale=scale, zero=zero), {"x": f32([0] * 4)})
    assert_same(outputs, {"q": np.zeros(4, np.uint8), "scale": f32(1), "zero": np.uint8(0)})


def test_every_code_of_a_narrow_type_is_read(ingot):
    g = Graph(25)
    tables = {name: every_value(name)[1:] for name in NARROW}
    outputs = {name: g.Cast(table, to=TensorProto.FLOAT) for name, table in tables.items()}
    expected = {name: table.astype(np.float32) for name, table in tables.items()}
    assert_same(ingot.evaluate(g.model(**outputs), {}), expected)


def values_and_ties(name):
    values = np.unique(every_value(name).astype(np.float64))
    values = values[np.isfinite(values)]
    ties = f32((values[1:] + values[:-1]) / 2)
    return f32([*values, *ties, *np.nextafter(ties, f32(0)), *np.nextafter(ties, 2 * ties)])


@pytest.mark.parametrize("name", [name for name in NARROW if name != "FLOAT8E8M0"])
def test_a_cast_rounds_as_onnx_does(ingot, name):
    x = values_and_ties(name)
    # ONNX does not define a cast to an integer type that lacks the number.
    beyond = [np.inf, -np.inf, np.nan, 1e38] if name in FLOAT8 else [] if "INT" in name else [100]
    x = f32([*x, *x * 1.1, *beyond])
    g = Graph(25)
    g.input("x", ["n"])
    narrow = {
        "cast": g.Cast("x", to=number(name)),
        "unsaturated": g.Cast("x", to=number(name), saturate=0),
        "quantized": g.QuantizeLinear("x", f32(0.5), output_dtype=number(name)),
    }
    outputs = {key: g.Cast(y, to=TensorProto.FLOAT) for key, y in narrow.items()}
    expected = evaluate(g.model(**outputs), {"x": x})
    like = g.CastLike("x", g.Transpose(every_value(name)))
    model = g.model(like=g.Cast(like, to=TensorProto.FLOAT), **outputs)
    assert_same(ingot.evaluate(model, {"x": x}), expected | {"like": expected["cast"]})


def test_a_cast_to_a_power_of_two(ingot):
    g = Graph(25)
    x = f32([1, 1.1, 1.5, 1.9, 2**-127, 0, np.inf, np.nan])
    g.input("x", ["n"])
    modes = {mode: {"round_mode": mode} for mode in ("up", "down", "nearest")}
    outputs = {
        name: g.Cast(g.Cast("x", to=number("FLOAT8E8M0"), **flags), to=TensorProto.FLOAT)
        for name, flags in (modes | {"unsaturated": {"saturate": 0}}).items()
    }
    ends = [2**-127, 2**-127, 2**127, np.nan]
    expected = {
        "up": f32([1, 2, 2, 2, *ends]),
        "down": f32([1, 1, 1, 1, *ends]),
        "nearest": f32([1, 1, 2, 2, *ends]),
        "unsaturated": f32([1, 2, 2, 2, 2**-127, np.nan, np.nan, np.nan]),
    }
    assert_same(ingot.evaluate(g.model(**outputs), {"x": x}), expected)


def test_a_narrow_type_is_refused_at_either_end(ingot):
    g = Graph(21)
    model = g.model(y=g.Cast(g.input("x", [2]), to=TensorProto.INT4))
    assert "output 'y': unsupported element type int4" in ingot.compile_refusal(model)
    g = Graph(21)
    model = g.model(y=g.Cast(g.input("x", [2], dtype("UINT4")), to=TensorProto.FLOAT))
    assert "input 'x': unsupported element type uint4" in ingot.compile_refusal(model)
