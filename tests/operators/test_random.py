"""Random operators: their distributions, and what their numbers depend on."""

from concurrent.futures import ThreadPoolExecutor

import ingot as api
import ingot.onnxruntime as ort
import numpy as np
import onnx
import pytest

from tests.cuda import mocks
from tests.cuda.emulated_bundle import EmulatedBundle
from tests.support.graph import Graph, f32, i64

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
    y = ingot.run(bundle, {"x": x, "training": np.array(True)}, "--seed", 1)
    assert np.quantile(y["uniform"], [0, 0.25, 1]) == pytest.approx([2, 2.5, 4], abs=0.03)
    assert np.quantile(y["normal"], [0.0228, 0.5, 0.8413]) == pytest.approx([-5, 1, 4], abs=0.15)
    assert abs(np.corrcoef(y["uniform"], y["coin"])[0, 1]) < 0.02
    assert y["coin"].mean() == pytest.approx(0.25, abs=0.01)
    assert np.bincount(y["classes"][0]) / COUNT == pytest.approx([0.1, 0.3, 0, 0.6], abs=0.01)
    assert y["kept"].mean() == pytest.approx(0.8, abs=0.01)
    np.testing.assert_allclose(y["dropped"], x * y["kept"] / 0.8, rtol=1e-6)

    again = ingot.run(bundle, {"x": x, "training": np.array(False)}, "--threads", 1, "--seed", 1)
    np.testing.assert_array_equal(again["normal"], y["normal"])
    np.testing.assert_array_equal(again["dropped"], x)


X = {"x": np.full((2, 64), 0.5, np.float32)}


def every_operator(**attributes):
    g = Graph()
    x = g.input("x", ["batch", 64])
    return g.model(
        normal=g.RandomNormal(shape=[64], **attributes),
        normal_like=g.RandomNormalLike(x, **attributes),
        uniform=g.RandomUniform(shape=[64], **attributes),
        uniform_like=g.RandomUniformLike(x, **attributes),
        coin=g.Bernoulli(x, **attributes),
        classes=g.Multinomial(x, sample_size=32, **attributes),
        dropped=g.Dropout(x, 0.5, np.True_, **{key: int(n) for key, n in attributes.items()}),
    )


def all_differ(calls):
    return all(len({call[name].tobytes() for call in calls}) == len(calls) for name in calls[0])


def test_each_call_draws_anew_and_a_seed_repeats_the_series(ingot):
    bundle = ingot.compile(every_operator())
    series = ingot.run_calls(bundle, [X] * 3, "--seed", 5)
    model, other = api.load(bundle), api.load(bundle, seed=6)
    fresh = [*ingot.run_calls(bundle, [X] * 2), ingot.run(bundle, X), model.run(X), model.run(X)]
    assert all_differ([*series, *fresh, api.Context(model).run(X), other.run(X)])

    seeded = api.load(bundle, seed=5)
    for runner in seeded, api.Context(seeded), api.Context(other, seed=5):
        np.testing.assert_equal([runner.run(X) for _ in series], series)

    assert [port.name for port in model.inputs] == ["x"]
    assert [port["name"] for port in ingot.report("inspect", bundle)["inputs"]] == ["x"]
    assert "ingot." not in ingot.run_refusal(bundle, {"z": X["x"]})
    ingot.call("bench", bundle, "--runs", 1, "--seed", 5)
    assert "whole number" in ingot.run_refusal(bundle, X, "--seed=-1")
    with pytest.raises(api.BadInputError, match="whole number"):
        api.load(bundle, seed=-1)


def test_a_seed_attribute_gives_each_context_the_same_series(ingot):
    bundle = ingot.compile(every_operator(seed=3.0))
    series = ingot.run_calls(bundle, [X] * 3)
    assert all_differ(series)
    np.testing.assert_equal(ingot.run_calls(bundle, [X] * 3, "--seed", 9), series)


def test_overlapping_calls_share_one_series(ingot):
    model = api.load(ingot.compile(every_operator()), seed=1, threads=1)
    x = {"x": np.full((256, 64), 0.5, np.float32)}
    with ThreadPoolExecutor(4) as pool:
        assert all_differ(list(pool.map(model.run, [x] * 100)))


def test_the_adapter_takes_a_seed_as_onnx_runtime_does(ingot, monkeypatch):
    monkeypatch.setattr("ingot.onnxruntime._process.settings.seed", None)
    bundle = ingot.compile(every_operator())
    ort.set_seed(4)
    np.testing.assert_equal(*(ort.InferenceSession(bundle).run(None, X) for _ in range(2)))


@pytest.mark.parametrize("attributes", [{}, {"seed": 7.0}], ids=["unseeded", "seeded"])
def test_each_iteration_and_branch_draws_anew(ingot, attributes):
    g = Graph()

    def loop(count):
        body = g.subgraph()
        _, go = body.parameter(), body.parameter()
        return g.Loop(count, "", body=body.body(go, body.RandomUniform(shape=[3], **attributes)))

    def branch():
        body = g.subgraph()
        return body.body(body.RandomUniform(shape=[3], **attributes))

    count = g.input("count", [], np.int64)
    chosen = g.If(g.Greater(count, i64(0)), then_branch=branch(), else_branch=branch())
    bundle = ingot.compile(g.model(fixed=loop(i64(4)), free=loop(count), chosen=chosen))
    calls = ingot.run_calls(bundle, [{"count": i64(4)}] * 2, "--seed", 0)
    for name in calls[0]:
        drawn = np.stack([call[name] for call in calls])
        assert len(np.unique(drawn)) == drawn.size


def test_nodes_of_one_name_draw_apart(ingot):
    g = Graph()
    outputs = {name: g.RandomUniform(shape=[8]) for name in "ab"}
    model = g.model(**outputs, **{name: g.Noise(domain="local") for name in "cd"})
    for node in model.graph.node:
        node.name = "same"
    draw = onnx.helper.make_node("RandomUniform", [], ["y"], shape=[8])
    model.functions.append(
        onnx.helper.make_function("local", "Noise", [], ["y"], [draw], model.opset_import[:1])
    )
    assert len({y.tobytes() for y in ingot.evaluate(model, {}).values()}) == 4


def test_ranks_draw_from_one_seed(ingot):
    g = Graph()
    x = g.input("x", [2, 64])
    model = g.model(y=g.Add(x, g.RandomUniform(shape=[64]), name="add"))
    bundle = ingot.compile(model, "--devices", 2, "--parallel", "data")
    calls = ingot.run_calls(bundle, [X] * 2)
    assert all_differ(calls)
    for call in calls:
        np.testing.assert_array_equal(*call["y"])
    alone = ingot.run(ingot.compile(model), X, "--seed", 2)
    np.testing.assert_equal(ingot.run(bundle, X, "--seed", 2), alone)


def test_verify_gives_the_reference_the_same_draws(ingot):
    g = Graph()
    x = g.input("x", [2, 64])
    noise = g.Add(g.RandomNormalLike(x), g.RandomUniformLike(x, seed=1.0))
    ingot.call("verify", ingot.model_file(g.model(y=g.Add(x, noise))), "--devices", 2)


def test_a_cuda_graph_replays_with_new_numbers(ingot):
    g = Graph()
    x = g.input("x", [2, 64])
    model = g.model(y=g.Softmax(g.RandomUniformLike(x)), z=g.RandomUniformLike(x, seed=1.0))
    bundle = EmulatedBundle(ingot, model)
    bundle.install(libraries=False)
    assert all_differ(ingot.run_calls(bundle.path, [X] * 4))
    assert "replay" in mocks.events(ingot.environment)


def test_a_trainer_draws_anew_in_evaluation_and_prediction(ingot):
    g = Graph()
    x = g.input("x", ["batch", 64])
    y = g.Add(g.Mul(x, g.weight(64)), g.RandomNormalLike(x))
    model, batch = api.load(ingot.compile(g.model(y=y), "--loss", "mse")), X | {"label": X["x"]}

    def results(seed):
        trainer = api.Trainer(model, seed=seed)
        losses = [trainer.evaluate(batch).loss for _ in range(2)]
        return [*losses, *(trainer.predict(X)["y"].tobytes() for _ in range(2))]

    assert results(1) == results(1)
    assert len({*results(1), *results(2)}) == 8
    assert all_differ([model.run(X), model.run(X)])
