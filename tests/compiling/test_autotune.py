"""--autotune. Which blocking wins is a matter of time, so no test asks that."""

import numpy as np
import pytest

from tests.support.graph import Graph, normal

pytestmark = pytest.mark.cold_cache


def two_layers():
    g = Graph()
    hidden = g.Relu(g.MatMul(g.input("x", [40, 200]), normal(200, 130)))
    return g.model(y=g.MatMul(hidden, normal(130, 140)))


def tune(ingot, *flags):
    bundle = ingot.new_path(".ingot")
    return bundle, ingot.report("compile", ingot.model_file(two_layers()), "-o", bundle, *flags)


def test_tuning_changes_no_result_and_is_kept_in_the_cache(ingot):
    inputs = {"x": normal(40, 200)}
    bundle, report = tune(ingot, "--autotune")
    assert report["tuning"]["tuned"] == report["tuning"]["tunable"] == 2
    plain = ingot.evaluate(two_layers(), inputs)
    np.testing.assert_array_equal(ingot.run(bundle, inputs)["y"], plain["y"])

    again, repeated = tune(ingot, "--autotune")
    assert repeated["kernel_jobs"] == 0
    assert again.read_bytes() == bundle.read_bytes()


def test_a_short_budget_keeps_what_it_found(ingot):
    bundle, report = tune(ingot, "--autotune-budget", "1ms")
    assert (report["tuning"]["tuned"], report["tuning"]["tunable"]) == (1, 2)
    assert ingot.run(bundle, {"x": normal(40, 200)})["y"].shape == (40, 140)


@pytest.mark.parametrize(
    "limits", [(16, 1, 1, "true"), (96, 24, 16, "false"), (4608, 1024, 1, "true")], ids=str
)
def test_any_blocking_gives_the_same_bits(ingot, limits):
    blocking = "#ingot.blocking<depth = {}, rows = {}, tiles = {}, prefetch = {}>".format(*limits)
    inputs, folder = {"x": normal(40, 200)}, ingot.new_path("")
    plain = ingot.run(ingot.compile(two_layers(), "--dump-ir", folder), inputs)
    text = min(folder.glob("*.mlir")).read_text()
    lines = [
        line.replace(" : (", f" {{ingot.blocking = {blocking}}} : (") if ".dot" in line else line
        for line in text.splitlines(keepends=True)
    ]
    assert "".join(lines) != text
    min(folder.glob("*.mlir")).write_text("".join(lines))
    blocked = ingot.compile(min(folder.glob("*.mlir")))
    np.testing.assert_array_equal(ingot.run(blocked, inputs)["y"], plain["y"])


def test_a_target_that_does_not_run_here_is_left_untuned(ingot):
    ingot.environment["INGOT_MAX_CPU"] = "x86-64-v2"
    flags = ("-o", ingot.new_path(".ingot"), "--target", "cpu:x86-64-v3", "--autotune")
    result = ingot.call("compile", ingot.model_file(two_layers()), *flags)
    assert "cpu:x86-64-v3 is not tuned" in result.stderr


def test_a_kernel_that_is_too_large_to_time_is_left_untuned(ingot):
    g = Graph()
    model = g.model(y=g.MatMul(g.input("x", ["rows", 200]), normal(200, 130)))
    flags = ("-o", ingot.new_path(".ingot"), "--autotune", "--dim", "rows=@10000000")
    result = ingot.call("compile", ingot.model_file(model), *flags)
    assert "left 1 contraction untuned" in result.stderr
    assert "cannot time" not in result.stderr
    assert ingot.report("compile", ingot.model_file(model), *flags)["tuning"]["tuned"] == 0


def test_a_budget_must_be_a_duration(ingot):
    assert "--autotune-budget" in ingot.compile_refusal(two_layers(), "--autotune-budget", "soon")
