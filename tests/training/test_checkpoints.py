"""A training run that is cut short, in any way, resumes to the bits of an unbroken one."""

import json
import resource
import shutil
import signal

import numpy as np
import pytest

from tests.soaks import training as training_soak
from tests.support import training
from tests.support.command import Ingot
from tests.support.processes import Background, wait_until
from tests.support.tensor_files import load_safetensors
from tests.support.training import compile_for_training, read_log, samples, train

SHARD = "shard-00000-of-00001.safetensors"

# An epoch is four steps, of which the last is short.
DATA = samples(27)
SETTINGS = ("--batch-size", 8, "--weight-decay", 0.1, "--warmup", 5)
CHECKPOINTS = ("--checkpoint-dir", "checkpoints")


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("bundles"))


@pytest.fixture(scope="module")
def bundle(compiler):
    return compile_for_training(compiler, training.noisy(), "adamw")


@pytest.fixture(scope="module")
def unbroken(compiler, bundle):
    return train(compiler, bundle, DATA, *SETTINGS, "--steps", 12)


def resume(ingot, bundle, *flags):
    return train(ingot, bundle, DATA, *SETTINGS, *CHECKPOINTS, *flags)


def arguments(ingot, bundle, *flags, data=DATA):
    data = ingot.inputs_file(data)
    return ("train", bundle, "--data", data, "--log", "log.jsonl", *SETTINGS, *CHECKPOINTS, *flags)


def folder(ingot, step):
    return ingot.folder / "checkpoints" / f"step-{step:08}"


def saved_steps(ingot):
    return sorted(int(path.name[5:]) for path in ingot.folder.glob("checkpoints/*"))


def contents(ingot):
    return {path: path.read_bytes() for path in ingot.folder.glob("checkpoints/*/*")}


def assert_same(run, unbroken):
    assert run.log == unbroken.log
    assert run.saved == unbroken.saved


@pytest.mark.parametrize("step", [1, 4, 5, 12])
def test_resume(ingot, bundle, unbroken, step):
    resume(ingot, bundle, "--steps", step, "--threads", 1)
    run = resume(ingot, bundle, "--epochs", 3, "--threads", 3)
    assert_same(run, unbroken)
    assert (run.summary["resumed_from"], run.summary["epochs"]) == (step, 3)
    assert run.summary["loss"] == unbroken.summary["loss"]
    assert "changed" not in run.stderr


def test_the_seed_decides_the_dropout_and_is_resumed(ingot, bundle):
    def run(*flags):
        return train(ingot, bundle, DATA, "--no-shuffle", "--lr", 0, *flags).logged("loss")

    losses = run("--seed", 2**64 - 1, "--steps", 3)
    assert len({*losses, *run("--steps", 3)}) == 6
    run("--seed", 2**64 - 1, "--steps", 1, *CHECKPOINTS)
    assert run("--steps", 3, *CHECKPOINTS) == losses


def test_another_bundle_of_the_model_resumes(ingot, bundle, unbroken):
    resume(ingot, bundle, "--steps", 5)
    flags = ("-O0", "--target", "cpu:x86-64-v2", "--dim", "batch=1..8")
    run = resume(
        ingot, compile_for_training(ingot, training.noisy(), "adamw", *flags), "--steps", 12
    )
    np.testing.assert_allclose(run.logged("loss"), unbroken.logged("loss"), rtol=1e-4)


def test_the_format(ingot, bundle):
    run = resume(ingot, bundle, "--steps", 9, "--checkpoint-every", 2, "--keep", 2)
    assert saved_steps(ingot) == [8, 9]
    manifest = json.loads((folder(ingot, 9) / "manifest.json").read_text())
    assert (manifest["step"], manifest["position"]) == (9, {"epoch": 2, "sample": 8})
    (shard,) = manifest["shards"]
    tensors = load_safetensors((folder(ingot, 9) / shard["file"]).read_bytes())
    assert tensors.keys() == {tensor["name"] for tensor in shard["tensors"]}
    np.testing.assert_array_equal(tensors["constant0"], run.weights["constant0"], strict=True)
    assert tensors["first_moment/constant0"].shape == tensors["constant0"].shape


def flip_last_bit(path):
    whole = path.read_bytes()
    path.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))


# What a kill leaves before, during and just short of the end of a save, and what a bad disk does.
MISHAPS = {
    "absent": (shutil.rmtree, None),
    "empty": (lambda path: [file.unlink() for file in path.iterdir()], "half-written"),
    "no_manifest": (lambda path: (path / "manifest.json").unlink(), "half-written"),
    "cut_manifest": (lambda path: (path / "manifest.json").write_text("{"), "damaged"),
    "flipped_bit": (lambda path: flip_last_bit(path / SHARD), "damaged"),
}


@pytest.mark.parametrize(("mishap", "verdict"), MISHAPS.values(), ids=MISHAPS)
def test_resume_from_the_one_before(ingot, bundle, unbroken, mishap, verdict):
    resume(ingot, bundle, "--steps", 6, "--checkpoint-every", 3)
    mishap(folder(ingot, 6))
    with (ingot.folder / "log.jsonl").open("a") as log:
        log.write('{"step": 7, "epo')
    run = resume(ingot, bundle, "--steps", 12, "--checkpoint-every", 3)
    assert_same(run, unbroken)
    assert run.summary["resumed_from"] == 3
    assert not verdict or f"skipped 'checkpoints/step-00000006', which is {verdict}" in run.stderr
    assert saved_steps(ingot) == [6, 9, 12]


def assert_refused(ingot, bundle, *causes):
    before = contents(ingot), read_log(ingot.folder / "log.jsonl")
    stderr = ingot.call(*arguments(ingot, bundle, "--steps", 9), status=2).stderr
    assert all(cause in stderr for cause in causes), stderr
    assert (contents(ingot), read_log(ingot.folder / "log.jsonl")) == before


def test_no_usable_checkpoint_is_no_fresh_start(ingot, bundle):
    resume(ingot, bundle)
    flip_last_bit(folder(ingot, 4) / SHARD)
    assert_refused(ingot, bundle, "no checkpoint in 'checkpoints' is usable", "checksum")


def test_another_model_is_refused(ingot, compiler, bundle):
    resume(ingot, bundle)
    model = training.noisy(width=8)
    model.graph.node[2].op_type = "Tanh"
    assert_refused(
        ingot,
        compile_for_training(compiler, model, "momentum"),
        "--optimizer: adamw in the checkpoint, momentum now",
        "nodes of type Relu: 1 in the checkpoint, none now",
        "weight 'constant0': f32[5,16] in the checkpoint, f32[5,8] now",
    )


def test_changed_settings_and_data_are_noted(ingot, bundle):
    resume(ingot, bundle, "--steps", 2)
    run = resume(ingot, bundle, "--steps", 3, "--lr", 0.002)
    assert "--lr: 0.001 in the checkpoint, 0.002 now" in run.stderr
    run = train(ingot, bundle, samples(9), *SETTINGS, *CHECKPOINTS)
    assert "epoch 1 starts from its first sample" in run.stderr
    assert run.logged("samples") == [8, 8, 8, 8, 1]


@pytest.mark.parametrize("blow", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_the_step_and_a_second_run_is_refused(ingot, compiler, bundle, blow):
    log = ingot.folder / "log.jsonl"
    endless = arguments(ingot, bundle, "--steps", 10**12, "--save", "weights.safetensors")
    with Background(ingot, *endless, "--threads", 1) as running:
        wait_until(lambda: log.exists() and log.stat().st_size)
        if blow == signal.SIGTERM:
            running.process.send_signal(signal.SIGSTOP)
            assert "another run is using" in ingot.call(*endless, status=2).stderr
            running.process.send_signal(signal.SIGCONT)
        running.process.send_signal(blow)
        result = running.finish()
    step = len(read_log(log))
    assert result.returncode == 3
    assert f"stopped by {blow.name} after step {step};" in result.stderr
    assert saved_steps(ingot) == [step]
    assert not (ingot.folder / "weights.safetensors").exists()
    flags = (*SETTINGS, "--steps", step + 3)
    assert_same(
        train(ingot, bundle, DATA, *CHECKPOINTS, *flags), train(compiler, bundle, DATA, *flags)
    )


def test_checkpoints_by_time(ingot, bundle):
    endless = arguments(ingot, bundle, "--steps", 10**12, "--checkpoint-every", "10ms")
    with Background(ingot, *endless, "--keep", 10**6, "--threads", 1):
        wait_until(lambda: len(saved_steps(ingot)) >= 2)
    assert (folder(ingot, saved_steps(ingot)[0]) / "manifest.json").exists()


def test_a_loss_of_nan_stops_the_run(ingot, bundle):
    data = samples(27)
    data["x"][20, 0] = np.nan
    flags = ("--no-shuffle", "--checkpoint-every", 1, "--save", "weights.onnx")
    result = ingot.call(*arguments(ingot, bundle, *flags, data=data), status=1)
    assert "the loss is NaN at step 3" in result.stderr
    assert saved_steps(ingot) == [1, 2]
    assert len(read_log(ingot.folder / "log.jsonl")) == 2
    assert not (ingot.folder / "weights.onnx").exists()


def test_weights_that_overflow_are_not_saved(ingot, bundle):
    resume(ingot, bundle, "--steps", 2)
    flags = ("--steps", 3, "--lr", 1e300, "--save", "weights.onnx")
    assert (
        "NaN or infinite after step 3"
        in ingot.call(*arguments(ingot, bundle, *flags), status=1).stderr
    )
    assert saved_steps(ingot) == [2]
    assert not (ingot.folder / "weights.onnx").exists()


@pytest.mark.parametrize(("flag", "steps"), [("--data", 3), ("--eval-data", 4)])
def test_a_bad_record_keeps_the_steps_before_it(ingot, bundle, flag, steps):
    bad = DATA | {"label": np.append(DATA["label"][:-1], 99)}
    flags = ("--no-shuffle", "--epochs", 2, "--eval-data", ingot.inputs_file(bad))
    command = arguments(ingot, bundle, *flags, data=bad if flag == "--data" else DATA)
    assert "record 26" in ingot.call(*command, status=2).stderr
    assert saved_steps(ingot) == [steps]


@pytest.mark.parametrize("name", [SHARD, "manifest.json"])
def test_a_full_disk_loses_nothing(ingot, compiler, bundle, name):
    resume(ingot, bundle, "--steps", 2)
    room = (folder(ingot, 2) / name).stat().st_size - 100
    data = ("--data", ingot.inputs_file(DATA), *SETTINGS, *CHECKPOINTS)
    endless = ("--steps", 10**12, "--checkpoint-every", 1, "--keep", 1)
    with Background(ingot, "train", bundle, *data, *endless) as running:
        # The limit would also keep the bundle's code from loading.
        wait_until(lambda: 2 not in saved_steps(ingot))
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (room, room))
        result = running.finish()
    (step,) = saved_steps(ingot)
    assert result.returncode == 1
    assert f"cannot write the checkpoint of step {step + 1}" in result.stderr
    flags = (*SETTINGS, "--steps", step + 3)
    resumed = train(ingot, bundle, DATA, *CHECKPOINTS, *flags)
    assert resumed.summary["resumed_from"] == step
    assert resumed.saved == train(compiler, bundle, DATA, *flags).saved


def test_short_soak(ingot, bundle):
    assert training_soak.soak(ingot, bundle, kills=8, seed=0)["kills"] == 8
