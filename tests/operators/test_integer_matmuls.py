"""Quantized activations by quantized weights, in the integer instructions of each target."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import reference
from tests.support.command import host_targets
from tests.support.graph import Graph, f32, normal
from tests.vendor.case import convolve, integers

FEATURES = set(Path("/proc/cpuinfo").read_text().split())
VNNI, BF16, AMX = (f"cpu:x86-64-v4+{extension}" for extension in ("vnni", "bf16", "amx"))
TARGETS = host_targets() + [VNNI] * ("avx512_vnni" in FEATURES)
needs_amx = pytest.mark.skipif("amx_tile" not in FEATURES, reason="this processor lacks AMX")

# The activations' type and zero point, and the weights'.
KINDS = {
    "u8 by i8": (np.uint8(0), np.int8(0)),
    "offset u8 by i8": (np.uint8(131), np.int8(0)),
    "i8 by centered u8": (np.int8(-7), np.uint8(128)),
    "offset by offset": (np.int8(5), np.uint8(3)),
}


@pytest.fixture(params=TARGETS)
def flags(request):
    return ("--target", request.param)


def centered(values, zero):
    return values.astype(np.int32) - zero


@pytest.mark.parametrize("kind", KINDS)
def test_matrix_products(ingot, flags, kind):
    zero, weight_zero = KINDS[kind]
    g, arrays, wanted, outputs = Graph(), {}, {}, {}
    for depth, columns in [(4, 1), (70, 75), (4800, 40)]:
        name, weight = f"a{depth}", integers(weight_zero.dtype, depth, columns)
        arrays[name] = integers(zero.dtype, 15, depth)
        given = g.input(name, ["rows", depth], zero.dtype)
        outputs[f"y{depth}"] = g.MatMulInteger(given, weight, zero, weight_zero)
        wanted[f"y{depth}"] = centered(arrays[name], zero) @ centered(weight, weight_zero)
    actual = ingot.run(ingot.compile(g.model(**outputs), *flags), arrays)
    for name, sums in wanted.items():
        np.testing.assert_array_equal(actual[name], sums, strict=True)


def test_a_zero_point_for_each_column_of_sibling_matmuls(ingot, flags):
    a, g, outputs, wanted = integers(np.uint8, 2, 9, 64), Graph(), {}, {}
    (given,) = g.inputs({"a": a})
    for columns in (40, 75):
        weight, zeros = integers(np.uint8, 64, columns), integers(np.uint8, columns)
        outputs[f"y{columns}"] = g.MatMulInteger(given, weight, np.uint8(17), zeros)
        wanted[f"y{columns}"] = centered(a, 17) @ centered(weight, zeros)
    actual = ingot.evaluate(g.model(**outputs), {"a": a}, *flags)
    for name, sums in wanted.items():
        np.testing.assert_array_equal(actual[name], sums, strict=True)


@pytest.mark.parametrize("kind", KINDS)
def test_padded_convolutions_between_conversions(ingot, flags, kind):
    """With a scale for each channel, in two groups, and with a second reader of the image."""
    zero, weight_zero = KINDS[kind]
    x, weight = integers(zero.dtype, 2, 24, 7, 9), integers(weight_zero.dtype, 24, 12, 3, 3)
    scales = np.abs(normal(24)) + f32(0.1)
    g = Graph()
    image = g.DequantizeLinear(*g.inputs({"x": x}), f32(0.5), zero)
    taps = g.DequantizeLinear(weight, scales, np.full(24, weight_zero), axis=0)
    model = g.model(y=g.Add(g.Conv(image, taps, group=2, pads=[1] * 4), image))
    bundle = ingot.compile(model, *flags)

    padded = np.pad(centered(x, zero), [(0, 0), (0, 0), (1, 1), (1, 1)])
    parts = map(convolve, np.split(padded, 2, 1), np.split(centered(weight, weight_zero), 2))
    sums = np.concatenate(list(parts), 1) * scales[:, None, None]
    actual = ingot.run(bundle, {"x": x})["y"]
    np.testing.assert_allclose(actual, 0.5 * (sums + centered(x, zero)), rtol=1e-6, atol=1e-4)
    assert ingot.report("bench", bundle, "--runs", 1)["target"] == flags[1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [3, 7])
def test_a_first_layer_a_pool_and_an_inverted_residual(ingot, flags, kind, size):
    """Scales are powers of two, so that floats are exact and halves must round to even."""
    zero, weight_zero = KINDS[kind]
    g = Graph()

    def rounded(value, scale):
        return g.DequantizeLinear(g.QuantizeLinear(value, f32(scale), zero), f32(scale), zero)

    def taps(*shape):
        return g.DequantizeLinear(integers(weight_zero.dtype, *shape), f32(1 / 128), weight_zero)

    x = rounded(g.input("x", ["batch", 3, "height", "width"]), 1 / 32)
    x = rounded(g.Conv(x, taps(24, 3, size, size), strides=[2, 2], pads=[size // 2] * 4), 1 / 4)
    x = rounded(g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 1 / 4)
    wide = rounded(g.Relu(g.Conv(x, taps(24, 24, 1, 1))), 1 / 2)
    y = rounded(g.Relu(g.Conv(wide, taps(24, 1, 3, 3), group=24, pads=[1] * 4)), 1 / 2)
    model, inputs = g.model(y=rounded(g.Add(x, y), 2)), {"x": normal(2, 3, 37, 22)}
    expected = reference.evaluate(model, inputs)["y"]
    assert len(np.unique(expected)) > 10
    np.testing.assert_array_equal(ingot.evaluate(model, inputs, *flags)["y"], expected)


@pytest.mark.parametrize("precision", ["f16", "bf16"])
def test_a_lower_precision_leaves_integer_sums_exact(ingot, precision):
    a, weight = integers(np.uint8, 5, 64), integers(np.int8, 64, 9)
    g = Graph()
    model = g.model(y=g.MatMulInteger(*g.inputs({"a": a}), weight))
    actual = ingot.run(ingot.compile(model, "--precision", precision), {"a": a})["y"]
    np.testing.assert_array_equal(actual, a.astype(np.int32) @ weight)


def test_a_bundle_needs_only_the_extensions_that_it_uses(ingot):
    def refusal(model, *flags):
        bundle = ingot.compile(model, "--target", f"{VNNI}+bf16+amx", *flags)
        ingot.environment["INGOT_MAX_CPU"] = "x86-64-v2"
        return ingot.call("bench", bundle, status=2).stderr

    g = Graph()
    plain = g.model(y=g.MatMul(g.input("x", [2, 8]), normal(8, 8)))
    assert "compiled for cpu:x86-64-v4," in refusal(plain)
    assert f"compiled for {BF16}," in refusal(plain, "--precision", "bf16")
    g = Graph()
    narrow = g.model(y=g.MatMulInteger(g.input("x", [4, 8], np.uint8), integers(np.int8, 8, 8)))
    assert "avx512_vnni" in refusal(narrow)
    g = Graph()
    deep = g.model(y=g.MatMulInteger(g.input("x", [9, 64], np.uint8), integers(np.int8, 64, 8)))
    assert f"compiled for {AMX}," in refusal(deep)


@pytest.mark.skipif("avx512_bf16" not in FEATURES, reason="this processor lacks AVX-512 BF16")
@pytest.mark.parametrize("depth", [2, 37, 2400])
def test_pairs_of_bf16(ingot, depth):
    # Small whole numbers are exact in bf16, and only the sum is rounded.
    x, weight = (
        integers(np.int8, *shape, low=-9, high=9).astype(np.float32)
        for shape in [(13, depth), (depth, 70)]
    )
    g = Graph()
    model = g.model(y=g.MatMul(*g.inputs({"x": x}), weight))
    bundle = ingot.compile(model, "--target", BF16, "--precision", "bf16")
    np.testing.assert_allclose(ingot.run(bundle, {"x": x})["y"], x @ weight, rtol=2**-8)


@pytest.mark.skipif("avx512_bf16" not in FEATURES, reason="this processor lacks AVX-512 BF16")
@pytest.mark.parametrize("transposes", [0, 1])
def test_pairs_of_bf16_from_an_input(ingot, transposes):
    shapes = {"x": (70, 38), "w": (75, 38) if transposes else (38, 75)}
    arrays = {
        name: f32(integers(np.int8, *shape, low=-9, high=9)) for name, shape in shapes.items()
    }
    g = Graph()
    model = g.model(y=g.Gemm(*g.inputs(arrays), transB=transposes))
    y = ingot.evaluate(model, arrays, "--target", BF16, "--precision", "bf16")["y"]
    x, w = arrays.values()
    np.testing.assert_allclose(y, x @ (w.T if transposes else w), rtol=2**-8)


@needs_amx
@pytest.mark.parametrize("precision", ["int8", "bf16"])
@pytest.mark.parametrize(
    ("depth", "columns"), [(16, 1), (28, 17), (64, 48), (200, 75), (4800, 130), (20480, 64)]
)
def test_amx_takes_any_number_of_rows(ingot, precision, depth, columns):
    weight = integers(np.int8, depth, columns, low=-9, high=9)
    g = Graph()
    if precision == "int8":
        dtype, flags, rtol = np.uint8, (), 0
        y = g.MatMulInteger(g.input("x", ["rows", depth], dtype), weight)
    else:
        dtype, flags, rtol = np.float32, ("--precision", "bf16"), 2**-8
        y = g.MatMul(g.input("x", ["rows", depth]), weight.astype(dtype))
    bundle = ingot.compile(g.model(y=y), "--target", AMX, *flags)
    for rows, threads in [(0, 1), (1, 1), (16, 2), (17, 1), (49, 3), (300, 2)]:
        x = integers(np.uint8, rows, depth, low=0, high=9).astype(dtype)
        actual = ingot.run(bundle, {"x": x}, "--threads", threads)["y"]
        np.testing.assert_allclose(actual, x.astype(np.float64) @ weight, rtol=rtol)


@needs_amx
@pytest.mark.parametrize(("channels", "groups"), [(12, 1), (24, 2), (80, 1), (256, 1)])
def test_amx_gathers_the_taps_of_a_convolution(ingot, channels, groups):
    x = integers(np.uint8, 2, channels, 13, 9)
    weight = integers(np.int8, 140, channels // groups, 3, 3)
    g = Graph()
    model = g.model(y=g.ConvInteger(*g.inputs({"x": x}), weight, group=groups, pads=[1] * 4))
    bundle = ingot.compile(model, "--target", AMX)

    padded = np.pad(x.astype(np.int32), [(0, 0), (0, 0), (1, 1), (1, 1)])
    parts = map(convolve, np.split(padded, groups, 1), np.split(weight.astype(np.int32), groups))
    actual = ingot.run(bundle, {"x": x}, "--threads", 2)["y"]
    np.testing.assert_array_equal(actual, np.concatenate(list(parts), 1))
    assert ingot.report("bench", bundle, "--runs", 1)["target"] == AMX
