"""`ingot verify`, on sound bundles and on those of a worker that miscompiles."""

import json

import numpy as np
import pytest

from tests.support import faults, networks
from tests.support.graph import Graph, f32, normal


def verify(ingot, model, *flags, status=0):
    """Returns the report and the diagnostics."""
    result = ingot.call("verify", ingot.model_file(model), "--json", *flags, status=status)
    report = json.loads(result.stdout)
    assert report["match"] == (status == 0)
    return report, result.stderr


def miscompile_sines(ingot):
    """From now on, kernels compute cosines in their place."""
    faults.inject(ingot, "sin=cos", on=r"\bsin\b")


def chain(position, length=9):
    """Layers with a skip connection around them, of which one has a sine."""
    g = Graph()
    x = first = g.Relu(g.input("x", ["batch", 8]))
    for i in range(length):
        activation = g.Sin if i == position else g.Tanh
        x = activation(g.MatMul(x, g.weight(8, 8)), name=f"activation{i}")
    return g.model(sound=first, y=g.Add(x, first))


@pytest.mark.parametrize("network", [networks.cnn, networks.encoder, networks.decoder])
def test_networks_match_on_seeded_inputs(ingot, network):
    report, _ = verify(ingot, network())
    assert report["first_difference"] is None
    # Rounding differs, which shows that two things were computed.
    assert all(0 < output["max_error"] <= output["allowed"] for output in report["outputs"])
    assert all(size > 1 for tensor in report["inputs"] for size in tensor["shape"])


def test_seeded_sizes_meet_the_models_requirements(ingot):
    g = Graph()
    model = g.model(y=g.Neg(g.Reshape(g.input("x", ["n"]), [-1, 16])))
    assert verify(ingot, model)[0]["inputs"][0]["shape"] == [16]


def test_given_inputs_and_compile_flags(ingot):
    inputs = ingot.inputs_file({"x": normal(7, 5)})
    model = ingot.model_file(networks.perceptron())
    flags = ("--inputs", inputs, "-O0", "--target", "cpu:x86-64-v2")
    assert "cpu:x86-64-v2 matches" in ingot.call("verify", model, *flags).stdout
    assert "batch" in ingot.call("verify", model, *flags, "--dim", "batch=1..4", status=2).stderr


@pytest.mark.parametrize(("position", "level"), [(0, "-O1"), (5, "-O1"), (8, "-O1"), (3, "-O0")])
def test_first_wrong_node_is_named(ingot, position, level):
    miscompile_sines(ingot)
    report, message = verify(ingot, chain(position), level, status=1)
    assert [output["match"] for output in report["outputs"]] == [True, False]
    assert report["first_difference"]["node"] == f"activation{position}"
    assert f"'activation{position}'" in message


def test_largest_error_and_its_place(ingot):
    miscompile_sines(ingot)
    g = Graph()
    x = f32([[0.7, np.nan, 0.8], [0.9, 0.6, 2.0]])
    model = g.model(y=g.Sin(g.input("x", [2, 3])))
    inputs = ("--inputs", ingot.inputs_file({"x": x}))
    difference = verify(ingot, model, *inputs, status=1)[0]["first_difference"]
    assert (difference["index"], difference["mismatches"]) == ([1, 2], 5)
    assert difference["max_error"] == pytest.approx(np.sin(2) - np.cos(2))
    verify(ingot, model, *inputs, "--atol", 1.4)
    verify(ingot, model, *inputs, "--rtol", 1.5)
    verify(ingot, model, *inputs, "--rtol", 1.4, status=1)


def test_tolerance_follows_the_coarsest_type(ingot):
    g = Graph()
    x = g.MatMul(g.input("x", [4, 64], np.float16), g.constant(normal(64, 64).astype(np.float16)))
    report, _ = verify(ingot, g.model(y=g.Cast(g.Softmax(g.Mul(x, g.Tanh(x))), to=1)))
    assert 1e-3 < report["outputs"][0]["allowed"] <= 1e-2


def with_cache():
    """The sine reaches the output only through the cache, and so only in the second call."""
    g = Graph()
    x, past = g.input("x", ["batch", "seq"]), g.input("past", ["batch", "past"])
    present = g.Concat(past, g.Sin(x, name="keys"), axis=1)
    y = g.Add(g.ReduceSum(past, [1]), g.Mul(g.Concat(past, x, axis=1), g.input("mask", ["total"])))
    return g.model(y=y, present=present)


def test_state_is_carried_through_calls(ingot):
    assert verify(ingot, with_cache(), "--state", "past=present")[0]["calls"] == 3
    calls = [{"x": normal(2, 3), "mask": normal(total)} for total in (3, 6)]
    flags = [f"--inputs={ingot.inputs_file(inputs)}" for inputs in calls]
    assert verify(ingot, with_cache(), "--state", "past=present", *flags)[0]["calls"] == 2


def test_wrong_state_is_traced_to_the_call_that_wrote_it(ingot):
    miscompile_sines(ingot)
    report, _ = verify(ingot, with_cache(), "--state", "past=present", status=1)
    difference = report["first_difference"]
    assert (report["calls"], difference["call"], difference["node"]) == (2, 1, "keys")


@pytest.mark.parametrize("culprit", ["before", "loop", "after"])
def test_control_flow(ingot, culprit):
    def operator(place):
        return "Sin" if place == culprit else "Tanh"

    g = Graph()
    x = g.node(operator("before"), g.input("x", [3]), name="before")
    body = g.subgraph()
    _, going, carried = (body.parameter() for _ in range(3))
    step = body.node(operator("loop"), carried)
    _, rows = g.Loop(
        g.input("trips", [], np.int64),
        "",
        x,
        body=body.body(going, step, step),
        results=2,
        name="loop",
    )
    model = g.model(y=g.node(operator("after"), rows, name="after"))
    inputs = ("--inputs", ingot.inputs_file({"x": normal(3), "trips": np.array(4)}), "--no-cache")
    verify(ingot, model, *inputs)
    miscompile_sines(ingot)
    assert verify(ingot, model, *inputs, status=1)[0]["first_difference"]["node"] == culprit


def test_seeded_inputs_that_the_model_refuses(ingot):
    g = Graph()
    y = g.Gather(g.weight(4), g.Add(g.input("index", [5], np.int64), 9))
    assert "--inputs" in ingot.call("verify", ingot.model_file(g.model(y=y)), status=2).stderr


def test_the_search_passes_over_nodes_that_only_give_constants(ingot):
    g = Graph()
    constant = g.weight(3)
    for _ in range(9):
        constant = g.Tanh(constant)
    model = g.model(y=g.Sin(g.Add(g.input("x", [3]), constant), name="last"))
    miscompile_sines(ingot)
    assert verify(ingot, model, "--no-cache", status=1)[0]["first_difference"]["node"] == "last"
