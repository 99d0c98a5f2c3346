"""`ingot compile` for CUDA targets, and --precision."""

import numpy as np
import pytest

from tests.support import networks, reference
from tests.support.graph import Graph, f32, normal

MODEL = networks.perceptron()


def test_targets_mix_and_each_has_its_own_kernels(ingot, tmp_path):
    targets = ["cuda:sm_80", "cpu:x86-64-v2", "cuda:sm_89"]
    flags = [word for target in targets for word in ("--target", target)]
    bundle = ingot.compile(MODEL, *flags, "--dump-ir", tmp_path / "ir")
    assert ingot.report("inspect", bundle)["targets"] == targets
    assert ingot.compile(MODEL, *flags, "--no-cache", "-j", 1).read_bytes() == bundle.read_bytes()

    sources = list((tmp_path / "ir").rglob("*.cu"))
    assert sorted(path.parent.name for path in sources) == ["sm_80"] * 2 + ["sm_89"] * 2
    for path in sources:
        assert path.stem in path.read_text()
        assert "#include" not in path.read_text()


@pytest.mark.cold_cache
def test_a_warm_compile_runs_no_job(ingot):
    command = ("compile", ingot.model_file(MODEL), "-o", "out.ingot", "--target", "cuda:sm_90")
    cold, warm = ingot.report(*command), ingot.report(*command)
    assert (cold["kernel_jobs"], warm["kernel_jobs"], warm["cache_hits"]) == (2, 0, 2)


@pytest.mark.parametrize("target", ["cuda:sm_75", "cuda:sm_91", "cuda:sm_90a", "cuda"])
def test_an_unknown_gpu_is_refused_with_a_choice(ingot, target):
    message = ingot.compile_refusal(MODEL, "--target", target)
    assert target in message
    assert "cuda:sm_80" in message


def test_a_broken_nvrtc_stops_only_a_cuda_target(ingot, tmp_path):
    (tmp_path / "libnvrtc.so.13").write_text("not a library")
    ingot.environment["INGOT_CUDA_PATH"] = str(tmp_path)
    command = ("compile", ingot.model_file(MODEL), "-o", "out.ingot")
    message = ingot.call(*command, "--target", "cuda:sm_90", status=1).stderr
    assert "libnvrtc.so.13" in message
    assert "INGOT_CUDA_PATH" in message
    ingot.call(*command)


def test_an_unknown_precision_is_refused(ingot):
    assert "'f8' is not one of" in ingot.compile_refusal(MODEL, "--precision", "f8")


@pytest.mark.parametrize(("precision", "tolerance"), [("f16", 1e-2), ("bf16", 6e-2)])
def test_half_precision_on_a_cpu(ingot, precision, tolerance):
    model, inputs = networks.encoder(), networks.sentences(2, 9)
    full, half = (ingot.compile(model, "--precision", choice) for choice in ("f32", precision))
    reference.assert_close(ingot.run(half, inputs), reference.evaluate(model, inputs), tolerance)
    sizes = [ingot.report("inspect", bundle)["weight_bytes_per_device"] for bundle in (full, half)]
    assert sizes[1] < 0.7 * sizes[0]


def test_half_precision_keeps_to_its_range(ingot):
    g = Graph()
    inputs = {"x": normal(2, 8) * 300, "mask": f32([[0], [np.finfo(np.float32).min]])}
    x, mask = g.inputs(inputs)
    y = g.MatMul(x, g.weight(8, 4))
    model = g.model(
        squares=g.Mul(y, y),
        weights=g.Softmax(g.Add(g.Mul(y, 0.001), mask)),
        inverse=g.Reciprocal(g.Add(g.Relu(y), 1e-12)),
    )
    outputs = ingot.evaluate(model, inputs, "--precision", "f16")
    reference.assert_close(outputs, reference.evaluate(model, inputs), 1e-2)
