"""Strategies: how they are written, what they lead to, and what is refused."""

import json

import numpy as np
import pytest

from tests.support.graph import Graph, normal
from tests.support.parallel_networks import TOKENS, collectives, transformer
from tests.support.training import compile_for_training


def layer():
    g = Graph(opset=22)
    product = g.MatMul(g.input("x", [16, 32]), g.constant(normal(32, 16), "w"), name="matmul")
    return g.model(y=g.Relu(product, name="relu"))


def layouts(report):
    return {each["name"]: each["layout"] for each in report["layouts"]}


def assert_computes_the_layer(ingot, bundle):
    y = ingot.run(bundle, {"x": normal(16, 32)})["y"]
    np.testing.assert_allclose(y, np.maximum(normal(16, 32) @ normal(32, 16), 0), atol=1e-5)


def test_inspect_shows_layouts_traffic_and_memory(ingot):
    strategy = ("--shard", "matmul=((2,4),(4,1))", "--shard", "relu=((8,1),)")
    bundle = ingot.compile(layer(), "--mesh", "data=2,model=4", *strategy)
    report = ingot.report("inspect", bundle)
    assert (report["devices"], report["weight_bytes_per_device"]) == (8, 8 * 16 * 4)
    assert layouts(report) == {
        "x": "f32[16/data, 32/model]",
        "w": "f32[32/model, 16]",
        "matmul": "f32[16/data, 16] as partial sums over model",
        "relu": "f32[16/data+model, 16]",
        "y": "f32[16/data+model, 16]",
    }
    (collective,) = report["collectives"]
    assert [collective[key] for key in ("kind", "bytes", "group_size")] == [
        "reduce_scatter",
        512,
        4,
    ]
    assert "'matmul' gives" in collective["cause"]
    assert collective["cause"] in ingot.call("inspect", bundle).stdout


@pytest.mark.parametrize(
    ("matmul", "relu", "kinds"),
    [
        ("(1,1),(1,1)", "a,b", []),
        ("(1,a),(a,1)", "1,1", ["all_reduce"]),
        ("(a,1),(1,1)", "b,1", ["permute"]),
        ("(a,1),(1,1)", "1,a", ["all_to_all"]),
        ("(a,1),(1,b)", "1,1", ["all_gather"]),
        ("(a,b),(b,1)", "1,a+b", ["reduce_scatter", "all_to_all"]),
    ],
)
def test_a_reshard_takes_the_cheapest_collective(ingot, matmul, relu, kinds):
    strategy = ("--shard", f"matmul=({matmul})", "--shard", f"relu=(({relu}),)")
    bundle = ingot.compile(layer(), "--mesh", "a=2,b=2", *strategy)
    assert collectives(ingot, bundle) == kinds
    assert_computes_the_layer(ingot, bundle)


def test_onnx_annotations(ingot):
    model = layer()
    model.configuration.add(name="four", num_devices=4)
    annotation = model.graph.node[0].device_configurations.add(configuration_id="four")
    for tensor, axis in (("x", -1), ("w", 0)):
        spec = annotation.sharding_spec.add(tensor_name=tensor, device=range(4))
        spec.sharded_dim.add(axis=axis).simple_sharding.add(dim_value=32, num_shards=4)
    bundle = ingot.compile(model, "--devices", 4, "--parallel", "semi-auto")
    assert layouts(ingot.report("inspect", bundle))["w"] == "f32[32/ranks, 16]"
    assert_computes_the_layer(ingot, bundle)
    message = ingot.compile_refusal(model, "--devices", 2, "--parallel", "semi-auto")
    assert "for 4 devices, not 2" in message


def test_two_nodes_imply_the_megatron_layout(ingot):
    model, _, _ = transformer()
    bundle = ingot.compile(model, "--devices", 4, "--shard", "*/out=((1,4),(4,1))")
    assert collectives(ingot, bundle) == ["all_reduce"] * 4
    assert layouts(ingot.report("inspect", bundle))["0/project"].endswith(", 3*256/ranks]")


def test_auto_fits_the_memory_with_no_more_traffic_than_megatron(ingot):
    model, data, _ = transformer(width=512, batch=4)
    whole = ingot.compile(model)
    limit = ingot.report("inspect", whole)["weight_bytes_per_device"] // 3
    flags = ("--devices", 4, "--parallel", "auto", "--device-memory", limit)
    bundle = ingot.compile(model, *flags, "--save-strategy", "plan.json")
    report = ingot.report("inspect", bundle)
    assert report["weight_bytes_per_device"] + report["arena_bytes"] <= limit
    # Two all-reduces for each layer, and a quarter as much for the rows of the embedding.
    assert sum(each["bytes"] for each in report["collectives"]) <= 4.25 * (4 * TOKENS * 512 * 4)
    inputs = {"x": data["x"][:4]}
    actual, expected = (ingot.run(each, inputs)["y"] for each in (bundle, whole))
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert ingot.compile(model, "--strategy", "plan.json").read_bytes() == bundle.read_bytes()


def four_bit_layer(g, x, rows, columns):
    integers = np.random.default_rng(rows).integers(0, 256, (columns, rows // 32, 16), np.uint8)
    sizes = {"K": rows, "N": columns, "bits": 4, "block_size": 32}
    scales = normal(columns * rows // 32) / 100
    return g.MatMulNBits(x, integers, scales, domain="com.microsoft", **sizes)


def integer_layer(g, x, rows, columns):
    integers = np.random.default_rng(rows).integers(-127, 127, (rows, columns), np.int8)
    return g.DynamicQuantizeMatMul(x, integers, normal(columns) / 2000, domain="com.microsoft")


def fused_layer(g, x, rows, columns):
    weight = g.weight(columns, rows, deviation=0.03)
    return g.FusedMatMul(x, weight, transB=1, alpha=0.5, domain="com.microsoft")


@pytest.mark.parametrize("layer", [four_bit_layer, integer_layer, fused_layer])
def test_auto_shards_quantized_and_vendor_matmuls(ingot, layer):
    g = Graph()
    hidden = g.Relu(layer(g, g.input("x", [1, 1024]), 1024, 2048))
    model, inputs = g.model(y=layer(g, hidden, 2048, 1024)), {"x": normal(1, 1024)}
    whole = ingot.compile(model)
    flags = ("--devices", 2, "--parallel", "auto", "--save-strategy", "plan.json")
    bundle = ingot.compile(model, *flags)
    sizes = [ingot.report("inspect", each)["weight_bytes_per_device"] for each in (bundle, whole)]
    assert sizes[0] < 0.55 * sizes[1]
    actual, expected = (ingot.run(each, inputs)["y"] for each in (bundle, whole))
    np.testing.assert_allclose(actual, expected, atol=1e-4 * abs(expected).max())
    assert ingot.compile(model, "--strategy", "plan.json").read_bytes() == bundle.read_bytes()


def test_a_saved_plan_for_training_compiles_to_the_same_bundle(ingot):
    model, _, _ = transformer()
    flags = ("--mesh", "a=2,b=3", "--parallel", "auto", "--device-memory", "9M")
    found = compile_for_training(ingot, model, "adamw", *flags, "--save-strategy", "plan.json")
    again = compile_for_training(ingot, model, "adamw", "--strategy", "plan.json")
    assert again.read_bytes() == found.read_bytes()


def test_planning_for_a_thousand_devices(ingot):
    model, _, _ = transformer(width=64, layers=1)
    bundle = compile_for_training(ingot, model, "sgd", "--devices", 1024, "--parallel", "auto")
    assert ingot.report("inspect", bundle)["devices"] == 1024


def test_a_slice_that_a_node_cannot_use_is_warned_of(ingot):
    g = Graph()
    model = g.model(y=g.CumSum(g.input("x", [4, 6]), np.int64(1), name="sum"))
    flags = ("-o", "b.ingot", "--devices", 2, "--shard", "sum=((1,2),)")
    assert (
        "gather them first: 'sum'" in ingot.call("compile", ingot.model_file(model), *flags).stderr
    )


@pytest.mark.parametrize(
    ("shard", "complaint"),
    [
        (
            "matmul=((2,4,1),(4,1))",
            "input 0: it is [16, 32], with 2 axes, but the strategy gives 3",
        ),
        ("matmul=((2,4),)", "it has 2 inputs, and the strategy has tuples for 1"),
        ("relu=((2,4),(4,1))", "it has 1 input, and the strategy has tuples for 2"),
        ("matmul=((2,4),(2,1))", "contracted dimensions disagree: axis 1 of input 0 has 4 slices"),
        ("matmul=((2,1),(4,1))", "contracted dimensions disagree: axis 0 of input 1 has 4 slices"),
        ("matmul=((2,4),(4,2))", "2 x 4 x 2 = 16 slices, more than the mesh's 8 devices"),
        ("matmul=((3,1),(1,1))", "3 slices, which cannot be laid out on the mesh's 8 devices"),
        ("matmul=((0,1),(1,1))", "cannot have 0 slices"),
        ("matmul=((pipe,1),(1,1))", "no axis 'pipe'"),
        ("matmul=((3*?/ranks,1),(1,1))", "do not make up the axis's size, 16"),
        ("relu=((ranks,ranks),)", "divides one tensor twice"),
        ("matmull=((2,4),(4,1))", "no node 'matmull'; did you mean 'matmul'?"),
        ("matmul=(2,4)", "is not NODE=((2,4),(4,1))"),
    ],
)
def test_a_wrong_strategy_is_refused_with_its_numbers(ingot, shard, complaint):
    assert complaint in ingot.compile_refusal(layer(), "--devices", 8, "--shard", shard)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--devices", 0), "--devices"),
        (("--mesh", "data"), "is not NAME=SIZE"),
        (("--devices", 4, "--mesh", "a=2"), "--devices is 4, and the mesh a=2 has 2"),
        (("--parallel", "auto"), "say how many devices"),
        (("--devices", 2, "--parallel", "data", "--shard", "relu=((2,1),)"), "semi-auto"),
        (("--devices", 2, "--shard-optimizer"), "needs --loss"),
        (("--devices", 2, "--device-memory", "1K"), "each needs 2.5K: 2K of weights"),
        (("--devices", 2, "--parallel", "auto", "--device-memory", "1K"), "the smallest plan"),
    ],
)
def test_flags_that_cannot_be_met(ingot, flags, complaint):
    assert complaint in ingot.compile_refusal(layer(), *flags)


def test_a_mesh_may_have_spaces(ingot):
    (ingot.folder / "plan.json").write_text('{"mesh": "data=2, model=4"}')
    spaced = ingot.compile(layer(), "--strategy", "plan.json")
    plain = ingot.compile(layer(), "--mesh", "data=2,model=4")
    assert ingot.report("inspect", spaced)["mesh"] == ingot.report("inspect", plain)["mesh"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{\n\n", "it is not JSON: at line 3"),
        ('{"nodes": {\n"relu": [[2, 1]],\n}}', "line 2 has a comma after the last item"),
        ('{"nodes": {"relu": [[2, 1]], "relu": [[1, 2]]}}', 'it has "relu" twice'),
        (json.dumps({"node": {}}), '"node" is not'),
        (json.dumps({"nodes": {"relu": [[1.5, 1]]}}), "node 'relu': [1.5,1] is not a list of"),
        (json.dumps({"tensors": {"xx": [2, 1]}}), "did you mean 'x'?"),
    ],
)
def test_a_malformed_file(ingot, text, complaint):
    (ingot.folder / "plan.json").write_text(text)
    assert complaint in ingot.compile_refusal(layer(), "--devices", 2, "--strategy", "plan.json")
