"""`--state`: outputs that stay in the context as the next call's inputs."""

import ingot as api
import numpy as np
import pytest

from tests.support.graph import Graph, f32, i64, normal
from tests.support.reference import assert_close, evaluate


def attention_with_cache():
    g = Graph()
    x = g.input("x", ["batch", 2, "seq", 8])
    present = {
        f"present.{kind}": g.Concat(
            g.input(f"past.{kind}", ["batch", 2, "past", 8]), g.MatMul(x, g.weight(8, 8)), axis=2
        )
        for kind in ("key", "value")
    }
    scores = g.MatMul(x, g.Transpose(present["present.key"], perm=[0, 1, 3, 2]))
    scores = g.Add(scores, g.input("bias", ["total"]))
    return g.model(y=g.MatMul(g.Softmax(scores), present["present.value"]), **present)


@pytest.mark.parametrize("level", [(), ("-O0",)], ids=["fused", "O0"])
def test_a_cache_gives_what_feeding_it_back_does(ingot, level):
    model = attention_with_cache()
    calls, expected = [], []
    past = {"past.key": normal(3, 2, 0, 8), "past.value": normal(3, 2, 0, 8)}
    for seq in (5, 1, 1, 200, 1):
        total = past["past.key"].shape[2] + seq
        calls.append({"x": normal(3, 2, seq, 8) + f32(total / 100), "bias": normal(total)})
        outputs = evaluate(model, calls[-1] | past)
        past = {"past.key": outputs["present.key"], "past.value": outputs["present.value"]}
        expected.append({"y": outputs["y"]})
    bundle = ingot.compile(model, "--state", "past.*=present.*", *level)
    for actual, wanted in zip(ingot.run_calls(bundle, calls), expected, strict=True):
        assert_close(actual, wanted)


def test_a_cache_grows_in_place(ingot, tmp_path):
    ingot.compile(attention_with_cache(), "--state", "past.*=present.*", "--dump-ir", tmp_path)
    final = max(tmp_path.glob("[0-9]*.mlir")).read_text()
    assert final.count("ingot.append") == 2
    assert "ingot.concat" not in final.partition("@predict")[2]


def test_a_state_of_fixed_size_starts_at_zero_and_may_be_an_output(ingot):
    g = Graph()
    x, older, old = g.input("x", [2]), g.input("older", [2]), g.input("old", [2])
    model = g.model(y=older, next_older=old, next_old=g.Add(old, x))
    bundle = ingot.compile(model, "--state", "old*=next_old*")
    outputs = ingot.run_calls(bundle, [{"x": f32([k, -k])} for k in (1, 2, 3, 4)])
    assert [output["y"].tolist() for output in outputs] == [[0, 0], [0, 0], [1, -1], [3, -3]]


def fixed_cache(length):
    """Writes a token, and then reads a row, which may fail."""
    g = Graph()
    written = g.ScatterND(
        g.input("past", [length, 8]), g.input("at", [1, 1], np.int64), g.input("token", [1, 8])
    )
    return g.model(present=written, y=g.Gather(written, g.input("rows", [3], np.int64)))


def test_a_token_costs_the_same_in_a_cache_of_any_size(ingot):
    bundles = [ingot.compile(fixed_cache(n), "--state", "past=present") for n in (64, 1 << 20)]
    small, large = (ingot.report("inspect", bundle, "--steps")["steps"] for bundle in bundles)
    assert [step["bytes"] for step in small] == [step["bytes"] for step in large]


def test_a_failed_call_undoes_its_update_of_a_fixed_cache(ingot):
    model = api.load(ingot.compile(fixed_cache(64), "--state", "past=present"))

    def write(at, value, rows=(0, 1, 2)):
        inputs = {"at": i64([[at]]), "token": f32([[value] * 8]), "rows": i64(rows)}
        return model.run(inputs)["y"][:, 0].tolist()

    assert write(1, 5) == [0, 5, 0]
    for at, rows in [(1, (0, 1, 64)), (-64, (0, 1, 64)), (64, (0, 1, 2))]:
        with pytest.raises(api.BadInputError, match="64"):
            write(at, 7, rows)
    assert write(2, 9) == [0, 5, 9]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("past", "is not INPUT=OUTPUT"),
        ("cache.*=present.*", "no input of the model matches 'cache.*'"),
        ("past.*=future.*", "no output 'future.key' for 'past.key'"),
        ("past.*=present.key", "the same number of *"),
        ("bias=y", "output 'y' is f32[batch, 2, seq, 8], but input 'bias' is"),
    ],
)
def test_bad_pairs_are_refused(ingot, pattern, message):
    assert message in ingot.compile_refusal(attention_with_cache(), "--state", pattern)


def history(*more_states):
    """Returns all that it has been given."""
    g = Graph()
    x = g.input("x", ["batch", "seq", 3])
    present = g.Concat(g.input("past", ["batch", "length", 3]), x, axis=1)
    more = {f"present{name}": update(g, x) for name, update in more_states}
    return g.model(y=g.Neg(present), present=present, **more)


@pytest.mark.parametrize(
    "flags", [(), ("-O0",), ("--devices", "2", "--dim", "batch=2")], ids=["fused", "O0", "ranks"]
)
def test_states_are_copied_and_truncated(ingot, flags):
    model = api.load(ingot.compile(history(), "--state", "past=present", *flags))
    first, second = api.Context(model), api.Context(model)
    tokens = normal(2, 9000, 3)

    def check(holder, positions, expected):
        outputs = holder.run({"x": tokens[:, positions]})
        np.testing.assert_array_equal(-outputs["y"], tokens[:, expected])

    check(first, range(9000), range(9000))
    check(second, [7], [7])
    second.copy_state_from(first)
    second.truncate_state(2)
    check(second, [5, 6], [0, 1, 5, 6])
    check(first, [1], [*range(9000), 1])
    model.copy_state_from(second)
    check(model, [8], [0, 1, 5, 6, 8])
    with pytest.raises(api.BadInputError, match="have 5 positions, and cannot be truncated to 6"):
        model.truncate_state(6)
    model.truncate_state(0)
    check(model, [3], [3])
    first.copy_state_from(api.Context(model))
    check(first, [4], [4])


def test_a_state_that_would_remember_is_copied_but_not_truncated(ingot):
    total = ("_sum", lambda g, x: g.Add(g.input("past_sum", [1, 1, 1]), g.ReduceSum(x)))
    bundle = ingot.compile(history(total), "--state", "past*=present*")
    model = api.load(bundle)
    model.run({"x": normal(1, 4, 3)})
    with pytest.raises(api.BadInputError, match="state 'past_sum' cannot be truncated"):
        model.truncate_state(2)
    context = api.Context(model)
    context.copy_state_from(model)
    assert context.run({"x": normal(1, 1, 3)})["y"].shape == (1, 5, 3)
    with pytest.raises(api.BadInputError, match="contexts of one loaded model"):
        context.copy_state_from(api.load(bundle))
