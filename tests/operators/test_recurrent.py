"""Recurrent layers, against plain NumPy."""

import numpy as np
import pytest

from tests.support.graph import Graph, normal
from tests.support.reference import assert_close

HIDDEN, FEATURES = 5, 3
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def advance(kind, from_input, from_state, h, c):
    if kind == "RNN":
        return np.tanh(from_input + from_state), c
    x, r = np.split(from_input, GATES[kind]), np.split(from_state, GATES[kind])
    if kind == "GRU":
        update, reset = sigmoid(x[0] + r[0]), sigmoid(x[1] + r[1])
        return (1 - update) * np.tanh(x[2] + reset * r[2]) + update * h, c
    c = sigmoid(x[2] + r[2]) * c + sigmoid(x[0] + r[0]) * np.tanh(x[3] + r[3])
    return sigmoid(x[1] + r[1]) * np.tanh(c), c


@pytest.mark.parametrize("kind", GATES)
def test_both_directions_stop_at_each_length(ingot, kind):
    width = GATES[kind] * HIDDEN
    w, r, b = normal(2, width, FEATURES), normal(2, width, HIDDEN) / 2, normal(2, 2 * width)
    g = Graph()
    y, last = g.node(
        kind,
        g.input("x", ["steps", "batch", FEATURES]),
        *(w, r, b),
        g.input("lengths", ["batch"], np.int32),
        g.input("first", [2, "batch", HIDDEN]),
        direction="bidirectional",
        hidden_size=HIDDEN,
        results=2,
        **({"linear_before_reset": 1} if kind == "GRU" else {}),
    )
    bundle = ingot.compile(g.model(y=y, last=last))
    for lengths in ([7, 2, 5], [1]):
        x, first = normal(max(lengths), len(lengths), FEATURES), normal(2, len(lengths), HIDDEN)
        y, last = np.zeros((len(x), *first.shape), np.float32), first.copy()
        for side, row in np.ndindex(2, len(lengths)):
            h, c = first[side, row], 0
            for t in range(lengths[row])[:: -1 if side else 1]:
                from_input = w[side] @ x[t, row] + b[side, :width]
                h, c = advance(kind, from_input, r[side] @ h + b[side, width:], h, c)
                y[t, side, row] = last[side, row] = h
        inputs = {"x": x, "lengths": np.int32(lengths), "first": first}
        assert_close(ingot.run(bundle, inputs), {"y": y, "last": last})
    for length in (-1, 2):
        assert "out of range" in ingot.run_refusal(bundle, inputs | {"lengths": np.int32([length])})


def test_activations_take_their_parameters_in_turn(ingot):
    w, x = normal(2, HIDDEN, FEATURES), normal(1, 4, FEATURES)
    g = Graph()
    y = g.RNN(
        *g.inputs({"x": x}),
        w,
        normal(2, HIDDEN, HIDDEN),
        direction="bidirectional",
        activations=["LeakyRelu", "Affine"],
        activation_alpha=[0.25, 3.0],
        activation_beta=[1.0],
        clip=1.5,
    )
    a, b = np.clip(x[0] @ w.transpose(0, 2, 1), -1.5, 1.5)
    expected = np.stack([np.where(a < 0, a / 4, a), 3 * b + 1])[None]
    assert_close(ingot.evaluate(g.model(y=y), {"x": x}), {"y": expected})
