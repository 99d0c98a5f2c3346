"""Tensors and 3x3 filters on which an optimisation may change more than rounding."""

import numpy as np
from numpy import inf, nan

from tests.support.graph import f32

# About 170 times the epsilon of f32. A plain sum of 576 terms may be off by 576 times it.
TOLERANCE = 1e-5


def assert_within_own_terms(actual, expected, terms, what=""):
    """`terms` holds the sum of the magnitudes of each element's terms."""
    with np.errstate(invalid="ignore"):
        same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        error = np.abs(actual.astype(np.float64) - expected)
        wrong = ~same & ~(np.isfinite(error) & (error <= TOLERANCE * terms))
    assert not wrong.any(), f"{what}: {actual[wrong][:4]} for {expected[wrong][:4]}"


def ordinary(random, shape):
    return f32(np.maximum(random.normal(size=shape), 0))


def wide(random, shape):
    return f32(random.normal(size=shape) * 10.0 ** random.integers(-8, 9, shape))


def _sprinkled(random, tensor, values):
    tensor.flat[random.integers(tensor.size, size=len(values))] = values
    return tensor


def outliers(random, shape):
    return _sprinkled(random, ordinary(random, shape), [1e3, -1e5, 1e9])


def not_finite(random, shape):
    return _sprinkled(random, ordinary(random, shape), [nan, inf, -inf])


def dim_patch(random, shape):
    tensor = ordinary(random, shape)
    tensor[..., 2:7, 3:8] *= 10.0 ** random.integers(-4, -1)
    return tensor


def mask_with_a_hole(_, shape):
    tensor = np.ones(shape, np.float32)
    tensor[..., 2:7, 3:8] = 0
    return tensor


def hole_in_some_channels(random, shape):
    tensor = ordinary(random, shape)
    tensor[:, : shape[1] // 2] = mask_with_a_hole(random, shape)[:, : shape[1] // 2]
    return tensor


def loud_channel(random, shape):
    tensor = ordinary(random, shape)
    tensor[:, random.integers(shape[1])] *= 1e6
    return tensor


TENSORS = [
    ordinary,
    wide,
    outliers,
    not_finite,
    dim_patch,
    mask_with_a_hole,
    hole_in_some_channels,
    loud_channel,
]


def dense(random, outputs, inputs):
    return f32(random.normal(size=(outputs, inputs, 3, 3)))


def box(_, outputs, inputs):
    return np.full((outputs, inputs, 3, 3), 1 / 9, np.float32)


def near_identity(random, outputs, inputs):
    weights = dense(random, outputs, inputs) * f32(1e-7)
    weights[..., 1, 1] += f32(0.7 * np.eye(outputs, inputs))
    return weights


def one_row(random, outputs, inputs):
    weights = dense(random, outputs, inputs)
    weights[:, :, 1:] = 0
    return weights


def two_groups(random, outputs, inputs):
    weights = dense(random, outputs, inputs)
    weights[: outputs // 2, inputs // 2 :] = weights[outputs // 2 :, : inputs // 2] = 0
    return weights


def pruned(random, outputs, inputs):
    return dense(random, outputs, inputs) * (random.random((outputs, inputs, 3, 3)) < 0.6)


def uneven_channels(random, outputs, inputs):
    scales = wide(random, (outputs, 1, 1, 1)) * f32(10.0 ** random.integers(-3, 4, (inputs, 1, 1)))
    return dense(random, outputs, inputs) * np.minimum(np.abs(scales), 1)


def with_infinities(random, outputs, inputs):
    return _sprinkled(random, dense(random, outputs, inputs), [inf, -inf, nan])


FILTERS = [dense, box, near_identity, one_row, two_groups, pruned, uneven_channels, with_infinities]
