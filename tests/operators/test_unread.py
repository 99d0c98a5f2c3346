"""What the importer does not read is an error, and never passed over."""

import numpy as np
import onnx
import pytest
from onnx import helper, parser

from tests.support.graph import Graph, f32, i64, normal
from tests.support.reference import assert_close, evaluate

NEWEST = onnx.defs.onnx_opset_version()
IMAGE = normal(1, 4, 4, 4)


def one_node(operator, *operands, opset=20, **options):
    g = Graph(min(opset, NEWEST))
    results = g.node(operator, g.input("x", IMAGE.shape), *operands, name="only", **options)
    model = g.model(y=results if isinstance(results, str) else results[-1])
    model.opset_import[0].version = opset
    return model


def with_function(call):
    return parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 20, "local": 1]>
        main (float[2] x) => (float[2] y) {{ y = local.Leak {call} }}
        <domain: "local", opset_import: ["": 20]>
        Leak <slope, unused> (a) => (b) {{ b = LeakyRelu <alpha: float = @slope> (a) }}""")


def with_attribute_twice():
    model = one_node("LeakyRelu", alpha=0.1)
    model.graph.node[0].attribute.append(helper.make_attribute("alpha", 0.2))
    return model


def with_vendor_opset(version):
    model = one_node("Gelu", domain="com.microsoft")
    model.opset_import[1].version = version
    return model


def with_function_twice():
    model = with_function("(x)")
    model.functions.append(model.functions[0])
    return model


def with_empty_optional_output():
    g = Graph()
    empty = g.Optional(type=helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [1]), name="y")
    model = g.model()
    model.graph.output.add(name=empty)
    return model


REFUSALS = {
    "attribute": (one_node("Relu", nonsense=1), "attribute 'nonsense'"),
    "attribute twice": (with_attribute_twice(), "'alpha' is given twice"),
    "attribute and input": (one_node("ReduceSum", [1], axes=[2]), "attribute 'axes'"),
    "vendor attribute": (one_node("Gelu", domain="com.microsoft", fast=1), "attribute 'fast'"),
    "input": (one_node("Relu", 1.0), "input 1"),
    "scales and sizes": (one_node("Resize", "", [1.0, 1, 2, 2], [1, 4, 2, 2]), "scales and sizes"),
    "pads and auto_pad": (
        one_node("MaxPool", kernel_shape=[2, 2], pads=[1, 1, 1, 1], auto_pad="VALID"),
        "pads and auto_pad",
    ),
    "output": (one_node("Relu", results=2), "output 1"),
    "empty output": (with_empty_optional_output(), "output 'y:0'"),
    "next opset": (one_node("Relu", opset=NEWEST + 1), f"opset {NEWEST + 1} of ai.onnx is newer"),
    "far opset": (one_node("Relu", opset=999, nonsense=1), "opset 999"),
    "vendor opset": (with_vendor_opset(2), "opset 2 of com.microsoft"),
    "version not implemented": (one_node("Dropout", opset=6), "version 6 of the operator"),
    "function's attribute": (with_function("<slop = 0.5> (x)"), "attribute 'slop'"),
    "function's input": (with_function("(x, x)"), "input 1"),
    "function twice": (with_function_twice(), "'Leak' is defined twice"),
}


@pytest.mark.parametrize(("model", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_it_is_refused_by_name(ingot, model, cause):
    assert cause in ingot.compile_refusal(model)


def test_a_function_may_leave_an_attribute_unused(ingot):
    model = with_function("<slope = 0.5, unused = 3> (x)")
    assert ingot.evaluate(model, {"x": f32([-2, 2])})["y"].tolist() == [-1, 2]


def test_harmless_attributes_pass(ingot):
    options = {"kernel_shape": [3, 3], "pads": [1] * 4}
    model = one_node("MaxPool", auto_pad="SAME_UPPER", **options, **{"__note": 1})
    expected = evaluate(one_node("MaxPool", **options), {"x": IMAGE})
    assert_close(ingot.evaluate(model, {"x": IMAGE}), expected)


def test_an_operator_that_has_not_changed_compiles_in_the_newest_opset(ingot):
    assert_close(ingot.evaluate(one_node("Relu", opset=NEWEST), {"x": IMAGE}), {"y": IMAGE.clip(0)})


def test_the_higher_of_two_opsets_of_one_domain_counts(ingot):
    model = one_node("Softmax", opset=11, axis=1)
    model.opset_import.append(helper.make_opsetid("ai.onnx", 13))
    expected = evaluate(one_node("Softmax", opset=13, axis=1), {"x": IMAGE})
    assert_close(ingot.evaluate(model, {"x": IMAGE}), expected)


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_space_to_depth_has_both_orders(ingot, mode):
    model = one_node("SpaceToDepth", opset=28, blocksize=2, mode=mode)
    assert_close(ingot.evaluate(model, {"x": IMAGE}), evaluate(model, {"x": IMAGE}))


def test_stash_type_may_ask_for_f64(ingot):
    x = f32([[-1e30, 1e30]])
    g = Graph()
    y = g.LayerNormalization(g.input("x", x.shape), [1.0, 1.0], stash_type=onnx.TensorProto.DOUBLE)
    assert ingot.evaluate(g.model(y=y), {"x": x})["y"].tolist() == [[-1, 1]]


def test_skip_layer_normalization_gives_its_statistics(ingot):
    g = Graph()
    x = g.input("x", [1, 1, 2])
    _, mean, inverse = g.SkipLayerNormalization(x, x, [1.0, 1.0], domain="com.microsoft", results=3)
    outputs = ingot.evaluate(g.model(mean=mean, inverse=inverse), {"x": f32([[[1, 3]]])})
    assert_close(outputs, {"mean": f32([[[4]]]), "inverse": f32([[[0.5]]])})


def test_the_rotary_dimension_must_be_that_of_the_tables(ingot):
    table = np.ones((4, 2), np.float32)
    operands = (i64([0]), table, table)
    model = one_node("RotaryEmbedding", *operands, domain="com.microsoft", rotary_embedding_dim=2)
    assert "only" in ingot.compile_refusal(model)
