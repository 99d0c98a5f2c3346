"""Random operators: their distributions, and what their numbers depend on."""

import numpy as np
import pytest

from tests.graph import Graph, f32, i64

COUNT = 40_000


def test_draws_follow_their_distributions(ingot):
    g = Graph()
    x = g.input("x", ["n"])
    dropped, kept = g.Dropout(x, 0.2, g.input("training", [], bool), seed=1, results=2)
    model = g.model(
        uniform=g.RandomUniformLike(x, low=2.0, high=4.0),
        normal=g.RandomNormalLike(x, mean=1.0, scale=3.0),
        coin=g.Bernoulli(x),
        classes=g.Multinomial(np.log(f32([[1, 3, 1e-30, 6]])), sample_size=COUNT),
        dropped=dropped,
        kept=kept,
    )
    bundle, x = ingot.compile(model), np.full(COUNT, 0.25, np.float32)
    y = ingot.run(bundle, {"x": x, "training": np.array(True)})
    assert np.quantile(y["uniform"], [0, 0.25, 1]) == pytest.approx([2, 2.5, 4], abs=0.03)
    assert np.quantile(y["normal"], [0.0228, 0.5, 0.8413]) == pytest.approx([-5, 1, 4], abs=0.15)
    assert abs(np.corrcoef(y["uniform"], y["coin"])[0, 1]) < 0.02
    assert y["coin"].mean() == pytest.approx(0.25, abs=0.01)
    assert np.bincount(y["classes"][0]) / COUNT == pytest.approx([0.1, 0.3, 0, 0.6], abs=0.01)
    assert y["kept"].mean() == pytest.approx(0.8, abs=0.01)
    np.testing.assert_allclose(y["dropped"], x * y["kept"] / 0.8, rtol=1e-6)

    again = ingot.run(bundle, {"x": x, "training": np.array(False)}, "--threads", "1")
    np.testing.assert_array_equal(again["normal"], y["normal"])
    np.testing.assert_array_equal(again["dropped"], x)


def test_each_iteration_draws_anew(ingot):
    g = Graph()
    body = g.subgraph()
    _, go = body.parameter(), body.parameter()
    y = g.Loop(i64(4), "", body=body.body(go, body.RandomUniform(shape=[3], seed=7.0)))
    assert len(np.unique(ingot.evaluate(g.model(y=y), {})["y"])) == 12
