"""Random chains of layers against `-O0`, so that rewrites also meet one another.

A layer takes an image of shape [1, channels, height, width]. It returns its result, that result's
shape, and a function from the magnitudes of its input to the sum of the magnitudes of each
element's terms. Those functions, one after another, bound the rounding of a whole chain.
"""

import numpy as np
import pytest
from numpy import inf, nan

from tests.support import hard_numbers
from tests.support.graph import Graph, f32
from tests.vendor.case import convolve

SHAPE = (1, 64, 13, 14)
CHAINS = 6


def padded(image):
    return np.pad(image, [(0, 0), (0, 0), (1, 1), (1, 1)])


def for_each_channel(random, shape):
    special = random.choice([0, inf, -inf, nan, 1e-4, 1e4], shape[1])
    values = np.where(random.random(shape[1]) < 0.03, special, random.normal(size=shape[1]))
    return f32(values)[:, None, None]


def convolution(g, random, x, shape):
    weights = random.choice(hard_numbers.FILTERS)(random, 64, shape[1])
    if random.random() < 0.5:
        y = g.Conv(x, weights, pads=[1] * 4)
    else:
        y = g.Conv(g.Pad(x, [0, 0, 1, 1] * 2), weights)
    return y, (1, 64, *shape[2:]), lambda x: convolve(padded(x), np.abs(weights))


def matmul(g, random, x, shape):
    weights = f32(random.normal(size=(shape[3], 12)) * (random.random((shape[3], 12)) < 0.7))
    return g.MatMul(x, weights), (*shape[:3], 12), lambda x: x @ np.abs(weights)


def scale(g, random, x, shape):
    factors = for_each_channel(random, shape)
    return g.Mul(x, factors), shape, lambda x: x * np.abs(factors)


def shift(g, random, x, shape):
    terms = for_each_channel(random, shape)
    return random.choice([g.Add, g.Sub])(x, terms), shape, lambda x: x + np.abs(terms)


def identity_on_finite_numbers(g, random, x, shape):
    zeros = g.Sub(x, x) if random.random() < 0.5 else g.Mul(x, 0.0)
    return g.Add(x, zeros), shape, lambda x: x


def activation(g, random, x, shape):
    return random.choice([g.Relu, g.LeakyRelu, g.Abs, g.Neg])(x), shape, lambda x: x


def pool(g, random, x, shape):
    def terms(x):
        return np.lib.stride_tricks.sliding_window_view(padded(x), (3, 3), (2, 3)).sum((4, 5))

    operator = random.choice([g.MaxPool, g.AveragePool])
    if random.random() < 0.5:
        return operator(x, kernel_shape=[3, 3], pads=[1] * 4), shape, terms
    return operator(g.Pad(x, [0, 0, 1, 1] * 2), kernel_shape=[3, 3]), shape, terms


def transpose(g, _, x, shape):
    y = g.Transpose(x, perm=[0, 1, 3, 2])
    return y, (*shape[:2], shape[3], shape[2]), lambda x: x.swapaxes(2, 3)


def centre(g, _, x, shape):
    return g.Sub(x, g.ReduceMean(x, [3])), shape, lambda x: x + x.mean(3, keepdims=True)


LAYERS = [
    convolution,
    convolution,
    matmul,
    scale,
    shift,
    identity_on_finite_numbers,
    activation,
    pool,
    transpose,
    centre,
]


def chain(g, random):
    """Its name, its result, and each layer's function of magnitudes."""
    layers = random.choice(LAYERS, random.integers(2, 5))
    x, shape, functions = "image", SHAPE, []
    for layer in layers:
        x, shape, terms = layer(g, random, x, shape)
        functions.append(terms)
    return ", ".join(layer.__name__ for layer in layers), x, functions


@pytest.mark.parametrize("seed", range(2))
def test_optimising_a_chain_changes_only_rounding(ingot, seed):
    random = np.random.default_rng(seed)
    g = Graph()
    g.input("image", SHAPE)
    chains = {f"y{number}": chain(g, random) for number in range(CHAINS)}
    model = g.model(**{output: value for output, (_, value, _) in chains.items()})
    calls = [{"image": make(random, SHAPE)} for make in hard_numbers.TENSORS]
    optimised = ingot.run_calls(ingot.compile(model), calls)
    plain = ingot.run_calls(ingot.compile(model, "-O0"), calls)

    for call, actual, expected in zip(calls, optimised, plain, strict=True):
        for output, (name, _, functions) in chains.items():
            terms = np.abs(call["image"], dtype=np.float64)
            with np.errstate(invalid="ignore"):
                for function in functions:
                    terms = function(terms)
            # A ReLU or a maximum may leave a finite result of terms that are not.
            terms = np.where(np.isnan(terms), inf, terms) * len(functions)
            hard_numbers.assert_within_own_terms(actual[output], expected[output], terms, name)
