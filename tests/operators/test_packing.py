"""Packed integers and GGUF's blocks, in the widths and formats that ONNX's cases leave out."""

import numpy as np
import pytest
from onnx import TensorProto

from tests.support.graph import Graph, i64
from tests.support.reference import evaluate

# The elements and the bytes of a block.
FORMATS = {
    **{"q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24), "q8_0": (32, 34)},
    **{"q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144)},
    **{"q5_k": (256, 176), "q6_k": (256, 210), "q8_k": (256, 292), "iq4_nl": (32, 18)},
    **{"iq4_xs": (256, 136), "tq1_0": (256, 54), "tq2_0": (256, 66), "mxfp4": (32, 17)},
    **{"nvfp4": (64, 36), "q1_0": (128, 18), "q2_0": (64, 18)},
}


def random_bytes(*shape, below=256):
    return np.random.default_rng(shape).integers(below, size=shape).astype(np.uint8)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_gguf_weights_are_decoded_as_the_reference_does(ingot):
    g = Graph(29)
    outputs = {
        name: g.DequantizePacked(
            random_bytes(6 * size), format=f"gguf:{name}", shape=[3, 2 * count]
        )
        for name, (count, size) in FORMATS.items()
    }
    model = g.model(**outputs)
    actual = ingot.evaluate(model, {})
    for name, expected in evaluate(model, {}).items():
        np.testing.assert_array_equal(actual[name], expected, name, strict=True)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [("iq2_xs", 74, "'gguf:iq2_xs' is not supported"), ("q4_k", 143, "shape [143]")],
)
def test_a_format_with_a_codebook_and_a_short_block_are_refused(ingot, name, size, message):
    g = Graph(29)
    y = g.DequantizePacked(random_bytes(size), format=f"gguf:{name}", shape=[256])
    assert message in ingot.compile_refusal(g.model(y=y))


def test_codes_are_packed_across_words_and_come_back(ingot):
    g = Graph(29)
    x = g.input("x", ["n", 3], np.uint8)
    count = g.Gather(g.Shape(x), i64(0))
    outputs = {}
    for name, word, grouping in (
        ("seven", TensorProto.UINT32, {"bits": 7}),
        ("wide", TensorProto.UINT8, {"radix": 5, "group_size": 27}),
    ):
        outputs[name] = g.Pack(x, axis=0, output_type=word, **grouping)
        outputs[f"{name}_back"] = g.Unpack(outputs[name], count, axis=0, **grouping)
    model = g.model(**outputs)
    bundle = ingot.compile(model)
    for n in (1, 100):
        inputs = {"x": random_bytes(n, 3, below=5)}
        actual = ingot.run(bundle, inputs)
        np.testing.assert_equal(actual, evaluate(model, inputs))
        np.testing.assert_equal(actual["wide_back"], inputs["x"])
