"""What ranks read, agree on and write as they train, on CPUs and on the mocks of GPUs."""

import json

import numpy as np
import pytest

from tests.cuda import mocks
from tests.cuda.emulated_bundle import EmulatedBundle
from tests.support import training
from tests.support.graph import f32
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


def test_each_rank_needs_a_gpu_of_its_own(ingot, on_gpus):
    command = ("bench", on_gpus, "--entry", "step", "--runs", 2)
    assert ingot.report(*command)["devices"] == 2
    assert "a GPU of its own" in ingot.call(*command, "--device", 1, status=2).stderr
    ingot.environment["INGOT_MOCK_GPUS"] = "90"
    assert "there is no GPU 1" in ingot.call(*command, status=2).stderr
    ingot.environment["DEVICE_ID"] = "5"
    assert "there is no GPU 5" in ingot.call(*command, status=2).stderr
