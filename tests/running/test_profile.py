"""`ingot bench --kernels`, `--unfused` and `--trace`. No test sets a target for a time."""

import itertools
import json

import numpy as np
import pytest

from tests.support.graph import Graph, f32, i64
from tests.support.perceptron import SPLIT_PERCEPTRON, perceptron


def profile(ingot, bundle, *flags):
    return ingot.report("bench", bundle, "--kernels", "--runs", 5, "--threads", 1, *flags)


def kernel_of(report, node):
    (kernel,) = [kernel for kernel in report["kernels"] if node in kernel["nodes"]]
    return kernel


def test_a_kernel_has_its_work_its_rates_and_its_share_of_the_roofline(ingot):
    bundle = ingot.compile(perceptron())
    report = profile(ingot, bundle, "--dim", "batch=48")
    assert report["dimensions"] == {"batch": 48}
    up = kernel_of(report, "up")
    assert up["nodes"] == ["up", "relu"]
    assert up["operations"] == 48 * 256 * (2 * 64 + 1)
    assert up["bytes"] == 4 * (48 * 64 + 64 * 256 + 48 * 256)
    assert up["p10_ms"] <= up["median_ms"] <= up["p90_ms"]
    assert up["gflops"] == pytest.approx(up["operations"] / up["median_ms"] / 1e6)
    assert up["gb_per_s"] == pytest.approx(up["bytes"] / up["median_ms"] / 1e6)

    roofline = report["roofline"]
    sizes = [each["bytes"] for each in roofline["bandwidths"]]
    assert sizes == [16384, 32768, 65536, 131072]
    shares = {
        "compute": up["gflops"] / roofline["peak_gflops"],
        "memory": up["gb_per_s"] / roofline["bandwidths"][sizes.index(65536)]["gb_per_s"],
    }
    assert up["roofline_share"] == pytest.approx(shares[up["bound"]])
    assert up["roofline_share"] == pytest.approx(max(shares.values()))

    text = ingot.call("bench", bundle, "--kernels", "--runs", 2).stdout
    assert all(word in text for word in ("p10..p90", "GFLOP/s", "GB/s within", "up, relu"))


def test_a_kernel_is_charged_only_what_it_reads(ingot):
    g = Graph()
    x = g.input("x", ["n", 100])
    rows = g.input("rows", [3], np.int64)
    image = g.input("image", [1, 32, 8, 8])
    model = g.model(
        sliced=g.Neg(g.Slice(x, [10], [30], [1], name="slice")),
        gathered=g.Gather(g.weight(1000, 16), rows, name="gather"),
        spread=g.Add(x, g.weight(100), name="add"),
        strided=g.Conv(image, g.weight(64, 32, 1, 1), strides=[2, 2], name="conv"),
    )
    report = profile(ingot, ingot.compile(model), "--dim", "n=7")
    assert kernel_of(report, "slice")["bytes"] == 4 * 2 * 7 * 20
    assert kernel_of(report, "gather")["bytes"] == 8 * 3 + 4 * 2 * 3 * 16
    assert kernel_of(report, "gather")["operations"] == 0
    assert kernel_of(report, "add")["bytes"] == 4 * (2 * 7 * 100 + 100)
    (conv,) = [kernel for kernel in report["kernels"] if kernel["anchor"] == "contraction"]
    assert conv["operations"] == 2 * 16 * 32 * 64
    assert conv["bytes"] == 4 * (16 * 32 + 32 * 64 + 16 * 64)


def test_work_is_summed_over_the_iterations_of_a_loop(ingot):
    g = Graph()
    body = g.subgraph()
    _, going, carried = body.parameter(), body.parameter(), body.parameter()
    turn = body.body(going, body.Sin(carried, name="sine"))
    model = g.model(y=g.Loop(g.input("turns", [], np.int64), "", g.input("x", [50]), body=turn))
    bundle = ingot.compile(model)
    for turns in (0, 6):
        inputs = ingot.inputs_file({"turns": i64(turns), "x": f32(np.ones(50))})
        sine = kernel_of(profile(ingot, bundle, "--inputs", inputs), "sine")
        assert (sine["calls"], sine.get("operations", 0)) == (turns, 50 * turns)


def test_the_gain_is_over_the_same_nodes_in_an_unfused_bundle(ingot):
    fused, unfused = ingot.compile(perceptron()), ingot.compile(perceptron(), "-O0")
    report = profile(ingot, fused, "--unfused", unfused)
    for kernel in report["kernels"]:
        assert 0 < kernel["gain_p10"] <= kernel["gain"] <= kernel["gain_p90"]
    assert report["unfused"]["unmatched_ms"] == 0

    once = ingot.report("bench", fused, "--kernels", "--unfused", unfused, "--runs", 1)
    for kernel in once["kernels"]:
        assert kernel["gain"] == pytest.approx(kernel["unfused_ms"] / kernel["median_ms"])
    assert sum(kernel["unfused_ms"] for kernel in once["kernels"]) < once["unfused"]["unfused_ms"]
    assert (
        "a gain of"
        in ingot.call("bench", fused, "--kernels", "--unfused", unfused, "--runs", 1).stdout
    )


@pytest.mark.parametrize(
    ("model", "flags", "complaint"),
    [
        (perceptron(activation="Tanh"), (), "another model"),
        (perceptron(), ("--devices", 2), "other devices"),
        (perceptron(), ("--target", "cpu:x86-64-v2"), "is for cpu:x86-64-v2"),
    ],
    ids=["model", "mesh", "target"],
)
def test_an_unlike_unfused_bundle_is_refused(ingot, model, flags, complaint):
    fused, other = ingot.compile(perceptron()), ingot.compile(model, "-O0", *flags)
    assert complaint in ingot.call("bench", fused, "--kernels", "--unfused", other, status=2).stderr


def read_trace(path):
    """The slices of each (process, thread), by their names. Checks that they nest."""
    events = json.loads(path.read_text())["traceEvents"]
    names = {(e["name"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    tracks = {}
    for event in (event for event in events if event["ph"] == "X"):
        track = names["process_name", event["pid"]], names["thread_name", event["tid"]]
        tracks.setdefault(track, []).append(event)
    for slices in tracks.values():
        for earlier, later in itertools.combinations(slices, 2):
            assert earlier["ts"] <= later["ts"]
            assert end_of(earlier) <= round(later["ts"], 3) or end_of(later) <= end_of(earlier)
    return tracks


def end_of(event):
    return round(event["ts"] + event["dur"], 3)


def test_a_trace_shows_calls_kernels_and_the_tasks_of_threads(ingot):
    bundle, path = ingot.compile(perceptron()), ingot.new_path(".json")
    ingot.call("bench", bundle, "--dim", "batch=2048", "--threads", 2, "--runs", 1, "--trace", path)
    tracks = read_trace(path)
    # A thread that gets no processor takes no tasks.
    assert set(tracks) <= {("rank 0", "thread 0"), ("rank 0", "thread 1")}
    main = tracks["rank 0", "thread 0"]
    assert [event["name"] for event in main if event["cat"] != "tasks"] == 3 * [
        "predict",
        "contraction: up",
        "contraction: down",
    ]
    tasks = [event for slices in tracks.values() for event in slices if event["cat"] == "tasks"]
    counts = [
        sum(task["args"]["tasks"] for task in tasks if kernel["ts"] <= task["ts"] < end_of(kernel))
        for kernel in main
        if kernel["cat"] == "kernel"
    ]
    assert min(counts) > 1
    assert counts == 3 * counts[:2]

    refused = ingot.call("bench", bundle, "--trace", ingot.folder / "absent/trace.json", status=2)
    assert "absent/trace.json" in refused.stderr


def test_ranks_write_one_trace_with_their_collectives(ingot):
    bundle, path = ingot.compile(perceptron(), *SPLIT_PERCEPTRON), ingot.new_path(".json")
    unfused = ingot.compile(perceptron(), *SPLIT_PERCEPTRON, "-O0")
    report = profile(ingot, bundle, "--dim", "batch=8", "--trace", path, "--unfused", unfused)
    assert kernel_of(report, "up")["operations"] == 8 * 128 * (2 * 64 + 1)
    assert kernel_of(report, "up")["gain"] > 0

    tracks = read_trace(path)
    (declared,) = ingot.report("inspect", bundle, "--dim", "batch=8")["collectives"]
    first, second = tracks["rank 0", "collectives 0"], tracks["rank 1", "collectives 0"]
    assert len(first) == 3
    for mine, theirs in zip(first, second, strict=True):
        assert (mine["name"], mine["args"]["bytes"]) == (declared["kind"], declared["bytes"])
        # Neither can have the sum before the other has given its part.
        assert mine["ts"] < end_of(theirs)
        assert theirs["ts"] < end_of(mine)
