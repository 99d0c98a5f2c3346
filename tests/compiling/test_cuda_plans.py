"""Large single operations keep the rules of the audit of plans, and the audit sees each breach."""

import numpy as np
import pytest

from bench.compiling import cubins, plan_audit
from tests.support.graph import Graph, i64

HALF = np.float16


def group_norm(g):
    x = g.input("x", [2, 320, "n", "m"], HALF)
    return g.GroupNormalization(x, np.ones(320, HALF), np.ones(320, HALF), num_groups=8)


def scatter(g):
    indices = g.input("indices", ["n", 64], np.int64)
    return g.ScatterElements(
        g.input("x", [9999, 64]), indices, g.input("y", ["n", 64]), reduction="add"
    )


def attention(g):
    keys = [g.input(name, [1, 8, "n", 128], HALF) for name in "kv"]
    return g.Attention(g.input("q", [1, 32, 1, 128], HALF), *keys)


def convolution(g):
    x = g.input("x", ["n", 64, 56, 56], HALF)
    return g.Conv(x, g.input("w", [64, 64, 3, 3], HALF), pads=[1] * 4)


def row(g):
    return g.input("x", [1, "n"])


# Each with the least size of `n` at which it is audited.
OPERATIONS = {
    "sum": (lambda g: g.ReduceSum(row(g)), 2**20),
    "arg-max": (lambda g: g.ArgMax(row(g), axis=1), 2**20),
    "softmax": (lambda g: g.Softmax(row(g)), 2**19),
    "scan": (lambda g: g.CumSum(row(g), i64(1)), 2**19),
    "sort": (lambda g: g.TopK(row(g), g.Shape("x", start=1), results=2)[1], 38_000),
    "top-k": (lambda g: g.TopK(row(g), [50], results=2)[0], 38_000),
    "nonzero": (lambda g: g.NonZero(row(g)), 2**20),
    "scatter": (scatter, 2**16),
    "group norm": (group_norm, 32),
    "decoding attention": (attention, 1024),
    "convolution": (convolution, 4),
}


def compile_for_gpu(ingot, build):
    g = Graph(opset=23)
    bundle = ingot.compile(g.model(y_out=build(g)), "--target", "cuda:sm_90", "--strict")
    return bundle, cubins.read_kernels(bundle, ingot.folder)


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation(ingot, name):
    build, least = OPERATIONS[name]
    bundle, kernels = compile_for_gpu(ingot, build)
    others = {"m": 64} if name == "group norm" else {}
    plans = [
        plan_audit.steps_of(bundle, {"n": least * factor} | others) for factor in (1, 2, 4, 16)
    ]
    assert max(step["bytes"] for step in plans[2]) > plan_audit.LARGE_BYTES
    breaches = [
        line for steps in plans for line in plan_audit.check_steps(steps, kernels, half=True)
    ]
    assert breaches + list(plan_audit.check_growth(plans[2], plans[3], 4)) == []


def test_the_audit_sees_each_breach(ingot):
    bundle, kernels = compile_for_gpu(ingot, lambda g: g.Relu(row(g)))
    (step,) = plan_audit.steps_of(bundle, {"n": 2**22})
    spilling = {name: cubins.Kernel(kernel.cubin, 255, 8) for name, kernel in kernels.items()}

    def breaches(kernels, **changes):
        return " ".join(plan_audit.check_steps([step | changes], kernels, half=True))

    assert breaches(kernels) == ""
    assert "spills 8 bytes" in breaches(spilling)
    assert "has 131 blocks" in breaches(kernels, blocks=131)
    assert "nor tensor cores" in breaches(kernels, anchor="attention")
    assert "nor tensor cores" in breaches(kernels, anchor="contraction", flops=2**30)
    assert list(plan_audit.check_growth([step], [step | {"flops": 16 * step["flops"]}], 4))
    assert list(plan_audit.check_token([step], int(step["bytes"] / 1.2)))
