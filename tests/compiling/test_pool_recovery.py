"""What a compile does about a kernel that fails every time."""

import json
import re
from pathlib import Path

import pytest

from tests.support import faults, networks, reference
from tests.support.graph import Graph, normal

pytestmark = pytest.mark.cold_cache

MODEL = networks.perceptron()
INPUTS = {"x": normal(3, 5)}
FUSED_FIRST_LAYER = "dot.*max"


def compile_and_check(ingot, model, inputs):
    """Returns the fallbacks in the bundle, and the compile's standard error."""
    result = ingot.call("compile", ingot.model_file(model), "-o", "model.ingot", "--json")
    reference.assert_close(ingot.run("model.ingot", inputs), reference.evaluate(model, inputs))
    fallbacks = ingot.report("inspect", "model.ingot")["fallbacks"]
    assert json.loads(result.stdout)["fallbacks"] == len(fallbacks)
    return fallbacks, result.stderr


def fail(ingot, *flags, model=MODEL, status=1):
    """Returns the error, and its reproducer."""
    result = ingot.call(
        "compile", ingot.model_file(model), "-o", "model.ingot", *flags, status=status
    )
    assert not result.stdout
    error = result.stderr.partition("error: ")[2]
    return error, Path(re.search("ingot replay (.+)", error)[1])


def test_failing_fusion_is_split(ingot):
    faults.inject(ingot, "crash", on=FUSED_FIRST_LAYER)
    (fallback,), stderr = compile_and_check(ingot, MODEL, INPUTS)
    assert "first_layer" in fallback["nodes"]
    assert "SIGKILL" in fallback["cause"]
    assert "split" in fallback["remedy"]
    assert "fallback for 'first_layer'" in stderr


def test_failing_operation_is_then_compiled_plainly(ingot):
    faults.inject(ingot, "crash", on="optimized.*max")
    (split, plain), _ = compile_and_check(ingot, MODEL, INPUTS)
    assert "without optimisation" in plain["remedy"]
    assert set(plain["nodes"]) < set(split["nodes"])


@pytest.mark.parametrize(
    ("network", "inputs", "on"),
    [
        (networks.encoder, networks.sentences(2, 9), "optimized.*attention"),
        (networks.decoder, networks.sentences(2, 9), "optimized"),
        (networks.cnn, {"image": normal(2, 3, 29, 23)}, "optimized"),
    ],
    ids=["attention", "all of a decoder", "all of a cnn"],
)
def test_every_kind_of_kernel_has_a_fallback(ingot, network, inputs, on):
    faults.inject(ingot, "refuse", on=on)
    fallbacks, _ = compile_and_check(ingot, network(), inputs)
    assert any("split" in fallback["remedy"] for fallback in fallbacks)


def test_fallback_does_not_outlast_its_cause(ingot):
    faults.inject(ingot, "crash", on=FUSED_FIRST_LAYER, times=3)
    assert compile_and_check(ingot, MODEL, INPUTS)[0]
    assert not compile_and_check(ingot, MODEL, INPUTS)[0]


def test_strict_makes_a_fallback_an_error(ingot):
    faults.inject(ingot, "crash", on=FUSED_FIRST_LAYER)
    error, _ = fail(ingot, "--strict")
    assert "--strict" in error
    assert "'first_layer'" in error


@pytest.mark.parametrize(
    ("fault", "flags", "cause"),
    [("crash", (), "SIGKILL"), ("hoard", ("--kernel-memory", "100M"), "--kernel-memory")],
)
def test_final_failure_says_everything_and_spares_the_old_bundle(
    ingot, tmp_path, fault, flags, cause
):
    (tmp_path / "model.ingot").write_text("old")
    faults.inject(ingot, fault, on="max")
    error, reproducer = fail(ingot, *flags)
    for part in ("kernel_", "'node2'", cause, "last words"):
        assert part in error
    assert (tmp_path / "model.ingot").read_text() == "old"

    again = ingot.call("replay", reproducer, *flags, status=1).stderr
    assert cause in again
    assert re.search(r"kernel_\w+", error)[0] in again


def test_deadline_that_nothing_meets_exits_with_3(ingot, tmp_path):
    ingot.environment["TMPDIR"] = str(tmp_path)
    error, _ = fail(ingot, "--kernel-timeout", "1us", status=3)
    assert "--kernel-timeout" in error


def test_replay_shows_each_stage(ingot):
    faults.inject(ingot, "refuse", on=FUSED_FIRST_LAYER)
    _, reproducer = fail(ingot, "--strict")
    del ingot.environment["INGOT_WORKER"]
    name = ingot.report("replay", reproducer)["kernel"]
    assert "scf.for" in ingot.call("replay", reproducer, "--emit", "mlir").stdout
    assert f"{name}:" in ingot.call("replay", reproducer, "--emit", "assembly").stdout


@pytest.mark.parametrize("text", ["", "hello", "// cpu:x86-64-v3 plain\nfunc.func @"])
def test_replay_refuses_other_files(ingot, tmp_path, text):
    (tmp_path / "other.mlir").write_text(text)
    assert "other.mlir" in ingot.call("replay", "other.mlir", status=2).stderr


def test_message_about_many_nodes_is_short(ingot):
    g = Graph()
    value = g.input("x", [8])
    for _ in range(50):
        value = g.Sin(value)
    faults.inject(ingot, "refuse")
    error, _ = fail(ingot, "--strict", model=g.model(y=value))
    assert error.count("'node") == 6
    assert re.search(r"and 4\d more", error)
