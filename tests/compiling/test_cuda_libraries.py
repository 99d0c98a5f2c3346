"""Each form that goes to cuDNN or cuBLASLt gives the reference answer, as its own kernel does."""

from collections import Counter

import numpy as np
import pytest

from tests.cuda import attention_forms, mocks
from tests.cuda.emulated_bundle import EmulatedBundle
from tests.support import reference
from tests.support.graph import Graph, f32, normal
from tests.support.training import train


@pytest.mark.parametrize("name", attention_forms.FORWARD)
def test_cudnn_takes_attention(ingot, name):
    model, inputs = attention_forms.FORWARD[name]()
    expected = ingot.evaluate(model, inputs)
    bundle = EmulatedBundle(ingot, model, "--precision", "f16")
    for libraries in (False, True):
        reference.assert_close(bundle.run(inputs, libraries), expected, 1e-2)
    assert bundle.work().count("cudnn") == 1


def gradients(ingot, bundle, data):
    """As one step changes the weights."""
    flags = ("--batch-size", len(data["x"]), "--no-shuffle", "--steps", 1)
    before, after = (train(ingot, bundle, data, *flags, "--lr", rate).weights for rate in (0, 1))
    return {name: before[name] - weight for name, weight in after.items() if weight.dtype != bool}


def check_gradients(ingot, model, data, precision, tolerance):
    """Returns how often each library was called in a step."""
    expected = gradients(ingot, ingot.compile(model, "--loss", "mse"), data)
    bundle = EmulatedBundle(ingot, model, "--loss", "mse", "--precision", precision)
    for libraries in (False, True):
        bundle.install(libraries)
        reference.assert_close(gradients(ingot, bundle.path, data), expected, tolerance)
    return {name: count // 2 for name, count in Counter(bundle.work()).items()}


@pytest.mark.parametrize("name", attention_forms.BACKWARD)
def test_cudnn_takes_the_gradient_of_attention(ingot, name):
    calls = check_gradients(ingot, *attention_forms.BACKWARD[name](), "bf16", 5e-2)
    assert calls["cudnn"] == 2


def test_a_trained_bias_of_the_scores_keeps_its_digits(ingot):
    assert "cudnn" not in check_gradients(ingot, *attention_forms.with_trained_bias(), "bf16", 5e-2)


@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-4), ("bf16", 5e-2)])
def test_cudnn_takes_the_gradients_of_convolutions(ingot, precision, tolerance):
    g = Graph()
    first = g.Conv(g.input("x", ["batch", 3, 9, 8]), g.weight(8, 3, 3, 3), pads=[1, 0, 1, 2])
    second = g.Conv(g.Tanh(first), g.weight(16, 4, 3, 2), strides=[2, 1], dilations=[1, 2], group=2)
    data = {"x": normal(2, 3, 9, 8), "label": normal(2, 16, 4, 6)}
    # Two convolutions, the gradients of both filters, and that of the second one's image.
    assert check_gradients(ingot, g.model(y=second), data, precision, tolerance)["cudnn"] == 5


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_cublas_multiplies_integers_exactly(ingot, dtype):
    g, limits = Graph(), np.iinfo(dtype)
    x = g.random.integers(limits.min, limits.max, (40, 64), dtype, endpoint=True)
    weights = g.random.integers(-128, 128, (64, 48), np.int8)
    model = g.model(
        y=g.MatMulInteger(g.input("x", ["rows", 64], dtype), weights, dtype(3), np.int8(-2))
    )
    expected = (x.astype(np.int32) - 3) @ (weights.astype(np.int32) + 2)
    bundle = EmulatedBundle(ingot, model)
    for libraries in (False, True):
        np.testing.assert_array_equal(bundle.run({"x": x}, libraries)["y"], expected)
    assert "cublaslt" in bundle.work()


@pytest.mark.parametrize("precision", ["f32", "f16"])
@pytest.mark.parametrize("bits", [4, 8])
def test_quantised_weights_stay_small(ingot, bits, precision):
    g, depth, columns, block = Graph(), 256, 512, 32
    codes = g.random.integers(2**bits, size=(columns, depth // block, block), dtype=np.uint8)
    packed = codes if bits == 8 else codes[..., ::2] | codes[..., 1::2] << 4
    scales = normal(columns, depth // block) / 2**bits
    form = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    model = g.model(
        y=g.MatMulNBits(
            g.input("x", ["rows", depth]), packed, scales, domain="com.microsoft", **form
        )
    )
    weights = ((f32(codes) - 2 ** (bits - 1)) * scales[..., None]).reshape(columns, depth)
    bundle = EmulatedBundle(ingot, model, "--precision", precision)
    steps = ingot.report("inspect", bundle.path, "--steps", "--dim", "rows=1")["steps"]
    assert sum(step["bytes"] for step in steps) < 1.15 * (packed.nbytes + scales.nbytes)
    for rows in (1, 5, 70):
        x = normal(rows, depth)
        reference.assert_close(
            bundle.run({"x": x}), {"y": x @ weights.T}, 1e-2 if precision == "f16" else 1e-4
        )
        assert ("cublaslt" in bundle.work()) == (rows == 70)


def test_odd_widths_are_padded_for_the_tensor_cores(ingot):
    g = Graph()
    model = g.model(y=g.MatMul(g.input("x", ["rows", 516]), g.weight(516, 1001)))
    inputs = {"x": normal(20, 516)}
    bundle = EmulatedBundle(ingot, model, "--precision", "f16")
    reference.assert_close(bundle.run(inputs), reference.evaluate(model, inputs), 1e-2)
    steps = ingot.report("inspect", bundle.path, "--steps", "--dim", "rows=20")["steps"]
    (product,) = (step for step in steps if step["library"])
    assert product["flops"] == 2 * 20 * 520 * 1008


def test_decoding_replays_one_graph_as_the_cache_grows(ingot):
    g = Graph(opset=23)
    x = g.input("x", [1, "tokens", 32])
    past = [g.input(f"past.{part}", [1, 2, "past", 8]) for part in "kv"]
    q, k, v = (g.MatMul(x, g.weight(32, width)) for width in (32, 16, 16))
    y, keys, values = g.Attention(q, k, v, "", *past, q_num_heads=4, kv_num_heads=2, results=3)
    model = g.model(y=g.MatMul(y, g.weight(32, 8)), **{"present.k": keys, "present.v": values})
    calls = [{"x": normal(1, 300, 32)}, *({"x": token} for token in normal(12, 1, 1, 32))]
    flags = ("--state", "past.*=present.*")
    expected = ingot.run_calls(ingot.compile(model, *flags), calls)
    bundle = EmulatedBundle(ingot, model, *flags, "--precision", "f16")
    bundle.install(libraries=True)
    for outputs, wanted in zip(ingot.run_calls(bundle.path, calls), expected, strict=True):
        reference.assert_close(outputs, wanted, 1e-2)
    events = Counter(mocks.events(ingot.environment))
    assert events["instantiate"] <= 2
    assert events["replay"] >= 9
