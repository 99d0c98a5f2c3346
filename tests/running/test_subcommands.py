"""`ingot run`, `bench` and `inspect` on a good bundle."""

import numpy as np
import pytest

from tests.support import networks, reference
from tests.support.graph import normal


@pytest.mark.parametrize("order", ["C", "F"])
def test_run_takes_an_npy_file_for_each_input(ingot, tmp_path, order):
    model, x = networks.perceptron(), normal(4, 5)
    path = ingot.array_file(np.asarray(x, order=order))
    ingot.call("run", ingot.compile(model), "--input", f"x={path}", "-o", "y.npz")
    with np.load(tmp_path / "y.npz") as outputs:
        reference.assert_close(dict(outputs), reference.evaluate(model, {"x": x}))


def test_bench_reports_its_runs(ingot):
    bundle = ingot.compile(networks.encoder())
    inputs = ingot.inputs_file(networks.sentences(2, 30))
    report = ingot.report("bench", bundle, "--inputs", inputs, "--runs", 7, "--warmup", 1)
    assert report["runs"] == 7
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p99_ms"]
    assert report["load_ms"] > 0


def test_bench_makes_up_inputs(ingot):
    assert ingot.report("bench", ingot.compile(networks.perceptron(4)), "--runs", 3)["runs"] == 3


def test_inspect_describes_the_bundle(ingot):
    report = ingot.report("inspect", ingot.compile(networks.cnn(), "--dim", "batch=2"))
    assert [port["name"] for port in report["inputs"]] == ["image"]
    assert [port["name"] for port in report["outputs"]] == ["features", "logits"]
    assert (report["devices"], report["collectives"]) == (1, [])
    assert report["weight_bytes_per_device"] > 0


@pytest.mark.parametrize(
    ("network", "flags"),
    [(networks.cnn, ()), (networks.encoder, ("--dim", "seq=64"))],
    ids=["cnn", "encoder"],
)
def test_arena_is_little_more_than_what_is_alive_at_once(ingot, network, flags):
    report = ingot.report("inspect", ingot.compile(network(), "--dim", "batch=2", *flags))
    assert 0 < report["peak_live_bytes"] <= report["arena_bytes"] <= 1.2 * report["peak_live_bytes"]


@pytest.mark.parametrize("subcommand", ["compile", "run", "bench", "inspect"])
def test_help_shows_an_example(ingot, subcommand):
    assert f"ingot {subcommand} " in ingot.call(subcommand, "--help").stdout.partition("xample")[2]
