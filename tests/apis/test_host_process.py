"""Ingot inside someone else's process: overwritten files, forks, signals and many threads."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import ingot as api
import ingot.onnxruntime as ort
import numpy as np
import pytest

from tests.support.command import COMMAND, DEADLINE_SECONDS, Ingot
from tests.support.graph import Graph, f32, i64, normal
from tests.support.tensor_files import load_safetensors
from tests.support.training import FEATURES, WEIGHTS, compile_for_training, linear, noisy, samples

FOREVER = 2**31 - 1


def run_script(script, *arguments):
    """In a process of its own, which a crash or a hang cannot take the tests down with."""
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(script), *arguments]
    subprocess.run(command, timeout=DEADLINE_SECONDS, check=True)


def spin(g, x, count):
    """Takes `count` iterations to give `x`."""
    body = g.subgraph()
    _, go, value = body.parameter(), body.parameter(), body.parameter()
    return g.Loop(count, "", x, body=body.body(go, body.Abs(value)))


def call(count):
    return {"x": f32([1]), "count": i64(count)}


@pytest.fixture(scope="module")
def counters(tmp_path_factory):
    """Two states that each call adds `x` to, after a loop. The outputs are their new values."""
    g = Graph()
    x = spin(g, g.input("x", [1]), g.input("count", [], np.int64))
    a, b = (g.Add(g.input(f"past.{name}", [1]), x) for name in "ab")
    model = g.model(y=g.Concat(a, b, axis=0), **{"next.a": a, "next.b": b})
    return Ingot(tmp_path_factory.mktemp("counters")).compile(model, "--state", "past.*=next.*")


@pytest.fixture
def alarm():
    """Sets a handler, for a signal that comes in 20 ms or as asked."""
    before = signal.getsignal(signal.SIGALRM)

    def arm(handler, seconds=0.02):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, seconds)

    yield arm
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


def scaled(factor):
    g = Graph()
    return g.model(y=g.MatMul(g.input("x", [1, 256]), np.full((256, 256), factor, np.float32)))


@pytest.mark.parametrize(
    "targets", [(), ("--target", "cpu:x86-64-v2", "--target", "cpu:aarch64")], ids=["one", "two"]
)
def test_a_loaded_model_outlives_its_file(ingot, targets):
    script = """
        import os, shutil, sys, ingot, numpy
        bundle, other = sys.argv[1:]
        model, x = ingot.load(bundle), {"x": numpy.ones((1, 256), "f")}
        for spoil in lambda: shutil.copyfile(other, bundle), lambda: os.truncate(bundle, 0):
            spoil()
            for runner in model, ingot.Context(model):
                assert (runner.run(x)["y"] == 256).all()
    """
    run_script(script, *(ingot.compile(scaled(factor), *targets) for factor in (1, 2)))


def test_weights_are_shared_on_request(ingot, monkeypatch):
    bundle = ingot.compile(scaled(1))
    for setting in "0", "1":
        monkeypatch.setenv("INGOT_MAP_BUNDLES", setting)
        model = api.load(bundle)
        assert (model.run({"x": np.ones((1, 256), np.float32)})["y"] == 256).all()
        with open("/proc/self/maps") as maps:
            assert (str(bundle) in maps.read()) == (setting == "1")


def test_a_trainer_saves_its_work_after_its_bundle_is_gone(ingot, tmp_path):
    bundle = compile_for_training(ingot, linear(), "adamw", "--freeze", "b")
    model = api.load(bundle)
    trainer = api.Trainer(model)
    trainer.step(samples(8))
    os.truncate(bundle, 0)
    trainer.step(samples(8))
    trainer.save_checkpoint(tmp_path / "checkpoints")
    trainer.save_weights(tmp_path / "trained.onnx")
    trainer.save_weights(tmp_path / "trained.safetensors")
    saved = load_safetensors((tmp_path / "trained.safetensors").read_bytes())
    np.testing.assert_array_equal(saved["b"], WEIGHTS["b"])
    with pytest.raises(api.BadInputError, match="cut short"):
        api.Trainer(model).step(samples(8))


def test_the_command_refuses_results_from_an_overwritten_bundle(ingot, tmp_path):
    bundle, other = ingot.compile(scaled(1)), ingot.compile(scaled(2))
    inputs = ("--inputs", ingot.inputs_file({"x": normal(1, 256)}))
    first, second, third = (tmp_path / name for name in ("first", "second", "third"))
    os.mkfifo(first)
    os.mkfifo(second)
    words = [COMMAND, "run", bundle, *inputs, "-o", first, *inputs, "-o", second]
    with subprocess.Popen([*words, *inputs, "-o", third], stderr=subprocess.PIPE) as process:
        first.read_bytes()
        shutil.copyfile(other, bundle)
        # The second call may have failed already, and then nobody opens this pipe to write.
        reader = os.open(second, os.O_RDONLY | os.O_NONBLOCK)
        _, message = process.communicate(timeout=DEADLINE_SECONDS)
        os.close(reader)
    assert process.returncode == 1
    assert b"while in use" in message
    assert not third.exists()


def test_the_command_refuses_results_from_an_overwritten_input(ingot, counters):
    inputs = ingot.inputs_file(call(10**6))
    words = [COMMAND, "run", counters, "--inputs", inputs]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            os.utime(inputs)
        message = process.stderr.read()
    assert process.returncode == 1
    assert f"'{inputs}' changed while in use" in message


def test_a_model_that_is_overwritten_during_a_compile_gives_no_bundle(ingot, tmp_path):
    model, other = ingot.model_file(scaled(1)), ingot.model_file(scaled(2))
    worker = tmp_path / "worker"
    worker.write_text(
        f'#!/bin/sh\ndd if="{other}" of="{model}" conv=notrunc status=none\nexec "$@"\n'
    )
    worker.chmod(0o755)
    ingot.environment["INGOT_WORKER"] = str(worker)
    result = ingot.call("compile", model, "-o", "model.ingot", "--no-cache", status=1)
    assert "changed while in use" in result.stderr
    assert not (tmp_path / "model.ingot").exists()


def test_a_child_uses_the_state_that_another_thread_was_using(counters):
    script = f"""
        import os, sys, threading, time, ingot, numpy
        call = lambda count: {{"x": numpy.ones(1, "f"), "count": numpy.array(count)}}
        def serve(runner, count):
            while True:
                runner.run(call(count))
        def in_child(check):
            time.sleep(0.002)
            if os.fork() == 0:
                os._exit(0 if check() else 1)
            assert os.wait()[1] == 0

        model = ingot.load(sys.argv[1], threads=2)
        busy = ingot.Context(model)
        for _ in range(2):
            threading.Thread(target=serve, args=[busy, 3], daemon=True).start()
        for _ in range(10):
            in_child(lambda: len(set(busy.run(call(1))["y"])) == 1)

        model.run(call(1))
        threading.Thread(target=serve, args=[model, {FOREVER}], daemon=True).start()
        in_child(lambda: model.run(call(1))["y"].tolist() == [2, 2])
    """
    run_script(script, counters)


def test_a_child_gets_a_trainer_between_two_steps(ingot):
    script = f"""
        import os, sys, threading, time, ingot, numpy
        model, x = ingot.load(sys.argv[1]), numpy.random.rand(4096, {FEATURES}).astype("f")
        trainer, batch = ingot.Trainer(model), {{"x": x, "label": numpy.zeros(4096, int)}}
        def train():
            while True:
                trainer.step(batch)
        threading.Thread(target=train, daemon=True).start()
        for _ in range(3):
            time.sleep(0.005)
            if os.fork() == 0:
                again = ingot.Trainer(model)
                for _ in range(trainer.steps):
                    again.step(batch)
                os._exit(0 if trainer.step(batch) == again.step(batch) else 1)
            assert os.wait()[1] == 0
    """
    run_script(script, compile_for_training(ingot, noisy(), "adamw"))


def test_forked_children_draw_their_own_numbers(ingot):
    script = """
        import os, sys, ingot
        model = ingot.load(sys.argv[1])
        model.run({})
        reader, writer = os.pipe()
        if os.fork() == 0:
            os.write(writer, model.run({})["y"].tobytes())
            os._exit(0)
        assert os.read(reader, 32) != model.run({})["y"].tobytes()
    """
    g = Graph()
    run_script(script, ingot.compile(g.model(y=g.RandomUniform(shape=[8]))))


def test_ctrl_c_ends_a_loop_and_leaves_the_state(counters, alarm):
    model = api.load(counters)
    model.run(call(1))
    alarm(lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        model.run(call(FOREVER))
    assert model.run(call(1))["y"].tolist() == [2, 2]


def test_ctrl_c_ends_one_long_kernel(ingot, alarm):
    g = Graph()
    x = g.input("x", ["n", 1])
    sums = g.ReduceSum(g.Sin(g.Mul(x, g.input("z", ["m"]))), [1], keepdims=0)
    model = api.load(ingot.compile(g.model(y=sums)))
    alarm(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        model.run({"x": normal(1 << 21, 1), "z": normal(1 << 17)})
    x, z = normal(1 << 13, 1), normal(1 << 13)
    y = model.run({"x": x, "z": z})["y"]
    assert y[::97] == pytest.approx(np.sin(x[::97] * z).sum(axis=1), abs=1e-2)


def test_a_handler_may_save_the_trainer_that_it_interrupts(ingot, alarm, tmp_path):
    g = Graph()
    x = spin(g, g.input("x", ["batch", 2]), g.ReduceMax(g.input("count", ["batch"], np.int64)))
    trainer = api.Trainer(
        api.load(ingot.compile(g.model(y=g.Mul(x, g.weight(2))), "--loss", "mse"))
    )
    batch = {"x": normal(1, 2), "label": normal(1, 2), "count": i64([1])}

    def save_and_stop(*_):
        trainer.save_checkpoint(tmp_path / "checkpoints")
        with pytest.raises(api.BadInputError, match="whose call it has interrupted"):
            trainer.step(batch)
        raise KeyboardInterrupt

    trainer.step(batch)
    alarm(save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        trainer.evaluate(batch | {"count": i64([FOREVER])})
    trainer.step(batch)
    trainer.restore(tmp_path / "checkpoints")
    assert trainer.steps == 1


def test_a_call_can_be_stopped_from_another_thread_and_while_it_waits(counters, alarm):
    session, options = ort.InferenceSession(counters), ort.RunOptions()
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(session.run, None, call(FOREVER), options)
        alarm(signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            while True:
                session.run(None, call(1))
        options.terminate = True
        with pytest.raises(api.FailedError, match="terminate"):
            endless.result()


def test_a_timeout_or_a_cancellation_ends_a_call_and_keeps_the_states(counters):
    model, cancellation = api.load(counters), api.Cancellation()
    for runner in model, api.Context(model):
        for seconds in 0, 0.02:
            with pytest.raises(api.DeadlineError, match="within its timeout"):
                runner.run(call(FOREVER), timeout=seconds)
        assert runner.run(call(100_000))["y"].tolist() == [1, 1]
    with ThreadPoolExecutor(2) as pool:
        endless = [pool.submit(model.run, call(FOREVER), cancellation=cancellation) for _ in "ab"]
        with pytest.raises(api.DeadlineError, match="within its timeout"):
            while True:  # Until it has to wait for the model's one context.
                model.run(call(1) | {"x": f32([0])}, timeout=0.02)
        cancellation.request()
        assert [str(each.exception()) for each in endless] == ["the call was cancelled"] * 2
    assert model.run(call(1), timeout=DEADLINE_SECONDS)["y"].tolist() == [2, 2]
    for wrong in {"timeout": -1}, {"timeout": np.nan}, {"cancellation": threading.Event()}:
        with pytest.raises(api.BadInputError, match="takes a"):
            model.run(call(1), **wrong)


def test_overlapping_calls_keep_few_threads(ingot):
    g = Graph()
    y = spin(g, g.input("x", [1]), g.input("count", [], np.int64))
    threads, callers = len(os.sched_getaffinity(0)) + 1, 16
    model = api.load(ingot.compile(g.model(y=y)), threads=threads)
    barrier = threading.Barrier(callers)

    def run(_):
        barrier.wait()
        return model.run(call(50_000))["y"].tolist()

    before = len(os.listdir("/proc/self/task"))
    with ThreadPoolExecutor(callers) as pool:
        assert list(pool.map(run, range(callers))) == [[1]] * callers
        assert len(os.listdir("/proc/self/task")) <= before + callers + 2 * (threads - 1)


def test_a_call_that_runs_out_of_memory_replaces_no_state(ingot):
    script = """
        import resource, sys, ingot, numpy
        model = ingot.load(sys.argv[1], threads=1)
        small, large = {"x": numpy.ones(1, "f")}, {"x": numpy.ones(1 << 24, "f")}
        model.run(small)
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (32 << 20), resource.RLIM_INFINITY))
        try:
            model.run(large)
        except ingot.FailedError:
            assert model.run(small)["y"] == 2
        else:
            sys.exit("the call did not fail")
    """
    g = Graph()
    calls = g.Add(g.input("past.calls", [1]), 1.0)
    g.input("past.x", ["m"])
    model = g.model(y=g.Abs(calls), **{"next.calls": calls, "next.x": g.input("x", ["n"])})
    run_script(script, ingot.compile(model, "--state", "past.*=next.*"))


def test_an_older_python_is_told_which_it_needs():
    script = """
        import sys
        sys.version_info, sys.modules["ingot._native"] = (3, 11, 0), None
        try:
            import ingot
        except ImportError as error:
            assert "needs Python 3.12 or later" in str(error)
        else:
            sys.exit("it was imported")
    """
    run_script(script)
