"""Operators that a user defines with --op-library. test_manual.py runs the manual's example."""

import shutil
from pathlib import Path

import ingot as api
import ingot.onnxruntime as adapter
import numpy as np
import onnx
import pytest
from onnx import helper, parser

from tests.support import training
from tests.support.c_program import PREFIX, TOOLS, output_of
from tests.support.graph import Graph, f32, normal
from tests.support.reference import assert_close
from tests.support.tensor_files import safetensors

ACME = {"domain": "acme"}


def build(library, *flags, source=None):
    source = source or Path(__file__).with_name("user_kernels.c")
    strict = ("-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{PREFIX}/include")
    output_of(TOOLS / "clang", "-shared", "-fPIC", *strict, *flags, source, "-o", library)
    return library


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    return "--op-library", build(tmp_path_factory.mktemp("kernels") / "kernels.so")


def functions(ingot, *texts):
    """A model that has only these functions."""
    head = '<domain: "acme", opset_import: ["" : 20, "acme" : 1]>'
    protos = [parser.parse_function(text if text[0] == "<" else head + text) for text in texts]
    return "--op-library", ingot.model_file(helper.make_model(onnx.GraphProto(), functions=protos))


SQUARE = "Square (x) => (y) { y = Mul(x, x) }"
BUMP = "Bump (x) => (y) { s = acme.Square(x)\n t = Neg(s)\n y = Exp(t) }"


def layer(activation):
    g = Graph()
    w = g.constant(training.WEIGHTS["w"], "w")
    return g.model(y=activation(g, g.MatMul(g.input("x", ["batch", training.FEATURES]), w)))


def with_bump(g, x):
    return g.Bump(x, **ACME)


def test_the_error_for_an_unknown_operator_points_to_the_flag(ingot):
    message = ingot.compile_refusal(layer(with_bump), *functions(ingot, BUMP))
    assert "Square (domain acme)" in message
    assert "--op-library can define them" in message
    with pytest.raises(api.BadInputError, match="add_op_library can define"):
        adapter.InferenceSession(ingot.model_file(layer(with_bump)))


def test_a_slip_in_a_library_is_named(ingot):
    elsewhere = '<domain: "acme.com", opset_import: ["" : 20]> Bump (x) => (y) { y = Neg(x) }'
    misspelt = "Bump <alpha> (x) => (y) { y = LeakyRelu <alpha: float = @alfa> (x) }"
    for text, words in [
        (elsewhere, "one of that name in the domain 'acme.com'"),
        (misspelt, "'alfa', which its function does not declare"),
    ]:
        assert words in ingot.compile_refusal(layer(with_bump), *functions(ingot, text))


def test_a_function_fuses_differentiates_and_shards(ingot):
    libraries = (*functions(ingot, BUMP), *functions(ingot, SQUARE))
    bundle = ingot.compile(layer(with_bump), *libraries)
    assert ingot.report("inspect", bundle)["kernels"] == 1
    x = normal(7, training.FEATURES)
    assert_close(ingot.run(bundle, {"x": x}), {"y": np.exp(-((x @ training.WEIGHTS["w"]) ** 2))})

    def trained(model, *flags):
        bundle = training.compile_for_training(ingot, model, "sgd", *flags)
        saved = ingot.new_path(".safetensors")
        data = ingot.inputs_file(training.samples(16))
        ingot.call("train", bundle, "--data", data, "--batch-size", 8, "--save", saved)
        return training.load_safetensors(saved.read_bytes())

    spelled_out = trained(layer(lambda g, x: g.Exp(g.Neg(g.Mul(x, x)))))
    assert (spelled_out["w"] != training.WEIGHTS["w"]).all()
    assert_close(trained(layer(with_bump), *libraries, "--devices", 2), spelled_out, 1e-6)


def test_a_definition_replaces_ingots_own_but_not_the_models(ingot):
    relu = '<domain: "", opset_import: ["" : 20]> Relu (x) => (y) { y = Abs(x) }'
    g = Graph()
    x = g.input("x", [2])
    model = g.model(relu=g.Relu(x), square=g.Square(x, **ACME))
    own = '<domain: "acme", opset_import: ["" : 20]> Square (x) => (y) { y = Neg(x) }'
    model.functions.append(parser.parse_function(own))
    outputs = ingot.evaluate(model, {"x": f32([-3, 2])}, *functions(ingot, relu, SQUARE))
    assert_close(outputs, {"relu": f32([3, 2]), "square": f32([3, -2])})


def packed(x, mask):
    order = np.argsort(~mask, axis=1, kind="stable")
    return np.take_along_axis(x * mask, order, 1), mask.sum(1)


@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_a_kernel_runs_at_dynamic_sizes(ingot, kernels, level):
    g = Graph()
    x, shift = g.input("x", ["rows", "n"]), g.input("shift", ["length"])
    y, counts = g.Pack(g.Neg(x), shift, g.Greater(x, 0.0), **ACME, results=2, scale=2.0)
    only_counts = g.Pack(x, "", g.Less(x, 1.0), **ACME, results=2)[1]
    bundle = ingot.compile(g.model(y=g.Abs(y), counts=counts, more=only_counts), *kernels, level)
    calls = [{"x": normal(rows, n), "shift": normal(n)} for rows, n in [(1, 1), (300, 70), (0, 3)]]
    for call, outputs in zip(calls, ingot.run_calls(bundle, calls, "--threads", 2), strict=True):
        y, counts = packed(2 * (call["shift"] - call["x"]), call["x"] > 0)
        assert_close(outputs, {"y": abs(y), "counts": counts, "more": (call["x"] < 1).sum(1)})
    assert "shift" in ingot.run_refusal(bundle, {"x": normal(2, 3), "shift": normal(4)})
    steps = ingot.report("inspect", bundle, "--steps", "--dim", "rows=2")["steps"]
    assert [step["anchor"] for step in steps].count("algorithm") == (3 if level == "-O0" else 2)


def pack_model(**attributes):
    g = Graph()
    return g.model(y=g.Pack(g.input("x", ["rows", 3]), name="packer", **ACME, **attributes))


def test_a_shape_rule_computes_with_dynamic_sizes(ingot, kernels):
    g = Graph()
    model = g.model(y=g.Zeros(g.input("x", ["a", "b"]), **ACME, how="+-*/%<>"))
    bundle = ingot.compile(model, *kernels)
    assert ingot.run(bundle, {"x": normal(7, 3)})["y"].shape == (10, 4, 21, 2, 1, 3, 7)
    ingot.run_refusal(bundle, {"x": normal(2, 3)})


def test_a_failure_names_the_node(ingot, kernels):
    model = pack_model(mode="strict")
    x = np.ones((5000, 3), np.float32)
    x[-1, -1] = -1
    message = ingot.run_refusal(ingot.compile(model, *kernels), {"x": x}, "--threads", 2)
    assert "node 'packer' (acme.Pack): its kernel failed: x is negative" in message
    message = ingot.compile_refusal(model, *kernels, "--bind", f"x={ingot.array_file(x)}")
    assert "node 'packer': its kernel failed: x is negative" in message


def test_a_bundle_keeps_the_library_that_it_was_compiled_with(ingot, kernels):
    library, model = ingot.new_path(".so"), ingot.model_file(pack_model())
    shutil.copy(kernels[1], library)
    first = ingot.compile(model, "--op-library", library)
    second = ingot.compile(model, "--op-library", build(library, "-DFACTOR=3"))
    library.unlink()
    x = normal(2, 3)
    assert_close(ingot.run(first, {"x": x}), {"y": x})
    assert_close(ingot.run(second, {"x": x}), {"y": 3 * x})


def test_python_and_the_adapters_cache_follow_a_changed_library(ingot, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", ingot.environment["INGOT_CACHE_DIR"])
    library, model = ingot.new_path(".so"), ingot.model_file(pack_model())
    options, inputs = adapter.SessionOptions(), {"x": f32([[1, 2, 3]])}
    options.add_op_library(library)
    sessions = []
    for factor in (2, 5):
        build(library, f"-DFACTOR={factor}")
        sessions.append(adapter.InferenceSession(model, options))
    assert [each.run(None, inputs)[0].sum() for each in sessions] == [12, 30]
    assert api.load(api.compile(model, op_library=library)).run(inputs)["y"].sum() == 30


def test_a_kernel_in_a_loop_and_in_a_function(ingot, kernels):
    g = Graph()
    body = g.subgraph()
    _, goes_on, carried = body.parameter(), body.parameter(), body.parameter()
    step = body.body(goes_on, body.Twice(carried, **ACME))
    model = g.model(y=g.Loop(g.input("n", [], np.int64), "", g.input("x", ["rows", 3]), body=step))
    model.opset_import.add(domain="acme", version=1)
    twice = functions(ingot, "Twice (x) => (y) { y = acme.Pack <scale = 2.0> (x) }")
    x = normal(2, 3)
    assert_close(ingot.evaluate(model, {"x": x, "n": np.array(3)}, *kernels, *twice), {"y": 8 * x})


def test_the_other_commands_and_flags_take_a_kernel(ingot, kernels):
    g = Graph()
    w = g.Pack(g.constant(normal(3, 3), "w"), **ACME, scale=2.0)
    y = g.MatMul(g.Pack(g.MatMul(g.input("x", ["rows", 3]), w), **ACME), normal(3, 4))
    model, x = ingot.model_file(g.model(y=y)), normal(5, 3)
    expected = {"y": x @ (2 * normal(3, 3)) @ normal(3, 4)}
    ingot.call("verify", model, *kernels)
    assert_close(ingot.evaluate(model, {"x": x}, *kernels, "--devices", 2), expected)
    assert_close(ingot.evaluate(model, {"x": x}, *kernels, "--precision", "bf16"), expected, 0.03)

    dump, weights = ingot.new_path(""), ingot.new_path(".safetensors")
    bundle = ingot.compile(model, *kernels, "--dump-ir", dump)
    assert_close(ingot.evaluate(min(dump.glob("*.mlir")), {"x": x}, *kernels), expected)
    weights.write_bytes(safetensors({"w": -normal(3, 3)}))
    assert_close(ingot.run(bundle, {"x": x}, "--weights", weights), {"y": -expected["y"]})


def test_what_a_kernel_cannot_do_is_refused_by_name(ingot, kernels):
    for target in ("cuda:sm_90", "cpu:aarch64"):
        message = ingot.compile_refusal(pack_model(), *kernels, "--target", target)
        assert (
            f"'packer': acme.Pack is a kernel in a shared library, which cannot run on {target}"
            in message
        )
    model = layer(lambda g, x: g.Pack(x, name="packer", **ACME))
    message = ingot.compile_refusal(model, *kernels, "--loss", "mse", "--optimizer", "sgd")
    assert "'packer'" in message
    assert "gradient" in message


def test_a_node_that_does_not_suit_its_kernel_is_refused(ingot, kernels):
    for operator, shape, attributes, words in [
        ("Pack", [2], {}, "its shape rule says: x must be a matrix of f32"),
        ("Pack", [2, 2], {"scale": 2}, "'scale' has the wrong type"),
        ("Pack", [2, 2], {"bias": 2.0}, "'bias' is not supported"),
        ("Zeros", [2, 2], {"how": "+_"}, "leaves out a size of output 0"),
        ("Zeros", [2], {"how": "+"}, "uses a size that is not set"),
        ("Zeros", [2, 0], {"how": "/"}, "divides by 0"),
        ("Zeros", [2, 2], {"how": "2"}, "uses a plain integer as a size"),
        ("Zeros", [2, 2], {"how": "!"}, "its shape rule crashed"),
    ]:
        g = Graph()
        model = g.model(y=g.node(operator, g.input("x", shape), **ACME, **attributes))
        assert words in ingot.compile_refusal(model, *kernels)


def test_a_file_that_is_no_library_is_refused(ingot, kernels):
    source, cut = ingot.new_path(".c"), ingot.new_path(".so")
    source.write_text("int answer = 42;\n")
    cut.write_bytes(kernels[1].read_bytes()[:4096])
    twice = functions(ingot, "Pack (x) => (y) { y = Neg(x) }")[1]
    for file, words in [
        (ingot.new_path(".so"), "No such file"),
        (source, "neither a shared library nor an ONNX file with functions"),
        (ingot.model_file(pack_model()), "neither a shared library nor an ONNX file"),
        (build(ingot.new_path(".so"), source=source), "exports no operators"),
        (cut, "cut off"),
        (twice, "define the operator Pack"),
    ]:
        message = ingot.compile_refusal(pack_model(), *kernels, "--op-library", file)
        assert "--op-library" in message
        assert words in message
    model = ingot.model_file(pack_model())
    ingot.call("compile", model, *kernels, "-o", kernels[1], status=2)
