"""--quantize, and quantized weights that stay small in the bundle."""

import numpy as np
import pytest

from tests.support.graph import Graph, normal

ROWS = [1, 2, 3, 29, 300]


def rounded(weight, bits):
    """What --quantize documents, in NumPy."""
    if bits == 8:
        scale = np.abs(weight).max(axis=0) / np.float32(127)
        return np.round(weight / scale) * scale
    blocks = weight.reshape(-1, 32, weight.shape[1])
    low = np.minimum(blocks.min(axis=1, keepdims=True), 0)
    scale = (np.maximum(blocks.max(axis=1, keepdims=True), 0) - low) / np.float32(15)
    zero = np.round(-low / scale)
    return ((np.clip(np.round(blocks / scale) + zero, 0, 15) - zero) * scale).reshape(weight.shape)


def dense(weight):
    g = Graph()
    x = g.input("x", ["rows", len(weight)])
    return g.model(y=g.Relu(g.Gemm(x, weight.T, normal(weight.shape[1]), transB=1, name="dense")))


def assert_computes(ingot, bundle, weight, row_counts):
    for rows in row_counts:
        x = normal(rows, len(weight))
        expected = np.maximum(x @ weight + normal(weight.shape[1]), 0)
        np.testing.assert_allclose(ingot.run(bundle, {"x": x})["y"], expected, atol=1e-3)


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("shape", [(64, 75), (2336, 128)])
def test_products_use_the_rounded_weights(ingot, variant, bits, shape):
    weight = normal(*shape)
    bundle = ingot.compile(dense(weight), "--quantize", f"int{bits}", *variant)
    assert_computes(ingot, bundle, rounded(weight, bits), ROWS)


@pytest.mark.parametrize(("bits", "most"), [(8, 0.26), (4, 0.17)])
def test_the_bundle_holds_the_integers(ingot, bits, most):
    weight = normal(512, 256)
    bundle = ingot.compile(dense(weight), "--quantize", f"int{bits}", "--dim", "rows=1")
    assert ingot.report("inspect", bundle)["weight_bytes_per_device"] < most * weight.nbytes
    assert_computes(ingot, bundle, rounded(weight, bits), [1])


def four_bits(**attributes):
    """A model, and the matrix that it multiplies by."""
    integers = np.random.default_rng(0).integers(0, 16, (192, 256), np.uint8)
    scales = np.abs(normal(192, 4))
    g = Graph()
    packed = (integers[:, ::2] + 16 * integers[:, 1::2]).reshape(192, 4, 32)
    attributes |= {"K": 256, "N": 192, "bits": 4, "block_size": 64, "domain": "com.microsoft"}
    product = g.MatMulNBits(g.input("x", ["rows", 256]), packed, scales.ravel(), **attributes)
    weight = ((integers - np.float32(8)) * scales.repeat(64, axis=1)).T
    return g.model(y=g.Relu(g.Add(product, normal(192)))), weight


def test_a_model_of_four_bits_stays_small(ingot):
    model, weight = four_bits()
    bundle = ingot.compile(model)
    assert ingot.report("inspect", bundle)["weight_bytes_per_device"] < 0.15 * weight.nbytes
    assert_computes(ingot, bundle, weight, ROWS)


@pytest.mark.parametrize(
    ("level", "flags", "rounds"),
    [
        (0, (), False),
        (4, (), True),
        (0, ("--activations", "int8"), True),
        (4, ("--activations", "float"), False),
    ],
)
def test_activations_are_rounded_only_on_request(ingot, level, flags, rounds):
    model, weight = four_bits(accuracy_level=level)
    x = normal(29, 256)
    exact = np.maximum(x @ weight + normal(192), 0)
    error = np.linalg.norm(ingot.evaluate(model, {"x": x}, *flags)["y"] - exact)
    assert error < 1e-2 * np.linalg.norm(exact)
    assert (error > 1e-4 * np.linalg.norm(exact)) == rounds


@pytest.mark.parametrize("slices", ["(1,2),(1,2)", "(1,1),(2,1)", "(1,3),(1,3)"])
def test_ranks_round_as_one_device_does(ingot, slices):
    weight = normal(128, 70)
    flags = ("--quantize", "int4", "--devices", 6 if "3" in slices else 2)
    bundle = ingot.compile(dense(weight), *flags, "--shard", f"dense=({slices})")
    assert_computes(ingot, bundle, rounded(weight, 4), [5])


def test_verify_compares_with_the_rounded_model(ingot):
    assert ingot.report("verify", ingot.model_file(dense(normal(64, 8))), "--quantize", "int4")[
        "match"
    ]


def test_refusals(ingot):
    model = dense(normal(32, 4))
    assert "is not int8 or int4" in ingot.compile_refusal(model, "--quantize", "int2")
    assert "is not int8 or float" in ingot.compile_refusal(model, "--activations", "int4")
    assert "for inference" in ingot.compile_refusal(model, "--quantize", "int8", "--loss", "mse")
