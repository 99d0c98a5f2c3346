"""Attention as exporters write it: one kernel, whose memory is linear in the sequence."""

import numpy as np
import pytest

from tests.support.graph import Graph, f32, i64, normal
from tests.support.reference import assert_close, evaluate


def spelled(g, q, k, v, mask, guards=False):
    weights = g.Softmax(mask(g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), 0.25)))
    return g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights) if guards else weights, v)


def square(g, q):
    length = g.Shape(q, start=2, end=3)
    return g.Concat(length, length, axis=0)


def by_operator(g, q, k, v):
    return g.Attention(q, k, v, is_causal=1)


def by_trilu(g, q, k, v):
    allowed = g.Trilu(g.Expand(np.array(True), square(g, q)), upper=0)
    return spelled(g, q, k, v, lambda x: g.Add(x, g.Where(allowed, 0.0, -np.inf)), guards=True)


def by_positions(g, q, k, v):
    positions = g.Range(i64(0), g.Squeeze(g.Shape(q, start=2, end=3)), i64(1))
    allowed = g.LessOrEqual(positions, g.Unsqueeze(positions, [1]))
    return spelled(g, q, k, v, lambda x: g.Where(allowed, x, f32(np.finfo(np.float32).min)))


def unmasked(g, q, k, v):
    return spelled(g, q, k, v, lambda x: x)


SPELLINGS = [by_operator, by_trilu, by_positions, unmasked]


def arena(ingot, bundle, seq):
    return ingot.report("inspect", bundle, "--dim", f"seq={seq}")["arena_bytes"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_inference_holds_no_scores(ingot, spelling):
    g = Graph(23)
    model = g.model(y=spelling(g, *(g.input(name, [1, 2, "seq", 16]) for name in "qkv")))
    bundle = ingot.compile(model)
    assert arena(ingot, bundle, 32768) <= 4.1 * arena(ingot, bundle, 8192)
    inputs = {name: normal(1, 2, 333, 16) + shift for shift, name in enumerate("qkv")}
    outputs = ingot.run(bundle, inputs, "--threads", 1)
    assert_close(outputs, evaluate(model, inputs))
    np.testing.assert_array_equal(ingot.run(bundle, inputs, "--threads", 3)["y"], outputs["y"])


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_training_holds_no_scores(ingot, spelling):
    g = Graph(23)
    x = g.input("x", ["batch", 2, "seq", 16])
    model = g.model(y=spelling(g, *(g.MatMul(x, g.weight(16, 16)) for _ in "qkv")))
    bundle = ingot.compile(model, "--loss", "mse", "--dim", "batch=1..2")
    assert arena(ingot, bundle, 32768) <= 4.1 * arena(ingot, bundle, 8192)


@pytest.mark.parametrize("spoiled", "kv")
def test_a_nan_reaches_the_tokens_that_see_it(ingot, spoiled):
    g = Graph(23)
    inputs = {name: normal(1, 1, 600, 16) + shift for shift, name in enumerate("qkv")}
    model = g.model(y=by_operator(g, *g.inputs(inputs)))
    clean = evaluate(model, inputs)["y"]
    inputs[spoiled][0, 0, 500] = np.nan
    y = ingot.evaluate(model, inputs)["y"]
    assert np.isnan(y[0, 0, 500:]).all()
    # Rows in the NaN's own tile may meet it, as all rows do where each step is computed in full.
    np.testing.assert_allclose(y[0, 0, :256], clean[0, 0, :256], atol=1e-4)


def test_padding_and_a_window_together_store_no_mask(ingot):
    g = Graph(23)
    q, k, v = (g.input(name, ["batch", 2, "seq", 16]) for name in "qkv")
    keys = g.Range(i64(0), g.Squeeze(g.Shape(q, start=2, end=3)), i64(1))
    queries = g.Unsqueeze(keys, [1])
    window = g.And(g.LessOrEqual(keys, queries), g.Greater(keys, g.Sub(queries, i64(70))))
    allowed = g.And(window, g.input("real", ["batch", 1, 1, "seq"], bool))
    lowest = f32(np.finfo(np.float32).min)
    model = g.model(y=spelled(g, q, k, v, lambda x: g.Where(allowed, x, lowest)))
    bundle = ingot.compile(model, "--dim", "batch=1..2")
    assert arena(ingot, bundle, 32768) <= 4.1 * arena(ingot, bundle, 8192)
    inputs = {name: normal(2, 2, 333, 16) + shift for shift, name in enumerate("qkv")}
    inputs["real"] = np.arange(333) >= i64([0, 200]).reshape(2, 1, 1, 1)
    assert_close(ingot.run(bundle, inputs), evaluate(model, inputs))


def test_split_keys_give_the_same_bits_on_any_threads(ingot):
    g = Graph(23)
    inputs = {"q": normal(1, 4, 1, 16), "k": normal(1, 2, 5000, 16), "v": normal(1, 2, 5000, 8)}
    model = g.model(y=g.Attention(*g.inputs(inputs)))
    bundle = ingot.compile(model)
    outputs = [ingot.run(bundle, inputs, "--threads", threads) for threads in (1, 2, 5)]
    assert_close(outputs[0], evaluate(model, inputs))
    assert len({output["y"].tobytes() for output in outputs}) == 1
