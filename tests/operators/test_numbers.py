"""Corner cases of arithmetic: right whether fused or not, and on every instruction set."""

import math

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.graph import Graph, f32, i64, normal

# Repeating a case this often puts it both in whole vectors and in the tail of a loop.
REPEATS = 19


def test_relu_max_and_min_keep_nan(ingot, variant):
    inputs = {"a": f32([nan, -1, 2] * REPEATS), "b": f32([1, nan, 3] * REPEATS)}
    g = Graph()
    a, b = g.inputs(inputs)
    model = g.model(relu=g.Relu(a), max=g.Max(a, b), min=g.Min(a, b), sum=g.Relu(g.Add(a, b)))
    outputs = ingot.evaluate(model, inputs, *variant)
    assert_array_equal(outputs["relu"], [nan, 0, 2] * REPEATS)
    assert_array_equal(outputs["max"], [nan, nan, 3] * REPEATS)
    assert_array_equal(outputs["min"], [nan, nan, 2] * REPEATS)
    assert_array_equal(outputs["sum"], [nan, nan, 5] * REPEATS)


def test_relu_after_a_product_keeps_nan(ingot, variant):
    g = Graph()
    product = g.MatMul(g.input("x", [3, 2]), np.ones((2, REPEATS), np.float32))
    x = f32([[nan, 1], [-2, 1], [2, 1]])
    y = ingot.evaluate(g.model(y=g.Relu(product)), {"x": x}, *variant)["y"]
    assert_array_equal(y, np.tile([[nan], [0], [3]], REPEATS))


def test_reduce_max_finds_nan_at_every_position(ingot, variant):
    x = f32(np.arange(18 * 17).reshape(18, 17))
    np.fill_diagonal(x[:17], nan)
    g = Graph()
    g.input("x", x.shape)
    model = g.model(
        rows=g.ReduceMax("x", [1], keepdims=0),
        columns=g.ReduceMax("x", [0], keepdims=0),
        fused=g.Add(g.ReduceMax(g.Mul("x", 2.0), [1], keepdims=0), 1.0),
    )
    outputs = ingot.evaluate(model, {"x": x}, *variant)
    assert_array_equal(outputs["rows"], [nan] * 17 + [x[17, 16]])
    assert_array_equal(outputs["columns"], [nan] * 17)
    assert_array_equal(outputs["fused"], [nan] * 17 + [2 * x[17, 16] + 1])


@pytest.mark.parametrize("guarded", [False, True], ids=["plain", "guarded"])
def test_attention_with_masked_keys(ingot, variant, guarded):
    keys, width = 130, 8
    values = np.full((1, 1, keys, width), 68, np.float32)
    values[..., -2:, :] = [[2], [4]]
    # Three queries: all but two keys masked; all masked; all masked by a finite number.
    mask = np.full((1, 1, 3, keys), -inf, np.float32)
    mask[..., 0, -2:] = 0
    mask[..., 2, :] = np.finfo(np.float32).min
    inputs = {
        "query": np.ones((1, 1, 3, width), np.float32),
        "key": np.ones_like(values),
        "value": values,
        "mask": mask,
    }

    g = Graph()
    g.inputs(inputs)
    scores = g.Mul(g.MatMul("query", g.Transpose("key", perm=[0, 1, 3, 2])), width**-0.5)
    weights = g.Softmax(g.Add(scores, "mask"))
    if guarded:
        weights = g.Where(g.IsNaN(weights), 0.0, weights)
    y = ingot.evaluate(g.model(y=g.MatMul(weights, "value")), inputs, *variant)["y"]

    expected = [[3], [0 if guarded else nan], [values.mean()]]
    assert_allclose(y[0, 0], np.tile(expected, width), rtol=1e-5)


def test_layer_norm_of_f16_does_not_overflow(ingot, variant):
    g = Graph()
    y = g.LayerNormalization(g.input("x", [1, 2], np.float16), np.ones(2, np.float16))
    outputs = ingot.evaluate(g.model(y=y), {"x": np.float16([[300, -300]])}, *variant)
    assert_array_equal(outputs["y"], np.float16([[1, -1]]), strict=True)


def test_activations_saturate(ingot, variant):
    x = f32([1e4, -1e4, inf, -inf, nan] * REPEATS)
    g = Graph()
    g.input("x", x.shape)
    model = g.model(
        tanh=g.Tanh("x"),
        sigmoid=g.Sigmoid("x"),
        erf=g.Erf("x"),
        gelu=g.Gelu("x"),
        tanh_gelu=g.Gelu("x", approximate="tanh"),
        spelled_gelu=g.Mul(g.Mul("x", g.Add(g.Erf(g.Div("x", math.sqrt(2))), 1.0)), 0.5),
    )
    outputs = ingot.evaluate(model, {"x": x}, *variant)
    assert_allclose(outputs["tanh"], [1, -1, 1, -1, nan] * REPEATS, atol=1e-6)
    assert_allclose(outputs["erf"], [1, -1, 1, -1, nan] * REPEATS, atol=1e-6)
    assert_allclose(outputs["sigmoid"], [1, 0, 1, 0, nan] * REPEATS, atol=1e-6)
    for name in ("gelu", "tanh_gelu", "spelled_gelu"):
        # At -inf the formula gives -inf * 0, and its limit is 0. Either is right.
        y = np.where((x == -inf) & np.isnan(outputs[name]), 0, outputs[name])
        assert_allclose(y, [1e4, 0, inf, 0, nan] * REPEATS, rtol=1e-6, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("folded", [False, True], ids=["inputs", "constants"])
def test_integer_division(ingot, variant, dtype, folded):
    lowest = np.iinfo(dtype).min
    cases = [
        # a, b, Div, Mod, Mod with fmod=1
        (-7, 3, -2, 2, -1),
        (-7, 2, -3, 1, -1),
        (7, -3, -2, -2, 1),
        (-6, 3, -2, 0, 0),
        (7, 0, 0, 0, 0),
        (lowest, 0, 0, 0, 0),
        (lowest, -1, lowest, 0, 0),
    ]
    a, b, quotient, modulus, remainder = np.array(cases * 3, dtype).T.copy()
    inputs = {} if folded else {"a": a, "b": b}
    g = Graph()
    operands = (a, b) if folded else g.inputs(inputs)
    model = g.model(div=g.Div(*operands), mod=g.Mod(*operands), fmod=g.Mod(*operands, fmod=1))
    outputs = ingot.evaluate(model, inputs, *variant)
    assert_array_equal(outputs["div"], quotient, strict=True)
    assert_array_equal(outputs["mod"], modulus, strict=True)
    assert_array_equal(outputs["fmod"], remainder, strict=True)


@pytest.mark.parametrize("folded", [False, True], ids=["inputs", "constants"])
def test_integer_powers_are_exact(ingot, folded):
    cases = [(94906267, 2), (3, 39), (-7, 21), (3, 41), (0, 0), (-1, 2**53 + 1), (2, 64)]
    base, exponent = i64([*cases, (2, -1), (-1, -3), (1, -2), (0, -1)]).T.copy()
    wanted = [*np.power(base[:7], exponent[:7]), 0, -1, 1, 0]
    inputs = {} if folded else {"a": base, "b": exponent}
    g = Graph()
    a, b = (base, exponent) if folded else g.inputs(inputs)
    model = g.model(
        power=g.Pow(a, b),
        square=g.Pow(a, 2),
        by_float=g.Pow(g.Slice(a, [0], [3]), f32([0.5, 39, 21])),
        of_float=g.Pow(-1.0, g.Add(b, 2**25 - 2)),
    )
    outputs = ingot.evaluate(model, inputs)
    assert_array_equal(outputs["power"], i64(wanted), strict=True)
    assert_array_equal(outputs["square"], base * base)
    assert_array_equal(outputs["by_float"], [9741, 3**39, (-7) ** 21])
    assert_array_equal(outputs["of_float"][:5], [1, -1, -1, -1, 1])


def test_no_step_is_too_narrow_for_the_answer(ingot):
    inputs = {
        "large": np.int32([[2**31 - 1, 2**31 - 3]]),
        "small": np.int32([[3, 4]]),
        "long": i64([2**60 + 1, -(2**60) - 1]),
        "half": np.float16([[60000, 300]]),
        "near": f32([[1e6 + 0.0625]]),
    }
    g = Graph()
    g.inputs(inputs)
    model = g.model(
        mean=g.ReduceMean("large", keepdims=0),
        gemm=g.Gemm("small", "small", np.int32([10]), transB=1, alpha=0.5, beta=1.25),
        shrink=g.Shrink("long", bias=2.0),
        sum=g.Sum("half", "half", g.Neg("half")),
        scaled=g.Gemm("half", "half", transB=1, alpha=2.0**-20),
        norm=g.BatchNormalization("near", [1.0], [0.0], [1e6], [9.0], epsilon=0.0),
    )
    outputs = ingot.evaluate(model, inputs)
    assert outputs["mean"] == 2**31 - 2
    assert outputs["gemm"] == 25
    assert_array_equal(outputs["shrink"], [2**60 - 1, 1 - 2**60])
    assert_array_equal(outputs["sum"], inputs["half"])
    assert outputs["scaled"] == np.float16((60000**2 + 300**2) / 2**20)
    assert_allclose(outputs["norm"], 0.0625 / 3, rtol=1e-6)


@pytest.mark.parametrize("folded", [False, True], ids=["inputs", "constants"])
def test_a_cast_rounds_once(ingot, folded):
    """Each number lies just beside a tie, by less than the type between could tell."""
    arrays = {
        "f16": np.float64([1 + 2**-11 + 2**-40, -1 - 3 * 2**-11 + 2**-40, 1 + 2**-11, inf]),
        "bf16": np.int32([2**30 + 2**22 + 1, 2**30 + 2**22]),
        "f32": i64([2**60 + 2**36 + 1]),
    }
    inputs = {} if folded else arrays
    g = Graph()
    given = arrays.values() if folded else g.inputs(inputs)
    casts = [g.Cast(g.Cast(x, to=to), to=11) for x, to in zip(given, (10, 16, 1), strict=True)]
    outputs = ingot.evaluate(
        g.model(**{f"to_{n}": c for n, c in zip(arrays, casts, strict=True)}), inputs
    )
    assert_array_equal(outputs["to_f16"], [1 + 2**-10, -1 - 2**-10, 1, inf])
    assert_array_equal(outputs["to_bf16"], [2**30 + 2**23, 2**30])
    assert_array_equal(outputs["to_f32"], [2**60 + 2**37])


@pytest.mark.parametrize("length", ["n", 3_000_017], ids=["dynamic", "prime"])
def test_long_sums_do_not_drift(ingot, length):
    x = np.full((3_000_017, 2), 0.1, np.float32)
    g = Graph()
    g.input("x", [length, 2])
    rows = g.Transpose("x")
    model = g.model(
        mean=g.ReduceMean("x"),
        columns=g.ReduceMean("x", [0]),
        running=g.Gather(g.CumSum(rows, 1), -1, axis=1),
        product=g.MatMul(rows, "x"),
        norm=g.ReduceMax(g.Div(rows, g.Sqrt(g.Add(g.ReduceMean(g.Mul(rows, rows), [1]), 0.0)))),
    )
    outputs = ingot.evaluate(model, {"x": x})
    wanted = {"mean": 0.1, "columns": 0.1, "running": len(x) / 10, "product": len(x) / 100}
    for name, value in {**wanted, "norm": 1}.items():
        assert_allclose(outputs[name], value, rtol=5e-5, err_msg=name)


def test_a_scale_after_a_product_applies_to_its_sum(ingot):
    weights = f32([[2, 2, 1e20, 1e-30], [-1, 0, 0, 0]])
    g = Graph()
    y = g.Mul(g.MatMul(g.input("x", [2, 2]), weights), f32([inf, -inf, 1e20, 1e-30]))
    outputs = ingot.evaluate(g.model(y=y), {"x": f32([[1e-30, 1e-30], [1e30, 1]])})
    assert_allclose(outputs["y"], [[inf, -inf, 1e10, 0], [inf, -inf, inf, 1e-30]], rtol=1e-6)


@pytest.mark.parametrize(
    ("size", "stride", "dilation", "pad"), [(3, 2, 1, 1), (3, 1, 2, 0), (2, 3, 1, 0), (4, 4, 6, 5)]
)
def test_a_transposed_convolution_keeps_nan_to_its_reach(ingot, size, stride, dilation, pad):
    x, weights = normal(1, 2, 5, 6).copy(), normal(2, 3, size, size)
    x[0, 0, 2, 3] = nan
    full = np.zeros([1, 3, *((n - 1) * stride + (size - 1) * dilation + 1 for n in x.shape[2:])])
    for i, j in np.ndindex(size, size):
        reach = full[..., i * dilation :: stride, j * dilation :: stride][..., :5, :6]
        reach += np.einsum("nchw,cm->nmhw", x, weights[..., i, j])
    g = Graph()
    attributes = {"strides": [stride] * 2, "dilations": [dilation] * 2, "pads": [pad, 0, 0, pad]}
    y = g.ConvTranspose(g.input("x", [1, 2, "h", 6]), weights, **attributes)
    wanted = full[..., pad:, : full.shape[3] - pad]
    assert_allclose(ingot.evaluate(g.model(y=y), {"x": x})["y"], wanted, atol=1e-5)


def test_gather_checks_its_indices(ingot, variant):
    table = f32([[1, 2], [3, 4], [5, 6]])
    g = Graph()
    rows = g.Gather(table, g.input("indices", [2], np.int64), name="lookup")
    bundle = ingot.compile(g.model(y=g.Neg(rows)), *variant)
    assert_array_equal(ingot.run(bundle, {"indices": i64([-1, -3])})["y"], -table[[2, 0]])
    for index in (3, -4, 2**40):
        message = ingot.run_refusal(bundle, {"indices": i64([0, index])})
        assert "lookup" in message
        assert str(index) in message
