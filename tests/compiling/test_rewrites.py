"""Optimised bundles against `-O0`, on numbers that are hard for a rewrite.

Each layer below is a pattern that some pass rewrites. It returns its result, and a function that
gives the sum of the magnitudes of each element's own terms. An element may differ by a small
multiple of epsilon times that sum, whatever the other elements hold.
"""

import math

import numpy as np
import pytest
from numpy import inf, nan

from tests.support import hard_numbers
from tests.support.graph import Graph, f32, normal
from tests.vendor.case import convolve

SAME = [1, 1, 1, 1]
SHAPES = {"image": (1, 64, 13, 14), "rgb": (1, 3, 9, 9), "rows": (2, 19, 40), "tall": (1024, 24)}


def factors(random, count):
    special = random.choice([0, inf, -inf, nan, 1e-20, 1e12], count)
    return f32(np.where(random.random(count) < 0.3, special, random.normal(size=count)))


def window_terms(image, weights):
    return convolve(np.pad(image, [(0, 0), (0, 0), (1, 1), (1, 1)]), np.abs(weights))


def convolution(g, random, make_filter):
    weights = make_filter(random, 64, 64)
    y = g.Conv("image", weights, pads=SAME)
    return g.Relu(y) if random.random() < 0.5 else y, lambda x: window_terms(x["image"], weights)


def thin_convolution_with_batch_norm(g, random):
    weights = hard_numbers.with_infinities(random, 24, 3)
    scale, shift, mean = factors(random, 24), *f32(random.normal(size=(2, 24)))
    y = g.Conv("rgb", weights, pads=SAME)
    y = g.BatchNormalization(y, scale, shift, mean, f32([1] * 24))
    scale, shift, mean = np.abs([scale, shift, mean])[..., None, None]
    return y, lambda x: (window_terms(x["rgb"], weights) + mean) * scale + shift


def scaled_matmul(g, random):
    weights = hard_numbers.wide(random, (40, 33))
    bias, scale = f32(random.normal(size=33)), factors(random, 33)
    y = g.Mul(g.Add(g.MatMul("rows", weights), bias), scale)
    return y, lambda x: (x["rows"] @ np.abs(weights) + np.abs(bias)) * np.abs(scale)


def quantized_matmul(g, random):
    weights = random.integers(-128, 128, (40, 24), np.int8)
    step, zero, scales = f32(0.05), np.uint8(random.integers(256)), f32(random.random(24))
    rows = g.DequantizeLinear(g.QuantizeLinear("rows", step, zero), step, zero)
    y = g.MatMul(rows, g.DequantizeLinear(weights, scales, axis=1))
    return y, lambda x: np.fmin(x["rows"] + step, 255 * step) @ np.abs(weights * scales)


def layer_norm(g, _):
    deviation = g.Sub("rows", g.ReduceMean("rows", [-1]))
    y = g.Div(deviation, g.Sqrt(g.Add(g.ReduceMean(g.Pow(deviation, 2.0), [-1]), 1e-5)))

    def terms(x):
        spread = np.sqrt(x["rows"].var(-1, keepdims=True) + 1e-5)
        return (x["rows"] + x["rows"].mean(-1, keepdims=True)) / spread

    return y, terms


def gelu(g, _):
    y = g.Mul(g.Mul("rows", 0.5), g.Add(g.Erf(g.Div("rows", math.sqrt(2))), 1.0))
    return y, lambda x: x["rows"]


def attention(g, random):
    mask = f32(np.where(random.random((19, 19)) < 0.5, -inf, 0))
    # Keys before the first that a row sees, and after the last, take no part even if they are NaN.
    mask[:, [0, -1]] = 0
    mask[random.integers(19)] = -inf
    bounded = g.Tanh("rows")
    scores = g.Div(g.MatMul(bounded, g.Transpose(bounded, perm=[0, 2, 1])), 20.0)
    weights = g.Softmax(g.Add(scores, mask))
    if random.random() < 0.5:
        weights = g.Where(g.IsNaN(weights), 0.0, weights)
    values = g.Where(g.Or(g.IsNaN("rows"), g.IsInf("rows")), 0.0, "rows")
    return g.MatMul(weights, values), lambda x: (mask == 0) @ np.nan_to_num(x["rows"])


def long_sum(g, random):
    axes = [[0], [0, 1]][random.integers(2)]
    return g.ReduceMean("tall", axes), lambda x: x["tall"].mean(tuple(axes), keepdims=True)


@pytest.mark.parametrize("seed", range(2))
def test_optimising_changes_only_rounding(ingot, seed):
    random = np.random.default_rng(seed)
    g = Graph()
    for name, shape in SHAPES.items():
        g.input(name, shape)
    layers = {make.__name__: convolution(g, random, make) for make in hard_numbers.FILTERS}
    for layer in (
        thin_convolution_with_batch_norm,
        scaled_matmul,
        quantized_matmul,
        layer_norm,
        gelu,
        attention,
        long_sum,
    ):
        layers[layer.__name__] = layer(g, random)
    model = g.model(**{name: value for name, (value, _) in layers.items()})
    optimised, plain = ingot.compile(model), ingot.compile(model, "-O0")

    for make in hard_numbers.TENSORS:
        inputs = {name: make(random, shape) for name, shape in SHAPES.items()}
        magnitudes = {name: np.abs(array, dtype=np.float64) for name, array in inputs.items()}
        actual, expected = ingot.run(optimised, inputs), ingot.run(plain, inputs)
        for name, (_, terms) in layers.items():
            with np.errstate(invalid="ignore"):
                scale = terms(magnitudes)
            hard_numbers.assert_within_own_terms(
                actual[name], expected[name], scale, f"{name} of {make.__name__}"
            )


@pytest.mark.parametrize("flags", [(), ("--precision", "bf16")], ids=str)
def test_wide_padding_still_meets_an_infinite_weight(ingot, flags):
    weights = normal(160, 16, 3, 3)
    weights[100, 5, 0, 0] = np.inf
    g = Graph()
    x = np.abs(normal(1, 16, 20, 20)) + 1
    model = g.model(y=g.Conv(g.input("x", x.shape), weights, dilations=[8, 8], pads=[8] * 4))
    y = ingot.evaluate(model, {"x": x}, *flags)["y"][0]
    expected = np.full((20, 20), np.nan)
    expected[8:, 8:] = np.inf
    np.testing.assert_array_equal(y[100], expected)
    assert np.isfinite(np.delete(y, 100, axis=0)).all()


@pytest.mark.parametrize("places", [2, [3, 0, 1], [[1, 3], [0, 2]]])
@pytest.mark.parametrize("order", [(2, 1, 0, 3), (1, 3, 0, 2)])
def test_a_scatter_between_transposes(ingot, order, places):
    x, places = normal(4, 4, 4, 4), np.array(places)
    inputs = {"x": x, "places": places[..., None], "new": -normal(*places.shape, 4, 4, 4)}
    g = Graph()
    cache, indices, new = g.inputs(inputs)
    updated = g.ScatterND(g.Transpose(cache, perm=order), indices, new)
    model = g.model(y=g.Transpose(updated, perm=np.argsort(order).tolist()))
    expected = x.copy()
    expected.transpose(order)[places] = inputs["new"]
    np.testing.assert_array_equal(ingot.run(ingot.compile(model), inputs)["y"], expected)
