"""The operators of the domain com.microsoft."""

import numpy as np
import pytest

from tests.support.graph import f32, normal
from tests.vendor import CASES
from tests.vendor.attention import cache, grouped, sliding
from tests.vendor.case import Fed, case
from tests.vendor.experts import EXPERTS

STATES = ("--state", "x3=y1", "--state", "x4=y2")


@pytest.mark.parametrize("name", CASES)
def test_matches_numpy(ingot, name):
    flags = "--nchwc-block", "host"
    CASES[name].check(ingot.evaluate(CASES[name].model, CASES[name].inputs, *flags))


def test_the_size_of_a_block_of_channels_is_never_guessed(ingot):
    x = normal(1, 16, 2, 3)
    model = case("ReorderInput", [Fed(x)], x, domain="com.microsoft.nchwc").model
    assert "--nchwc-block host" in ingot.compile_refusal(model)
    for block in 8, 16:
        y = ingot.evaluate(model, {"x0": x}, "--nchwc-block", block)["y0"]
        np.testing.assert_array_equal(y.ravel(), x.reshape(-1, block, 6).swapaxes(1, 2).ravel())


def test_a_nan_does_not_reach_earlier_tokens_of_linear_attention(ingot):
    clean = CASES["LinearAttention-chunks"]
    values = clean.inputs["x2"].copy()
    values[0, 10] = np.nan
    y = ingot.evaluate(clean.model, clean.inputs | {"x2": values})["y0"]
    expected = clean.expected["y0"].copy()
    expected[0, 10:] = np.nan
    np.testing.assert_allclose(y, expected, atol=1e-5)


@pytest.mark.parametrize(
    "name", ["Attention-past", "MultiHead-cross", "GroupQuery-window", "GroupQuery-slides-chunk"]
)
def test_attention_is_one_kernel(ingot, name):
    bundle = ingot.compile(CASES[name].model)
    inputs = ingot.inputs_file(CASES[name].inputs)
    kernels = ingot.report("bench", bundle, "--inputs", inputs, "--runs", 1, "--kernels")["kernels"]
    assert [kernel["anchor"] for kernel in kernels].count("attention") == 1


def without_cache(step):
    return {name: x for name, x in step.inputs.items() if name not in ("x3", "x4")}


def test_a_grouped_cache_grows_in_place(ingot, tmp_path):
    steps, past = [], cache([0, 0])
    for seq in (5, 1, 3, 1):
        steps.append(grouped([past.shape[3]] * 2, seq, past, do_rotary=1))
        past = np.stack([steps[-1].expected["y1"], steps[-1].expected["y2"]])
    bundle = ingot.compile(steps[0].model, *STATES, "--dump-ir", tmp_path)
    assert max(tmp_path.glob("[0-9]*.mlir")).read_text().count("ingot.append") == 2
    outputs = ingot.run_calls(bundle, [without_cache(step) for step in steps])
    for step, output in zip(steps, outputs, strict=True):
        np.testing.assert_allclose(output["y0"], step.expected["y0"], atol=1e-5)

    ahead_of_its_cache = without_cache(steps[1])
    assert "node" in ingot.run_refusal(bundle, ahead_of_its_cache)


@pytest.mark.parametrize("capacity", ["6", "0..100"])
def test_a_sliding_cache_can_be_a_state(ingot, capacity):
    steps = [sliding(start, end, length=15) for start, end in ((0, 9), (9, 10), (10, 15))]
    bundle = ingot.compile(steps[0].model, *STATES, "--dim", f"capacity={capacity}")
    outputs = ingot.run_calls(bundle, [without_cache(step) for step in steps])
    for step, output in zip(steps, outputs, strict=True):
        np.testing.assert_allclose(output["y0"], step.expected["y0"], atol=1e-5)


@pytest.mark.parametrize("name", ["MoE-swiglu", "QMoE-zeros"])
def test_an_expert_reads_its_prepared_weights_in_place(ingot, tmp_path, name):
    ingot.compile(CASES[name].model, "--dump-ir", tmp_path)
    functions = max(tmp_path.glob("[0-9]*.mlir")).read_text().split("func.func")
    (loop,) = (text for text in functions if "kernel contraction" in text)
    assert "ingot.pack" not in loop
    assert "ingot.dequantize" not in loop
    # Each matmul takes a whole stack as its operand.
    matmuls = [line for line in loop.splitlines() if "kernel contraction" in line]
    assert len(matmuls) == 3
    assert all(f"[{EXPERTS}, " in line for line in matmuls)


def test_experts_follow_the_flag_that_quantizes_weights(ingot):
    mixture = CASES["MoE-swiglu"]
    y = ingot.evaluate(mixture.model, mixture.inputs, "--quantize", "int8")["y0"]
    assert 1e-4 < np.abs(y - mixture.expected["y0"]).max() / np.abs(y).max() < 3e-2


@pytest.mark.parametrize(
    "name", ["MoE-swiglu", "QMoE-zeros", "LinearAttention-chunks", "LSTM-signed"]
)
def test_loops_give_the_same_without_optimization(ingot, name):
    CASES[name].check(ingot.evaluate(CASES[name].model, CASES[name].inputs, "-O0"))


X = Fed(normal(1, 2, 12))
BYTES = np.zeros((3, 1, 8), np.uint8)
STACK = normal(3, 12, 12)
NBITS = {"K": 12, "N": 3, "block_size": 16}


@pytest.mark.parametrize(
    ("operator", "operands", "attributes", "message"),
    [
        ("Attention", [X, normal(12, 12)], {"num_heads": 3}, "cannot reshape"),
        ("Attention", [X, normal(12, 12)], {"num_heads": 2, "do_rotary": 1}, "do_rotary"),
        ("MultiHeadAttention", [X], {"num_heads": 2}, "input 1 is missing"),
        ("GroupQueryAttention", [X], {"num_heads": 2, "kv_num_heads": 0}, "kv_num_heads"),
        ("MatMulNBits", [X, BYTES, normal(3)], NBITS | {"bits": 3}, "bits must be 2, 4 or 8"),
        ("MatMulNBits", [X, BYTES, normal(6)], NBITS, "shape [3, 2]"),
        ("MatMulIntegerToFloat", [X, BYTES[:, 0], f32(1), f32(1)], {}, "u8 or i8, not f32"),
        ("MoE", [X, normal(2, 3), STACK, None, STACK], {"k": 4}, "4"),
        (
            "MoE",
            [X, normal(2, 3), STACK, None, STACK],
            {"activation_type": "swiglu"},
            "third layer",
        ),
        ("LinearAttention", [X, X, X], {"q_num_heads": 3, "kv_num_heads": 2}, "cannot reshape"),
        ("FusedGemm", [normal(2, 2), normal(2, 2)], {"activation": "If"}, "activation 'If'"),
    ],
)
def test_a_malformed_node_is_refused(ingot, operator, operands, attributes, message):
    assert message in ingot.compile_refusal(case(operator, operands, f32(0), **attributes).model)
