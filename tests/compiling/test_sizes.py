"""`--dim NAME=...@SIZE`, and what `inspect --steps` says of a call at given sizes."""

import itertools

import ingot as api
import numpy as np
import pytest

from tests.running.test_state import attention_with_cache
from tests.support import networks
from tests.support.graph import Graph, normal
from tests.support.reference import assert_close, evaluate


def steps(ingot, bundle, **sizes):
    flags = [word for name, size in sizes.items() for word in ("--dim", f"{name}={size}")]
    return ingot.report("inspect", bundle, "--steps", *flags)["steps"]


def dense():
    g = Graph()
    y = g.MatMul(g.input("x", ["rows", 64]), g.weight(64, 96), name="layer")
    return g.model(y=g.Softmax(y, name="probabilities"))


@pytest.mark.parametrize("flags", [(), ("-O0",), ("--devices", 2, "--parallel", "auto")], ids=str)
def test_every_size_gives_the_answer_of_the_model(ingot, flags):
    model = networks.decoder()
    bundle = ingot.compile(model, "--dim", "seq=@1@4@16", "--dim", "batch=1..4@2", *flags)
    calls = [networks.sentences(batch, seq) for batch, seq in [(2, 1), (4, 8), (2, 9), (2, 2)]]
    for inputs, outputs in zip(calls, ingot.run_calls(bundle, calls), strict=True):
        assert_close(outputs, evaluate(model, inputs))


def test_copies_share_their_weights_and_their_bounds(ingot):
    one = ingot.compile(dense(), "--dim", "rows=1..600")
    three = ingot.compile(dense(), "--dim", "rows=1..600@1@32@512")
    weights = [ingot.report("inspect", each)["weight_bytes_per_device"] for each in (one, three)]
    assert weights[0] == weights[1]
    assert "600" in ingot.run_refusal(three, {"x": normal(601, 64)})


def test_a_state_passes_from_one_copy_to_another(ingot):
    flags = ("--state", "past.*=present.*")
    plain = ingot.compile(attention_with_cache(), *flags, "-O0")
    copied = ingot.compile(attention_with_cache(), *flags, "--dim", "seq=@1@64")
    lengths = [1500, 1, 1, 7, 1]
    calls = [
        {"x": normal(3, 2, seq, 8), "bias": normal(total)}
        for seq, total in zip(lengths, np.cumsum(lengths).tolist(), strict=True)
    ]
    expected = ingot.run_calls(plain, calls)
    for actual, wanted in zip(ingot.run_calls(copied, calls), expected, strict=True):
        assert_close(actual, wanted)


def test_branches_and_unchanged_inputs_are_copied_too(ingot):
    g = Graph()
    x = g.input("x", ["rows", 4])
    then, otherwise = g.subgraph(), g.subgraph()
    y = g.If(
        g.Greater(g.ReduceSum(x, keepdims=0), 0.0),
        then_branch=then.body(then.Softmax(x)),
        else_branch=otherwise.body(otherwise.Neg(x)),
    )
    model = g.model(y=y, same=x, places=g.NonZero(g.Relu(x)))
    calls = [{"x": normal(rows, 4) + shift} for rows in (1, 5, 90) for shift in (-1, 1)]
    bundle = ingot.compile(model, "--dim", "rows=@1@8@64")
    for inputs, outputs in zip(calls, ingot.run_calls(bundle, calls), strict=True):
        assert_close(outputs, evaluate(model, inputs))


def test_a_hint_on_either_of_two_equal_dimensions_counts(ingot):
    g = Graph()
    joined = g.Concat(g.input("a", ["m", 4]), g.input("b", ["n", 4]), axis=1)
    model = g.model(y=g.Softmax(joined))
    plain = ingot.report("inspect", ingot.compile(model))["kernels"]
    for name in "mn":
        bundle = ingot.compile(model, "--dim", f"{name}=@1@64")
        assert ingot.report("inspect", bundle)["kernels"] > plain


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rows=1..8@9", "a size from 1 to 8"),
        ("rows=1..8@", "a size from 1 to 8"),
        ("rows=@many", "a size from 1 to"),
        ("columns=@8", "columns"),
        ("rows=" + "".join(f"@{size}" for size in range(1, 18)), "more than 16 combinations"),
    ],
)
def test_bad_sizes_are_refused(ingot, text, message):
    assert message in ingot.compile_refusal(dense(), "--dim", text)


def test_bounds_and_sizes_may_be_given_apart_in_any_order(ingot):
    together = ingot.compile(dense(), "--dim", "rows=1..64@1@32").read_bytes()
    for first, second in itertools.permutations(("rows=1..64", "rows=@1@32")):
        assert ingot.compile(dense(), "--dim", first, "--dim", second).read_bytes() == together


def test_two_bounds_for_one_dimension_are_refused(ingot):
    flags = ("--dim", "rows=1..8", "--dim", "rows=4..20")
    assert "both 1..8 and 4..20" in ingot.compile_refusal(dense(), *flags)


def test_a_size_that_cannot_run_has_no_steps(ingot):
    g = Graph()
    bundle = ingot.compile(g.model(y=g.Softmax(g.Reshape(g.input("x", ["n"]), [-1, 2]))))
    assert steps(ingot, bundle, n=4)
    assert steps(ingot, bundle)
    assert "needs n" in ingot.call("inspect", bundle, "--steps", "--dim", "n=3", status=2).stderr


def test_python_takes_the_same_text(ingot):
    bundle = api.compile(dense(), ingot.new_path(".ingot"), dims={"rows": "1..64@1@32"})
    assert bundle.read_bytes() != ingot.compile(dense(), "--dim", "rows=1..64").read_bytes()
    inputs = {"x": normal(1, 64)}
    assert_close(ingot.run(bundle, inputs), evaluate(dense(), inputs))


def test_steps_are_those_of_the_copy_that_runs(ingot):
    bundle = ingot.compile(dense(), "--dim", "rows=1..600@1@512")
    for rows in (1, 600):
        matmul, softmax = steps(ingot, bundle, rows=rows)
        assert matmul.pop("kernel").startswith("kernel_")
        assert matmul == {
            "anchor": "contraction",
            "nodes": ["layer"],
            "library": None,
            "bytes": 4 * (rows * 64 + 64 * 96 + rows * 96),
            "flops": 2 * rows * 64 * 96,
            "blocks": None,
            "launches": None,
        }
        assert softmax["nodes"] == ["probabilities"]
    assert "'layer'" in ingot.call("inspect", bundle, "--steps").stdout


def test_a_grid_follows_the_real_size(ingot):
    g = Graph()
    model = g.model(y=g.ReduceSum(g.input("x", ["n"]), keepdims=0))
    bundle = ingot.compile(model, "--target", "cuda:sm_90")
    assert steps(ingot, bundle, n=100)[0]["blocks"] == 1
    assert steps(ingot, bundle, n=1 << 24)[0]["blocks"] >= 256


def test_steps_name_the_library(ingot):
    g = Graph()
    model = g.model(y=g.MatMul(g.input("x", ["rows", 1024]), g.weight(1024, 1024)))
    bundle = ingot.compile(model, "--target", "cuda:sm_90")
    assert [step["library"] for step in steps(ingot, bundle, rows=512)] == ["cublaslt"]


def test_tuning_covers_each_copy(ingot):
    bundle = ingot.compile(dense(), "--dim", "rows=@1@512", "--autotune")
    for rows in (1, 300):
        inputs = {"x": normal(rows, 64)}
        assert_close(ingot.run(bundle, inputs), evaluate(dense(), inputs))
