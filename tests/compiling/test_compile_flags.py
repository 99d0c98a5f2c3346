"""What each flag of `ingot compile` does to the bundle."""

import pytest
from numpy.testing import assert_array_equal

from tests.support import networks, reference
from tests.support.command import TARGETS
from tests.support.graph import Graph, f32, normal

MODEL = networks.perceptron()


def assert_runs(ingot, bundle, batch):
    inputs = {"x": normal(batch, 5)}
    reference.assert_close(ingot.run(bundle, inputs), reference.evaluate(MODEL, inputs))


def scaled_input():
    g = Graph()
    return g.model(y=g.Mul(g.input("x", [2]), g.input("scale", [2])))


def test_dim_fixes_a_dimension(ingot):
    bundle = ingot.compile(MODEL, "--dim", "batch=4")
    assert_runs(ingot, bundle, 4)
    assert "'x'" in ingot.run_refusal(bundle, {"x": normal(3, 5)})


def test_dim_bounds_a_dimension(ingot):
    bundle = ingot.compile(MODEL, "--dim", "batch=2..37")
    for batch in (2, 37):
        assert_runs(ingot, bundle, batch)
    for batch in (1, 38):
        assert "batch" in ingot.run_refusal(bundle, {"x": normal(batch, 5)})


def test_shape_fixes_an_input_with_unnamed_dimensions(ingot):
    bundle = ingot.compile(networks.perceptron(batch=None), "--shape", "x=6,5")
    assert_runs(ingot, bundle, 6)
    assert "'x'" in ingot.run_refusal(bundle, {"x": normal(3, 5)})


def test_bind_makes_an_input_a_constant(ingot):
    bundle = ingot.compile(scaled_input(), "--bind", f"scale={ingot.array_file(f32([2, 3]))}")
    assert_array_equal(ingot.run(bundle, {"x": f32([10, 20])})["y"], [20, 60])
    assert "'scale'" in ingot.run_refusal(bundle, {"x": f32([10, 20]), "scale": f32([1, 1])})


def test_bind_checks_the_name_and_the_shape(ingot):
    array = ingot.array_file(f32([1, 2, 3]))
    assert "'scale'" in ingot.compile_refusal(scaled_input(), "--bind", f"scale={array}")
    assert "offset" in ingot.compile_refusal(scaled_input(), "--bind", f"offset={array}")


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--dim", "sequence=4", "sequence"),
        ("--dim", "batch", "--dim"),
        ("--dim", "batch=many", "many"),
        ("--dim", "batch=-1", "-1"),
        ("--dim", "batch=9..2", "9..2"),
        ("--shape", "image=1,5", "image"),
        ("--shape", "x=1,five", "five"),
        ("--shape", "x=1,5,1", "'x'"),
        ("--bind", "x=absent.npy", "absent.npy"),
        ("--target", "cpu:z80", "z80"),
        ("--no-such-flag", "1", "--no-such-flag"),
    ],
)
def test_bad_flag_is_named(ingot, flag, value, cause):
    assert cause in ingot.compile_refusal(MODEL, flag, value)


def test_o0_leaves_operations_unfused(ingot):
    model = ingot.model_file(MODEL)
    fused = ingot.report("compile", model, "-o", "fused.ingot")
    unfused = ingot.report("compile", model, "-o", "unfused.ingot", "-O0")
    assert fused["kernels"] == 2
    assert unfused["kernels"] >= 5
    assert_runs(ingot, "unfused.ingot", 3)


def test_bundle_for_several_targets_runs_on_each(ingot, target):
    bundle = ingot.compile(MODEL, *(word for name in TARGETS for word in ("--target", name)))
    assert sorted(ingot.report("inspect", bundle)["targets"]) == sorted(TARGETS)
    ingot.environment["INGOT_MAX_CPU"] = target.removeprefix("cpu:")
    assert_runs(ingot, bundle, 3)


def test_dump_ir_shows_the_graph_after_each_pass(ingot, tmp_path):
    ingot.compile(MODEL, "--dump-ir", tmp_path / "ir")
    dumps = [path.read_text() for path in sorted((tmp_path / "ir").glob("*.mlir"))]
    assert len(set(dumps)) > 1
    assert "first_layer" in dumps[0]


def test_a_second_dump_replaces_the_first(ingot, tmp_path):
    for flags in ((), ("--precision", "bf16"), ("-O0",)):
        ingot.compile(MODEL, "--dump-ir", tmp_path / "ir", *flags)
    assert len(list((tmp_path / "ir").glob("*-plan-memory.mlir"))) == 1


def test_dumped_graph_compiles(ingot, tmp_path):
    ingot.compile(MODEL, "--dump-ir", tmp_path / "ir")
    assert_runs(ingot, ingot.compile(min((tmp_path / "ir").glob("*.mlir"))), 3)


@pytest.mark.cold_cache
def test_json_counts_kernels_and_cache_hits(ingot):
    command = ("compile", ingot.model_file(networks.encoder()), "-o", "encoder.ingot")
    cold, warm = ingot.report(*command), ingot.report(*command)
    # The two layers have equal kernels, which compile once.
    assert 0 < cold["unique_kernels"] < cold["kernels"]
    assert (cold["cache_hits"], cold["retries"], cold["fallbacks"]) == (0, 0, 0)
    assert cold["jobs"] > 0
    assert 0 < cold["phases"]["kernels"] <= cold["seconds"]
    assert warm["cache_hits"] == warm["unique_kernels"] == cold["unique_kernels"]
