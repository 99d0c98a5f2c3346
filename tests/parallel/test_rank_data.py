"""What ranks read, agree on and write as they train, on CPUs and on the mocks of GPUs."""

import json
from collections import Counter

import numpy as np
import pytest

from tests.cuda import mocks
from tests.cuda.emulated_bundle import EmulatedBundle
from tests.support import training
from tests.support.graph import Graph, f32, normal
from tests.support.training import compile_for_training, samples, train

TRAINING = ("--loss", "softmax-cross-entropy", "--optimizer", "momentum")


def assert_alike(run, reference):
    assert run.logged("samples") == reference.logged("samples")
    assert run.logged("loss") == pytest.approx(reference.logged("loss"), rel=1e-4)
    assert run.summary["eval_loss"] == pytest.approx(reference.summary["eval_loss"], rel=1e-4)
    for name, value in reference.weights.items():
        np.testing.assert_allclose(run.weights[name], value, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("flags", ["--batch-size 5", "--batch-size 12", "--accumulate 2"])
def test_ranks_fill_a_batch_of_fixed_size_from_their_own_rows(ingot, flags, dense):
    data = samples(23)
    if dense:
        data["label"] = f32(np.random.default_rng(0).dirichlet([1, 1, 1], 23))
    flags = (*flags.split(), "--epochs", 2, "--lr", 0.3, "--eval-data", ingot.inputs_file(data))
    one, three = (
        train(ingot, ingot.compile(training.linear(5), *TRAINING, "--devices", n), data, *flags)
        for n in (1, 3)
    )
    assert_alike(three, one)
    assert three.summary["devices"] == 3
    assert three.stderr.count("evaluation after") == 2


def test_checkpoints_by_time_have_a_shard_from_each_rank(ingot):
    bundle = compile_for_training(ingot, training.noisy(), "adamw", "--devices", 3)
    flags = ("--checkpoint-dir", "saved", "--checkpoint-every", "1ms", "--keep", 2)
    train(ingot, bundle, samples(27), "--batch-size", 8, "--steps", 500, *flags)
    manifests = [json.loads(path.read_text()) for path in ingot.folder.glob("saved/*/*.json")]
    assert len(manifests) == 2
    assert all([bool(shard["tensors"]) for shard in m["shards"]] == [True] * 3 for m in manifests)


@pytest.fixture
def on_gpus(ingot):
    bundle = EmulatedBundle(ingot, training.linear(), *TRAINING, "--devices", 2)
    bundle.install(libraries=True)
    ingot.environment["INGOT_MOCK_GPUS"] = "90 90"
    return bundle.path


def test_two_gpus_train_and_resume_as_one_cpu_does(ingot, on_gpus):
    data, flags = samples(20), ("--batch-size", 7, "--lr", 0.3)
    expected = train(ingot, ingot.compile(training.linear(), *TRAINING), data, *flags, "--steps", 7)
    flags += ("--checkpoint-dir", "saved")
    train(ingot, on_gpus, data, *flags, "--steps", 2)
    assert_alike(train(ingot, on_gpus, data, *flags, "--steps", 7), expected)
    assert "nccl AllReduce" in mocks.events(ingot.environment)


def test_collectives_replay_in_graphs(ingot, on_gpus):
    calls = []
    for steps in (6, 12):
        train(ingot, on_gpus, samples(20), "--batch-size", 10, "--steps", steps)
        calls.append(Counter(mocks.events(ingot.environment)))
    first, second = calls[0], calls[1] - calls[0]
    assert second["nccl AllReduce"] == first["nccl AllReduce"] > 0
    assert second["replay"] >= first["replay"] + 2 * 6


@pytest.mark.parametrize(
    ("devices", "collectives"), [(2, {"all_reduce"}), (3, {"all_to_all", "all_gather"})]
)
def test_a_half_type_travels_as_it_is_between_gpus(ingot, devices, collectives):
    g, x = Graph(), normal(400, 12).astype(np.float16)
    weights = normal(12, 401).astype(np.float16)
    model = g.model(y=g.MatMul(g.input("x", x.shape, x.dtype), weights, name="product"))
    flags = ("--devices", devices, "--shard", f"product=((1,{devices}),({devices},1))")
    bundle = EmulatedBundle(ingot, model, *flags)
    bundle.install(libraries=True)
    ingot.environment["INGOT_MOCK_GPUS"] = " ".join(["90"] * devices)
    np.testing.assert_allclose(
        ingot.run(bundle.path, {"x": x})["y"], f32(x) @ f32(weights), atol=3e-2
    )
    steps = ingot.report("inspect", bundle.path, "--steps")["steps"]
    exchanges = [step for step in steps if step["anchor"] in collectives]
    assert {step["anchor"] for step in exchanges} == collectives
    # A step reads and writes about the whole result, at two bytes for each element.
    assert all(step["bytes"] < 1.01 * 2 * 400 * 401 * 2 for step in exchanges)


def test_each_rank_needs_a_gpu_of_its_own(ingot, on_gpus):
    command = ("bench", on_gpus, "--entry", "step", "--runs", 2)
    assert ingot.report(*command)["devices"] == 2
    assert "a GPU of its own" in ingot.call(*command, "--device", 1, status=2).stderr
    ingot.environment["INGOT_MOCK_GPUS"] = "90"
    assert "there is no GPU 1" in ingot.call(*command, status=2).stderr
    ingot.environment["DEVICE_ID"] = "5"
    assert "there is no GPU 5" in ingot.call(*command, status=2).stderr
