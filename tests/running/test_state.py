"""`--state`: outputs that stay in the context as the next call's inputs."""

import subprocess

import ingot as api
import numpy as np
import pytest

from tests.support.command import COMMAND, DEADLINE_SECONDS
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


def test_the_example_generates_what_a_model_without_a_cache_does(ingot):
    g = Graph()
    ids = g.input("input_ids", [1, "seq"], np.int64)
    x = g.Gather(g.weight(30, 8, deviation=1), ids)
    x = g.Add(x, g.Gather(g.weight(64, 8), g.input("position_ids", [1, "seq"], np.int64)))
    keys = g.Concat(g.input("past", [1, "past_seq", 8]), x, axis=1)
    mixed = g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(keys, perm=[0, 2, 1]))), keys)
    model = g.model(logits=g.MatMul(mixed, g.weight(8, 30)), present=keys)
    tokens = [3, 1, 4]
    for _ in range(12):
        whole = {"input_ids": i64([tokens]), "position_ids": i64([range(len(tokens))])}
        tokens.append(evaluate(model, whole | {"past": normal(1, 0, 8)})["logits"][0, -1].argmax())
    assert len(set(tokens[3:])) > 2

    bundle = ingot.compile(model, "--state", "past=present")
    command = [COMMAND.parent.parent / "examples" / "generate", bundle, "12", "3", "1", "4"]
    printed = subprocess.check_output(command, timeout=DEADLINE_SECONDS)
    assert [int(token) for token in printed.split()] == tokens[3:]
