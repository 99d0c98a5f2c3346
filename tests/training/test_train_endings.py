"""However `ingot train` ends, its last good state is saved, and its message says where."""

import json
import os
import re
import signal
import subprocess
import sys

import ingot as api
import numpy as np
import pytest

from tests.parallel.test_parameter_servers import DATA as SERVERS_DATA
from tests.parallel.test_parameter_servers import Servers
from tests.support.cluster import Job
from tests.support.command import DEADLINE_SECONDS, Ingot
from tests.support.graph import Graph, f32, normal
from tests.support.processes import Background, wait_until
from tests.support.tensor_files import load_safetensors
from tests.support.training import CLASSES, FEATURES, compile_for_training, linear, samples, train

TOKENS = 7
DATA = samples(400) | {"token": np.arange(400) % TOKENS}
IN_ORDER = ("--batch-size", 4, "--no-shuffle")
SAVE = ("--save", "trained.safetensors")
CHECKPOINTS = ("--checkpoint-dir", "checkpoints")
ENDLESS = ("--steps", 10**12)


def with_lookup(rows=TOKENS):
    """Moves its running statistics before it can find an index out of range."""
    g = Graph()
    x = g.MatMul(g.input("x", ["batch", FEATURES]), g.weight(FEATURES, CLASSES))
    ones, zeros = f32([1] * CLASSES), f32([0] * CLASSES)
    x = g.Dropout(g.BatchNormalization(x, ones, zeros, zeros, ones), 0.25)
    found = g.Gather(g.weight(rows, CLASSES), g.input("token", ["batch"], np.int64))
    return g.model(y=g.Add(x, found))


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("bundles"))


@pytest.fixture(scope="module")
def bundle(compiler):
    return compile_for_training(compiler, with_lookup(), "adamw")


@pytest.fixture(scope="module")
def two_ranks(compiler):
    return compile_for_training(compiler, with_lookup(), "adamw", "--devices", 2)


@pytest.fixture(scope="module")
def plain(compiler):
    return compile_for_training(compiler, linear(), "adamw")


@pytest.fixture(scope="module")
def regression(compiler):
    return compile_for_training(compiler, linear(), "sgd", loss="mse")


def spoiled(name, record, value, data=DATA):
    column = data[name].copy()
    column[record] = value
    return data | {name: column}


def fail(ingot, bundle, data, *flags, status):
    arguments = ("train", bundle, "--data", ingot.inputs_file(data), *IN_ORDER, *flags)
    return ingot.call(*arguments, status=status).stderr


def saved_weights(ingot, message):
    """The step, the file's name and the weights that the message tells of."""
    step, name = re.search(r"the weights of step (\d+) are saved in '(.*?)'", message).groups()
    return int(step), name, (ingot.folder / name).read_bytes()


def after(compiler, bundle, steps, *flags, data=DATA):
    return train(compiler, bundle, data, *IN_ORDER, "--steps", steps, *flags).saved


def state_in(directory, step):
    return (directory / f"step-{step:08}" / "shard-00000-of-00001.safetensors").read_bytes()


# Each spoils step 71, which comes after the second backup.
FAULTS = {
    "index": (spoiled("token", 281, TOKENS), 2, "out of range"),
    "nan": (spoiled("x", 281, np.nan), 1, "the loss is NaN at step 71"),
    "record": (spoiled("label", 281, 99), 2, "record 281"),
}


@pytest.mark.parametrize("accumulate", [(), ("--batch-size", 1, "--accumulate", 4)], ids=len)
@pytest.mark.parametrize(("data", "status", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_step_that_fails(ingot, bundle, data, status, cause, accumulate):
    flags = ("--no-shuffle", *(accumulate or ("--batch-size", 4)))
    command = ("train", bundle, "--data", ingot.inputs_file(data), *flags)

    message = ingot.call(*command, *SAVE, status=status).stderr
    assert cause in message
    expected = train(
        ingot, bundle, DATA, *flags, "--steps", 70, "--checkpoint-dir", "unbroken"
    ).saved
    assert saved_weights(ingot, message) == (70, "trained.safetensors", expected)

    message = ingot.call(*command, *CHECKPOINTS, status=status).stderr
    assert "step 70 is saved in 'checkpoints/step-00000070'" in message
    assert state_in(ingot.folder / "checkpoints", 70) == state_in(ingot.folder / "unbroken", 70)


def test_an_error_in_evaluation(ingot, compiler, bundle):
    held_out = ("--eval-data", ingot.inputs_file(FAULTS["index"][0]))
    message = fail(ingot, bundle, DATA, *held_out, "--epochs", 2, *SAVE, status=2)
    assert saved_weights(ingot, message)[2] == after(compiler, bundle, 100)


@pytest.mark.parametrize("which", ["bundle", "two_ranks"])
def test_a_full_log_and_an_earlier_result_that_stays(ingot, compiler, request, which):
    bundle = request.getfixturevalue(which)
    (ingot.folder / "trained.safetensors").write_text("better")
    (ingot.folder / "trained.step-1.safetensors").write_text("another run's")
    message = fail(ingot, bundle, DATA, "--log", "/dev/full", *SAVE, status=1)
    assert "cannot write '/dev/full'" in message
    expected = after(compiler, bundle, 1)
    assert saved_weights(ingot, message) == (1, "trained.step-1-2.safetensors", expected)
    assert (ingot.folder / "trained.safetensors").read_text() == "better"


def test_either_place_serves_when_the_other_fails(ingot, compiler, bundle):
    (ingot.folder / "checkpoints").mkdir()
    for step in range(3, 7):
        (ingot.folder / f"checkpoints/step-{step:08}").write_text("in the way")
    message = fail(ingot, bundle, DATA, *CHECKPOINTS, "--checkpoint-every", 3, *SAVE, status=1)
    assert "cannot write the checkpoint of step 3" in message
    step, _, weights = saved_weights(ingot, message)
    assert weights == after(compiler, bundle, step)

    (ingot.folder / "full.safetensors").symlink_to("/dev/full")
    flags = ("--steps", 9, "--checkpoint-dir", "others", "--save", "full.safetensors")
    assert "step 9 is saved in 'others/" in fail(ingot, bundle, DATA, *flags, status=1)


@pytest.mark.parametrize("blow", [signal.SIGTERM, signal.SIGHUP, signal.SIGPWR], ids=str)
def test_a_signal_with_no_checkpoints(ingot, compiler, bundle, blow):
    log = ingot.folder / "log.jsonl"
    flags = ("--data", ingot.inputs_file(DATA), *IN_ORDER, "--log", log, *ENDLESS, *SAVE)
    with Background(ingot, "train", bundle, *flags, "--threads", 1) as running:
        wait_until(lambda: log.exists() and log.stat().st_size)
        running.process.send_signal(blow)
        result = running.finish()
    step, _, weights = saved_weights(ingot, result.stderr)
    assert result.returncode == 3
    assert f"stopped by {blow.name} after step {step};" in result.stderr
    assert weights == after(compiler, bundle, step)


def test_ctrl_c_in_python_says_where_the_work_is(ingot, bundle):
    data, log = ingot.inputs_file(DATA), ingot.folder / "log.jsonl"
    script = (
        "import ingot, signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"ingot.train('{bundle}', '{data}', steps=10**12, log='{log}', save='w.safetensors')"
    )
    environment = ingot.environment | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=ingot.folder,
        env=environment,
        stderr=subprocess.PIPE,
        text=True,
    ) as python:
        wait_until(lambda: python.poll() or (log.exists() and log.stat().st_size))
        python.send_signal(signal.SIGINT)
        message = python.communicate(timeout=DEADLINE_SECONDS)[1]
    assert "KeyboardInterrupt: stopped by SIGTERM" in message
    assert saved_weights(ingot, message)[1] == "w.safetensors"


def test_the_death_of_python_stops_the_run_that_it_started(ingot, bundle):
    data, log = ingot.inputs_file(DATA), ingot.folder / "log.jsonl"
    script = (
        f"import ingot; ingot.train('{bundle}', '{data}', steps=10**7, log='{log}', save='w.onnx')"
    )
    environment = ingot.environment | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=ingot.folder, env=environment
    ) as python:
        wait_until(lambda: python.poll() or (log.exists() and log.stat().st_size))
        python.kill()
    wait_until((ingot.folder / "w.onnx").exists)


def test_a_run_that_can_save_nothing_says_so(ingot, bundle):
    (ingot.folder / "checkpoints").mkdir()
    (ingot.folder / "checkpoints/step-00000002").write_text("in the way")
    assert "no step could be saved" in fail(
        ingot, bundle, DATA, *CHECKPOINTS, "--steps", 2, status=1
    )


def test_an_evaluation_that_is_not_finite_is_pointed_out(ingot, bundle):
    held_out = ("--eval-data", ingot.inputs_file(FAULTS["nan"][0]))
    assert "warning: the evaluation's loss" in fail(ingot, bundle, DATA, *held_out, status=0)


OUTLIER = spoiled("x", 9, 1e25, samples(400))
OUTLIER["x"][9, 0] = -1e25


@pytest.mark.parametrize("steps", [3, 100])
def test_an_infinite_second_moment(ingot, compiler, plain, steps):
    message = fail(ingot, plain, OUTLIER, "--steps", steps, *CHECKPOINTS, status=1)
    assert "'second_moment/w' is NaN or infinite after step 3;" in message
    assert [path.name for path in ingot.folder.glob("checkpoints/*")] == ["step-00000002"]


def manifests(ingot):
    paths = ingot.folder.glob("checkpoints/*/manifest.json")
    return {path.parent.name: json.loads(path.read_text()) for path in paths}


REGRESSION = {"x": samples(4)["x"], "label": f32(np.ones((4, CLASSES)))}
# The rate rises until steps overshoot.
CLIMB = ("--lr", 8, "--warmup", 100)


@pytest.fixture(scope="module")
def climb(compiler, regression):
    """The losses of a run, for as long as they stay below 1e32."""
    fail(compiler, regression, REGRESSION, *CLIMB, *ENDLESS, "--log", "climb.jsonl", status=1)
    lines = (compiler.folder / "climb.jsonl").read_text().splitlines()
    return [loss for line in lines if (loss := json.loads(line)["loss"]) < 1e32]


@pytest.mark.parametrize("overflows", [False, True])
def test_a_loss_that_climbs_leaves_the_last_healthy_checkpoint(ingot, regression, climb, overflows):
    flags = (*CLIMB, "--steps", 1000 if overflows else len(climb), *CHECKPOINTS, *SAVE)
    for _ in range(2):  # The second run resumes from weights that have diverged.
        message = fail(ingot, regression, REGRESSION, *flags, "--checkpoint-every", 1, status=1)
        name = re.search(r"the last healthy checkpoint is 'checkpoints/(.*?)'", message)[1]
        step = manifests(ingot)[name]["step"]
        assert climb[step] <= 4 * climb[0] < climb[step + 1]
        assert len(manifests(ingot)) == 4
        assert not (ingot.folder / "trained.safetensors").exists()


def test_the_one_checkpoint_that_is_kept_waits_for_the_next_loss(ingot, regression, climb):
    healthy = next(step for step, loss in enumerate(climb) if loss > 4 * climb[0]) - 1
    flags = (*CLIMB, *CHECKPOINTS, "--checkpoint-every", 1, "--keep", 1)
    fail(ingot, regression, REGRESSION, *flags, "--steps", healthy - 1, status=0)
    assert [each["step"] for each in manifests(ingot).values()] == [healthy - 1]
    fail(ingot, regression, REGRESSION, *flags, "--steps", healthy + 3, status=0)
    assert sorted(each["step"] for each in manifests(ingot).values()) == [healthy, healthy + 3]


def test_a_trainer_keeps_the_checkpoint_that_is_nearest_to_health(ingot, regression):
    trainer = api.Trainer(api.load(regression))
    for step in range(1, 46):
        trainer.set(learning_rate=0.01 if step < 40 else 30)
        trainer.step(REGRESSION)
        trainer.save_checkpoint(ingot.folder / "checkpoints", keep=1)
    assert sorted(each["step"] for each in manifests(ingot).values()) == [40, 45]


def test_an_easy_first_batch_does_not_make_the_later_steps_unhealthy(ingot, regression):
    data = {"x": samples(400)["x"], "label": normal(400, CLASSES) * 1e5}
    data["label"][:4] = 0
    assert "has risen" not in fail(ingot, regression, data, *CHECKPOINTS, status=0)
    message = fail(ingot, regression, spoiled("x", 281, 1e15, data), *SAVE, status=1)
    assert saved_weights(ingot, message)[0] in (69, 70)


def test_an_explosion_in_the_last_step_is_not_a_result(ingot, regression):
    fail(ingot, regression, REGRESSION, "--steps", 40, *CHECKPOINTS, status=0)
    flags = ("--steps", 42, "--lr", 1e5, *CHECKPOINTS, *SAVE)
    assert "step 40 is saved in" in fail(ingot, regression, REGRESSION, *flags, status=1)
    assert not (ingot.folder / "trained.safetensors").exists()


def test_a_loss_that_climbs_with_no_checkpoints(ingot, regression, climb):
    flags = (*CLIMB, "--steps", len(climb), *SAVE)
    message = fail(ingot, regression, REGRESSION, *flags, status=1)
    assert "training has diverged" in message
    step = saved_weights(ingot, message)[0]
    assert climb[step] <= 4 * climb[0] < climb[step + 1]


def test_weights_that_make_the_next_loss_overflow_are_not_the_last_good(ingot, regression):
    fail(ingot, regression, REGRESSION, "--steps", 5, *CHECKPOINTS, status=0)
    message = fail(ingot, regression, REGRESSION, *ENDLESS, "--lr", 1e30, *CHECKPOINTS, status=1)
    assert "the loss is infinite at step 7" in message
    assert "step 5 is saved in" in message
    assert list(manifests(ingot)) == ["step-00000005"]


@pytest.mark.parametrize("fault", ["nan", "index"])
def test_a_step_that_fails_on_ranks(ingot, compiler, two_ranks, fault):
    data, status, _ = FAULTS[fault]
    step, _, weights = saved_weights(ingot, fail(ingot, two_ranks, data, *SAVE, status=status))
    # An error within a call parts the ranks, so they cannot take any step again.
    assert step == 70 or (fault == "index" and 35 <= step < 70)
    assert weights == after(compiler, two_ranks, step)


def test_slow_backups_still_keep_half_of_a_short_run(ingot):
    rows = 2_000_000
    large = compile_for_training(ingot, with_lookup(rows), "adamw", "--devices", 2)
    message = fail(ingot, large, spoiled("token", 10 * 4, rows), *SAVE, status=2)
    step, _, weights = saved_weights(ingot, message)
    assert 5 <= step <= 10
    assert weights == after(ingot, large, step)


def test_ranks_that_can_save_nothing_say_so(ingot, two_ranks):
    (ingot.folder / "checkpoints").mkdir()
    for step in (1, 2):
        (ingot.folder / f"checkpoints/step-{step:08}").write_text("in the way")
    data = spoiled("token", 2 * 4, TOKENS)
    assert "no step could be saved" in fail(ingot, two_ranks, data, *CHECKPOINTS, status=2)


@pytest.mark.parametrize("victim", [0, 1])
def test_a_survivor_saves_for_a_lost_rank(ingot, compiler, two_ranks, victim):
    flags = ("--data", ingot.inputs_file(DATA), *IN_ORDER, "--log", "log.jsonl", *CHECKPOINTS)
    with Job(ingot, 2, "train", two_ranks, *flags, *ENDLESS) as job:
        job.supervise()
        job.await_step(30)
        os.kill(job.pid(victim), signal.SIGKILL)
        (error,) = job.supervisor.finish(3).errors
    steps = int(re.search(r"step (\d+) is saved in 'checkpoints/", error)[1]) + 3
    resumed = train(ingot, two_ranks, DATA, *IN_ORDER, *CHECKPOINTS, "--steps", steps)
    assert resumed.saved == after(compiler, two_ranks, steps)


def test_a_survivor_saves_apart_from_a_rank_that_hangs(ingot, compiler, two_ranks):
    (ingot.folder / "checkpoints/rescued-1").mkdir(parents=True)
    flags = ("--data", ingot.inputs_file(DATA), *IN_ORDER, "--log", "log.jsonl", *CHECKPOINTS)
    with Job(ingot, 2, "train", two_ranks, *flags, *ENDLESS, "--timeout", "2s") as job:
        job.supervise()
        job.await_step(30)
        os.kill(job.pid(0), signal.SIGSTOP)
        (error,) = job.supervisor.finish(3).errors
    step = int(re.search(r"step (\d+) is saved in 'checkpoints/rescued-2'", error)[1])
    flags = ("--checkpoint-dir", "checkpoints/rescued-2", "--steps", step + 3)
    resumed = train(ingot, two_ranks, DATA, *IN_ORDER, *flags)
    assert resumed.summary["resumed_from"] == step
    assert resumed.saved == after(compiler, two_ranks, step + 3)


@pytest.mark.parametrize("fault", ["record", "nan", "lost server"])
def test_parameter_servers(ingot, compiler, plain, fault):
    flags = (*IN_ORDER, *ENDLESS, "--max-restarts", 0)
    with Servers(ingot, plain, *flags) as job:
        if fault == "record":
            job.data = ingot.inputs_file(spoiled("label", slice(40, 44), 99, SERVERS_DATA))
        elif fault == "nan":
            job.data = ingot.inputs_file(spoiled("x", 41, np.nan, SERVERS_DATA))
        job.start()
        if fault == "lost server":
            job.await_step(30)
            job.ranks.pop(1).destroy()
        (error,) = job.ranks[0].finish({"record": 2, "nan": 1}.get(fault, 3)).errors
    step, _, weights = saved_weights(ingot, error)
    assert step == 10 or fault == "lost server"
    expected = load_safetensors(after(compiler, plain, step, data=SERVERS_DATA))
    for name, value in load_safetensors(weights).items():
        np.testing.assert_allclose(value, expected[name], atol=1e-4)


@pytest.mark.parametrize("attempt", range(3))
def test_a_signal_to_all_processes_of_a_job_with_servers(ingot, plain, attempt):
    with Servers(ingot, plain, *IN_ORDER, *ENDLESS) as job:
        job.start(workers=1)
        job.await_step(100)
        for each in job.ranks[0], job.ranks[1], *job.workers:
            os.kill(each.pid, signal.SIGTERM)
        (error,) = job.ranks[0].finish(3).errors
    assert saved_weights(ingot, error)[0] > 0


def batch(data, number):
    return {name: column[4 * number : 4 * number + 4] for name, column in data.items()}


def state_of(trainer, path):
    trainer.save_checkpoint(path)
    return state_in(path, trainer.steps)


@pytest.mark.parametrize("fault", ["index", "nan"])
def test_a_trainer_undoes_a_step_that_fails(bundle, tmp_path, fault):
    model = api.load(bundle, threads=1)
    harmed, unharmed = api.Trainer(model, seed=3), api.Trainer(model, seed=3)
    for number in range(72):
        if number in (0, 70):
            harmed.accumulate(batch(DATA, 1))
            with pytest.raises(api.Error, match=f"back where step {number} left it"):
                harmed.step(batch(FAULTS[fault][0], 70))
        for trainer in harmed, unharmed:
            trainer.set(learning_rate=0.01 / (number + 1))
            trainer.accumulate(batch(DATA, 99))
            if trainer is harmed:
                with pytest.raises(api.BadInputError, match="is missing"):
                    trainer.step({"x": DATA["x"]})
            trainer.step(batch(DATA, number))
    assert state_of(harmed, tmp_path / "a") == state_of(unharmed, tmp_path / "b")


def test_a_trainer_goes_back_before_an_infinite_second_moment(plain, tmp_path):
    trainer = api.Trainer(api.load(plain))
    for number in range(5):
        trainer.step(batch(OUTLIER, number))
    with pytest.raises(api.FailedError, match=r"infinite after step 3;.* back where step 2 left"):
        trainer.save_checkpoint(tmp_path)
    trainer.save_checkpoint(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["step-00000002"]
