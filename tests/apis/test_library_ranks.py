"""Bundles for several devices, from Python and C: on ranks that they start, or under a launcher."""

import contextlib
import json
import os
import pickle
import signal
import socket
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ingot as api
import numpy as np
import pytest

from tests.apis.test_host_process import FOREVER, alarm, run_script, spin  # noqa: F401
from tests.cuda.emulated_bundle import EmulatedBundle
from tests.support.c_program import ROOT, build_c, output_of
from tests.support.cluster import Job, reserve_port, wait_for
from tests.support.graph import Graph, f32, i64, normal
from tests.support.perceptron import SPLIT_PERCEPTRON, perceptron
from tests.support.processes import listening_addresses
from tests.support.tensor_files import load_safetensors
from tests.support.training import compile_for_training, linear, noisy, samples

RANKS = pytest.mark.parametrize("ranks", [2, 3])
BATCH = samples(7)
INPUTS = {"x": BATCH["x"]}


def close_to(expected):
    return pytest.approx(expected, rel=1e-4, abs=1e-5)


def for_training(ingot, ranks, model=noisy):
    return compile_for_training(ingot, model(), "momentum", "--devices", ranks)


def weights_of(trainer, folder):
    trainer.save_weights(folder / "saved.safetensors")
    return load_safetensors((folder / "saved.safetensors").read_bytes())


def assert_same_weights(actual, expected, folder):
    actual, expected = weights_of(actual, folder), weights_of(expected, folder)
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        assert actual[name] == close_to(value), name


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_c(ROOT / "tests/apis/ranks_program.c", tmp_path_factory.mktemp("c") / "program")


def numbers(line):
    return [float(word) for word in line.split()]


@RANKS
def test_python_gets_the_answer_of_one_device(ingot, tmp_path, ranks):
    models = [api.load(for_training(ingot, count)) for count in (ranks, 1)]
    several, one = models
    assert (several.devices, several.rank, len(several.process_ids)) == (ranks, 0, ranks)
    assert (one.devices, one.process_ids) == (1, {})
    assert (several.inputs, several.outputs) == (one.inputs, one.outputs)
    assert several.run(INPUTS)["y"] == close_to(one.run(INPUTS)["y"])

    actual, expected = (api.Trainer(model, seed=3, learning_rate=0.1) for model in models)
    for trainer in actual, expected:
        trainer.accumulate(samples(4))
    for _ in range(3):
        assert actual.step(BATCH) == close_to(expected.step(BATCH))
    assert actual.evaluate(BATCH) == close_to(expected.evaluate(BATCH))
    assert actual.predict(INPUTS)["y"] == close_to(expected.predict(INPUTS)["y"])
    assert_same_weights(actual, expected, tmp_path)


@RANKS
def test_c_gets_the_answer_of_one_device_and_outlives_a_rank(ingot, program, ranks):
    expected = numbers(output_of(program, for_training(ingot, 1)))
    before, step, run, option, after = output_of(
        program, for_training(ingot, ranks), "kill"
    ).splitlines()
    assert numbers(before) == numbers(after) == close_to(expected)
    assert step == run
    assert step.startswith(f"error 3: rank {ranks - 1} (")
    assert "killed by SIGKILL" in step
    assert option.startswith("error 2: ingot_job_options.timeout: expected a positive duration")


def test_sharded_weights_go_through_checkpoints_and_back_into_a_model(ingot, tmp_path, monkeypatch):
    batch = {"x": normal(4, 64), "label": normal(4, 64)}
    bundles = [
        compile_for_training(ingot, perceptron(), "momentum", *flags, loss="mse")
        for flags in (SPLIT_PERCEPTRON, ())
    ]
    actual, expected = (api.Trainer(api.load(bundle.read_bytes())) for bundle in bundles)
    monkeypatch.chdir(tmp_path)
    for trainer, folder in (actual, "two"), (expected, "one"):
        trainer.step(batch)
        trainer.save_checkpoint(folder)
        trainer.save_checkpoint(folder)
        trainer.step(batch)
    with pytest.raises(api.BadInputError, match="there is no checkpoint"):
        actual.restore("absent")
    assert actual.steps == 2
    actual.restore("one")
    expected.restore("two")
    assert actual.steps == 1

    inputs = {"x": batch["x"]}
    trained = api.load(ingot.compile(perceptron(), *SPLIT_PERCEPTRON), weights="two")
    assert trained.run(inputs)["y"] == close_to(expected.predict(inputs)["y"])
    assert actual.step(batch) == close_to(expected.step(batch))
    assert_same_weights(actual, expected, tmp_path)


def embedding():
    g = Graph()
    return g.model(y=g.Gather(g.weight(10, 3), g.input("x", ["batch"], np.int64)))


@RANKS
def test_a_step_that_fails_on_one_rank_is_undone(ingot, tmp_path, ranks):
    models = [api.load(for_training(ingot, count, embedding)) for count in (ranks, 1)]
    actual, expected = (api.Trainer(model) for model in models)
    good = {"x": np.arange(6), "label": np.arange(6) % 3}
    for position in 0, 5:
        bad = good | {"x": np.where(np.arange(6) == position, 99, good["x"])}
        assert actual.step(good) == close_to(expected.step(good))
        with pytest.raises(api.BadInputError, match=f"index 99 .* where step {actual.steps} left"):
            actual.step(bad)
        for trainer in actual, expected:
            trainer.accumulate(good)
        for refuse in actual.evaluate, lambda batch: models[0].run({"x": batch["x"]}):
            with pytest.raises(api.BadInputError, match="index 99"):
                refuse(bad)
    assert actual.step(good) == close_to(expected.step(good))
    assert_same_weights(actual, expected, tmp_path)
    assert models[0].run({"x": good["x"]})["y"] == close_to(models[1].run({"x": good["x"]})["y"])


def resources_of(model):
    """The most descriptors, and the most resident megabytes, that any rank holds."""
    folders = [Path(f"/proc/{pid}") for pid in model.process_ids.values()]
    pages = max(int((folder / "statm").read_text().split()[1]) for folder in folders)
    descriptors = max(len(list((folder / "fd").iterdir())) for folder in folders)
    return descriptors, pages * os.sysconf("SC_PAGE_SIZE") >> 20


@RANKS
@pytest.mark.parametrize("width", [3, 50_000], ids=["small messages", "large messages"])
def test_failed_calls_leak_nothing(ingot, capfd, ranks, width):
    g = Graph()
    table = normal(10, width)
    rows = g.Gather(table, g.input("x", ["batch"], np.int64))
    model = api.load(ingot.compile(g.model(y=g.ReduceSum(rows, [0])), "--devices", ranks))

    def fail(times):
        for turn in range(times):
            with pytest.raises(api.BadInputError, match="index 99"):
                model.run({"x": np.where(np.arange(6) == turn % 6, 99, 1)})
        y = model.run({"x": np.arange(6)})["y"]
        np.testing.assert_allclose(y[0], table[:6].sum(axis=0), atol=1e-5)
        return resources_of(model)

    (descriptors, megabytes), later = fail(6), fail(24)
    assert later[0] == descriptors
    assert later[1] < megabytes + 24
    assert capfd.readouterr() == ("", "")


def test_mistakes_are_those_of_one_device(ingot, tmp_path):
    trainers = [api.Trainer(api.load(for_training(ingot, count, linear))) for count in (2, 1)]
    mistakes = [
        lambda trainer: trainer.step(BATCH | {"x": BATCH["x"] * np.nan}),
        lambda trainer: trainer.step(BATCH | {"label": np.full(7, 3)}),
        lambda trainer: trainer.predict({"x": BATCH["x"].astype(np.float64)}),
        lambda trainer: trainer.predict({}),
        lambda trainer: trainer.set(beta1=0.5),
    ]
    for mistake in mistakes:
        errors = []
        for trainer in trainers:
            trainer.step(BATCH)
            with pytest.raises(api.Error) as raised:
                mistake(trainer)
            errors.append(repr(raised.value))
        assert errors[0] == errors[1]
    assert_same_weights(*trainers, tmp_path)
    with pytest.raises(api.BadInputError, match=r"^device= takes a GPU's number"):
        api.load(for_training(ingot, 2, linear), device="best")


def test_seeds_give_the_numbers_of_one_device(ingot):
    g = Graph()
    model = g.model(y=g.RandomUniformLike(g.input("x", ["batch", 5])))
    several, one = (api.load(ingot.compile(model, "--devices", n), seed=5) for n in (2, 1))
    draws = [several.run(INPUTS)["y"].tolist() for _ in range(2)]
    assert draws == [one.run(INPUTS)["y"].tolist() for _ in range(2)]
    assert draws[0] != draws[1]


def counter(ingot):
    """Adds `x` to a state, after a loop of `count` iterations."""
    g = Graph()
    x = g.input("x", [2])
    total = g.Add(g.input("past", [2]), g.Mul(x, spin(g, f32([1]), g.input("count", [], np.int64))))
    return ingot.compile(
        g.model(y=g.Abs(total), next=total), "--state", "past=next", "--devices", 2
    )


def count(iterations):
    return {"x": f32([1, 2]), "count": i64(iterations)}


def test_ctrl_c_ends_a_call_and_leaves_the_states(ingot, alarm):  # noqa: F811
    model = api.load(counter(ingot))
    other = api.Context(model)
    for runner in model, other:
        assert runner.run(count(1))["y"].tolist() == [1, 2]

    def interrupt(*_):
        with pytest.raises(api.BadInputError, match="whose call it has interrupted"):
            other.run(count(1))
        raise KeyboardInterrupt

    endless = count(FOREVER)
    with pytest.raises(KeyboardInterrupt):
        alarm(interrupt, 0.5)
        model.run(endless)
    for runner in model, other:
        assert runner.run(count(1))["y"].tolist() == [2, 4]
    model.reset_state()
    assert model.run(count(1))["y"].tolist() == [1, 2]


def test_a_pickled_model_has_ranks_of_its_own_which_keep_to_a_timeout(ingot):
    model = pickle.loads(pickle.dumps(api.load(counter(ingot))))
    assert model.run(count(1))["y"].tolist() == [1, 2]
    with pytest.raises(api.DeadlineError, match="within its timeout"):
        model.run(count(FOREVER), timeout=0.1)
    assert model.run(count(1))["y"].tolist() == [2, 4]


def test_ctrl_c_is_raised_although_the_ranks_have_finished(ingot, alarm):  # noqa: F811
    model = api.load(counter(ingot))
    model.run(count(1))
    late = model.process_ids[1]

    def interrupt_once_all_have_replied(*_):
        os.kill(late, signal.SIGCONT)
        time.sleep(0.5)
        raise KeyboardInterrupt

    os.kill(late, signal.SIGSTOP)
    with pytest.raises(KeyboardInterrupt):
        alarm(interrupt_once_all_have_replied, 0.2)
        model.run(count(1))
    # On a very slow machine, the interruption is in time after all.
    assert model.run(count(1))["y"].tolist() in ([3, 6], [2, 4])


@RANKS
@pytest.mark.parametrize("grows", [False, True], ids=["replaced", "appended to"])
def test_a_run_that_fails_on_one_rank_changes_the_states_of_none(ingot, ranks, grows):
    g = Graph()
    rows = g.Gather(normal(10, 3), g.input("x", ["batch", 1], np.int64))
    past = g.input("past", ["batch", "length" if grows else 1, 3])
    state = g.Concat(past, rows, axis=1) if grows else g.Add(past, rows)
    onnx_model = g.model(y=g.Neg(state), next=state)
    actual, expected = (
        api.load(ingot.compile(onnx_model, "--state", "past=next", "--devices", devices))
        for devices in (ranks, 1)
    )
    for position in 0, 5, 0, 3:
        good = (np.arange(6).reshape(6, 1) + position) % 10
        bad = good.copy()
        bad[position] = 99
        with pytest.raises(api.BadInputError, match="index 99"):
            actual.run({"x": bad})
        np.testing.assert_array_equal(actual.run({"x": good})["y"], expected.run({"x": good})["y"])


def test_threads_share_a_model_that_another_thread_has_loaded(ingot):
    bundle = ingot.compile(linear(), "--devices", 2)
    with ThreadPoolExecutor(1) as loader:
        model = loader.submit(api.load, bundle).result()
    one = api.load(ingot.compile(linear()))
    calls = [{"x": normal(rows, 5)} for rows in range(1, 41)]
    with ThreadPoolExecutor(4) as pool:
        for inputs, outputs in zip(calls, pool.map(model.run, calls), strict=True):
            assert outputs["y"] == close_to(one.run(inputs)["y"])


@pytest.mark.parametrize("rank", [0, 1])
def test_a_rank_that_is_killed_in_a_call_is_an_exception(ingot, rank):
    model = api.load(counter(ingot))
    model.run(count(1))
    threading.Timer(0.1, os.kill, [model.process_ids[rank], signal.SIGKILL]).start()
    for _ in range(2):
        with pytest.raises(api.DeadlineError, match=rf"rank {rank} \(.* was lost.*load it again"):
            model.run(count(FOREVER))
    wait_for(lambda: all(map(is_gone, model.process_ids.values())))


@pytest.mark.parametrize("stopped", [[1], [0, 1]], ids=["one", "all"])
def test_a_suspended_rank_is_lost_after_the_timeout(ingot, stopped):
    model = api.load(counter(ingot), timeout=3)
    for rank in stopped:
        os.kill(model.process_ids[rank], signal.SIGSTOP)
    with pytest.raises(api.DeadlineError, match=r"was lost: it was (silent|suspended) for 3s"):
        model.run(count(1))
    wait_for(lambda: all(map(is_gone, model.process_ids.values())))


def test_ctrl_c_during_the_wait_for_a_suspended_rank_is_raised(ingot, alarm):  # noqa: F811
    model = api.load(counter(ingot), timeout=3)
    os.kill(model.process_ids[1], signal.SIGSTOP)
    with pytest.raises(KeyboardInterrupt):
        alarm(signal.default_int_handler, 0.5)
        model.run(count(1))
    with pytest.raises(api.DeadlineError, match="rank 1"):
        model.run(count(1))


def test_the_ranks_end_with_the_last_handle_and_listen_only_on_loopback(ingot):
    model = api.load(counter(ingot))
    context, pids = api.Context(model), model.process_ids.values()
    hosts = [host for pid in pids for host, _ in listening_addresses(pid)]
    assert hosts and all(host.endswith("0100007F") for host in hosts)

    # A context that is closed leaves its connections to the next.
    def descriptors():
        api.Context(model).run(count(1))
        return [len(os.listdir(f"/proc/{pid}/fd")) for pid in pids]

    assert descriptors() == descriptors()
    model = None
    assert context.run(count(1))["y"].tolist() == [1, 2]
    del context
    assert not any(Path(f"/proc/{pid}").exists() for pid in pids)


def test_the_host_is_left_alone_and_a_forked_child_is_refused(ingot):
    script = """
        import ctypes, os, signal, sys, ingot, numpy, pytest
        def own_state():
            status = [row for row in open("/proc/self/status") if row[:6] in ("SigCgt", "SigIgn")]
            environ = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
            entries = []
            while environ[len(entries)]:
                entries.append(environ[len(entries)])
            return status, entries, len(os.listdir("/proc/self/task"))
        x = {"x": numpy.ones((4, 5), "f")}
        reader, writer = os.pipe()
        os.set_inheritable(writer, True)
        before = own_state()
        model = ingot.load(sys.argv[1])
        y = model.run(x)["y"]
        assert own_state() == before
        os.close(writer)
        assert os.read(reader, 1) == b""

        if os.fork() == 0:
            with pytest.raises(ingot.BadInputError, match="after the fork"):
                model.run(x)
            model = ingot.load(sys.argv[1])
            os._exit(0 if (model.run(x)["y"] == y).all() else 1)
        assert os.wait()[1] == 0

        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        for pid in model.process_ids.values():
            os.kill(pid, signal.SIGTERM)
        assert (model.run(x)["y"] == y).all()
        os.kill(model.process_ids[1], signal.SIGKILL)
        with pytest.raises(ingot.DeadlineError, match="rank 1 .* was lost"):
            model.run(x)
    """
    run_script(script, ingot.compile(linear(), "--devices", 2))


def python(script, *arguments):
    return sys.executable, "-c", textwrap.dedent(script), *arguments


def test_the_ranks_die_with_the_host_although_its_child_lives(ingot):
    script = """
        import os, sys, time, ingot, numpy
        model = ingot.load(sys.argv[1])
        if os.fork() == 0:
            time.sleep(600)
        print(*model.process_ids.values(), flush=True)
        model.run({"x": numpy.ones(2, "f"), "count": numpy.array(2**31 - 1)})
    """
    with Job(ingot, 2) as job:
        host = job.spawn(*python(script, counter(ingot)))
        wait_for(lambda: host.stdout.endswith("\n") or not host.is_running())
        pids = [int(word) for word in host.stdout.split()]
        assert len(pids) == 2, host.stderr
        host.popen.kill()
        wait_for(lambda: all(map(is_gone, pids)))


@RANKS
def test_each_launched_c_program_gets_the_whole_answer(ingot, program, ranks):
    expected = numbers(output_of(program, for_training(ingot, 1)))
    with Job(ingot, ranks) as job:
        job.launch_all(command=(program, for_training(ingot, ranks)))
        for process in job.finish():
            assert (numbers(process.stdout), process.stderr) == (close_to(expected), "")


@contextlib.contextmanager
def two_ports():
    """Holds a free port and the one after it, and gives the first."""
    while True:
        with reserve_port() as first, socket.socket() as second:
            try:
                second.bind(("127.0.0.1", first.getsockname()[1] + 1))
            except (OSError, OverflowError):
                continue
            second.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            yield first.getsockname()[1]
            return


def test_launched_scripts_train_together_and_must_make_the_same_calls(ingot):
    script = """
        import json, sys, ingot, numpy, pytest
        model = ingot.load(sys.argv[1])
        trainer, batch = ingot.Trainer(model), {"x": numpy.arange(6), "label": numpy.arange(6) % 3}
        if model.devices > 1:
            with pytest.raises(ingot.BadInputError, match="the whole batch, not its own part"):
                trainer.step(batch | {"x": batch["x"] + model.rank})
        with pytest.raises(ingot.BadInputError, match="index 10 .* where step 0 left it"):
            trainer.step(batch | {"x": batch["x"] * 2})
        losses = [trainer.step(batch).loss for _ in range(3)]
        trainer.save_weights("trained.safetensors")
        trained = ingot.load(sys.argv[1], weights="trained.safetensors")
        y = trained.run({"x": batch["x"]})["y"]
        print(json.dumps([model.rank, list(model.process_ids), losses + y.ravel().tolist()]))
    """
    alone = output_of(*python(script, for_training(ingot, 1, embedding)), cwd=ingot.folder)
    with Job(ingot, 2) as job, two_ports() as port:
        job.launch_all(command=python(script, for_training(ingot, 2, embedding)), MASTER_PORT=port)
        job.finish()
        for rank, process in job.ranks.items():
            assert json.loads(process.stdout) == [rank, [rank], close_to(json.loads(alone)[2])]


def test_a_launched_script_outlives_its_peer_and_joins_the_replacement(ingot):
    script = """
        import os, sys, ingot, numpy
        x = {"x": numpy.ones((4, 5), "f")}
        model = ingot.load(sys.argv[1])
        model.run(x)
        if sys.argv[2:] == ["dies"]:
            os._exit(9)
        if model.rank == 0:
            try:
                model.run(x)
            except ingot.DeadlineError as error:
                print(error, file=sys.stderr, flush=True)
            ingot.load(sys.argv[1]).run(x)
    """
    command = python(script, ingot.compile(linear(), "--devices", 2))
    with Job(ingot, 2) as job:
        survivor = job.launch(0, command=command)
        job.launch(1, "dies", command=command).finish(9)
        survivor.await_words("was lost")
        job.launch(1, command=command)
        job.finish()


def test_a_load_under_a_launcher_says_who_is_missing_and_can_be_stopped(
    ingot,
    monkeypatch,
    caplog,
    alarm,  # noqa: F811
):
    bundle = ingot.compile(linear(), "--devices", 2)
    caplog.set_level("INFO", "ingot")
    for name, value in {"RANK": "1", "WORLD_SIZE": "3", "INGOT_JOB_TOKEN": "a test's"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(api.BadInputError, match="gives 3 ranks; compile it with devices=3"):
        api.load(bundle)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(api.BadInputError, match='give all of them coordinator="HOST:PORT"'):
        api.load(bundle)
    with reserve_port() as holder:
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        with pytest.raises(api.DeadlineError, match=r"within 2s \(connect_timeout=\); missing"):
            api.load(bundle, coordinator=address, timeout=0.1, connect_timeout=2)
        assert "rank 1 is waiting for rank 0" in caplog.text
        with pytest.raises(KeyboardInterrupt):
            alarm(signal.default_int_handler)
            api.load(bundle, coordinator=address)


def test_ranks_on_mock_gpus_run_and_end_on_a_fault(ingot, monkeypatch):
    bundle = EmulatedBundle(ingot, embedding(), "--devices", 2)
    bundle.install(libraries=False)
    for name, value in (ingot.environment | {"INGOT_MOCK_GPUS": "90 90"}).items():
        monkeypatch.setenv(name, value)
    model, x = api.load(bundle.path), {"x": np.arange(6)}
    assert model.target == "cuda:sm_90"
    assert model.run(x)["y"] == close_to(api.load(ingot.compile(embedding())).run(x)["y"])
    with pytest.raises(api.BadInputError, match=r"index 10 .* load it again"):
        model.run({"x": x["x"] * 2})
