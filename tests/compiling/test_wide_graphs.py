"""Hundreds of parts, or of unrolled steps, take a handful of kernels."""

import numpy as np

from tests.support.graph import Graph, normal
from tests.support.reference import assert_close


def compile_counting(ingot, model):
    bundle = ingot.new_path(".ingot")
    flags = "-o", bundle, "--assume-equal-dims"
    return bundle, ingot.report("compile", ingot.model_file(model), *flags)["unique_kernels"]


def test_a_concat_of_many_parts(ingot):
    g = Graph()
    inputs = {f"x{i}": normal(3, 16) + i for i in range(200)}
    model = g.model(y=g.Concat(*(g.input(name, ["n", 16]) for name in inputs), axis=0))
    bundle, kernels = compile_counting(ingot, model)
    assert kernels <= 4
    assert_close(ingot.run(bundle, inputs), {"y": np.concatenate(list(inputs.values()))}, 0)


def test_an_unrolled_recurrence(ingot):
    g, x, w = Graph(), normal(2, 40, 16), normal(16, 16) / 8
    rows = g.Split(g.input("x", ["batch", 40, 16]), axis=1, num_outputs=40, results=40)
    weight, states, expected = g.constant(w), [rows[0]], [x[:, :1]]
    for step in range(1, 40):
        states.append(g.Tanh(g.Add(g.MatMul(states[-1], weight), rows[step])))
        expected.append(np.tanh(expected[-1] @ w + x[:, step : step + 1]))
    bundle, kernels = compile_counting(ingot, g.model(y=g.Concat(*states, axis=1)))
    assert kernels <= 12
    assert_close(ingot.run(bundle, {"x": x}), {"y": np.concatenate(expected, 1)})
