"""Tensors on the GPU, the caller's buffers and the caller's stream, through the Python package."""

import os
from pathlib import Path

import ingot as api
import numpy as np
import pytest

from tests.cuda import mocks
from tests.cuda.emulated_bundle import EmulatedBundle
from tests.cuda.mock_gpu import Gpu, Tensor, in_new_process
from tests.support.graph import Graph, i64, normal

TABLE = normal(6, 8)
X, IDS = normal(3, 8), i64([5, 0, 2])


def network():
    g = Graph()
    x, ids = g.input("x", ["n", 8]), g.input("ids", ["n"], np.int64)
    y = g.Relu(g.Add(x, g.Gather(g.constant(TABLE), ids, name="lookup")))
    return g.model(y=y, total=g.ReduceSum(g.Softmax(y), [0]), same=x)


def expected(x, ids=IDS):
    y = np.maximum(x + TABLE[ids], 0)
    return {
        "y": y,
        "total": (np.exp(y) / np.exp(y).sum(1, keepdims=True)).sum(0, keepdims=True),
        "same": x,
    }


def assert_right(gpu, outputs, x, ids=IDS):
    for name, wanted in expected(x, ids).items():
        np.testing.assert_allclose(gpu.download(outputs[name], wanted), wanted, 1e-5, err_msg=name)


def count(event):
    return sum(line.split()[0] == event for line in mocks.events(os.environ))


def outputs_stay_on_the_gpu_and_outlive_later_runs(bundle):
    gpu, model = Gpu(), api.load(bundle)
    results = []
    for scale in range(1, 5):
        inputs = {"x": gpu.upload(scale * X), "ids": IDS}
        gpu.wait()
        results.append(model.run(inputs))
    assert (results[0]["y"].shape, results[0]["y"].type) == ((3, 8), "f32")
    with pytest.raises(TypeError, match="on a GPU"):
        np.asarray(results[0]["y"])
    again = model.run({"x": results[0]["y"], "ids": IDS})
    del model
    assert_right(gpu, again, expected(X)["y"])
    for scale, outputs in enumerate(results, 1):
        assert_right(gpu, outputs, scale * X)


def a_run_on_a_stream_follows_it_and_does_not_wait(bundle):
    gpu, model = Gpu(), api.load(bundle)
    out = {name: gpu.upload(0 * y) for name, y in expected(X).items()}
    for scale in range(1, 5):
        inputs = {"x": gpu.upload(scale * X), "ids": gpu.upload(IDS)}
        waits = count("wait")
        outputs = model.run(inputs, out=out, stream=gpu.stream)
        # The first run allocates.
        assert scale == 1 or count("wait") == waits
        assert outputs["y"] is out["y"]
        assert_right(gpu, outputs, scale * X)
    assert count("replay") > 0
    model.wait()


def unaligned_tensors_and_results_on_another_stream_are_right(bundle):
    gpu, model = Gpu(), api.load(bundle)
    inputs = {"x": gpu.upload(X, offset=4), "ids": gpu.upload(IDS, offset=8)}
    out = {"y": gpu.upload(0 * X, offset=4)}
    gpu.wait()
    outputs = model.run(inputs, out=out, stream=gpu.new_stream())
    gpu.download(outputs["total"], expected(X)["total"])
    assert_right(gpu, outputs, X)


def a_bad_index_on_a_stream_is_reported_later(bundle):
    gpu, model = Gpu(), api.load(bundle)
    model.run({"x": gpu.upload(X), "ids": gpu.upload(i64([0, 6, 1]))}, stream=gpu.stream)
    with pytest.raises(api.BadInputError, match=r"earlier run on a stream.*'lookup'.*index 6"):
        model.wait()
    assert_right(gpu, model.run({"x": gpu.upload(X), "ids": IDS}, stream=gpu.stream), X)
    model.wait()


def bad_arguments_are_refused_before_any_launch(bundle):
    other, gpu = Gpu(1), Gpu()
    model = api.load(bundle)
    x = gpu.upload(X)
    inputs = {"x": x, "ids": IDS}
    elsewhere = Tensor(X.copy(), x.address + 4096, 1)
    for message, arguments in {
        "input 'x' is on GPU 1": {"inputs": inputs | {"x": elsewhere}},
        "'y' is on GPU 1": {"out": {"y": elsewhere}},
        r"'y' is f32\[3, ?8\], and its buffer f32\[2, ?8\]": {"out": {"y": gpu.upload(X[:2])}},
        "overlaps input 'x'": {"out": {"total": Tensor(X[:1].copy(), x.address + 32, 0)}},
        "another CUDA context": {"stream": other.stream},
        "stream takes a CUDA stream": {"stream": "default"},
        "per-thread": {"stream": 2},
    }.items():
        with pytest.raises(api.BadInputError, match=message):
            model.run(**{"inputs": inputs} | arguments)
    assert count("launch") == 0
    assert_right(gpu, model.run(inputs, stream=gpu.stream), X)


def the_callers_context_stays_current(bundle):
    gpu = Gpu()
    model = api.load(bundle, device=1)
    assert gpu.is_current()
    for _ in range(3):
        np.testing.assert_allclose(model.run({"x": X, "ids": IDS})["y"], expected(X)["y"], 1e-6)
        assert gpu.is_current()
    with pytest.raises(api.BadInputError, match="index 9"):
        model.run({"x": X, "ids": i64([9, 9, 9])})
    del model
    assert gpu.is_current()


@pytest.mark.parametrize(
    "scenario",
    [
        outputs_stay_on_the_gpu_and_outlive_later_runs,
        a_run_on_a_stream_follows_it_and_does_not_wait,
        unaligned_tensors_and_results_on_another_stream_are_right,
        a_bad_index_on_a_stream_is_reported_later,
        bad_arguments_are_refused_before_any_launch,
        the_callers_context_stays_current,
    ],
)
def test_on_a_gpu(ingot, scenario):
    bundle = EmulatedBundle(ingot, network())
    bundle.install(libraries=True)
    in_new_process(ingot.environment | {"INGOT_MOCK_GPUS": "90 90"}, scenario, Path(bundle.path))


def run_on_new_tensors(bundle, weights):
    gpu, model = Gpu(), api.load(bundle)
    for scale in range(1, 13):
        y = model.run({"x": gpu.upload(scale * X)}, stream=gpu.stream)["y"]
        wanted = np.tanh(scale * X @ weights) @ weights.T
        np.testing.assert_allclose(gpu.download(y, wanted), wanted, atol=1e-4)
    return count("replay")


def test_a_library_that_reads_ever_new_tensors_leaves_the_rest_a_graph(ingot):
    g, weights = Graph(), normal(8, 512) / 30
    hidden = g.Tanh(g.MatMul(g.input("x", ["n", 8]), weights))
    bundle = EmulatedBundle(ingot, g.model(y=g.MatMul(hidden, weights.T.copy())))
    bundle.install(libraries=True)
    assert in_new_process(ingot.environment, run_on_new_tensors, bundle.path, weights) >= 8
    assert bundle.work().count("cublaslt") >= 12


@pytest.mark.parametrize("offset", [0, 1])
def test_a_cpu_writes_into_the_callers_buffers(ingot, offset):
    model = api.load(ingot.compile(network()))
    for scale in (1, 2):
        wanted = expected(scale * X)
        memory = {name: np.full(y.size + 2, np.nan, np.float32) for name, y in wanted.items()}
        out = {name: memory[name][offset:][: y.size].reshape(y.shape) for name, y in wanted.items()}
        outputs = model.run({"x": scale * X, "ids": IDS}, out=out)
        for name, y in wanted.items():
            assert outputs[name] is out[name]
            np.testing.assert_allclose(out[name], y, 1e-5)
            assert np.isnan(memory[name]).sum() == 2
    # A run without buffers leaves the last ones alone.
    np.testing.assert_allclose(model.run({"x": X, "ids": IDS})["y"], expected(X)["y"], 1e-6)
    np.testing.assert_allclose(out["y"], wanted["y"], 1e-6)


def test_a_cpu_refuses_buffers_that_do_not_suit(ingot):
    model = api.load(ingot.compile(network()))
    x, y = X.copy(), np.zeros_like(X)
    read_only = np.broadcast_to(y, y.shape)
    for message, arguments in {
        "overlaps input 'x'": {"out": {"y": x}},
        "overlaps that for output": {"out": {"y": y, "same": y}},
        "and its buffer f64": {"out": {"y": y.astype(np.float64)}},
        "unknown output 'z'": {"out": {"z": y}},
        "contiguous": {"out": {"y": np.zeros((8, 3), np.float32).T}},
        "read-only|writable": {"out": {"y": read_only}},
        "stream": {"stream": 1},
        "GPU 0": {"out": {"y": Tensor(y, 4096, 0)}},
    }.items():
        with pytest.raises(api.BadInputError, match=message):
            model.run({"x": x, "ids": IDS}, **arguments)
    assert not y.any()
