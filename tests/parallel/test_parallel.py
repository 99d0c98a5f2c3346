"""Several ranks give the one-device answer, in each mode."""

import subprocess
import sys

import numpy as np
import pytest

from tests.support.command import COMMAND, DEADLINE_SECONDS
from tests.support.graph import Graph, f32, i64, normal
from tests.support.parallel_networks import collectives, convolutional, transformer
from tests.support.training import compile_for_training, linear, noisy, read_log, samples, train

LEVELS = pytest.mark.parametrize("level", ["-O1", "-O0"])


def assert_same(actual, expected, tolerance=1e-5):
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(actual[name], value, tolerance, tolerance, err_msg=name)


def test_the_example(ingot):
    words = [sys.executable, "-m", "examples.sharded", "--folder", ingot.folder]
    result = subprocess.run(
        words,
        cwd=COMMAND.parents[2],
        env=ingot.environment,
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    forward = [line for line in result.stdout.splitlines() if "forward" in line]
    assert forward == ["  forward: reduce_scatter of 512 bytes in groups of 4"] * 2


@LEVELS
@pytest.mark.parametrize(("values", "mean"), [([1, 2, 6], 3), ([5], 5)])
def test_a_mean_counts_each_element_once(ingot, level, values, mean):
    g = Graph()
    model = g.model(y=g.ReduceMean(g.input("x", ["n"]), keepdims=0))
    assert ingot.evaluate(model, {"x": f32(values)}, "--devices", 2, level)["y"] == mean


@pytest.mark.parametrize("rows", [5, "rows"])
def test_five_rows_over_four_ranks(ingot, rows):
    g = Graph()
    x = g.Neg(g.input("x", [rows, 3]))
    model = g.model(cut=x, gathered=g.CumSum(x, np.int64(0)))
    bundle = ingot.compile(model, "--devices", 4)
    assert "all_gather" in collectives(ingot, bundle)
    expected = {"cut": -normal(5, 3), "gathered": -normal(5, 3).cumsum(axis=0)}
    assert_same(ingot.run(bundle, {"x": normal(5, 3)}), expected)


def test_nan_survives_a_maximum_across_ranks(ingot):
    g = Graph()
    model = g.model(y=g.ReduceMax(g.input("x", ["n", 3]), [0], keepdims=0))
    x = f32([[np.nan, 1, 2], [3, np.nan, 4]])
    y = ingot.evaluate(model, {"x": x}, "--devices", 3)["y"]
    np.testing.assert_array_equal(y, [np.nan, np.nan, 4])


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int8, np.uint32, np.int64])
def test_sums_of_every_width(ingot, dtype):
    g = Graph()
    model = g.model(y=g.ReduceSum(g.input("x", ["n", 2], dtype), [0], keepdims=0))
    x = np.arange(10).reshape(5, 2).astype(dtype)
    np.testing.assert_array_equal(ingot.evaluate(model, {"x": x}, "--devices", 2)["y"], [20, 25])


@pytest.mark.parametrize("pieces", [(), ("--accumulate", 2)])
def test_ranks_weigh_in_by_their_counted_labels(ingot, pieces):
    # The last class's bias has the gradient p - 1 for each label that names it, and p for others.
    data = {"x": np.zeros((12, 5), np.float32), "label": i64([2, 2, 2, 0, -100, -100] * 2)}
    flags = ("--batch-size", 6, "--steps", 1, "--lr", 1, "--no-shuffle", *pieces)
    one, two = (
        train(ingot, compile_for_training(ingot, linear(), "sgd", "--devices", n), data, *flags)
        for n in (1, 2)
    )
    assert_same(two.weights, one.weights)


def test_the_norm_counts_a_replicated_gradient_once(ingot):
    g = Graph()
    cut = g.Mul(g.input("x", ["batch", 2]), g.constant(f32([1, 2]), "a"), name="cut")
    whole = g.Mul(g.input("z", ["batch", 1]), g.constant(f32([1]), "b"))
    model = g.model(loss=g.Add(g.ReduceSum(cut, [1]), whole))
    flags = ("--devices", 2, "--shard", "cut=((1,2),(2,))", "--train", "*")
    bundle = compile_for_training(ingot, model, "sgd", *flags, loss="output:loss")
    data = {"x": f32([[3, 0]]), "z": f32([[4]])}
    run = train(ingot, bundle, data, "--steps", 1, "--lr", 1, "--clip-norm", 1)
    assert_same(run.weights, {**run.weights, "a": [1 - 3 / 5, 2], "b": [1 - 4 / 5]})


def test_batch_norm_takes_its_statistics_from_all_ranks(ingot):
    g = Graph()
    statistics = g.constant(f32([0]), "mean"), g.constant(f32([1]), "variance")
    y = g.BatchNormalization(g.input("x", ["batch", 1]), [1.5], [0.5], *statistics, momentum=0.0)
    bundle = compile_for_training(ingot, g.model(y=y), "sgd", "--devices", 2, loss="mse")
    x = f32([[1], [2], [3], [10]])
    weights = train(ingot, bundle, {"x": x, "label": x}, "--steps", 1).weights
    assert (weights["mean"], weights["variance"]) == (4, 12.5)


@pytest.mark.parametrize("slices", ["2,1", "1,2", "4,1", "1,4", "2,2"])
def test_dropout_draws_the_one_device_mask(ingot, slices):
    g = Graph()
    model = g.model(y=g.Dropout(g.input("x", ["n", 6]), 0.5, np.True_, seed=7, name="drop"))
    x = {"x": np.ones((5, 6), np.float32)}
    devices = np.prod([int(count) for count in slices.split(",")])
    y = ingot.evaluate(model, x, "--devices", devices, "--shard", f"drop=(({slices}),)")["y"]
    assert 0 < np.count_nonzero(y) < y.size
    np.testing.assert_array_equal(y, ingot.evaluate(model, x)["y"])


@pytest.mark.parametrize("batch", ["batch", 2])
def test_five_records_on_two_ranks_each_count_once(ingot, batch):
    one, two = (
        train(ingot, bundle, samples(5), "--batch-size", 2)
        for bundle in (
            compile_for_training(ingot, linear(batch), "sgd", "--devices", n) for n in (1, 2)
        )
    )
    assert two.logged("samples") == [2, 2, 1]
    assert not two.stderr
    assert_same(two.weights, one.weights)


def test_a_bad_label_is_named_whichever_rank_reads_it(ingot):
    data = samples(8)
    data["label"][7] = 3
    bundle = compile_for_training(ingot, linear(), "sgd", "--devices", 2)
    flags = ("--data", ingot.inputs_file(data), "--no-shuffle")
    message = ingot.call("train", bundle, *flags, status=2).stderr
    assert message.count("error") == 1
    assert "record 7" in message


def test_an_index_is_checked_against_the_whole_table(ingot):
    g = Graph()
    model = g.model(y=g.Gather(normal(70, 2), g.input("x", ["n"], np.int64), name="take"))
    bundle = ingot.compile(model, "--devices", 3, "--shard", "take=((3,1),(1,))")
    assert_same(ingot.run(bundle, {"x": i64([69, 0, -30])}), {"y": normal(70, 2)[[69, 0, -30]]})
    assert "node 'take': index 70 is out of range" in ingot.run_refusal(bundle, {"x": i64([70])})


def test_a_run_resumes_on_any_other_mesh(ingot):
    def bundle(*flags):
        return compile_for_training(ingot, noisy(width=1024), "adamw", *flags)

    data = ingot.inputs_file(samples(20))
    flags = ("--batch-size", 8, "--seed", 5)
    unbroken = train(ingot, bundle(), data, *flags, "--steps", 9)
    (ingot.folder / "log.jsonl").unlink()
    # Step 4 is one into the second epoch.
    meshes = {
        4: ("--mesh", "data=2,model=2", "--shard", "node0=((2,1),(1,2))"),
        5: ("--devices", 1),
        7: ("--devices", 3, "--shard-optimizer"),
        9: ("--devices", 2),
    }
    for steps, mesh in meshes.items():
        resuming = ("--steps", steps, "--checkpoint-dir", "checkpoints", "--keep", 9)
        run = train(ingot, bundle(*mesh), data, *flags, *resuming)
    assert len(list(ingot.folder.glob("checkpoints/step-00000004/shard-*"))) == 4
    assert [line["step"] for line in read_log(ingot.folder / "log.jsonl")] == [*range(1, 10)]
    np.testing.assert_allclose(run.logged("loss"), unbroken.logged("loss"), rtol=1e-4)
    assert_same(run.weights, unbroken.weights, tolerance=1e-3)


def test_sharding_the_optimizer_divides_its_state(ingot):
    plain, sharded = (
        compile_for_training(ingot, noisy(width=2048), "adamw", "--devices", 4, *flags)
        for flags in ((), ("--shard-optimizer",))
    )
    assert {"reduce_scatter", "all_gather"} <= set(collectives(ingot, sharded))
    before, after = (ingot.report("inspect", bundle) for bundle in (plain, sharded))
    assert after["weight_bytes_per_device"] == before["weight_bytes_per_device"]
    assert after["optimizer_bytes_per_device"] < 0.5 * before["optimizer_bytes_per_device"]


MODES = {
    "data": lambda strategy: ("--devices", 3),
    "semi-auto": lambda strategy: ("--mesh", "data=2,model=2", *strategy),
    "auto": lambda strategy: ("--devices", 4, "--parallel", "auto", "--dim", "batch=1..5"),
}


@pytest.mark.parametrize("build", [convolutional, transformer])
def test_networks_train_alike_in_each_mode(ingot, build):
    model, data, strategy = build()
    flags = ("--batch-size", 5, "--steps", 3, "--eval-data", ingot.inputs_file(data))
    expected = train(ingot, compile_for_training(ingot, model, "momentum"), data, *flags)
    for mode in MODES.values():
        bundle = compile_for_training(ingot, model, "momentum", *mode(strategy))
        run = train(ingot, bundle, data, *flags)
        assert collectives(ingot, bundle)
        assert run.summary["eval_loss"] == pytest.approx(expected.summary["eval_loss"], rel=1e-4)
        assert_same(run.weights, expected.weights, tolerance=1e-4)


def test_a_cache_stays_cut_between_calls(ingot):
    g = Graph()
    new = g.MatMul(g.input("x", [1, "n", 4]), normal(4, 6), name="project")
    cache = g.Concat(g.input("past", [1, "seen", 6]), new, axis=1)
    model = g.model(y=g.ReduceSum(cache, [1]), present=cache)
    flags = ("--state", "past=present", "--devices", 4, "--shard", "project=((1,1,1),(1,4))")
    bundle = ingot.compile(model, *flags)
    assert not collectives(ingot, bundle)
    calls = [normal(1, 3, 4), normal(1, 1, 4)]
    outputs = ingot.run_calls(bundle, [{"x": x} for x in calls])
    expected = np.concatenate(calls, axis=1).sum(axis=1, keepdims=True) @ normal(4, 6)
    assert_same(outputs[-1], {"y": expected})


def test_loops_and_sizes_from_data_run_whole(ingot):
    g = Graph()
    x = g.Tanh(g.input("x", ["n", 3]))
    body = g.subgraph()
    _, condition, carried = body.parameter(), body.parameter(), body.parameter()
    doubled = g.Loop(np.int64(3), "", x, body=body.body(condition, body.Add(carried, carried)))
    model = g.model(y=g.Neg(doubled), places=g.NonZero(g.Relu(x)))
    inputs = {"x": normal(5, 3)}
    assert_same(ingot.evaluate(model, inputs, "--devices", 2), ingot.evaluate(model, inputs))


def test_bench_and_verify_start_their_ranks(ingot):
    model, _, strategy = transformer()
    flags = ("--mesh", "data=2,model=2", *strategy)
    assert ingot.report("bench", ingot.compile(model, *flags), "--runs", 3)["devices"] == 4
    assert ingot.report("verify", ingot.model_file(model), *flags)["devices"] == 4
