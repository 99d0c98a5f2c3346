"""Loops and rows over tensors that no cache holds, whose results are written past the caches."""

import numpy as np
import pytest

from tests.support.graph import Graph, normal

ELEMENTS = 9_000_000


@pytest.mark.parametrize("length", [1024, 200])
def test_rows_of_whole_and_of_ragged_vectors(ingot, target, length):
    x, bias = np.resize(normal(1009), (ELEMENTS // length, length)), normal(length)
    g = Graph()
    g.input("x", x.shape)
    model = g.model(
        shifted=g.Relu(g.Add("x", bias)),
        half=g.Cast(g.Concat("x", "x", axis=0), to=10),
        softmax=g.Softmax("x"),
    )
    outputs = ingot.run(ingot.compile(model, "--target", target), {"x": x}, "--threads", 2)
    assert np.array_equal(outputs["shifted"], np.maximum(x + bias, 0))
    assert np.array_equal(outputs["half"], np.tile(x.astype(np.float16), (2, 1)))
    powers = np.exp(x)
    assert np.allclose(outputs["softmax"], powers / powers.sum(1, keepdims=True), 1e-5, 0)


def test_a_transpose_whose_rows_are_a_power_of_two_apart(ingot, target):
    g = Graph()
    g.input("x", ["batch", 128, 1030])
    bundle = ingot.compile(
        g.model(y=g.Transpose(g.Reshape("x", np.array([-1, 1030])))), "--target", target
    )
    for batch in (1, 8):
        x = normal(batch, 128, 1030)
        actual = ingot.run(bundle, {"x": x}, "--threads", 2)["y"]
        assert np.array_equal(actual, x.reshape(-1, 1030).T)
